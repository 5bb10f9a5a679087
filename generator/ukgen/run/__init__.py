"""Runs compiled kernels: natively through cffi, or under an emulator."""
