"""Other libraries' arrays, and transposed views."""

import array
import ctypes
import pickle
import tracemalloc

import numpy as np
import pytest
from ml_dtypes import bfloat16

from ukgen import ops


class DLPackTensor:
    """It has only the protocol, and so numpy.asarray cannot read it."""

    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        if self.values.dtype != bfloat16:
            return self.values.__dlpack__(**options)
        capsule = self.values.view(np.uint16).__dlpack__(**options)
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(
            capsule, b"dltensor_versioned"
        )
        ctypes.c_uint8.from_address(address + 52).value = 4  # dl_tensor.dtype.code = kDLBfloat
        return capsule


LAYER = {"weights": np.arange(64 * 64, dtype=np.float32).reshape(64, 64) % 5}
FUNCTIONS = {
    "exp": lambda: ops.exp,
    "subtract": lambda: lambda x, **options: ops.subtract(1, x, **options),
    "max_pool2d": lambda: ops.MaxPool2d(1),
    "linear": lambda: ops.Linear(DLPackTensor(LAYER["weights"])),
    "transpose": lambda: lambda x, **options: ops.transpose(x, (0, 2, 1, 3), **options),
}


@pytest.mark.parametrize("wrap", [DLPackTensor, memoryview])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_foreign_input_and_output_are_not_copied(name, wrap):
    function = FUNCTIONS[name]()
    x = np.random.default_rng(0).normal(size=(2, 32, 32, 64)).astype(np.float32)
    expected, y = function(x), np.empty_like(x)
    assert np.array_equal(function(wrap(x)), expected)
    tracemalloc.start()
    returned = function(wrap(x), out=(out := wrap(y)))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert returned is out
    assert np.array_equal(y, expected)
    assert peak_bytes < x.nbytes / 4


def test_dlpack_bfloat16_is_read_and_written():
    x, y = np.array([1.5, -3], bfloat16), np.zeros(2, bfloat16)
    ops.subtract(DLPackTensor(x), 1, out=DLPackTensor(y))
    assert y.tolist() == [0.5, -4]


def test_foreign_output_may_be_strided_or_the_input():
    values = array.array("f", [0, 0, 0])
    assert ops.exp(values, out=values).tolist() == [1, 1, 1]
    y = np.zeros(6, np.float32)
    ops.exp(np.zeros(3, np.float32), out=DLPackTensor(y[::2]))
    assert y.tolist() == [1, 0] * 3


def test_unusable_foreign_array_is_named():
    class DeviceTensor:
        def __dlpack__(self, **options):
            raise BufferError("it is on a GPU")

    x = np.zeros(3, np.float32)
    with pytest.raises(TypeError, match=r"x does not share .* it is on a GPU"):
        ops.exp(DeviceTensor())
    with pytest.raises(ValueError, match="out is read-only"):
        ops.exp(x, out=memoryview(x).toreadonly())


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_channels_last_view_of_nchw_gives_the_dense_bits(dtype):
    x = np.random.default_rng(0).uniform(0, 255, (2, 67, 9, 11)).astype(dtype).transpose(0, 2, 3, 1)
    assert np.array_equal(ops.global_average_pool(x), ops.global_average_pool(x.copy()))
    out = np.zeros_like(x)
    assert out.strides == x.strides
    assert ops.max_pool2d(x, 3, stride=1, padding=1, out=out) is out
    assert np.array_equal(out, ops.max_pool2d(x.copy(), 3, stride=1, padding=1))


def test_linear_pickled_under_its_earlier_module_loads():
    layer, x = ops.Linear(**LAYER), np.ones(64, np.float32)
    stored = pickle.dumps(layer, protocol=0).replace(b"ukgen.ops._linear", b"ukgen.ops._built_in")
    assert np.array_equal(pickle.loads(stored)(x), layer(x))
