"""Traces a numpy function into an expression graph, and derives a kernel and a reference from it."""
