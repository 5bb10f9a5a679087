"""Matrix products of two arrays."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ukgen.model.operators import MAX_RANK
from ukgen.runtime.arrays import Array, Tensorlike
from ukgen.runtime.layouts import Layout, LayoutFunction, OutputLayouts
from ukgen.runtime.library import load_built_in_project
from ukgen.runtime.options import Options
from ukgen.runtime.plan import Shape


class MatmulFunction(LayoutFunction):
    def _compute_shapes(self, a: Shape, b: Shape) -> tuple[Shape, Shape]:
        """The batch's shape, and that of the result after it. A vector contributes no axis."""
        for name, shape in (("a", a), ("b", b)):
            if not shape:
                raise ValueError(f"{name} must have at least one axis")
        if a[-1] != (depth := b[-2:][0]):
            raise ValueError(
                f"a of shape {a} has {a[-1]} columns, but b of shape {b} has {depth} rows"
            )
        return self._broadcast_shapes({0: a[:-2], 1: b[:-2]}), a[-2:-1] + b[1:][-1:]

    def _describe_call(
        self, inputs: Mapping[int, Layout], given: Options, get_output: OutputLayouts
    ) -> tuple[list[int], list[Layout]] | None:
        a, b = inputs[0], inputs[1]
        batch, matrix = self._compute_shapes(a.shape, b.shape)
        output = get_output(2, batch + matrix)
        if len(b.shape) == 1:
            b, output = (
                b.select_axes([0, None]),
                output.select_axes([*range(len(output.shape)), None]),
            )
        if len(a.shape) == 1:
            a, output = a.expand_rank(2), output.select_axes([*range(len(batch)), None, -1])
        return ([], [a, b, output]) if a.shape[-1] else None

    def _call_with_copies(self, arguments: list[Any]) -> Any:
        copies = self._copy_tensors(arguments)
        if self.plan_call(*copies, arguments[3]):
            return self._run_copies(copies, arguments)
        a, b = (np.asarray(each) for each in copies[:2])
        batch, matrix = self._compute_shapes(a.shape, b.shape)
        if len(batch) + 2 <= MAX_RANK or not a.shape[-1]:  # Each sum has no terms.
            return self._store_results(np.zeros(batch + matrix, np.float32), arguments)
        stacks = (
            np.broadcast_to(each, batch + each.shape[-2:]).reshape(
                math.prod(batch), *each.shape[-2:]
            )
            if each.ndim > 1
            else each
            for each in (a, b)
        )
        return self._store_results(
            self.run(*stacks, None, arguments[3]).reshape(batch + matrix), arguments
        )


@functools.cache
def _load_function() -> MatmulFunction:
    return MatmulFunction(load_built_in_project().find_variants("matmul"), labels={"output": "out"})


def matmul(
    a: Tensorlike, b: Tensorlike, *, out: Tensorlike | None = None, threads: int = 1
) -> Array:
    """a @ b of float32, with numpy's rules for vectors and for broadcasting stacks of matrices.

    Strided and transposed views, `out` included, are used without a copy.
    """
    return _load_function().run(a, b, out, threads)  # type: ignore[no-any-return]
