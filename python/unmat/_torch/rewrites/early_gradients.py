"""Moves to forward the gradients that the compiler has marked `early`.

Each is linear in the cotangent `t` of a scalar loss, so `g(t)` equals `t * g(1)`. Forward computes
`g(1)`, and backward only scales it.

A 16-bit `g(1)` is kept in float32, so that it is rounded once, after the scaling. In float16 the
steps before it are in float32 too: users scale a loss because those steps would underflow at 1.
In bfloat16 they stay as written, since it has the range, and tensor cores want narrow factors.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import fx

from ..graph import rewriting
from ..graph.halves import forward_nodes, is_cotangent
from ..graph.marks import is_large, marked
from ..graph.nodes import aten, is_pure, leave_to_eager, mutates, tensors
from .scaling_in_place import SCALES_GRADIENT

_WIDE_TYPES = (torch.float32, torch.float64)
_NARROW_TYPES = (torch.float16, torch.bfloat16)
#: For each reduction over all axes, the same reduction along given axes.
_TOTALS = {aten.sum.default: aten.sum.dim_IntList, aten.mean.default: aten.mean.dim}


def _backward_cone(gradients: list[fx.Node], forward: set[fx.Node]) -> list[fx.Node]:
    """`gradients` and the nodes of backward that they need, cotangents included, in order."""
    needed, stack = set(gradients), list(gradients)
    while stack:
        reads = set(stack.pop().all_input_nodes) - needed - forward
        needed |= reads
        stack += reads
    return [node for node in gradients[0].graph.nodes if node in needed]


def _dtype(node: fx.Node) -> torch.dtype | None:
    fake = node.meta.get("val")
    return fake.dtype if isinstance(fake, torch.Tensor) else None


def _convert(node: fx.Node, dtype: torch.dtype | None, before: fx.Node, like: fx.Node) -> fx.Node:
    if _dtype(node) == dtype:
        return node
    converted = rewriting.insert_call(before, like, aten._to_copy.default, node)
    converted.kwargs = {"dtype": dtype}
    rewriting.refresh_value(converted)
    return converted


def _widen(node: fx.Node) -> None:
    """Makes `node` compute in float32 whatever it computed in 16 bits."""

    def widen(argument: Any) -> Any:
        if isinstance(argument, fx.Node) and _dtype(argument) in _NARROW_TYPES:
            return _convert(argument, torch.float32, node, node)
        is_narrow = isinstance(argument, torch.dtype) and argument in _NARROW_TYPES
        return torch.float32 if is_narrow else argument

    node.args, node.kwargs = fx.node.map_aggregate((node.args, node.kwargs), widen)
    rewriting.forget_facts(node)
    rewriting.refresh_value(node)


def _end_of_forward(forward: list[fx.Node]) -> fx.Node:
    """The node before which new ones go. No region reaches across the writes to the inputs."""
    end = forward[-1].next
    while mutates(end.prev):
        end = end.prev
    return end


def _copy_to_forward(gradients: list[fx.Node], cotangent: fx.Node) -> dict[fx.Node, fx.Node]:
    """Computes `gradients` at the end of forward, with 1 for `cotangent`, and in a wide type."""
    graph = cotangent.graph
    forward = forward_nodes(graph)
    end, linear = _end_of_forward(forward), {cotangent}
    # `operands` has the copies as the later ones read them, which may be rounded.
    copies: dict[fx.Node, fx.Node] = {}
    operands: dict[fx.Node, fx.Node] = {}
    for node in _backward_cone(gradients, set(forward)):
        with graph.inserting_before(end):
            if node is cotangent:
                fake = node.meta["val"]
                like = {"dtype": fake.dtype, "device": fake.device}
                copy = graph.call_function(aten.scalar_tensor.default, (1,), like)
                copy.meta["val"] = fake
            else:
                copy = graph.node_copy(node, lambda read: operands.get(read, read))
        copy.meta["partitioner_tag"] = "is_forward"
        copies[node] = operands[node] = copy
        if not linear.isdisjoint(node.all_input_nodes):
            linear.add(node)
        if node is cotangent and _dtype(node) == torch.float16:
            operands[node] = _convert(copy, torch.float32, end, copy)
        elif node in linear and _dtype(node) == torch.float16:
            _widen(copy)
        elif node in gradients and _dtype(node) == torch.bfloat16:
            _widen(copy)
            operands[node] = _convert(copy, torch.bfloat16, end, copy)
    return copies


def _is_large_total(node: fx.Node) -> bool:
    if node.target not in _TOTALS or node.kwargs or not is_large(node.all_input_nodes[0]):
        return False
    (terms,) = tensors(node.all_input_nodes[0])
    return terms.dim() > 1 and terms.dtype in _WIDE_TYPES


def _total_by_rows(total: fx.Node) -> None:
    """Splits a reduction over all axes into one along the rows, and one of the rows' results.

    The first can share a kernel with a gradient, which the reduction over all axes could not.
    """
    terms = total.all_input_nodes[0]
    rows = rewriting.insert_call(total, total, _TOTALS[total.target], terms, [-1])
    total.replace_input_with(terms, rows)
    leave_to_eager(total)  # The algebra would merge the two sums again.


def _move(gradients: list[fx.Node], cotangent: fx.Node) -> None:
    copies = _copy_to_forward(gradients, cotangent)
    for node in gradients:
        scaled = rewriting.insert_call(node, node, aten.mul.Tensor, copies[node], cotangent)
        scaled.meta[SCALES_GRADIENT] = True
        node.replace_all_uses_with(_convert(scaled, _dtype(node), node, node))


def _is_zero_only_as_traced(node: fx.Node) -> bool:
    """The compiler sees traced sizes, at which adding such a number would look linear."""
    number = node.meta.get("val")
    return isinstance(number, (torch.SymInt, torch.SymFloat)) and number.node.hint == 0


def with_early_gradients(joint: fx.GraphModule) -> fx.GraphModule | None:
    """A rewritten copy of `joint`, if it has such gradients."""
    moved = [node for node in marked(joint.graph, "early") if torch.is_tensor(node.meta["val"])]
    if not moved or any(map(_is_zero_only_as_traced, joint.graph.nodes)):
        return None
    early, twins = rewriting.copy_module(joint)
    forward = forward_nodes(early.graph)
    losses: dict[fx.Node, list[fx.Node]] = {}
    for gradient in map(twins.__getitem__, moved):
        (cotangent,) = filter(is_cotangent, _backward_cone([gradient], set(forward)))
        losses.setdefault(cotangent, []).append(gradient)
    for total in filter(_is_large_total, forward):
        _total_by_rows(total)
    for cotangent, gradients in losses.items():
        _move(gradients, cotangent)
    for node in reversed(early.graph.nodes):
        if tensors(node) and not node.users and is_pure(node):
            early.graph.erase_node(node)
    return early
