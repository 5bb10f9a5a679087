"""The reference for products of unpacked matrices."""

import numpy as np

from ukgen.reference import Case, Expected

from . import gemm


def reference(case: Case) -> Expected:
    """`c` takes the role of the bias."""
    start = case.c if case.accumulates else 0
    weights = case.b if case.algorithm == "transposed" else case.b.T
    operands = {"weights": weights, "bias": start, "min": -np.inf, "max": np.inf}
    return gemm.expect_product(Case(**vars(case) | operands), case.a)


def data_exact_products(case: Case, random: np.random.Generator) -> None:
    gemm.draw_exact_factors([case.a, case.b], random)
