"""MLIR programs as functions on NumPy and DLPack arrays."""

from __future__ import annotations

import ctypes
import functools
import operator
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _dlpack
from ._binding import ArgumentSize, ArgumentSizes, Format, Mistyped, Program, Strided, ValueType
from ._dlpack import Borrowed
from ._errors import InputError, OutOfMemoryError
from ._executors import ProgressCallback

_DTYPES = {
    "i1": "?",
    "i8": "i1",
    "i16": "i2",
    "i32": "i4",
    "i64": "i8",
    "f16": "f2",
    "f32": "f4",
    "f64": "f8",
    "complex<f32>": "c8",
    "complex<f64>": "c16",
}
_ELEMENTS = {
    np.dtype(name): element
    for element, signed in _DTYPES.items()
    for name in (signed, signed.replace("i", "u"))
}
_MAX_SOURCE_BYTES = 256 << 20
_MAX_THREADS = 4096
_read_pointer = ctypes.c_size_t.from_address


def _get_address(array: NDArray[Any]) -> int:
    """`array.ctypes.data`, ten times as fast. NumPy's ABI puts it first after the header."""
    return _read_pointer(id(array) + object.__basicsize__).value


def _get_dtype(element: str) -> np.dtype[Any]:
    if element != "bf16":
        return np.dtype(_DTYPES[element])
    try:
        import ml_dtypes
    except ImportError:
        return np.dtype("V2")
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


@functools.lru_cache
def _get_element(dtype: np.dtype[Any]) -> str:
    if dtype.name == "bfloat16" or dtype == np.dtype("V2"):
        return "bf16"
    if dtype.kind not in "biufc" or dtype.newbyteorder("=") not in _ELEMENTS:
        raise BufferError(f"unmat does not have its element type, {dtype}")
    return _ELEMENTS[dtype.newbyteorder("=")]


def _borrow(value: Any) -> Borrowed:
    if not isinstance(value, np.ndarray | np.generic):
        if not hasattr(value, "__dlpack__"):
            raise BufferError(f"a {type(value).__name__} is not a NumPy or DLPack array")
        return _dlpack.borrow(value)
    if hasattr(value, "mask"):
        raise BufferError("it is a masked array")
    array = np.asarray(value)
    element = _get_element(array.dtype)
    size = array.itemsize
    address = _get_address(array)
    is_aligned = array.flags.aligned and (element != "bf16" or address % size == 0)
    # Copy an array that is byte-swapped or unaligned, or whose strides are not whole elements.
    if not (array.dtype.isnative and is_aligned) or any(step % size for step in array.strides):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    strides = tuple(step // size for step in array.strides)
    return Borrowed(array, _get_address(array), element, array.shape, strides)


class Function:
    """A program that is called with one array or integer for each argument.

    It returns a NumPy array, or a tuple of them unless there is exactly one result.
    """

    def __init__(
        self, program: Program, name: str, threads: int, progress: bool | ProgressCallback
    ) -> None:
        self._program = program
        self._name = name
        self._threads = threads
        self._progress = progress
        self._result_dtypes = [_get_dtype(result.element) for result in program.results]
        self._argument_dtypes = [
            None if argument.is_index else _get_dtype(argument.element)
            for argument in program.arguments
        ]

    def __call__(self, *inputs: Any) -> Any:
        sizes, addresses, _owners = self._bind(inputs)
        call = self._program.prepare(sizes)
        results: list[NDArray[Any]] = []
        for shape, dtype in zip(call.result_shapes, self._result_dtypes, strict=True):
            try:
                result = np.empty(shape, dtype)
            except (MemoryError, ValueError) as error:
                cause = f"cannot allocate result {len(results) + 1}, of shape {shape}"
                raise OutOfMemoryError(f"{self._name}: error: {cause}") from error
            results.append(result)
            addresses.append(_get_address(result))
        call.run(addresses, self._threads, False, self._progress)
        return results[0] if len(results) == 1 else tuple(results)

    def explain(self, *inputs: Any, format: Format = "text") -> str:
        """The plan for these arrays or shapes, or with none, for the program's own size hints."""
        sizes: list[ArgumentSize] = []
        for position, value in enumerate(inputs):
            is_shape = isinstance(value, tuple)
            sizes.append(value if is_shape else self._bind_one(position, value, [], []))
        return self._program.explain(tuple(sizes) if inputs else None, format)

    def _bind(self, inputs: tuple[Any, ...]) -> tuple[ArgumentSizes, list[int], list[object]]:
        sizes: list[ArgumentSize] = []
        addresses: list[int] = []
        owners: list[object] = []
        dtypes = self._argument_dtypes
        if len(inputs) != len(dtypes):
            # `prepare` will refuse the number of inputs, with the compiler's message.
            return (0,) * len(inputs), addresses, owners
        for position, value in enumerate(inputs):
            if type(value) is np.ndarray and value.dtype is dtypes[position]:
                flags = value.flags
                if flags.c_contiguous and flags.aligned:
                    sizes.append(value.shape)
                    addresses.append(_get_address(value))
                    continue
            sizes.append(self._bind_one(position, value, addresses, owners))
        return tuple(sizes), addresses, owners

    def _bind_one(
        self, position: int, value: Any, addresses: list[int], owners: list[object]
    ) -> ArgumentSize:
        if position >= len(self._program.arguments):
            return 0
        argument: ValueType = self._program.arguments[position]
        try:
            if argument.is_index:
                return operator.index(value)
            owner, address, element, shape, strides = _borrow(value)
        except (BufferError, TypeError) as error:
            message = f"{self._name}: error: cannot take input {position + 1}: {error}"
            raise InputError(message) from None
        owners.append(owner)
        addresses.append(address)
        if element != argument.element:
            return Mistyped(shape, element)
        return shape if strides is None else Strided(shape, strides)


def _read(source: str | bytes | os.PathLike[str]) -> tuple[str | bytes, str]:
    """The program and its name."""
    if isinstance(source, bytes):
        return source, "<program>"
    if isinstance(source, str) and ("{" in source or "\n" in source) and not os.path.exists(source):
        return source, "<program>"
    with Path(source).open("rb") as file:
        # One byte more than the compiler takes, so that an endless file is refused.
        return file.read(_MAX_SOURCE_BYTES + 1), os.fspath(source)


def load(
    source: str | bytes | os.PathLike[str],
    *,
    entry: str | None = None,
    budget: str | int | None = None,
    strict: bool = False,
    cpu: str = "native",
    threads: int | None = None,
    progress: bool | ProgressCallback = False,
) -> Function:
    """Reads an MLIR program from a path, text or bytecode. Its first call compiles it.

    Args:
        entry: The function to call. The default is `@main`, or the only public function.
        budget: A bound on the workspace, in bytes or such as "64MiB".
        strict: Keep the written order of products.
        cpu: The processor to compile for, by its name in LLVM.
        threads: The most threads that a call uses. The default is one for each core.
        progress: True to draw a line on standard error during a long call, or a function that
            takes the number of the running step and the share of it that is done.
    """
    if threads is not None and not (isinstance(threads, int) and 1 <= threads <= _MAX_THREADS):
        raise InputError(f"unmat: error: threads must be from 1 to {_MAX_THREADS}, not {threads!r}")
    if not isinstance(progress, bool) and not callable(progress):
        raise InputError(f"unmat: error: progress must be a bool or a function, not {progress!r}")
    text, name = _read(source)
    program = Program(text, name=name, entry=entry, cpu=cpu, budget=budget, strict=strict)
    return Function(program, name, threads or 0, progress)
