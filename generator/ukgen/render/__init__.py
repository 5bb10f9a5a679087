"""Turns the model into text. Nothing here writes a file."""
