"""The reference for copies between layouts."""

from ukgen.reference import Array, Case


def reference(case: Case) -> Array:
    values: Array = case.input
    return values
