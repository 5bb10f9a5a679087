"""The numpy function over the schedule `transpose`."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ukgen.model.operators import MAX_RANK
from ukgen.runtime.arrays import Array, to_array, to_dense_array
from ukgen.runtime.layouts import Layout, LayoutFunction, OutputLayouts, check_axis, merge_axes
from ukgen.runtime.library import CompiledVariant, load_built_in_project
from ukgen.runtime.options import Options


def _read_permutation(given: Options, rank: int) -> list[int]:
    if (axes := given.get("axes")) is None:
        return list(range(rank))[::-1]
    listed = tuple(axes) if isinstance(axes, tuple | range) else (axes,)
    order = [check_axis("each of axes", each, rank) for each in listed]
    if sorted(order) != list(range(rank)):
        raise ValueError(f"axes must list each of the {rank} axes of x once, not {axes}")
    return order


class TransposeFunction(LayoutFunction):
    def _select_variant(self, tensors: Mapping[int, Array], given: Options) -> CompiledVariant:
        dtype = tensors[0].dtype
        variant = next(
            (v for v in self._variants if v.model.elements[0].size == dtype.itemsize), None
        )
        if variant is None or dtype.hasobject:
            raise TypeError(
                f"x must have elements of 1, 2, 4 or 8 bytes and no objects, not {dtype}"
            )
        if 1 in tensors and tensors[1].dtype != dtype:
            raise TypeError(f"out must be {dtype}, not {tensors[1].dtype}")
        return variant

    def _can_address(self, tensors: Mapping[int, Any]) -> bool:
        # A kernel needs the alignment of its integers, which strings and records may lack.
        return super()._can_address(tensors) and tensors[0].dtype.alignment >= min(
            tensors[0].itemsize, 8
        )

    def _get_output_dtype(
        self, variant: CompiledVariant, index: int, given: Mapping[int, Array]
    ) -> np.dtype[Any]:
        return given[0].dtype

    def _describe_call(
        self, inputs: Mapping[int, Layout], given: Options, get_output: OutputLayouts
    ) -> tuple[list[int], list[Layout]] | None:
        source = inputs[0].select_axes(_read_permutation(given, rank := len(inputs[0].shape)))
        layouts = [source, get_output(1, source.shape)]
        return [], merge_axes(layouts, 0, rank) if rank > MAX_RANK else layouts

    @staticmethod
    def _copy_result(result: Array, output: Array) -> Array:
        """`copy_array` would call this function again."""
        output[...] = result
        return output

    def _call_with_copies(self, arguments: list[Any]) -> Any:
        x, out, *options = to_array("x", arguments[0]), *arguments[1:]
        to_dense_array("out", out, self._tensors[1])  # It refuses what cannot be written.
        self._select_variant({0: x} if out is None else {0: x, 1: out}, {})
        source = np.require(x.view(f"u{x.itemsize}"), requirements=["C", "A"])
        expected = source.transpose(_read_permutation(self._read_options(arguments), x.ndim))
        if out is not None and out.shape != expected.shape:
            raise ValueError(f"out must have shape {expected.shape}, not {out.shape}")
        # There is no plan for more axes than C takes, if none of them merge.
        has_plan = self.plan_call(source, None, *options)
        result = self.run(source, None, *options) if has_plan else expected.copy()
        return self._store_results(result.view(x.dtype), arguments)


@functools.cache
def load_transpose() -> TransposeFunction:
    variants = load_built_in_project().find_variants("transpose")
    return TransposeFunction(variants, ("axes",), labels={"input": "x", "output": "out"})
