"""The threads and workspaces that calls run on, and the watching of long calls."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import NamedTuple

from ._errors import OutOfMemoryError
from ._library import library

#: Takes the number of the running step, from 1, and the share of it that is done.
ProgressCallback = Callable[[int, float], object]

_TICK_SECONDS = 0.1
#: A call that ends sooner reports no progress.
_QUIET_SECONDS = 0.5

#: The executors that no call is using: first those with threads of their own, then those that use
#: OpenMP's. A call pops one and appends it afterwards, and both operations are atomic.
idle: tuple[list[int], list[int]] = ([], [])
_is_forked = False


def _forget_executors() -> None:
    """Abandons the executors in a forked child, which has none of their threads."""
    global _is_forked
    _is_forked = True
    for executors in idle:
        executors.clear()


os.register_at_fork(after_in_child=_forget_executors)


@functools.cache
def _find_openmp() -> int | None:
    """The address of the `GOMP_parallel` that PyTorch calls. Nothing new is loaded."""
    try:
        # A library's symbols include those of the libraries that it needs.
        torch = ctypes.CDLL(sys.modules["torch._C"].__file__, mode=os.RTLD_NOLOAD)
        return ctypes.cast(torch.GOMP_parallel, ctypes.c_void_p).value
    except (KeyError, OSError, AttributeError):
        return None


def create(beside_torch: bool) -> int:
    # After a fork, GNU OpenMP waits for ever for threads that stayed in the parent.
    parallel = _find_openmp() if beside_torch and not _is_forked else None
    executor: int | None = library().unmatExecutorCreate(parallel)
    if not executor:
        raise OutOfMemoryError("unmat: error: cannot allocate an executor")
    return executor


class Terms(NamedTuple):
    """Of the kernels that may leave out terms by their data."""

    total: float = 0
    left_out: float = 0
    #: The highest of a series that stood for some, or -1.
    degree: int = -1


def take_terms(earlier: Terms) -> Terms:
    """Adds to `earlier` the calls that have ended since this was last called."""
    total, left_out, degree = earlier
    own, own_degree = ctypes.c_double(), ctypes.c_int64()
    for executors in idle:
        taken = []
        with contextlib.suppress(IndexError):
            while True:
                taken.append(executors.pop())
        for executor in reversed(taken):
            answers = ctypes.byref(own), ctypes.byref(own_degree)
            total += library().unmatExecutorTakeTerms(executor, *answers)
            left_out += own.value
            degree = max(degree, own_degree.value)
            executors.append(executor)
    return Terms(total, left_out, degree)


def watch(
    run: Callable[[], int | None], executor: int, progress: ProgressCallback | None
) -> int | None:
    """Returns `run()` from another thread, so that this one can run signal handlers.

    If a handler or `progress` raises, the run is cancelled and the executor destroyed.
    """
    errors: list[int | None] = []
    # The worker holds this lock while it runs. If `_stop` takes it first, the run never begins.
    running = threading.Lock()
    done = threading.Event()

    def work() -> None:
        if running.acquire(blocking=False):
            errors.append(run())
            running.release()
            done.set()

    try:
        try:
            threading.Thread(target=work, name="unmat").start()
        except RuntimeError:
            # The process may have no more threads, or be shutting down.
            work()
        _wait(done, executor, progress)
    except BaseException:
        _stop(running, executor)
        for error in filter(None, errors):
            library().unmatErrorDestroy(error)
        raise
    return errors[0]


def _wait(done: threading.Event, executor: int, progress: ProgressCallback | None) -> None:
    start = time.monotonic()
    step = ctypes.c_int64()
    while not done.wait(_TICK_SECONDS):
        if progress and time.monotonic() - start > _QUIET_SECONDS:
            fraction = library().unmatExecutorGetProgress(executor, ctypes.byref(step))
            progress(step.value, fraction)


def is_interruption(error: BaseException) -> bool:
    """Whether a signal handler or a progress function raised `error` while `watch` waited."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_code is _wait.__code__ for frame, _ in frames)


def _stop(running: threading.Lock, executor: int) -> None:
    """Cancels the run, waits for it to end, and destroys the executor.

    It keeps waiting through a second Ctrl-C, since the caller is about to free the run's buffers.
    """
    while True:
        try:
            library().unmatExecutorCancel(executor)
            running.acquire()
            break
        except KeyboardInterrupt:
            continue
    library().unmatExecutorDestroy(executor)


class ProgressLine:
    """A ProgressCallback that redraws one line of standard error."""

    def __init__(self) -> None:
        self._width = 0

    def __call__(self, step: int, fraction: float) -> None:
        bar = ("#" * int(30 * fraction)).ljust(30, ".")
        self._draw(f"unmat: step {step} [{bar}] {fraction:4.0%}")

    def clear(self) -> None:
        if self._width:
            self._draw(" " * self._width + "\r")

    def _draw(self, line: str) -> None:
        self._width = len(line)
        print("\r" + line, end="", file=sys.stderr, flush=True)
