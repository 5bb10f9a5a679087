import numpy as np

from ukgen.reference import within_ulps


def reference(case):
    return within_ulps(case.input.astype(np.float64) / 3, 0.51)
