"""Reads where a DLPack array lies. `numpy.from_dlpack` would refuse bfloat16."""

from __future__ import annotations

import ctypes
from ctypes import (
    POINTER,
    c_char_p,
    c_int32,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any, NamedTuple

#: Host memory, and host memory that is pinned for CUDA or ROCm.
_HOST_DEVICES = (1, 3, 11)
#: By DLPack's type code, then by bits. Signed and unsigned integers are alike.
_INTEGERS = {8: "i8", 16: "i16", 32: "i32", 64: "i64"}
_ELEMENTS = {
    0: _INTEGERS,
    1: _INTEGERS,
    2: {16: "f16", 32: "f32", 64: "f64"},
    4: {16: "bf16"},
    5: {64: "complex<f32>", 128: "complex<f64>"},
    6: {8: "i1"},
}
#: In a DLManagedTensorVersioned, the tensor follows a version, a context, a deleter and flags.
_VERSIONED_OFFSET = 32
_MAJOR_VERSION = 1

_get_name = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_get_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_uint64),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Borrowed(NamedTuple):
    """An array's elements, which stay in place while `owner` lives."""

    owner: object
    address: int
    element: str
    shape: tuple[int, ...]
    #: In elements, or None if the array is dense and row-major.
    strides: tuple[int, ...] | None


def _open(capsule: object) -> _DLTensor:
    try:
        name = _get_name(capsule)
    except ValueError:
        name = None
    if name == b"dltensor":
        return _DLTensor.from_address(_get_pointer(capsule, name))
    if name != b"dltensor_versioned":
        raise BufferError("its __dlpack__ gave no unused DLPack capsule")
    address = _get_pointer(capsule, name)
    # Another major version may lay out all that follows in another way.
    major = c_uint32.from_address(address).value
    if major != _MAJOR_VERSION:
        raise BufferError(f"it uses DLPack {major}, and unmat reads only DLPack {_MAJOR_VERSION}")
    return _DLTensor.from_address(address + _VERSIONED_OFFSET)


def borrow(array: Any) -> Borrowed:
    """Raises BufferError, as the protocol's own methods do, if unmat cannot read the array."""
    if array.__dlpack_device__()[0] not in _HOST_DEVICES:
        raise BufferError("it is not in the CPU's memory")
    # PyTorch exports a lazily negated tensor without its sign.
    if hasattr(array, "resolve_neg"):
        array = array.resolve_neg().resolve_conj()
    try:
        capsule = array.__dlpack__(max_version=(_MAJOR_VERSION, 0))
    except TypeError:
        capsule = array.__dlpack__()
    # The capsule is left unconsumed, so it frees the tensor when it is itself freed.
    tensor = _open(capsule)
    element = _ELEMENTS.get(tensor.code, {}).get(tensor.bits)
    if element is None or tensor.lanes != 1:
        raise BufferError("unmat does not have its element type")
    address = tensor.data + tensor.byte_offset
    if address % (tensor.bits // (16 if element.startswith("complex") else 8)):
        raise BufferError("its elements are not aligned")
    strides = tuple(tensor.strides[: tensor.rank]) if tensor.strides else None
    return Borrowed(capsule, address, element, tuple(tensor.shape[: tensor.rank]), strides)
