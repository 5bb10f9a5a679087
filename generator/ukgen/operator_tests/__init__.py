"""Runs generated operators on any target, against references and against themselves."""
