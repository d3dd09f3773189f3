"""Counts the bytes of the tensors that a call makes, with or without data, while they live."""

from __future__ import annotations

import contextlib
import sys
import traceback
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ..deferred.effects import memory_of
from ..partition import remedies
from ..partition.memory import describe_type
from ..report.findings import LEAST_BYTES
from ..report.journal import Built, Value
from .answers import asking_line
from .modes import Watcher, dense_tensors


def _is_in_graph_or_backward() -> bool:
    """unmat's own copies, of the sources of a deferred value, count as part of a graph."""
    inside = ("unmat._torch.runtime", "unmat._torch.partition", "torch._functorch._aot_autograd")
    return torch._C._current_graph_task_id() >= 0 or any(
        frame.f_globals.get("__name__", "").startswith(inside)
        for frame, _ in traceback.walk_stack(sys._getframe(1))
    )


class Meter(Watcher):
    """It does not see what an op allocates for its own use."""

    def __init__(self) -> None:
        super().__init__()
        self.peak = self.live = 0
        self._sizes: dict[int, int] = {}
        self._is_paused = False
        #: What ops of forward have made that are in no graph, and so in no plan.
        self.outside: dict[Built, None] = {}

    def owns(self, memory: int) -> bool:
        return memory in self._sizes

    def watch(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        results = op(*args, **kwargs)
        if not (self._is_paused or op.is_view or op._schema.is_mutable):
            before = self.live
            self.add(results, (args, kwargs))
            if self.live - before >= LEAST_BYTES and not _is_in_graph_or_backward():
                self._note_outside(op, max(dense_tensors(results), key=lambda x: x.nbytes))
        return results

    def add(self, results: Any, operands: Any, workspace: int = 0) -> None:
        """`workspace` is the bytes that making the results took besides."""
        old = set(map(memory_of, dense_tensors(operands)))
        for tensor in dense_tensors(results):
            memory, storage = memory_of(tensor), tensor.untyped_storage()
            if memory not in old and memory not in self._sizes:
                self._sizes[memory] = storage.nbytes()
                self.live += self._sizes[memory]
                weakref.finalize(storage, self._free, memory).atexit = False
        self.peak = max(self.peak, self.live + workspace)

    def _note_outside(self, op: Any, tensor: Tensor) -> None:
        name = str(op.overloadpacket)
        value = Value(asking_line(), describe_type(tensor.shape, tensor.dtype), tensor.nbytes)
        remedy = remedies.for_op_outside_graphs(name)
        self.outside[Built(value, f"{name} runs outside any graph", remedy)] = None

    def _free(self, memory: int) -> None:
        self.live -= self._sizes.pop(memory)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False
