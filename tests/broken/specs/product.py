import numpy as np

from ukgen.reference import exactly


def reference(case):
    return exactly(case.a.astype(np.float64) * case.b)
