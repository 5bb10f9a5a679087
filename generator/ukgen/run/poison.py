"""Bit patterns for the registers and memory that a kernel must not read before it writes them."""

import functools

import numpy as np

_POOL_BYTES = 1 << 17
# Per 16 bits: the fixed bits and the random ones. Each pattern has its meaning as f16, f32 and f64.
_NAN = 0x7FF8, 0x8007  # Survives a multiplication by 0.
_LARGE_POSITIVE, _LARGE_NEGATIVE = (0x7B00, 0xFF), (0xFB00, 0xFF)  # Survive a max or a min.
_RANDOM = 0, 0xFFFF
_CYCLE = _NAN, _LARGE_POSITIVE, _NAN, _LARGE_NEGATIVE, _NAN, _RANDOM


@functools.lru_cache(maxsize=16)
def _make_pool(seed: int, pattern: tuple[int, int]) -> memoryview:
    random = np.random.default_rng([seed, *pattern])
    words = random.integers(1 << 16, size=_POOL_BYTES // 2, dtype=np.uint16)
    return memoryview((words & pattern[1] | pattern[0]).tobytes())


def get_poison(seed: int, call_index: int) -> memoryview:
    """At least 64 KiB that differ between calls, and that a replay reproduces."""
    start = 8 * (call_index * 2_654_435_761 % (_POOL_BYTES // 16))
    return _make_pool(seed, _CYCLE[call_index % len(_CYCLE)])[start:]
