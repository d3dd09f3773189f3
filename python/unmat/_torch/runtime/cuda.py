"""Runs regions on NVIDIA GPUs, with PyTorch's streams and memory."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import fx

from ..._binding import Call, Device
from ..._errors import Error
from ..._executors import ProgressCallback
from .. import options
from ..graph.nodes import tensors
from ..importer import BufferArgument, UnsupportedError
from ..partition.answer import Region
from .self_test import run_self_test
from .warning import warn

#: As in include/unmat/Runtime/DeviceAbi.h.
_ALIGNMENT = 16
#: What cuBLAS's manual recommends for the GPUs that need the most.
_CUBLAS_WORKSPACE_BYTES = 32 << 20
_NOTICE = (
    "the CUDA back end is checked by emulation and ptxas, and has not run on hardware."
    " It now runs a self-test, and leaves the work to PyTorch if that fails"
)


def serves(device: torch.device) -> bool:
    return device.type == "cuda" or options.emulate_cuda


def device_of(region: Region, inputs: Sequence[fx.Node]) -> torch.device:
    """Where the region runs. As in eager, it may also read scalars from the CPU."""
    read = [fake for node in inputs for fake in tensors(node) if fake.dim() or not fake.is_cpu]
    written = [fake for node in region.outputs for fake in tensors(node)]
    devices = {fake.device for fake in (*read, *written)}
    if len(devices) > 1:
        raise UnsupportedError(f"it has tensors on {' and '.join(sorted(map(str, devices)))}")
    return written[0].device


def _find_cublas() -> str | None:
    """The library that PyTorch has loaded. No other could use its handles."""
    name = f"libcublas.so.{str(torch.version.cuda).partition('.')[0]}"
    try:
        ctypes.CDLL(name, mode=os.RTLD_NOLOAD)
    except OSError:
        return None
    return name


@functools.cache
def _load_cublas() -> ctypes.CDLL:
    return ctypes.CDLL(_find_cublas())


class Gpu:
    """A device that unmat has opened, and the `torch.device` that it stands for."""

    def __init__(self, torch_device: torch.device) -> None:
        self.torch_device = torch_device
        self.device = self._open()

    def _open(self) -> Device:
        if torch.version.cuda is None:
            raise Error("this build of PyTorch is not for NVIDIA GPUs")
        return Device(self.torch_device.index, _find_cublas())

    def _stream(self) -> int:
        stream: int = torch.cuda.current_stream(self.torch_device).cuda_stream
        return stream

    @contextlib.contextmanager
    def _cublas_handle(self) -> Iterator[int]:
        """PyTorch's handle for the current stream, with a workspace from PyTorch's allocator.

        From PyTorch 2.15 on the handle comes with none. cuBLAS would then allocate behind the
        allocator's back, and share that memory between streams, so that bits might not repeat.
        """
        with torch.cuda.device(self.torch_device):
            handle: int = torch.cuda.current_blas_handle()
            workspace = torch.empty(
                _CUBLAS_WORKSPACE_BYTES, dtype=torch.uint8, device=self.torch_device
            )
            status = _load_cublas().cublasSetWorkspace_v2(
                ctypes.c_void_p(handle),
                ctypes.c_void_p(workspace.data_ptr()),
                ctypes.c_size_t(workspace.nbytes),
            )
            if status != 0:
                raise Error(f"unmat: error: cuBLAS refuses a workspace with status {status}")
            try:
                yield handle
            finally:
                # Asking again sets the handle's stream, which makes cuBLAS forget the workspace.
                torch.cuda.current_blas_handle()

    def enqueue(
        self, call: Call, addresses: Sequence[int], progress: bool | ProgressCallback = False
    ) -> None:
        # The allocator reuses a block only for later work on the stream, so this may be freed
        # before the kernels have run.
        workspace = torch.empty(
            call.workspace_bytes(1), dtype=torch.uint8, device=self.torch_device
        )
        with self._cublas_handle() if call.uses_cublas else contextlib.nullcontext(0) as handle:
            call.enqueue(addresses, workspace.data_ptr(), self._stream(), handle, progress)

    def run(
        self,
        call: Call,
        addresses: list[int],
        buffers: Sequence[BufferArgument],
        inputs: Sequence[Any],
        progress: bool | ProgressCallback,
    ) -> None:
        """Queues `call`. The first `addresses` are those of `buffers`, which it may replace."""
        copies = []
        for position, buffer in enumerate(buffers):
            if inputs[buffer.source].device != self.torch_device:
                # A copy from the CPU would wait for the stream.
                scalar = buffer.bind(inputs)
                copies.append(scalar.new_full((), scalar.item(), device=self.torch_device))
            elif addresses[position] % _ALIGNMENT:
                copies.append(buffer.bind(inputs).clone())
            else:
                continue
            addresses[position] = copies[-1].data_ptr()
        self.enqueue(call, addresses, progress)


class _Emulator(Gpu):
    def _open(self) -> Device:
        return Device(None, "emulated")

    def _stream(self) -> int:
        return 0

    @contextlib.contextmanager
    def _cublas_handle(self) -> Iterator[int]:
        yield 0


_opening = threading.Lock()
#: For each device that has been tried, its `Gpu`, or the reason why unmat cannot use it.
_gpus: dict[torch.device, Gpu | str] = {}


def _open(torch_device: torch.device) -> Gpu | str:
    try:
        gpu = Gpu(torch_device) if torch_device.type == "cuda" else _Emulator(torch_device)
        run_self_test(gpu.device, torch_device, gpu.enqueue)
    except Error as error:
        return str(error).removeprefix("unmat: error: ")
    return gpu


def _is_capturing(torch_device: torch.device) -> bool:
    if torch_device.type != "cuda":
        return False
    with torch.cuda.device(torch_device):
        return bool(torch.cuda.is_current_stream_capturing())


def find(torch_device: torch.device, node: fx.Node) -> Gpu | None:
    """The `Gpu` for a device, after a self-test on its first use. Raises if it cannot be used.

    The self-test waits for the GPU, which is not allowed while a CUDA graph is being recorded. A
    first use at such a time returns None.
    """
    with _opening:
        if torch_device not in _gpus:
            if _is_capturing(torch_device):
                warn(node, "this graph records eager PyTorch; call the function once before")
                return None
            if not _gpus:
                warn(node, _NOTICE)
            _gpus[torch_device] = _open(torch_device)
    gpu = _gpus[torch_device]
    if isinstance(gpu, str):
        raise Error(f"unmat cannot use {torch_device}: {gpu}")
    return gpu


@atexit.register
def _report_last_failures() -> None:
    """Prints the errors of the last kernels, which the next call would otherwise have raised."""
    for torch_device, gpu in _gpus.items():
        try:
            if isinstance(gpu, Gpu):
                gpu.device.check()
        except Error as error:
            print(
                f"{error}\nunmat: note: this happened in a call on {torch_device}", file=sys.stderr
            )
