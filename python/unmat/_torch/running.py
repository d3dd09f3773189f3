"""Runs a linked graph, and gives the errors of the ops that stay in eager the user's line."""

from __future__ import annotations

import math
import traceback
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.debugging import boxed_nop
from torch.utils._pytree import tree_leaves, tree_map_only

from .importer import source_line
from .nodes import evaluate, place
from .rewriting import copy_module

#: With more elements in a value, the ops take longer than the calls to them.
_SMALL_ELEMENTS = 1 << 18


def _failed_op(error: Exception, module: fx.GraphModule) -> fx.Node | None:
    """Each line of a graph's code assigns to the name of its node."""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_code is module.forward.__code__:
            name = module.code.splitlines()[line - 1].partition("=")[0].strip()
            ops = (node for node in module.graph.nodes if "stack_trace" in node.meta)
            return next((node for node in ops if node.name == name), None)
    return None


def _name(op: Any) -> str:
    """Of an ATen op, a function or a method."""
    return str(getattr(op, "overloadpacket", getattr(op, "__name__", op)))


def _with_lines(module: fx.GraphModule, forward: Callable[..., Any]) -> Callable[..., Any]:
    """`forward` runs the code of `module`."""

    def run(*arguments: Any) -> Any:
        try:
            return forward(*arguments)
        except (RuntimeError, IndexError, ValueError) as error:
            node = _failed_op(error, module)
            if node is not None and source_line(node) and list(map(type, error.args)) == [str]:
                error.args = (f"{error.args[0]}\n{place(node)}: note: in {_name(node.target)}",)
            raise

    return run


def is_small(module: fx.GraphModule) -> bool:
    """Whether every value of one of Dynamo's graphs is, with those that nothing reads."""
    values = tree_leaves([node.meta.get("example_value") for node in module.graph.nodes])
    return all(
        not value.is_nested and math.prod(map(evaluate, value.shape)) <= _SMALL_ELEMENTS
        for value in values
        if isinstance(value, torch.Tensor)
    )


def as_written(module: fx.GraphModule) -> Callable[..., Any]:
    """Runs one of Dynamo's graphs, whose calls are fewer and cheaper than its ATen form's."""
    copy, _ = copy_module(module)  # Dynamo's own module has no code until it is called.
    return _with_lines(copy, copy.forward)


def boxed_function(module: fx.GraphModule, example_inputs: Any) -> Callable[[list[Any]], Any]:
    """A function that empties its list of arguments, so that each is freed after its last use."""
    run = _with_lines(module, boxed_nop(module, example_inputs))
    run._boxed_call = True  # type: ignore[attr-defined]
    return run


class _Final(torch.autograd.Function):
    """Passes a gradient on, and refuses to be differentiated."""

    @staticmethod
    def forward(ctx: Any, gradient: torch.Tensor, anchor: torch.Tensor) -> torch.Tensor:
        return gradient.detach()

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> Any:
        raise RuntimeError("unmat does not support double backward")


def refusing_double_backward(backward: Callable[[list[Any]], Any]) -> Callable[[list[Any]], Any]:
    """PyTorch 2.11 refuses it only if a saved tensor requires gradients, which a copy does not.

    Otherwise it runs `backward` with gradients enabled, and takes the results for constants.
    """

    def run(arguments: list[Any]) -> Any:
        if not torch.is_grad_enabled():
            return backward(arguments)
        anchor = torch.empty(0, requires_grad=True)
        return tree_map_only(torch.Tensor, lambda x: _Final.apply(x, anchor), backward(arguments))

    run._boxed_call = True  # type: ignore[attr-defined]
    return run
