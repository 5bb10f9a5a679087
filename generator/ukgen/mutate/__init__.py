"""Mutation testing: measures how many defects in kernels the verifier detects."""
