"""Derives the coefficients in templates/simd/portable/math.h and vunary/table.j2.

Run it to print them, lowest power first.
"""

from collections.abc import Callable

import numpy as np

from ukgen.model.functions import Reals, compute_erf, compute_gelu, compute_gelu_tanh

type RealFunction = Callable[[Reals], Reals]
# The errors of a vector of coefficients at each sample, and their Jacobian.
type ErrorModel = Callable[[Reals], tuple[Reals, Reals]]

MAX_REDUCED_ARGUMENT = np.log(2) / 2 * 1.0001  # With a margin for its rounding.
MAX_LOG_RATIO = (2**0.5 - 1) / (2**0.5 + 1)
TAIL_LIMIT = 5.375  # Both forms of GELU take their tail probability as zero from here on.
ERF_LIMIT = 4.25


def sample_interval(low: float, high: float) -> Reals:
    """Chebyshev nodes, which exclude both ends."""
    return low + (high - low) * (1 - np.cos((np.arange(600) + 0.5) * np.pi / 600)) / 2


def fit_minimax(compute_errors: ErrorModel, initial: Reals) -> list[float]:
    """The float32 coefficients that minimise the largest error.

    Each is rounded in turn, and the rest are fitted again to compensate. The fit is Lawson's
    method: Gauss-Newton steps, with more weight each round where the error is large.
    """
    coefficients = initial.copy()
    weights = np.ones_like(compute_errors(coefficients)[0])
    for index in range(len(coefficients)):
        for _ in range(300):
            errors, jacobian = compute_errors(coefficients)
            root = np.sqrt(weights)
            step = np.linalg.lstsq(jacobian[:, index:] * root[:, None], errors * root)[0]
            coefficients[index:] -= step
            weights = weights * np.abs(compute_errors(coefficients)[0])
            weights = weights / weights.sum() + 1e-9
        coefficients[index] = np.float32(coefficients[index])
    return [float(each) for each in coefficients]


def fit_polynomial(
    target: RealFunction, scale: RealFunction, powers: range, limit: float
) -> list[float]:
    """Minimises `abs(polynomial - target) / scale` on [-limit, limit]."""
    x = sample_interval(-limit, limit)
    basis, values = x[:, None] ** np.array(powers) / scale(x)[:, None], target(x) / scale(x)
    return fit_minimax(lambda c: (basis @ c - values, basis), np.zeros(len(powers)))


def fit_tail(
    tail: RealFunction, start: float, limit: float, numerator_size: int, denominator_size: int
) -> list[float]:
    """The coefficients of P, then of Q without its leading 1, that minimise the absolute error of

    tail(a) = ((limit - a) * P(start - a) / Q(start - a))^2 on [start, limit].
    """
    a = sample_interval(start, limit)
    n, root = start - a, np.sqrt(tail(a))
    numerator_basis = (limit - a)[:, None] * n[:, None] ** np.arange(numerator_size)
    denominator_basis, leading = n[:, None] ** np.arange(denominator_size), n**denominator_size

    def evaluate_denominator(coefficients: Reals) -> Reals:
        return np.asarray(denominator_basis @ coefficients[numerator_size:] + leading)

    def compute_errors(coefficients: Reals) -> tuple[Reals, Reals]:
        denominator = evaluate_denominator(coefficients)
        ratio = numerator_basis @ coefficients[:numerator_size] / denominator
        jacobian = np.hstack([numerator_basis, -ratio[:, None] * denominator_basis])
        return ratio**2 - root**2, jacobian * (2 * ratio / denominator)[:, None]

    # The linearised problem gives the starting point.
    basis = np.hstack([numerator_basis, -root[:, None] * denominator_basis])
    initial = np.linalg.lstsq(basis * root[:, None], leading * root**2)[0]
    return fit_minimax(compute_errors, initial)


def derive_coefficients() -> dict[str, list[float]]:
    def compute_one(x: Reals) -> Reals:
        return np.ones_like(x)

    limit = MAX_REDUCED_ARGUMENT
    return {
        # e^r = 1 + r * (c1 + ... + c5 * r^4)
        "exp": fit_polynomial(np.expm1, np.exp, range(1, 6), limit),
        # e^r = 1 + r * (c1 + ... + c4 * r^3)
        "exp_nonpositive": fit_polynomial(np.expm1, np.exp, range(1, 5), limit),
        # e^r = 1 + r * (c1 + c2 * r), after a table of 32 powers
        "exp_table": fit_polynomial(np.expm1, np.exp, range(1, 3), limit / 32),
        # r coth(r / 2) = 2 + r^2 * (c2 + c4 * r^2)
        "sigmoid": fit_polynomial(
            lambda r: r / np.tanh(r / 2) - 2, compute_one, range(2, 5, 2), limit
        ),
        # r coth(r) = 1 + r^2 * (c2 + c4 * r^2)
        "tanh": fit_polynomial(
            lambda r: r / np.tanh(r) - 1, compute_one, range(2, 5, 2), limit / 2
        ),
        # 2 atanh(s) = 2 s + s^3 * (c3 + c5 * s^2 + c7 * s^4)
        "log": fit_polynomial(
            lambda s: 2 * (np.arctanh(s) - s), np.arctanh, range(3, 8, 2), MAX_LOG_RATIO
        ),
        # erf(x) = x + x * (c1 + ... + c13 * x^12)
        "erf": fit_polynomial(lambda x: compute_erf(x) - x, compute_erf, range(1, 14, 2), 1),
        "erfc": fit_tail(lambda a: 1 - compute_erf(a), 1, ERF_LIMIT, 4, 4),
        "gelu": fit_tail(lambda a: compute_gelu(-a) / -a, 0, TAIL_LIMIT, 3, 5),
        "gelu_tanh": fit_tail(lambda a: compute_gelu_tanh(-a) / -a, 0, TAIL_LIMIT, 4, 4),
    }


if __name__ == "__main__":
    for name, values in derive_coefficients().items():
        print(name, ", ".join(value.hex().replace("0000000p", "p") + "f" for value in values))
