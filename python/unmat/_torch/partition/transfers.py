"""Gives the ops on a GPU operands of their own device, since a region runs on one device.

Eager takes indices from the CPU, and copies them. Here that copy is a node. A value that is bigger
than what it is made from, as in `torch.eye(n).to(x.device)`, is computed on the GPU instead of
being copied, so that it can stream as it does when `x` is on the CPU.
"""

from __future__ import annotations

import torch
from torch import fx
from torch._dispatch.python import enable_python_dispatcher

from ..graph.nodes import (
    MIN_ELEMENTS,
    are_strides_read,
    aten,
    elements,
    has_floats,
    is_view,
    op_name,
    tensor_inputs,
    tensors,
)
from ..graph.rewriting import insert_call, refresh_value
from ..importer import is_importable
from .tf32 import keep_exact

_COPIES = (aten._to_copy.default, aten.copy.default)
#: CUDA has no kernels for these on integers.
_PRODUCTS = {f"aten.{name}" for name in "mm bmm mv dot addmm addmv addbmm baddbmm".split()}
#: These give the same floats on every device.
_EXACT_OPS = {
    f"aten.{name}" for name in "eye ones zeros full tril triu diag_embed _to_copy clone".split()
}


def _device(node: fx.Node) -> torch.device:
    return tensors(node)[0].device


def _can_move(node: fx.Node) -> bool:
    """Whether another device may compute `node`, with no value that is bigger than `node`."""
    reads = tensor_inputs(node)
    if not all(isinstance(each.meta["val"], torch.Tensor) for each in (node, *reads)):
        return False
    if any(_device(read) != _device(node) or elements(read) > elements(node) for read in reads):
        return False
    is_whole = not any(map(has_floats, (node, *reads)))
    is_exact = is_whole or is_view(node) or op_name(node) in _EXACT_OPS
    return (
        (is_exact or elements(node) >= MIN_ELEMENTS)
        and not (is_whole and op_name(node) in _PRODUCTS)
        and not any(map(are_strides_read, reads))
        and is_importable(node)
    )


class _Mover:
    def __init__(self, graph: fx.Graph) -> None:
        self._graph = graph
        self._positions = {node: position for position, node in enumerate(graph.nodes)}
        #: For each value, the elements that must be copied to have it on another device.
        self._costs: dict[fx.Node, int] = {}
        self._twins: dict[tuple[fx.Node, torch.device], fx.Node] = {}
        for node in filter(tensors, graph.nodes):
            cost = sum(self._costs[read] for read in tensor_inputs(node))
            moves = cost < elements(node) and _can_move(node)
            self._costs[node] = cost if moves else elements(node)

    def is_computed(self, node: fx.Node) -> bool:
        """Whether it is better to compute `node` on another device than to copy it."""
        return self._costs[node] < elements(node)

    def bring(self, node: fx.Node, reader: fx.Node) -> None:
        """Gives `reader` a twin of `node` on its own device."""
        device = _device(reader)
        missing, stack = set(), [node]
        while stack:
            part = stack.pop()
            if part not in missing and (part, device) not in self._twins:
                missing.add(part)
                stack += tensor_inputs(part) if self.is_computed(part) else []
        for part in sorted(missing, key=self._positions.__getitem__):
            make = self._compute if self.is_computed(part) else self._copy
            self._twins[part, device] = make(part, reader)
        reader.replace_input_with(node, self._twins[node, device])

    @staticmethod
    def _copy(node: fx.Node, reader: fx.Node) -> fx.Node:
        copy = insert_call(reader, reader, aten._to_copy.default, node)
        copy.update_kwarg("device", _device(reader))
        refresh_value(copy)
        return copy

    def _compute(self, node: fx.Node, reader: fx.Node) -> fx.Node:
        device = _device(reader)
        with self._graph.inserting_before(reader):
            twin = self._graph.node_copy(node, lambda read: self._twins.get((read, device), read))
        if "device" in twin.kwargs or not tensor_inputs(twin):
            twin.update_kwarg("device", device)
        twin.meta["partitioner_tag"] = reader.meta.get("partitioner_tag")
        args, kwargs = fx.map_arg((twin.args, twin.kwargs), lambda read: read.meta["val"])
        with node.meta["val"].fake_mode, enable_python_dispatcher():
            twin.meta["val"] = twin.target(*args, **kwargs)
        keep_exact(twin)  # The flags for TF32 say nothing about the CPU.
        return twin

    def erase_unused(self) -> None:
        moved = {node for node, _ in self._twins if self.is_computed(node)}
        for node in sorted(moved, key=self._positions.__getitem__, reverse=True):
            if not node.users:
                self._graph.erase_node(node)


def _foreign_operands(node: fx.Node) -> list[fx.Node]:
    """The operands of a GPU op that are on another device. Scalars are passed by value instead."""
    if not any(fake.is_cuda for fake in tensors(node)):
        return []
    reads = [read for read in tensor_inputs(node) if isinstance(read.meta["val"], torch.Tensor)]
    return [read for read in reads if _device(read) != _device(node) and tensors(read)[0].dim()]


def move_operands_to_gpus(graph: fx.Graph) -> None:
    crossings = [(read, node) for node in graph.nodes for read in _foreign_operands(node)]
    if not crossings:
        return
    mover = _Mover(graph)
    for read, node in crossings:
        if mover.is_computed(read) if node.target in _COPIES else is_importable(node):
            mover.bring(read, node)
    mover.erase_unused()
