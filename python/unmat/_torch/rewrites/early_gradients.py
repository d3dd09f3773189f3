"""Moves to forward the gradients that the compiler has marked `early`.

Each is linear in the cotangent `t` of a scalar loss, so `g(t)` equals `t * g(1)`. Forward computes
`g(1)`, and backward only scales it.
"""

from __future__ import annotations

import torch
from torch import fx

from ..graph import rewriting
from ..graph.halves import forward_nodes, is_cotangent
from ..graph.marks import is_large, marked
from ..graph.nodes import aten, is_pure, leave_to_eager, tensors

_WIDE_TYPES = (torch.float32, torch.float64)
#: For each reduction over all axes, the same reduction along given axes.
_TOTALS = {aten.sum.default: aten.sum.dim_IntList, aten.mean.default: aten.mean.dim}


def _copy_to_forward(
    wanted: list[fx.Node], cotangent: fx.Node, forward: list[fx.Node]
) -> dict[fx.Node, fx.Node]:
    """Computes `wanted` at the end of forward, with 1 for `cotangent`."""
    graph, last = cotangent.graph, forward[-1]
    needed, stack, known = set(wanted), list(wanted), {*forward, cotangent}
    while stack:
        reads = set(stack.pop().all_input_nodes) - needed - known
        needed |= reads
        stack += reads
    fake = cotangent.meta["val"]
    copies = {}
    with graph.inserting_before(last.next):
        like = {"dtype": fake.dtype, "device": fake.device}
        copies[cotangent] = graph.call_function(aten.scalar_tensor.default, (1,), like)
        copies[cotangent].meta.update(val=fake, partitioner_tag="is_forward")
        for node in [node for node in graph.nodes if node in needed]:
            copies[node] = graph.node_copy(node, lambda read: copies.get(read, read))
            copies[node].meta["partitioner_tag"] = "is_forward"
    return copies


def _total_by_rows(total: fx.Node) -> None:
    """Splits a reduction over all axes into one along the rows, and one of the rows' results.

    The first can share a kernel with a gradient, which the reduction over all axes could not.
    """
    terms = total.all_input_nodes[0]
    rows = rewriting.insert_call(total, total, _TOTALS[total.target], terms, [-1])
    total.replace_input_with(terms, rows)
    leave_to_eager(total)  # The algebra would merge the two sums again.


def _move(graph: fx.Graph, gradients: list[fx.Node], cotangent: fx.Node) -> None:
    for node in forward_nodes(graph):
        if node.target in _TOTALS and not node.kwargs and is_large(node.all_input_nodes[0]):
            fake = tensors(node.all_input_nodes[0])[0]
            if fake.dim() > 1 and fake.dtype in _WIDE_TYPES:
                _total_by_rows(node)
    copies = _copy_to_forward(gradients, cotangent, forward_nodes(graph))
    for node in gradients:
        scaled = rewriting.insert_call(node, node, aten.mul.Tensor, copies[node], cotangent)
        node.replace_all_uses_with(scaled)
    for node in reversed(graph.nodes):
        if tensors(node) and not node.users and is_pure(node):
            graph.erase_node(node)


def _is_zero_only_as_traced(node: fx.Node) -> bool:
    """The compiler sees traced sizes, at which adding such a number would look linear."""
    number = node.meta.get("val")
    return isinstance(number, (torch.SymInt, torch.SymFloat)) and number.node.hint == 0


def with_early_gradients(joint: fx.GraphModule) -> fx.GraphModule | None:
    """A rewritten copy of `joint`, if it has such gradients."""
    moved = [node for node in marked(joint.graph, "early") if torch.is_tensor(node.meta["val"])]
    if not moved or any(map(_is_zero_only_as_traced, joint.graph.nodes)):
        return None
    cotangents = filter(is_cotangent, joint.graph.find_nodes(op="placeholder"))
    scalar = next(node for node in cotangents if tensors(node) and tensors(node)[0].dim() == 0)
    early, twins = rewriting.copy_module(joint)
    _move(early.graph, [twins[node] for node in moved], twins[scalar])
    return early
