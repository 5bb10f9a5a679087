"""The signatures of the built-in operators."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from numpy.typing import DTypeLike

from ukgen.runtime import options
from ukgen.runtime.arrays import Array, Tensorlike
from ukgen.runtime.function import Function, find_tracer
from ukgen.runtime.library import load_built_in_project
lazy from ukgen.ops._linear import Linear  # noqa: F401  Stored pickles name this module.

type Pair = int | Sequence[int]
type Padding = Pair | Sequence[Sequence[int]] | Literal["same", "valid"]
type Quant = tuple[float, int]
type Clamp = tuple[float, float]

_WINDOW = ("window", "stride", "padding", "dilation", "ceil_mode")
_FORMAT = ("clamp", "input_quant", "output_quant")
_OPTION_NAMES = {
    "average_pool2d": (*_WINDOW, "count_include_pad", *_FORMAT),
    "max_pool2d": (*_WINDOW, "clamp"),
    "global_average_pool": _FORMAT,
    "convert": ("dtype",),
    "quantize": ("quant", "dtype"),
    "dequantize": ("quant",),
}


def create_function(name: str, fixed_options: options.Options | None = None) -> Function:
    option_names = () if fixed_options else _OPTION_NAMES.get(name, ())
    return Function(
        load_built_in_project().find_variants(name),
        option_names,
        fixed_options,
        {"input": "x", "output": "out"},
    )


class EntryPoints:
    """Loads each function at first use, so that neither an import nor a trace compiles anything."""

    def __init__(
        self, create: Callable[[str], Function], option_names: Mapping[str, Sequence[str]]
    ) -> None:
        self._create, self._option_names = create, option_names

    def __getattr__(self, name: str) -> Callable[..., Array]:
        def load_and_call(*arguments: Any) -> Any:
            names = self._option_names.get(name, ())
            *inputs, out, _ = arguments[: len(arguments) - len(names)]
            if record_call := find_tracer(inputs):
                given = dict(zip(names, arguments[len(inputs) + 2 :], strict=True))
                return record_call(
                    name, tuple(inputs), given | ({} if out is None else {"out": out})
                )
            run = self.__dict__[name] = self._create(name).run
            return run(*arguments)

        return load_and_call


_c = EntryPoints(create_function, _OPTION_NAMES)


def average_pool2d(
    x: Tensorlike, window: Pair, *, stride: Pair | None = None, padding: Padding = 0, dilation: Pair = 1,
    ceil_mode: bool = False, count_include_pad: bool = False, clamp: Clamp | None = None,
    input_quant: Quant | None = None, output_quant: Quant | None = None,
    out: Tensorlike | None = None, threads: int = 1,
) -> Array:  # fmt: skip
    """Averages each window of `x`: (batch, height, width, channels) of float32, float16, uint8 or int8.

    Args:
        window: An int or (height, width). So are `stride`, which defaults to it, and `dilation`.
        padding: An int, (height, width), ((top, bottom), (left, right)), "same" or "valid".
        ceil_mode: Rounds the output's size up.
        count_include_pad: Counts padding in the divisor, as real zeros.
        clamp: (low, high), in the output's stored values.
        input_quant: (scale, zero_point) of 8-bit input; (1.0, 0) by default.
        output_quant: Likewise for the output; `input_quant` by default.
    """
    return _c.average_pool2d(
        x, out, threads, window, stride, padding, dilation, ceil_mode, count_include_pad,
        clamp, input_quant, output_quant,
    )  # fmt: skip


def max_pool2d(
    x: Tensorlike, window: Pair, *, stride: Pair | None = None, padding: Padding = 0, dilation: Pair = 1,
    ceil_mode: bool = False, clamp: Clamp | None = None, out: Tensorlike | None = None, threads: int = 1,
) -> Array:  # fmt: skip
    """The maximum of each window; NaN if it holds one. Options are as for `average_pool2d`."""
    return _c.max_pool2d(x, out, threads, window, stride, padding, dilation, ceil_mode, clamp)


def global_average_pool(
    x: Tensorlike, *, clamp: Clamp | None = None, input_quant: Quant | None = None,
    output_quant: Quant | None = None, out: Tensorlike | None = None, threads: int = 1,
) -> Array:  # fmt: skip
    """Averages (batch, ..., channels) to (batch, channels). Options are as for `average_pool2d`."""
    return _c.global_average_pool(x, out, threads, clamp, input_quant, output_quant)


def convert(
    x: Tensorlike, dtype: DTypeLike, *, out: Tensorlike | None = None, threads: int = 1
) -> Array:
    """Converts float32 to or from float16 or `ml_dtypes.bfloat16`, to nearest with ties to even."""
    return _c.convert(x, out, threads, dtype)


def quantize(
    x: Tensorlike,
    quant: Quant,
    dtype: DTypeLike,
    *,
    out: Tensorlike | None = None,
    threads: int = 1,
) -> Array:
    """float32 to int8 or uint8: saturate(rint(x / scale) + zero_point). NaN gives the zero point."""
    return _c.quantize(x, out, threads, quant, dtype)


def dequantize(
    x: Tensorlike, quant: Quant, *, out: Tensorlike | None = None, threads: int = 1
) -> Array:
    """int8 or uint8 to float32: (x - zero_point) * scale, where `quant` is (scale, zero_point)."""
    return _c.dequantize(x, out, threads, quant)


class _Operator:
    """An operator with its options fixed. It plans once for each layout, and threads may share it."""

    def _fix_options(self, name: str, given: dict[str, Any]) -> None:
        self._operator_name, self._operator_options = (
            name,
            {key: options.to_builtin(given[key]) for key in _OPTION_NAMES[name]},
        )
        options.convert_format(self._operator_options, None)
        if "window" in self._operator_options:
            options.convert_window(self._operator_options)

    @functools.cached_property
    def _function(self) -> Function:
        return create_function(self._operator_name, self._operator_options)

    def __call__(self, x: Tensorlike, *, out: Tensorlike | None = None, threads: int = 1) -> Array:
        """Applies the operator to `x`. Returns `out` if it is given, or else a new array."""
        return self._function.run(x, out, threads)  # type: ignore[no-any-return]

    def kernel_name(self, x: Tensorlike) -> str | None:
        """The kernel that runs on a dense array like `x`; None if `x` is empty."""
        return self._function.get_kernel_name(x, None, 1)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_function"}


class AveragePool2d(_Operator):
    """`average_pool2d` with its options fixed."""

    def __init__(
        self, window: Pair, *, stride: Pair | None = None, padding: Padding = 0, dilation: Pair = 1,
        ceil_mode: bool = False, count_include_pad: bool = False, clamp: Clamp | None = None,
        input_quant: Quant | None = None, output_quant: Quant | None = None,
    ) -> None:  # fmt: skip
        self._fix_options("average_pool2d", locals())


class MaxPool2d(_Operator):
    """`max_pool2d` with its options fixed."""

    def __init__(
        self, window: Pair, *, stride: Pair | None = None, padding: Padding = 0, dilation: Pair = 1,
        ceil_mode: bool = False, clamp: Clamp | None = None,
    ) -> None:  # fmt: skip
        self._fix_options("max_pool2d", locals())


class GlobalAveragePool(_Operator):
    """`global_average_pool` with its options fixed."""

    def __init__(
        self,
        *,
        clamp: Clamp | None = None,
        input_quant: Quant | None = None,
        output_quant: Quant | None = None,
    ) -> None:
        self._fix_options("global_average_pool", locals())
