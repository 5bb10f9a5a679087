"""The reference for max pooling."""

import numpy as np

from ukgen.reference import Case, Expected, within

from .windows import reduce_windows


def reference(case: Case) -> Expected:
    maximum = reduce_windows(case, case.input.astype(np.float64), np.maximum, case.T.lowest)
    # By value, since either zero may be the larger.
    flushed = case.datatype == "f32" and "flushes_subnormals" in case.traits
    return within(
        np.clip(maximum, case.min, case.max), 2.0**-126 * (flushed & (abs(maximum) < 2.0**-126))
    )


def data_minus_infinity(case: Case, _: np.random.Generator) -> None:
    case.input[...] = -np.inf


def data_any_bits(case: Case, random: np.random.Generator) -> None:
    bits = np.frombuffer(random.bytes(case.input.nbytes), case.input.dtype)
    case.input = bits.reshape(case.input.shape)
