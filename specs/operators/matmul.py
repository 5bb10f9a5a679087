"""The reference for products of two tensors."""

import numpy as np

from ukgen.reference import Case, Expected, within


def reference(case: Case) -> Expected:
    a, b = case.a.astype(np.float64), case.b.astype(np.float64)
    return within(a @ b, (a.shape[-1] + 2) * 2.0**-24 * (abs(a) @ abs(b)))
