import numpy as np

from ukgen.reference import exactly, within


def reference(case):
    mean = np.tile(np.minimum(case.input.mean(0, np.float64), case.maximum), (2, 1))
    if case.datatype == "u8":
        return exactly(np.floor(mean + 0.5))
    magnitude = np.nan_to_num(np.abs(case.input.astype(np.float64)).mean(0), posinf=0)
    return within(mean, 2e-5 * magnitude + 2.0**-125)
