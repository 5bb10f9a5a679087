"""Elementwise expressions, by name. Each takes numpy, torch or jax.numpy, and then its arrays."""

from collections.abc import Callable
from typing import Any

EXPRESSIONS: dict[str, Callable[..., Any]] = {
    "swiglu": lambda xp, a, b: a / (1 + xp.exp(-a)) * b,
    "lerp": lambda xp, a, b, c: xp.clip(a + (b - a) * c, -1, 1),
    "geglu": lambda xp, a, b: 0.5 * a * (1 + xp.tanh(0.7978846 * (a + 0.044715 * a * a * a))) * b,
    "adam": lambda xp, a, b, c: a - 0.01 * b / (xp.sqrt(xp.abs(c)) + 0.1),
    "softplus": lambda xp, a: xp.log1p(xp.exp(a)),
    "huber": lambda xp, a, b: xp.where(
        xp.abs(a - b) < 1, 0.5 * xp.square(a - b), xp.abs(a - b) - 0.5
    ),
    "gaussian": lambda xp, a, b: xp.exp(-0.5 * xp.square(a - b)),
}
