"""Puts back what a call changes: tensors, their gradients, modules' attributes, random state."""

from __future__ import annotations

import contextlib
import random
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import _disable_current_modes

from ..deferred.effects import memory_of
from .meter import Meter
from .modes import Watcher, dense_tensors


def _written(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Tensor]:
    given = dict(zip((a.name for a in op._schema.arguments), args, strict=False)) | dict(kwargs)
    # The schemas of the batch norms do not say that they update their statistics.
    return dense_tensors(
        [
            given.get(a.name)
            for a in op._schema.arguments
            if (a.alias_info and a.alias_info.is_write) or a.name in ("running_mean", "running_var")
        ]
    )


class Undo(Watcher):
    """Copies each tensor that is older than the call just before the call first overwrites it.

    So it finds tensors wherever the function keeps them, and copies none that is only read.
    """

    def __init__(self, meter: Meter, has_data: bool) -> None:
        super().__init__()
        self._meter, self._has_data = meter, has_data
        self._copies: dict[int, tuple[torch.UntypedStorage, torch.UntypedStorage]] = {}
        self._seen: dict[int, tuple[Tensor, int, Tensor | None]] = {}

    def _is_older(self, tensor: Tensor) -> bool:
        return not isinstance(tensor, FakeTensor) and not self._meter.owns(memory_of(tensor))

    def watch(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        for tensor in filter(self._is_older, dense_tensors((args, kwargs))):
            if id(tensor) not in self._seen and not tensor.is_inference():
                gradient = tensor.grad if tensor.is_leaf else None
                self._seen[id(tensor)] = tensor, tensor._version, gradient
        for tensor in filter(self._is_older, _written(op, args, kwargs) if self._has_data else ()):
            if memory_of(tensor) not in self._copies:
                with _disable_current_modes():
                    storage = tensor.untyped_storage()
                    self._copies[memory_of(tensor)] = storage, storage.clone()
        return op(*args, **kwargs)

    def restore(self) -> None:
        for storage, copy in self._copies.values():
            if storage.nbytes() == copy.nbytes():
                storage.copy_(copy)
        # A changed version would fail a backward that the user has yet to run.
        for tensor, version, gradient in reversed(self._seen.values()):
            if tensor._version != version:
                torch._C._autograd._unsafe_set_version_counter((tensor,), (version,))
            if tensor.is_leaf and tensor.grad is not gradient:
                tensor.grad = gradient
        self._copies.clear()
        self._seen.clear()


@contextlib.contextmanager
def keeping_modules(modules: Iterable[torch.nn.Module]) -> Iterator[None]:
    """A module may cache a tensor in an attribute, and must not be left with one without data."""
    parts = {part: None for module in modules for part in module.modules()}
    tables = [table for part in parts for table in (vars(part), part._buffers, part._parameters)]
    before = [(table, dict(table)) for table in tables if isinstance(table, dict)]
    try:
        yield
    finally:
        for table, contents in before:
            for name in table.keys() - contents.keys():
                del table[name]
            table.update(contents)


@contextlib.contextmanager
def keeping_random_state() -> Iterator[None]:
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with contextlib.ExitStack() as stack:
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        for gpu in gpus:
            stack.callback(torch.cuda.set_rng_state, torch.cuda.get_rng_state(gpu), gpu)
        stack.callback(random.setstate, random.getstate())
        if numpy := sys.modules.get("numpy.random"):
            stack.callback(numpy.set_state, numpy.get_state())
        yield
