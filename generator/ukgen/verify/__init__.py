"""Sweeps kernels against their numpy references."""
