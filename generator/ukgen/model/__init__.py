"""Frozen values that the rest of the toolkit passes around."""
