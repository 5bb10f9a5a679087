import numpy as np


def reference(case):
    return np.zeros((case.rows, case.count))
