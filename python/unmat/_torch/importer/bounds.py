"""Bounds on the elements of an integer tensor that hold for any data."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import fx

from .registry import overload_name

Bounds = tuple[float, float]

_ANY: Bounds = (-math.inf, math.inf)
#: These ops only move or convert the elements of their first operand, so they keep its bounds.
_KEEPING = (
    "_to_copy _unsafe_view clone expand flip permute select slice "
    "squeeze t transpose unsqueeze view"
).split()
#: The search gives up at this depth, since it visits a shared op once for each path to it.
_MAX_DEPTH = 8


def _from_operands(node: fx.Node, depth: int) -> Bounds:
    """The bounds of `node` from those of its operands, ignoring overflow."""
    name, _, overload = overload_name(node.target).partition(".")
    if node.kwargs.get("alpha", 1) != 1 or overload == "dtype":
        return _ANY
    if name in _KEEPING:
        return bounds_of(node.args[0], depth)
    if name == "arange" and all(isinstance(number, int) for number in node.args):
        start, stop, *step = node.args if len(node.args) > 1 else (0, *node.args)
        numbers = range(start, stop, *step) or range(1)
        return min(numbers[0], numbers[-1]), max(numbers[0], numbers[-1])
    if name not in ("add", "sub", "clamp", "clamp_min", "clamp_max", "remainder", "bitwise_and"):
        return _ANY
    if len(node.args) < 2 or (len(node.args) > 2 and name != "clamp"):
        return _ANY
    (low, high), (other_low, other_high) = (bounds_of(part, depth) for part in node.args[:2])
    if name == "add":
        return low + other_low, high + other_high
    if name == "sub":
        return low - other_high, high - other_low
    if name == "remainder":
        return (0, other_high - 1) if other_low > 0 else _ANY
    if name == "bitwise_and":
        return (0, other_high) if other_low >= 0 else _ANY
    floor, ceiling = (None, node.args[1]) if name == "clamp_max" else (*node.args[1:], None)[:2]
    for limit, choose in ((floor, max), (ceiling, min)):
        if limit is not None:
            limit_low, limit_high = bounds_of(limit, depth)
            low, high = choose(low, limit_low), choose(high, limit_high)
    return low, high


def bounds_of(operand: Any, depth: int = _MAX_DEPTH) -> Bounds:
    """The least and the greatest element that `operand`, a node or a number, may have."""
    if isinstance(operand, int):
        return operand, operand
    fake = operand.meta.get("val") if isinstance(operand, fx.Node) else None
    if not isinstance(fake, torch.Tensor) or fake.is_floating_point() or fake.is_complex():
        return _ANY
    if fake.dtype == torch.bool:
        return 0, 1
    limits = torch.iinfo(fake.dtype)
    is_op = depth > 0 and isinstance(operand.target, torch._ops.OpOverload)
    low, high = _from_operands(operand, depth - 1) if is_op else _ANY
    return (low, high) if limits.min <= low and high <= limits.max else (limits.min, limits.max)
