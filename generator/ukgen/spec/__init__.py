"""Reads YAML specs into the model."""
