"""The reference for softmax and the norms. Its bounds are tighter than those that tracing derives."""

import ml_dtypes
import numpy as np

from ukgen.reference import Array, Case, Expected
from ukgen.trace.formulas import layer_norm, log_softmax, rms_norm, softmax

from .reduce import expect_stored, get_axis

__all__ = ["layer_norm", "log_softmax", "reference", "rms_norm", "softmax"]


def reference(case: Case) -> Expected:
    x = _flush_subnormals(case, case.x.astype(np.float64))
    return (_expect_softmax if "softmax" in case.algorithm else _expect_norm)(case, x)


def _flush_subnormals(case: Case, x: Array) -> Array:
    return np.where(np.abs(x) < 2.0**-126, 0, x) if "flushes_subnormals" in case.traits else x


def _expect_softmax(case: Case, x: Array) -> Expected:
    axis, scale = get_axis(case), getattr(case, "scale", 1)
    logits = x if scale > 0 else -x
    shifted = _flush_subnormals(case, logits - logits.max(axis, keepdims=True)) * abs(scale)
    powers = np.exp(shifted)
    total = powers.sum(axis, keepdims=True)
    if case.algorithm.startswith("log"):
        y = shifted - np.log(total)
        return expect_stored(case, y, 1e-5 * np.fmax(1, np.abs(y)))
    y = powers / total
    expected = expect_stored(case, y, 2e-5 * y + 2.0**-126)
    assert expected.tolerance is not None
    expected.tolerance[logits == -np.inf] = 0
    return expected


def _expect_norm(case: Case, x: Array) -> Expected:
    is_centered = case.algorithm == "layer_norm"
    if is_centered:
        x = x - x[:, :1]
        x -= x.mean(1, keepdims=True)
    normalized = x / np.sqrt(np.square(x).mean(1, keepdims=True) + case.epsilon)
    weight = case.weight.astype(np.float64)
    y = normalized * weight + (case.bias.astype(np.float64) if is_centered else 0)
    underflow = 2.0**-125 * (1 + np.abs(normalized)) if case.traits else 2.0**-149
    tolerance = 2e-5 * (1 + np.abs(normalized)) * np.abs(weight) + 2.0**-24 * np.abs(y) + underflow
    return expect_stored(case, y, tolerance)


def data_large_offset(case: Case, random: np.random.Generator) -> None:
    """Each row's values differ by a few units in the last place, up to 3e7."""
    offsets = np.geomspace(1e2, 3e4 if case.datatype == "f16" else 3e7, len(case.x))[:, None]
    steps = random.integers(-3, 4, case.x.shape) * (random.random(case.x.shape) < 0.3)
    x = offsets * (1 + steps * float(ml_dtypes.finfo(case.x.dtype).eps))
    case.x[...] = x if get_axis(case) else x.reshape(x.shape[::-1]).T


def data_small_offset(case: Case, random: np.random.Generator) -> None:
    """The means lie on both sides of the limit for one pass, and the rounding errors are alike."""
    offsets = np.geomspace(1, 30, len(case.x))[:, None]
    case.x[...] = 0.1 * (offsets + random.choice([-1, 1], case.x.shape))


def data_outlier(case: Case, random: np.random.Generator) -> None:
    """The first element is far from the mean."""
    case.x[...] = 0.1
    case.x[:, 0] = random.uniform(1e3, 6e4, len(case.x))


def data_wide(case: Case, random: np.random.Generator) -> None:
    """The logits span all normal results."""
    case.x[...] = random.uniform(-50, 50, case.x.shape) / getattr(case, "scale", 1)


def data_masked(case: Case, random: np.random.Generator) -> None:
    """Nearly all logits are -inf, and so are some whole rows and columns."""
    case.x[random.random(case.x.shape) < 0.95] = -np.inf * getattr(case, "scale", 1)


def data_extreme(case: Case, random: np.random.Generator) -> None:
    """Moderate logits, from inputs at either end of the range."""
    largest = float(ml_dtypes.finfo(case.x.dtype).max)
    case.x[...] = random.uniform(-1, 1, case.x.shape) * min(largest, 20 / abs(case.scale))
