"""Numpy views of other libraries' arrays, by DLPack or the buffer protocol."""

import ctypes
from collections.abc import Buffer
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
lazy import ml_dtypes

_UNSIGNED, _BFLOAT = 1, 4  # DLPack's type codes.


class SupportsDLPack(Protocol):
    def __dlpack__(self, /) -> Any: ...


class _Tensor(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context_and_deleter", ctypes.c_void_p * 2),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_get_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_get_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Exporter:
    """Numpy imports no bfloat16, so this exports such a tensor as unsigned integers."""

    def __init__(self, source: Any) -> None:
        self._source, self.is_bfloat16 = source, False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._source.__dlpack__(**options)
        address = _get_capsule_pointer(capsule, name := _get_capsule_name(capsule))
        is_versioned = name == b"dltensor_versioned"
        tensor = (
            _VersionedTensor.from_address(address).tensor
            if is_versioned
            else _Tensor.from_address(address)
        )
        if tensor.type_code == _BFLOAT:
            tensor.type_code, self.is_bfloat16 = _UNSIGNED, True
        return capsule


def is_foreign_array(value: object) -> bool:
    is_array = isinstance(value, Buffer) or hasattr(type(value), "__dlpack__")
    return is_array and type(value) is not np.ndarray and not isinstance(value, np.generic | bytes)


def view_foreign_array(name: str, value: Any) -> NDArray[Any]:
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, whose mask would be ignored")
    if isinstance(value, np.ndarray) or not hasattr(type(value), "__dlpack__"):
        return np.asarray(value)
    exporter = _Exporter(value)
    try:
        array = np.from_dlpack(exporter)
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"{name} does not share its memory on the CPU: {error}") from None
    return array.view(ml_dtypes.bfloat16) if exporter.is_bfloat16 else array
