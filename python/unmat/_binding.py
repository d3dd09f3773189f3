"""Programs and calls, on raw addresses. Any number of threads may use them at once.

A call goes::

    call = program.prepare((a.shape, b.shape, 7))      # 7 is for an `index` argument
    results = [empty(shape) for shape in call.result_shapes]
    call.run([address(a), address(b), *map(address, results)], threads)
"""

from __future__ import annotations

import contextlib
import ctypes
import operator
import os
import struct
import threading
import weakref
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, Literal, NamedTuple, cast

from . import _executors, _library
from ._errors import InputError
from ._executors import ProgressCallback
from ._library import StringRef, library


class Strided(NamedTuple):
    """An input that is not dense and row-major. Its address is that of its first element."""

    shape: tuple[int, ...]
    #: In elements. They may be zero or negative.
    strides: tuple[int, ...]


class Mistyped(NamedTuple):
    """An input whose element type may not be its argument's, for the compiler to check."""

    shape: tuple[int, ...]
    element: str


#: What `prepare` is told of one argument: most often a dense tensor's shape, or an `index` value.
ArgumentSize = tuple[int, ...] | int | Strided | Mistyped
#: One for each argument.
ArgumentSizes = tuple[ArgumentSize, ...]
Format = Literal["text", "json", "svg"]

_FORMATS = ("text", "json", "svg")
_MAX_CALLS = 1024
#: A long call runs on another thread, so that Ctrl-C can stop it. A call that was this quick last
#: time runs on the caller's thread instead.
_QUICK_SECONDS = 0.4

# Holding this across a fork keeps the child from inheriting a compilation in mid-step.
_compiling = threading.RLock()
os.register_at_fork(
    before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release
)


class ValueType(NamedTuple):
    """The type of an argument or a result."""

    #: As the IR spells it, such as "f32". It is "i64" for `index`.
    element: str
    #: None for a dynamic extent.
    shape: tuple[int | None, ...]
    is_index: bool

    @classmethod
    def read(cls, raw: _library.Type) -> ValueType:
        shape = (None if size == _library.DYNAMIC else size for size in raw.shape[: raw.rank])
        return cls(_library.ELEMENT_TYPES[raw.element], tuple(shape), raw.is_index)


def _own(owner: object, destroy: Any, handle: int) -> None:
    def release() -> None:
        # Unloading code takes locks that a forked child would need.
        with _compiling:
            destroy(handle)

    # At exit, a daemon thread may still be running the code.
    weakref.finalize(owner, release).atexit = False


def _take_text(handle: int) -> str:
    text: bytes = library().unmatTextGetData(handle)
    library().unmatTextDestroy(handle)
    return text.decode()


def partition(source: str, options: str) -> str:
    """The answer of `unmatPartition`."""
    with _compiling:
        strings = map(StringRef.of, (source, options))
        return _take_text(_library.create(library().unmatPartition, *strings))


class Device:
    """A GPU, or with no `ordinal` the emulator. `cublas` names the library for plain products."""

    def __init__(self, ordinal: int | None, cublas: str | None = None) -> None:
        with _compiling:
            self.handle = _library.create(
                library().unmatDeviceOpen,
                -1 if ordinal is None else ordinal,
                cublas.encode() if cublas else None,
            )
        _own(self, library().unmatDeviceDestroy, self.handle)

    def check(self) -> None:
        """Raises if a kernel has met an index out of range. It waits for nothing."""
        _library.check(library().unmatDeviceCheck(self.handle))


class Call:
    """Compiled code, and the sizes that it will run on."""

    def __init__(self, handle: int, program: Program) -> None:
        _own(self, library().unmatCallDestroy, handle)
        self._handle = handle
        self._run = library().unmatCallRun
        tensors = sum(not argument.is_index for argument in program.arguments)
        self._pack = struct.Struct(f"{tensors + len(program.results)}P").pack
        #: The threads with which the call is known to be quick.
        self._quick_threads: int | None = None
        self.uses_cublas: bool = library().unmatCallUsesCublas(handle)
        types = [library().unmatCallGetResultType(handle, n) for n in range(len(program.results))]
        self.result_shapes: tuple[tuple[int, ...], ...] = tuple(
            tuple(raw.shape[: raw.rank]) for raw in types
        )

    def workspace_bytes(self, threads: int = 0) -> int:
        """The memory that `run` allocates. It is within the budget for any `threads`."""
        return int(library().unmatCallGetWorkspaceSize(self._handle, threads))

    def register_with_xla(self, key: int) -> None:
        """Lets XLA run it by `key`. The caller must then keep it until the process ends."""
        _library.check(library().unmatXlaRegister(key, self._handle))

    def run(
        self,
        addresses: Sequence[int],
        threads: int = 0,
        beside_torch: bool = False,
        progress: bool | ProgressCallback = False,
    ) -> None:
        """Fills the results.

        `addresses` has those of the tensor arguments, then those of the results, which are dense
        and overlap nothing. `threads` is 0 for one on each core. They are PyTorch's own under
        `beside_torch`. `progress` is True for a line on standard error, if the call is long.
        """
        arguments = self._pack(*addresses), threads
        self._execute(self._run, arguments, threads, beside_torch, progress)

    def enqueue(
        self,
        addresses: Sequence[int],
        workspace: int,
        stream: int,
        cublas: int,
        progress: bool | ProgressCallback = False,
    ) -> None:
        """Queues the call on the program's device, where all the addresses are."""
        arguments = self._pack(*addresses), workspace, stream, cublas
        self._execute(library().unmatCallEnqueue, arguments, 1, False, progress)

    def _execute(
        self,
        function: Any,
        arguments: tuple[Any, ...],
        threads: int,
        beside_torch: bool,
        progress: bool | ProgressCallback,
    ) -> None:
        idle = _executors.idle[beside_torch]
        try:
            executor = idle.pop()
        except IndexError:
            executor = _executors.create(beside_torch)
        start = perf_counter()
        if threads == self._quick_threads:
            try:
                error = function(self._handle, executor, *arguments)
            finally:
                idle.append(executor)
        else:
            error = _watch(lambda: function(self._handle, executor, *arguments), executor, progress)
            idle.append(executor)
        if error:
            raise _library.take_error(error)
        self._quick_threads = threads if perf_counter() - start < _QUICK_SECONDS else None


