"""Compiles and links generated C, in parallel and cached."""
