"""Tensors without data, in place of a function's inputs and of its modules' meta tensors."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import types
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.nn import Module
from torch.nn.utils.stateless import _reparametrize_module
from torch.utils._pytree import tree_leaves, tree_map_only

from ..deferred.calls import Layout
from ..deferred.tensor import is_deferred


def within_reach(fn: Any, arguments: Any) -> list[Any]:
    """The arguments, what `fn` is bound to, and what it and the functions that it names name."""
    found: dict[int, Any] = {}

    def visit(value: Any, depth: int) -> None:
        if id(value) in found:
            return
        found[id(value)] = value
        named: list[Any] = []
        if isinstance(value, functools.partial):
            named = [value.func, value.args, value.keywords]
        elif isinstance(value, types.MethodType):
            named = [value.__self__]
        elif isinstance(value, types.FunctionType) and depth:
            with contextlib.suppress(ValueError):  # A cell may still be empty.
                variables = inspect.getclosurevars(value)
                named = [*variables.nonlocals.values(), *variables.globals.values()]
        for each in tree_leaves(named):
            visit(each, max(depth - 1, 0))

    for value in (fn, *tree_leaves(arguments)):
        visit(value, 2)
    return list(found.values())


def _state(module: Module) -> Iterator[tuple[str, Tensor]]:
    return itertools.chain(module.named_parameters(), module.named_buffers())


def have_data(values: Iterable[Any]) -> bool:
    tensors = (
        tensor
        for value in values
        for tensor in (dict(_state(value)).values() if isinstance(value, Module) else [value])
        if isinstance(tensor, Tensor)
    )
    return not any(tensor.is_meta or isinstance(tensor, FakeTensor) for tensor in tensors)


class StandIns:
    """With `meta_is_cpu`, a meta tensor stands for one on the CPU. PyTorch picks other ops for the
    meta device, and the function may have CPU tensors of its own.
    """

    def __init__(self, meta_is_cpu: bool) -> None:
        self.mode = FakeTensorMode(allow_non_fake_inputs=True)
        self._meta_is_cpu = meta_is_cpu
        self._made: dict[Tensor, Tensor] = {}

    def _fake(self, tensor: Tensor) -> Tensor:
        if self.mode.is_our_fake(tensor):
            return tensor
        if not (is_deferred(tensor) or (tensor.is_meta and self._meta_is_cpu)):
            return self.mode.from_tensor(tensor)
        if tensor not in self._made:
            layout = Layout.of(tensor)
            with self.mode:
                fake = (
                    layout._replace(device=torch.device("cpu")) if tensor.is_meta else layout
                ).empty()
            self._made[tensor] = fake.requires_grad_(tensor.requires_grad)
        return self._made[tensor]

    def of(self, values: Any) -> Any:
        return tree_map_only(Tensor, self._fake, values)

    @contextlib.contextmanager
    def applied(self, modules: Iterable[Module]) -> Iterator[None]:
        """New tensors have no data, and `modules` have stand-ins for their meta tensors."""
        with contextlib.ExitStack() as stack:
            for module in modules if self._meta_is_cpu else ():
                fakes = {name: self._fake(x) for name, x in _state(module) if x.is_meta}
                stack.enter_context(_reparametrize_module(module, fakes, tie_weights=True))
            with self.mode:
                yield
