"""Dense copies with permuted axes."""

from collections.abc import Sequence

from ukgen.runtime.arrays import Array, Tensorlike
from ukgen.runtime.transpose import load_transpose


def transpose(
    x: Tensorlike,
    axes: Sequence[int] | None = None,
    *,
    out: Tensorlike | None = None,
    threads: int = 1,
) -> Array:
    """A dense copy of `numpy.transpose(x, axes)`, for any dtype of 1, 2, 4 or 8 bytes."""
    return load_transpose().run(x, out, threads, axes)  # type: ignore[no-any-return]
