"""Lowers one node of a graph."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx

from . import ops  # noqa: F401 (fills the table)
from .builder import Builder
from .elements import DTYPES
from .movement import broadcast
from .program import UnsupportedError
from .registry import LOWERINGS, AtenCall, overload_name
from .sizes import SYMBOLIC_TYPES
from .values import Value

#: Programs are compiled for the first two, and only planned for the last.
DEVICE_TYPES = ("cpu", "cuda", "meta")
#: As in include/unmat/Dialect/Limits.h, less the axes that lowerings add on the way.
_MAX_RANK = 30


def check_tensor(fake: Any) -> None:
    """Raises unless `fake` is a tensor that compiled code can read or write."""
    if not isinstance(fake, torch.Tensor):
        raise UnsupportedError("it has a value that is not a tensor")
    if fake.layout != torch.strided or fake.is_nested or fake._is_zerotensor():
        raise UnsupportedError("it has a tensor that is not strided")
    if fake.device.type not in DEVICE_TYPES:
        raise UnsupportedError(f"it has a tensor on {fake.device}")
    if fake.dtype not in DTYPES:
        raise UnsupportedError(f"it has a tensor of {fake.dtype}")
    if fake.dim() > _MAX_RANK:
        raise UnsupportedError(f"it has a tensor of more than {_MAX_RANK} dimensions")


def _schema_arguments(node: fx.Node, op: torch._ops.OpOverload) -> list[Any]:
    rest = op._schema.arguments[len(node.args) :]
    return [*node.args, *(node.kwargs.get(slot.name, slot.default_value) for slot in rest)]


def lower_node(
    builder: Builder, node: fx.Node, read: Callable[[fx.Node], Any]
) -> Value | Sequence[Value]:
    """The results of `node`. `read` gives those of the nodes that it reads."""
    if node.target is operator.getitem:
        result: Value = read(node.all_input_nodes[0])[node.args[1]]
        return result
    op = node.target
    if not isinstance(op, torch._ops.OpOverload) or overload_name(op) not in LOWERINGS:
        raise UnsupportedError(f"unmat does not import {getattr(op, '__name__', op)}")

    def convert(argument: fx.Node) -> Any:
        fake = argument.meta.get("val")
        if isinstance(fake, (*SYMBOLIC_TYPES, int, float)):
            return builder.hints.convert(fake)
        check_tensor(fake)
        return read(argument)

    given = node.meta.get("val")
    fakes = given if isinstance(given, (tuple, list)) else [given]
    for fake in fakes:
        check_tensor(fake)
    if node.kwargs.get("pin_memory"):
        raise UnsupportedError("it pins memory")
    builder.device_type = fakes[0].device.type if fakes else "cpu"
    shapes = [builder.hints.convert_all(fake.shape) for fake in fakes]
    call = AtenCall(builder, node, op, [fake.dtype for fake in fakes], shapes)
    lowered = LOWERINGS[overload_name(op)](call, *fx.map_arg(_schema_arguments(node, op), convert))
    values = [lowered] if isinstance(lowered, Value) else lowered
    results = [
        broadcast(value.to(dtype), shape)
        for value, dtype, shape in zip(values, call.dtypes, shapes, strict=True)
    ]
    return results if fakes is given else results[0]
