"""The cases that are timed: fixed ones from well-known networks, and random ones from a seed."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass

Pair = tuple[int, int]
Quant = tuple[float, int]
POOLED_DTYPES = ("float32", "float16", "uint8")
SHORT_DTYPE_NAMES = {"float32": "f32", "float16": "f16", "uint8": "u8", "int8": "s8"}


@dataclass(frozen=True)
class Case:
    operation: str  # avgpool, gavgpool, maxpool, convert, exp, sigmoid, tanh, linear, ...
    dtype: str
    shape: tuple[int, ...]
    result_dtype: str = ""  # The output's dtype, if another.
    window: Pair = (1, 1)
    stride: Pair = (1, 1)
    padding: tuple[Pair, Pair] = ((0, 0), (0, 0))
    count_include_pad: bool = False
    output_channel_count: int = 0  # Of a linear layer.
    clamp: tuple[float, float] | None = None
    input_quant: Quant = (1 / 16, 0)
    output_quant: Quant = (1 / 16, 0)
    gap: int = 0  # Unused elements after each pixel, in input and output.
    misalignment: int = 0  # Elements past a 64-byte boundary.

    @property
    def quantized(self) -> bool:
        return "int" in self.dtype

    @property
    def output_dtype(self) -> str:
        return self.result_dtype or self.dtype

    @property
    def output_shape(self) -> tuple[int, ...]:
        if self.operation in ("avgpool", "maxpool"):
            axes = zip(self.shape[1:3], self.window, self.stride, self.padding, strict=True)
            sizes = (
                (size + sum(pads) - window) // stride + 1 for size, window, stride, pads in axes
            )
            return self.shape[0], *sizes, self.shape[3]
        if self.operation == "gavgpool":
            return self.shape[0], self.shape[3]
        return (
            (self.shape[0], self.output_channel_count) if self.operation == "linear" else self.shape
        )

    @property
    def group(self) -> str:
        kind = "8-bit" if self.quantized else SHORT_DTYPE_NAMES.get(self.dtype, "")
        has_few_channels = self.shape[-1] <= 4
        match self.operation:
            case "avgpool":
                size = (
                    "large window or few channels"
                    if max(self.window) > 3 or has_few_channels
                    else "window up to 3"
                )
                return f"avgpool {'f32' if kind == 'f32' else 'f16 and 8-bit'}, {size}"
            case "gavgpool":
                return "gavgpool, few channels" if has_few_channels else f"gavgpool {kind}"
            case "maxpool":
                return f"maxpool {kind}"
            case "linear":
                large = math.prod(self.shape) * self.output_channel_count > 10**7
                return f"GEMM, {'one row' if self.shape[0] == 1 else 'large' if large else 'small'}"
            case "convert" if "float16" in (self.dtype, self.result_dtype):
                return "f16 conversion"
            case "exp" | "sigmoid" | "tanh":
                return "exp, sigmoid, tanh"
        return "bf16 and 8-bit conversion"

    @property
    def is_in_overall_ratio(self) -> bool:
        """Whether it counts towards the overall ratio."""
        return self.group.startswith(("avgpool", "gavgpool", "f16"))

    def __str__(self) -> str:
        types = " to ".join(
            SHORT_DTYPE_NAMES.get(each, "bf16") for each in (self.dtype, self.result_dtype) if each
        )
        words = [self.operation, types, "x".join(map(str, self.shape))]
        if self.operation in ("avgpool", "maxpool"):
            words.append("w{}x{} s{}x{} p{}".format(*self.window, *self.stride, self.padding[0][0]))
        words += [f"to {self.output_channel_count}"] * bool(self.output_channel_count) + [
            "clamp"
        ] * bool(self.clamp)
        words += ["rescale"] * (
            self.input_quant != self.output_quant and self.operation != "linear"
        )
        return " ".join(words + ["gap"] * bool(self.gap) + ["unaligned"] * bool(self.misalignment))


def _create_square_case(
    operation: str, dtype: str, size: int, channels: int, window: int, stride: int, pad: int
) -> Case:
    shape, padding = (1, size, size, channels), ((pad, pad), (pad, pad))
    return Case(operation, dtype, shape, "", (window, window), (stride, stride), padding)


def _create_linear_case(dtype: str, rows: int, depth: int, output_channel_count: int) -> Case:
    # This output scale spreads the sums of random bytes over the output's range.
    return Case(
        "linear",
        dtype,
        (rows, depth),
        output_channel_count=output_channel_count,
        output_quant=(math.sqrt(depth) / 8, 0),
    )


def generate_fixed_cases() -> Iterator[Case]:
    for dtype in POOLED_DTYPES:
        for geometry in (
            *((35, 288, 3, 1, 1), (17, 768, 3, 1, 1), (56, 128, 2, 2, 0), (28, 256, 2, 2, 0)),
            *((112, 32, 3, 2, 1), (32, 64, 7, 1, 3), (64, 96, 13, 1, 6), (224, 3, 2, 2, 0)),
        ):
            yield _create_square_case("avgpool", dtype, *geometry)
        for size, channels in ((7, 1280), (7, 2048), (14, 480), (56, 72), (112, 32), (224, 3)):
            yield Case("gavgpool", dtype, (1, size, size, channels))
    for count in (1 << 10, 1 << 16, 1 << 24):
        yield Case("convert", "float16", (count,), "float32")
        yield Case("convert", "float32", (count,), "float16")
    for dtype in ("float32", "uint8"):
        yield _create_square_case("maxpool", dtype, 112, 64, 3, 2, 1)
    for function in ("exp", "sigmoid", "tanh"):
        yield Case(function, "float32", (1 << 16,))
    for dtype in ("float32", "int8"):
        for sizes in ((196, 512, 512), (1, 1280, 1000), (13, 71, 37)):
            yield _create_linear_case(dtype, *sizes)
    for narrow in ("bfloat16", "int8"):
        yield Case("convert", narrow, (1 << 16,), "float32")
        yield Case("convert", "float32", (1 << 16,), narrow)


def generate_random_cases(seed: int) -> Iterator[Case]:
    """As many of each operation as there are fixed cases, or a few more."""
    generator = random.Random(seed)

    def draw_log_uniform(low: int, high: int) -> int:
        return round(math.exp(generator.uniform(math.log(low), math.log(high))))

    def draw_pooling_case(operation: str, dtype: str) -> Case:
        channels = generator.choice([1, 3, 4, 17, 24, 40, 64, 100, 256, 1000])
        batch = generator.choice([1, 1, 1, 2, 3])
        side = math.sqrt(draw_log_uniform(40_000, 600_000) / channels / batch)
        height, width = (max(5, round(side * generator.uniform(0.7, 1.4))) for _ in range(2))
        window_height = min(generator.choice([2, 2, 3, 3, 3, 4, 5, 7, 9, 11, 15]), height, width)
        window = (
            window_height,
            generator.choice([window_height, window_height, min(generator.randint(2, 15), width)]),
        )
        step = generator.choice([1, 1, 2, 2, 3, 4])
        top, left = ((each - 1) // 2 for each in window) if generator.random() < 0.5 else (0, 0)
        if dtype == "uint8":
            dtype = generator.choice(["uint8", "int8"])
        low = -128 * (dtype == "int8")
        source = target = generator.uniform(0.02, 0.2), low + generator.randrange(96, 160)
        if "int" in dtype and operation != "maxpool" and generator.random() < 0.5:
            target = source[0] * generator.uniform(0.3, 1.5), low + generator.randrange(96, 160)
        clamp = (low + 100, low + 200) if "int" in dtype else (0, 6)
        return Case(
            operation,
            dtype,
            (batch, height, width, channels),
            window=window,
            stride=(min(step, window[0]), min(step, window[1])),
            padding=((top, top), (left, left)),
            clamp=clamp if generator.random() < 0.3 else None,
            input_quant=source,
            output_quant=target,
            gap=generator.choice([0, 0, 0, 0, 1, 8]),
            misalignment=generator.choice([0, 0, 1, 4]),
        )

    for dtype in POOLED_DTYPES:
        yield from (draw_pooling_case("avgpool", dtype) for _ in range(8))
        yield from (draw_pooling_case("gavgpool", dtype) for _ in range(6))
    for source, target in 3 * [("float16", "float32"), ("float32", "float16")]:
        yield Case(
            "convert",
            source,
            (draw_log_uniform(500, 20_000_000),),
            target,
            misalignment=generator.choice([0, 1, 4]),
        )
    for dtype in 3 * ("float32", "uint8"):
        yield draw_pooling_case("maxpool", dtype)
    for function in ("exp", "sigmoid", "tanh"):
        yield Case(
            function,
            "float32",
            (draw_log_uniform(1000, 1_000_000),),
            misalignment=generator.choice([0, 1, 4]),
        )
    for dtype in ("float32", "int8"):
        yield _create_linear_case(
            dtype,
            draw_log_uniform(100, 500),
            draw_log_uniform(350, 1500),
            draw_log_uniform(350, 1500),
        )
        yield _create_linear_case(
            dtype, 1, draw_log_uniform(200, 2000), draw_log_uniform(200, 2000)
        )
        yield _create_linear_case(
            dtype, draw_log_uniform(2, 40), draw_log_uniform(10, 150), draw_log_uniform(10, 150)
        )