def _watch(
    run: Callable[[], int | None], executor: int, progress: bool | ProgressCallback
) -> int | None:
    with contextlib.ExitStack() as cleanup:
        if progress is True:
            progress = _executors.ProgressLine()
            cleanup.callback(progress.clear)
        return _executors.watch(run, executor, progress or None)


def _to_integers(values: Sequence[int]) -> ctypes.Array[ctypes.c_int64]:
    for value in values:
        if not -(2**63) <= operator.index(value) < 2**63:
            raise InputError(f"unmat: error: the size or index {value} does not fit in 64 bits")
    return (ctypes.c_int64 * len(values))(*values)


class Program:
    """A parsed program and its options. It is compiled by `prepare`.

    `name` is what errors call the text. `budget` is in bytes, or such as "64MiB".
    """

    def __init__(
        self,
        text: str | bytes,
        *,
        name: str = "<program>",
        entry: str | None = None,
        cpu: str = "native",
        budget: str | int | None = None,
        strict: bool = False,
        device: Device | None = None,
        tf32: bool = False,
        search: str | None = None,
    ) -> None:
        api = library()
        options = {"cpu": cpu, "budget": budget, "strict": str(strict).lower()}
        options["test-search"] = search
        with _compiling:
            strings = map(StringRef.of, (text, name, entry or ""))
            handle = self._handle = _library.create(api.unmatProgramParse, *strings)
            _own(self, api.unmatProgramDestroy, handle)
            for option, value in options.items():
                if value is not None:
                    strings = map(StringRef.of, (option, str(value)))
                    _library.check(api.unmatProgramSetOption(handle, *strings))
            if device is not None:
                _library.check(api.unmatProgramSetDevice(handle, device.handle, tf32))
        self.arguments = tuple(
            ValueType.read(api.unmatProgramGetArgumentType(handle, position))
            for position in range(api.unmatProgramGetNumArguments(handle))
        )
        self.results = tuple(
            ValueType.read(api.unmatProgramGetResultType(handle, position))
            for position in range(api.unmatProgramGetNumResults(handle))
        )
        self._calls: dict[ArgumentSizes, Call] = {}

    def prepare(self, sizes: ArgumentSizes) -> Call:
        """The call for `sizes`. A repeated one is a look-up, and most new ones reuse the code."""
        try:
            return self._calls[sizes]
        except KeyError:
            pass
        inputs = self._describe(sizes)
        with _compiling:
            prepare = library().unmatProgramPrepare
            call = Call(_library.create(prepare, self._handle, len(inputs), inputs), self)
            if len(self._calls) >= _MAX_CALLS:
                del self._calls[next(iter(self._calls))]
            self._calls[sizes] = call
        return call

    def explain(self, sizes: ArgumentSizes | None = None, format: Format = "text") -> str:
        """The plan for `sizes`, or else for the program's own hints. It generates no code."""
        if format not in _FORMATS:
            raise InputError(f"unmat: error: the format {format!r} is not one of {_FORMATS}")
        inputs = self._describe(sizes or ())
        with _compiling:
            text = _library.create(
                library().unmatProgramExplain,
                self._handle,
                len(inputs),
                None if sizes is None else inputs,
                _FORMATS.index(format),
            )
        return _take_text(text)

    def _describe(self, sizes: ArgumentSizes) -> ctypes.Array[_library.Input]:
        inputs = (_library.Input * len(sizes))()
        elements = [argument.element for argument in self.arguments]
        for position, (raw, size) in enumerate(zip(inputs, sizes, strict=True)):
            element = elements[position] if position < len(elements) else "i64"
            extents: Sequence[int]
            if isinstance(size, Mistyped):
                extents, element = size
            elif isinstance(size, Strided):
                extents, raw.strides = size.shape, _to_integers(size.strides)
            else:
                extents = cast(Sequence[int], size if isinstance(size, tuple) else (size,))
            raw.element = _library.ELEMENT_TYPES.index(element)
            raw.num_extents, raw.extents = len(extents), _to_integers(extents)
        return inputs
