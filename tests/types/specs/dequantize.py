import numpy as np


def reference(case):
    return case.blocks["scale"].astype(np.float32)[..., None] * case.blocks["values"]
