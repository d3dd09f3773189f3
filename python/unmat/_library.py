"""The C API of include/unmat-c, as ctypes sees it. Every call releases the GIL."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from ctypes import (
    POINTER,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_ssize_t,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

from . import _errors

DYNAMIC = -(2**63)
#: In the order of UnmatElementType.
ELEMENT_TYPES = (*"i1 i8 i16 i32 i64 f16 bf16 f32 f64".split(), "complex<f32>", "complex<f64>")
#: In the order of UnmatErrorKind.
_EXCEPTIONS = (
    _errors.ProgramError,
    _errors.InputError,
    _errors.IndexRangeError,
    _errors.BudgetError,
    _errors.OutOfMemoryError,
    _errors.Error,
    _errors.Error,
)


class StringRef(ctypes.Structure):
    _fields_ = (("data", c_char_p), ("length", c_size_t))

    @classmethod
    def of(cls, text: str | bytes) -> StringRef:
        data = text if isinstance(text, bytes) else text.encode(errors="backslashreplace")
        return cls(data, len(data))


class Type(ctypes.Structure):
    _fields_ = (
        ("element", c_int),
        ("is_index", c_bool),
        ("rank", c_ssize_t),
        ("shape", POINTER(c_int64)),
    )


class Input(ctypes.Structure):
    _fields_ = (
        ("element", c_int),
        ("num_extents", c_ssize_t),
        ("extents", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
    )


# A handle is a structure of one pointer, which is passed as that pointer would be.
_Handle = c_void_p
_Out = POINTER(_Handle)

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "unmatErrorGetKind": (c_int, _Handle),
    "unmatErrorGetMessage": (c_char_p, _Handle),
    "unmatErrorDestroy": (None, _Handle),
    "unmatProgramParse": (_Handle, StringRef, StringRef, StringRef, _Out),
    "unmatProgramDestroy": (None, _Handle),
    "unmatProgramSetOption": (_Handle, _Handle, StringRef, StringRef),
    "unmatProgramGetNumArguments": (c_ssize_t, _Handle),
    "unmatProgramGetArgumentType": (Type, _Handle, c_ssize_t),
    "unmatProgramGetNumResults": (c_ssize_t, _Handle),
    "unmatProgramGetResultType": (Type, _Handle, c_ssize_t),
    "unmatProgramPrepare": (_Handle, _Handle, c_ssize_t, POINTER(Input), _Out),
    "unmatProgramExplain": (_Handle, _Handle, c_ssize_t, POINTER(Input), c_int, _Out),
    "unmatPartition": (_Handle, StringRef, StringRef, _Out),
    "unmatTextGetData": (c_char_p, _Handle),
    "unmatTextDestroy": (None, _Handle),
    "unmatCallDestroy": (None, _Handle),
    "unmatCallGetResultType": (Type, _Handle, c_ssize_t),
    "unmatCallGetWorkspaceSize": (c_int64, _Handle, c_int),
    "unmatCallRun": (_Handle, _Handle, _Handle, c_char_p, c_int),
    "unmatCallEnqueue": (_Handle, _Handle, _Handle, c_char_p, c_void_p, c_void_p, c_void_p),
    "unmatCallUsesCublas": (c_bool, _Handle),
    "unmatXlaRegister": (_Handle, c_uint64, _Handle),
    "unmatDeviceOpen": (_Handle, c_int, c_char_p, _Out),
    "unmatDeviceDestroy": (None, _Handle),
    "unmatDeviceCheck": (_Handle, _Handle),
    "unmatProgramSetDevice": (_Handle, _Handle, _Handle, c_bool),
    "unmatExecutorCreate": (_Handle, c_void_p),
    "unmatExecutorDestroy": (None, _Handle),
    "unmatExecutorCancel": (None, _Handle),
    "unmatExecutorGetProgress": (c_double, _Handle, POINTER(c_int64)),
    "unmatExecutorTakeTerms": (c_double, _Handle, POINTER(c_double), POINTER(c_int64)),
}


def _find() -> Path:
    """The library of an installed package, or else that of the checkout's build."""
    package = Path(__file__).resolve().parent
    installed = package / "libunmat.so"
    built = package.parent.parent / "build" / "lib" / "libunmat.so"
    for path in (installed, built):
        if path.exists():
            return path
    raise ImportError(
        f"{installed} is missing: install unmat again, or in a checkout run ./dev build"
    )


@functools.cache
def library() -> ctypes.CDLL:
    """The library, loaded on first use."""
    loaded = ctypes.CDLL(str(_find()))
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


def take_error(error: int) -> _errors.Error:
    """Frees an UnmatError, and returns it as an exception."""
    kind: int = library().unmatErrorGetKind(error)
    message = library().unmatErrorGetMessage(error).decode(errors="replace")
    library().unmatErrorDestroy(error)
    return _EXCEPTIONS[kind](message)


def check(error: int | None) -> None:
    if error:
        raise take_error(error)


def create(function: Callable[..., int | None], *arguments: object) -> int:
    """Calls a function that leaves a new handle in its last argument, or fails."""
    handle = _Handle()
    check(function(*arguments, ctypes.byref(handle)))
    assert handle.value is not None
    return handle.value
