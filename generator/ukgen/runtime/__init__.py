"""Loads compiled operators and calls them on numpy arrays. Names no operator."""
