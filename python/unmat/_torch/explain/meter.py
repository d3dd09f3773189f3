"""Counts the bytes of the tensors that a call makes, with or without data, while they live."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..deferred.effects import memory_of
from .modes import Watcher, dense_tensors


class Meter(Watcher):
    """It does not see what an op allocates for its own use."""

    def __init__(self) -> None:
        super().__init__()
        self.peak = self.live = 0
        self._sizes: dict[int, int] = {}
        self._is_paused = False

    def owns(self, memory: int) -> bool:
        return memory in self._sizes

    def watch(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        results = op(*args, **kwargs)
        if not (self._is_paused or op.is_view or op._schema.is_mutable):
            self.add(results, (args, kwargs))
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

    def _free(self, memory: int) -> None:
        self.live -= self._sizes.pop(memory)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False
