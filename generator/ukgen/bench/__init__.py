"""Times kernels inside C."""
