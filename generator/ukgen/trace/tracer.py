"""The object that stands for an array or a scalar while a function is traced."""

import functools
import inspect
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ukgen.model.elements import ELEMENTS, STORAGE_ELEMENTS, Element
from ukgen.trace.builder import GraphBuilder, find_user_frame, make_error
lazy from ukgen.trace import formulas, numpy_functions

F32 = ELEMENTS["f32"]
TYPES_BY_DTYPE_NAME = {"float32": F32, "float16": ELEMENTS["f16"]} | {
    "bfloat16": STORAGE_ELEMENTS["bf16"]
}
_METHODS = frozenset({"sum", "mean", "max", "min", "var", "std", "clip", "round", "copy"})


@dataclass(frozen=True)
class Metadata:
    """What is known of a value's shape and dtype. The defaults describe a scalar."""

    sources: frozenset[str] = frozenset()  # The arrays that its shape is broadcast from.
    ndim: int = 0
    has_columns: bool = False  # Its last axis has the row's length, and not 1.
    is_squeezed: bool = False  # It lacks the last axis, as after keepdims=False.
    type: Element | None = None
    is_cast: bool = False  # `type` depends on a call of astype.


def _merge_metadata(parts: Iterable[Metadata]) -> Metadata:
    arrays = [each for each in parts if each.sources]
    has_last_axis = any(each.ndim and not each.is_squeezed for each in arrays)
    if has_last_axis and any(each.ndim and each.is_squeezed for each in arrays):
        raise make_error(
            "the result of a reduction has lost its last axis, so it would broadcast along "
            "another one. Pass keepdims=True."
        )
    types = {each.type for each in arrays if each.type}
    return Metadata(
        sources=frozenset().union(*(each.sources for each in arrays)),
        ndim=max((each.ndim for each in arrays), default=0),
        has_columns=any(each.has_columns for each in arrays),
        is_squeezed=not has_last_axis and any(each.is_squeezed for each in arrays),
        type=F32 if len(types) > 1 else next(iter(types), None),
        is_cast=any(each.is_cast for each in arrays),
    )


class Tracer(NDArrayOperatorsMixin):
    def __init__(self, builder: GraphBuilder, index: int, metadata: Metadata) -> None:
        self.builder, self.index, self.metadata = builder, index, metadata

    @property
    def is_mask(self) -> bool:
        return self.builder.is_mask(self.index)

    @property
    def ndim(self) -> int:
        return self.metadata.ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(bool) if self.is_mask else (self.metadata.type or F32).dtype()

    @property
    def shape(self) -> _Shape:
        return _Shape(self)

    def astype(self, dtype: Any, *, copy: bool = True) -> Tracer:
        return numpy_functions.cast(self, dtype)

    def convert_operand(self, value: object) -> Tracer:
        """`value` as part of this trace."""
        if isinstance(value, Tracer):
            if value.builder is not self.builder:
                raise make_error("this value was traced in another call. Pass it as an argument.")
            return value
        return Tracer(self.builder, self.builder.add_constant(read_constant(value)), Metadata())

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = f"numpy.{ufunc.__name__}" + f".{method}" * (method != "__call__")
        (target,) = options.pop("out", (None,))[:1]
        operands = inputs if method != "__call__" else map(self.convert_operand, inputs)
        if ufunc is np.power and method == "__call__":
            operands = inputs
        result = _call_implementation(name, numpy_functions.UFUNCS, tuple(operands), options)
        if target is None:
            return result
        if not isinstance(target, Tracer):
            read_constant(target)
            raise make_error(f"out of {name} must be a traced value.")
        if not target.metadata.sources:
            return result  # Python's numbers are immutable, so `+=` rebinds the name.
        target.index, target.metadata = result.index, result.metadata
        return target

    def __array_function__(
        self, function: Callable[..., Any], _: object, arguments: Any, options: Any
    ) -> Any:
        name = f"{function.__module__}.{function.__name__}"
        return _call_implementation(name, numpy_functions.FUNCTIONS, arguments, options)

    def __ukgen_function__(self, name: str, arguments: Any, options: Mapping[str, Any]) -> Any:
        given = {key: value for key, value in options.items() if key != "threads"}
        return _call_implementation(f"ops.{name}", formulas.OPERATORS, arguments, given)

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return functools.partial(getattr(np, name), self)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"a traced value has no attribute {name!r}")
        raise make_error(f"ndarray.{name} is not supported in a traced function.")

    def __getitem__(self, key: object) -> Tracer:
        return numpy_functions.index_last_axis(self, key)

    def __setitem__(self, key: object, value: object) -> NoReturn:
        raise make_error("assignment to elements is not supported. Use numpy.where.")

    def __bool__(self) -> NoReturn:
        raise make_error(
            "Python control flow (if, while, and, or, not, min, max) on a traced value is not "
            "supported. Use numpy.where, &, |, ~, numpy.minimum or numpy.maximum."
        )

    def __float__(self) -> NoReturn:
        raise make_error(
            "a traced value has no Python number, as float(), int(), range() and the math module "
            "need. Use numpy's functions."
        )

    __int__ = __index__ = __complex__ = __float__

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise make_error("a traced value cannot be converted to a numpy array or scalar.")

    def __len__(self) -> NoReturn:
        raise make_error("len() and iteration are not supported on a traced value.")

    __iter__ = __len__

    def __repr__(self) -> str:
        return f"<traced {self.builder.nodes[self.index].operation}>"


class _Shape:
    """Only the last size is known to a kernel."""

    def __init__(self, array: Tracer) -> None:
        self._array = array

    def __getitem__(self, axis: object) -> Tracer:
        numpy_functions.check_last_axis("shape", self._array, axis)
        return numpy_functions.get_row_length(self._array)


def read_constant(value: object) -> float:
    if (
        isinstance(value, np.generic | np.ndarray)
        and not value.ndim
        and np.can_cast(value.dtype, np.longdouble)
    ):
        return float(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if not isinstance(value, np.ndarray | list | tuple):
        raise make_error(f"an operand must be a real number, not {type(value).__name__}.")
    frame = find_user_frame()
    variables = {**frame.f_globals, **frame.f_locals}
    name = next((f" {key}" for key, each in variables.items() if each is value), "")
    raise make_error(
        f"the function uses the captured array{name}, of shape {np.shape(value)}. "
        "Pass it as an argument."
    )


def apply_operation(operation: str, *operands: object, attribute: str = "") -> Tracer:
    """At least one operand is traced. Masks are taken as they are."""
    first = next(each for each in operands if isinstance(each, Tracer))
    traced = [first.convert_operand(each) for each in operands]
    index = first.builder.add_node(operation, *(each.index for each in traced), attribute=attribute)
    return Tracer(first.builder, index, _merge_metadata(each.metadata for each in traced))


def _call_implementation(
    name: str,
    implementations: Mapping[str, Callable[..., Any]],
    arguments: tuple[Any, ...],
    options: Mapping[str, Any],
) -> Any:
    if not (implementation := implementations.get(name.partition(".")[2])):
        raise make_error(f"{name} is not supported in a traced function.")
    given = {k: v for k, v in options.items() if k != "out" or v is not None}
    if given:
        try:
            inspect.signature(implementation).bind(*arguments, **given)
        except TypeError as error:
            raise make_error(f"in a traced function, {name} {error}.") from None
    return implementation(*arguments, **given)
