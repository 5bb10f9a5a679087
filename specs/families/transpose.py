"""The reference for transposition."""

from ukgen.reference import Array, Case


def reference(case: Case) -> Array:
    transposed: Array = case.input.T
    return transposed
