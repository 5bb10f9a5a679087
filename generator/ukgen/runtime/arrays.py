"""Maps numpy arrays to an operator's tensors."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ukgen.model.operators import Tensor
from ukgen.runtime.foreign import SupportsDLPack, is_foreign_array, view_foreign_array
lazy from ukgen.runtime.transpose import load_transpose

type Array = NDArray[Any]
type Tensorlike = ArrayLike | SupportsDLPack

# Below this, numpy copies a transposed array in less time than a call to `transpose` takes.
_MIN_TRANSPOSED_ELEMENTS = 4096


def to_array(name: str, value: Any) -> Array:
    if type(value) is np.ndarray:
        return value
    if is_foreign_array(value):
        return view_foreign_array(name, value)
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from None


def _is_transposed(array: Array) -> bool:
    """Whether its contiguous axis is not its last, as in a channels-last view of NCHW data."""
    if (
        array.size < _MIN_TRANSPOSED_ELEMENTS
        or array.itemsize not in (1, 2, 4, 8)
        or not array.dtype.isnative
    ):
        return False
    strides = [stride for size, stride in zip(array.shape, array.strides, strict=True) if size > 1]
    return (
        array.itemsize in strides[:-1]
        and min(strides) > 0
        and array.flags.aligned
        and not array.dtype.hasobject
    )


def copy_array(source: Array, destination: Array) -> Array:
    if (
        source.dtype == destination.dtype
        and (_is_transposed(source) or _is_transposed(destination))
        and source.shape == destination.shape
    ):
        load_transpose().run(source, destination, 1, tuple(range(source.ndim)))
    else:
        np.copyto(destination, source)
    return destination


def to_dense_array(name: str, value: Any, tensor: Tensor) -> Array | None:
    """A dense, aligned array in native byte order. For an output it is new memory."""
    if value is None and tensor.is_optional:
        return None
    if tensor.role == "in":
        array = to_array(name, value)
        if _is_transposed(array):
            return copy_array(array, np.empty(array.shape, array.dtype))
        return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
    if value is None and tensor.role == "out":
        return None
    if not (isinstance(value, np.ndarray) or is_foreign_array(value)):
        raise TypeError(
            f"{name} must be a numpy array, a DLPack tensor or a buffer, not {type(value).__name__}"
        )
    array = to_array(name, value)
    if array.size and any(
        n > 1 and not step for n, step in zip(array.shape, array.strides, strict=True)
    ):
        raise ValueError(f"{name} is a broadcast view, whose elements share memory")
    if not array.flags.writeable:
        raise ValueError(f"{name} is read-only")
    dtype = array.dtype.newbyteorder("=")
    return (
        np.array(array, dtype, order="C")
        if tensor.role == "inout"
        else np.empty(array.shape, dtype)
    )


def check_disjoint(outputs: Mapping[str, Array | None]) -> None:
    for (first_name, first), (name, array) in itertools.combinations(outputs.items(), 2):
        if first is not None and array is not None and np.shares_memory(first, array):
            raise ValueError(f"{name} must not share memory with {first_name}")


def group_axes(name: str, array: Array, tensor: Tensor, flattened_size: str | None) -> list[range]:
    """For each axis of the tensor, the array's axes that it covers."""
    extra_count = array.ndim - len(tensor.shape)
    counts = [1 + extra_count * bool(each and each == flattened_size) for each in tensor.axis_names]
    if min(counts) < 0 or sum(counts) != array.ndim:
        sizes = ("..." if size.text == flattened_size else size.text for size in tensor.shape)
        raise ValueError(f"{name} must have shape ({', '.join(sizes)}), not {array.shape}")
    return [range(sum(counts[:axis]), sum(counts[: axis + 1])) for axis in range(len(counts))]


def find_strides(array: Array, tensor: Tensor, groups: list[range]) -> dict[str, int] | None:
    """The strides that are not dense, in elements. None if C cannot address the array."""
    strides: dict[str, int] = {}
    dense_stride, free_stride = array.itemsize, None
    for stride_name, axes in zip(reversed(tensor.strides), reversed(groups), strict=True):
        # An axis of size 1 has no stride of its own, so the next axis outward sets it.
        free_stride = stride_name or free_stride
        for axis in (axis for axis in reversed(axes) if array.shape[axis] > 1 and array.size):
            stride = array.strides[axis]
            if free_stride and stride > dense_stride and stride % array.itemsize == 0:
                strides[free_stride] = stride // array.itemsize
            elif stride != dense_stride:
                return None
            dense_stride, free_stride = stride * array.shape[axis], None
    is_writable = tensor.role == "in" or array.flags.writeable
    return strides if array.flags.aligned and array.dtype.isnative and is_writable else None


def count_span_bytes(array: Array | None, shape: Sequence[int], itemsize: int) -> int:
    """From the first element to past the last. With no array, of a dense one."""
    if array is None or not array.size:
        return math.prod(shape) * itemsize
    return itemsize + sum(
        (n - 1) * step for n, step in zip(array.shape, array.strides, strict=True)
    )
