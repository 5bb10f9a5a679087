import numpy as np

from ukgen.reference import ulp, within


def reference(case):
    a, b = case.a.astype(np.float64), case.b.astype(np.float64)
    exact = a + case.weight * (b - a)
    # Three float32 roundings, room for a flushed subnormal, and the rounding to T.
    tolerance = 3 * 2.0**-24 * (abs(a) + abs(b)) + 2.0**-124 + ulp(exact, case.a.dtype.type)
    return within(exact, tolerance)
