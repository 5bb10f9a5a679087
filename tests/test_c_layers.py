"""What the C entry points of convolution and the fused layer check by themselves, and their workspace."""

import numpy as np
import pytest

from ukgen.runtime import options
from ukgen.runtime.library import load_built_in_project

SUCCESS, INVALID_PARAMETER = 0, 1
NONE, RELU, GELU = range(3)
F32, F16, QS8 = 1, 2, 5
ZEROS = np.zeros(1 << 16, np.float32)


def find_variant(operator, datatype):
    variants = load_built_in_project().find_variants(operator)
    return next(each for each in variants if each.model.selection["format"] == datatype)


def create_conv2d(datatype, activation=NONE, groups=1, outputs=8, inputs=8, **window):
    """The variant, and the operator or None."""
    variant = find_variant("conv2d", datatype)
    structs = (
        options.convert_format({}, datatype),
        options.convert_window({"window": 1, "stride": 1} | window),
    )
    arguments = *structs, activation, groups, outputs, inputs, ZEROS, None, None
    return variant, variant.create_operator("create_conv2d", *arguments)


def create_fused_linear(datatype, activation=NONE, weight_datatype=None):
    variant = find_variant("fused_linear", datatype)
    weight_datatype = weight_datatype or {"f32": F32, "qs8": QS8}[datatype]
    arguments = (
        options.convert_format({}, datatype),
        weight_datatype,
        activation,
        8,
        8,
        ZEROS,
        None,
        None,
    )
    return variant, variant.create_operator("create_fused_linear", *arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        {"groups": 0},
        {"groups": 3},
        {"outputs": 0},
        {"inputs": 0},
        {"activation": 8},
        {"window": 2**16},
        {"window": 2**31 - 1, "inputs": 2**31 - 1},
    ],
)
def test_create_conv2d_refuses_invalid_layer(arguments):
    assert create_conv2d("f32", **arguments)[1] is None


def test_create_fused_linear_refuses_half_weights_for_int8():
    assert create_fused_linear("qs8", weight_datatype=F16)[1] is None


@pytest.mark.parametrize(
    ("create", "sizes"), [(create_conv2d, [1, 1, 1, 0, 0, 0]), (create_fused_linear, [1, 0, 0, 0])]
)
def test_int8_layer_refuses_gelu_and_residual(create, sizes):
    assert create("qs8", GELU)[1] is None
    variant, layer = create("qs8", RELU)
    assert variant.reshape_operator(layer, sizes, 1) < 4096
    memory = np.zeros(8192, np.int8)
    x, output, residual, workspace = (
        variant.convert_argument(memory[-memory.ctypes.data % 64 + 64 * index :])
        for index in range(4)
    )
    setup = variant.get_function(f"setup_{variant.operator.name}")
    assert setup(layer, x, output, residual, workspace) == INVALID_PARAMETER
    assert setup(layer, x, output, variant.convert_argument(None), workspace) == SUCCESS


@pytest.mark.parametrize("datatype", ["f32", "qs8"])
@pytest.mark.parametrize(
    "layer",
    [
        {"inputs": 32, "outputs": 32},
        {"inputs": 32, "outputs": 32, "window": 3},
        {"inputs": 32, "outputs": 32, "window": 3, "stride": 2},
        {"inputs": 3, "window": 7, "stride": 2},
        {"inputs": 1, "outputs": 32, "groups": 32, "window": 3},
    ],
)
def test_conv2d_workspace_does_not_grow_with_batch(datatype, layer):
    variant, handle = create_conv2d(datatype, **layer)
    single, many = (
        variant.reshape_operator(handle, [batch, 500, 500, 0, 0, 0], 1) for batch in (1, 1000)
    )
    assert many == single < 1 << 20
