"""Keeps eager's errors and random numbers in a graph that Inductor compiles.

Inductor's kernels take a negative position where eager refuses it, drop assertions, and end the
process if a check fails on a second thread. So positions are checked before the kernel that uses
them, and the other ops that may raise or draw numbers run in eager.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor, fx

from ..._errors import IndexRangeError
from ..graph.nodes import aten, evaluate, is_assertion, is_view, tensors
from ..importer import index_arguments

_DIVISIONS = (aten.div, aten.floor_divide, aten.remainder, aten.fmod)
#: These take `(self, dim, index, ...)`. The value says whether a position may count from the end.
_ALONG_AXIS = {
    aten.gather: False,
    aten.index_select: False,
    aten.index_add: False,
    aten.index_copy: False,
    aten.index_fill: True,
    aten.scatter: False,
    aten.scatter_add: False,
    aten.scatter_reduce: False,
}
_CLASS_LOSSES = (aten.nll_loss_forward, aten.nll_loss2d_forward)


class Positions(NamedTuple):
    """An operand that holds positions along one axis of an op's first operand."""

    node: fx.Node
    axis: int
    wraps: bool = False
    #: A position that the op skips.
    ignored: int | None = None


def _packet(node: fx.Node) -> Any:
    return getattr(node.target, "overloadpacket", None)


def _holds_positions(node: fx.Node) -> bool:
    return any(fake.dtype in (torch.int32, torch.int64) for fake in tensors(node))


def _list_positions(node: fx.Node) -> list[Positions]:
    packet = _packet(node)
    args: Any = node.args
    if packet is aten.embedding:
        return [Positions(args[1], 0)]
    if packet in _ALONG_AXIS:
        return [Positions(args[2], args[1], _ALONG_AXIS[packet])]
    if packet in _CLASS_LOSSES:
        return [Positions(args[1], min(tensors(args[0])[0].dim() - 1, 1), ignored=args[4])]
    if packet in (aten.index, aten.index_put):
        given = [(index, axis) for axis, index in enumerate(args[1]) if index is not None]
        return [Positions(index, axis, wraps=True) for index, axis in given]
    return []


def checkable_positions(node: fx.Node) -> list[Positions]:
    """All the positions that `node` takes, or none if a check of their range would not do."""
    found = _list_positions(node)
    is_checkable = all(
        _holds_positions(each.node) and evaluate(tensors(each.node)[0].numel()) > 0
        for each in found
    )
    has_axes = bool(found) and tensors(node.all_input_nodes[0])[0].dim() > 0
    return found if is_checkable and has_axes else []


def _takes_positions(node: fx.Node) -> bool:
    """A backward op's positions do not count, since its forward op has made or checked them."""
    name = node.target.__name__
    is_trusted = "backward" in name or name.startswith("_unsafe")
    return not is_trusted and any(map(_holds_positions, index_arguments(node)))


def _may_divide_by_zero(node: fx.Node) -> bool:
    if _packet(node) not in _DIVISIONS:
        return False
    is_integer = not any(fake.is_floating_point() or fake.is_complex() for fake in tensors(node))
    return is_integer and (isinstance(node.args[1], fx.Node) or node.args[1] == 0)


def _is_aten(node: fx.Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and node.target.namespace == "aten"


def draws_numbers(node: fx.Node) -> bool:
    """Attention is tagged as random too, but Inductor calls eager's kernel for it anyway."""
    is_tagged = _is_aten(node) and torch.Tag.nondeterministic_seeded in node.target.tags
    return is_tagged and "attention" not in node.target.__name__


def needs_care(node: fx.Node) -> bool:
    """Whether Inductor's kernel for `node` could fail in another way than eager's."""
    if not _is_aten(node) or is_view(node):
        return False
    return is_assertion(node) or _may_divide_by_zero(node) or _takes_positions(node)


def check_range(place: str, wraps: bool, least: Tensor, most: Tensor, extent: int) -> list[Tensor]:
    """Raises unless the positions are in range. Their reader adds the result, 0, and so waits."""
    start = -extent if wraps else 0
    if least.is_cuda:  # Eager does not wait for the GPU either.
        torch._assert_async((least >= start) & (most < extent), "an index is out of range")
    else:
        for position in (int(least), int(most)):
            if not start <= position < extent:
                raise IndexRangeError(
                    f"{place}: error: index {position} is out of range for an axis of {extent}"
                )
    return [torch.zeros_like(least)]


def give_true(device: torch.device) -> list[Tensor]:
    return [torch.ones((), dtype=torch.bool, device=device)]
