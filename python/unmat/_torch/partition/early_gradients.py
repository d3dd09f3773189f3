"""A scalar loss takes its gradients in forward, where the large values are computed anyway.

Backward is linear in the loss's cotangent `t`. So a small gradient `g(t)` of a large value equals
`t * g(1)`, and `g(1)` needs nothing that forward lacks. Backward then only scales what was saved.
"""

from __future__ import annotations

import torch
from torch import fx

from ..graph import rewriting
from ..graph.nodes import (
    aten,
    can_take,
    is_product,
    is_pure,
    is_view,
    leave_to_eager,
    stored_bytes,
    tensors,
)
from .cut import forward_nodes, is_cotangent
from .large_values import is_large, is_recomputed, mutated_inputs
from .linearity import is_linear

#: Early gradients stay in memory until backward. So the large value that backward no longer
#: recomputes must have this many times their bytes.
_MIN_SHRINKAGE = 4
#: The large value must also have this many bytes. Recomputing a smaller one takes about a
#: millisecond, which is not worth planning the graph twice for.
_MIN_BYTES = 4 << 20
#: Only gradients of these types are taken early. Users scale a loss to keep narrower gradients from
#: underflowing, and `g(1)` would be computed without that scale.
_WIDE_TYPES = (torch.float32, torch.float64)
#: For each reduction over all axes, the same reduction along given axes.
_TOTALS = {aten.sum.default: aten.sum.dim_IntList, aten.mean.default: aten.mean.dim}


def _linear_nodes(graph: fx.Graph, cotangent: fx.Node, forward: set[fx.Node]) -> list[fx.Node]:
    """The nodes that are linear in `cotangent` and read no other cotangent.

    The search includes a product that is stored, but does not go past it.
    """
    linear = {cotangent: None}
    known = set(forward)
    for node in graph.nodes:
        if node in forward or node.op != "call_function" or not is_pure(node):
            continue
        others = [read for read in node.all_input_nodes if read not in known]
        if not others:
            known.add(node)
        elif (
            all(read in linear and (is_large(read) or not is_product(read)) for read in others)
            and can_take(node)
            and all(fake.dtype in _WIDE_TYPES for fake in tensors(node))
            and is_linear(node, set(others))
        ):
            linear[node] = None
    return list(linear)


def _reads(node: fx.Node) -> list[fx.Node]:
    """What `node` reads, itself or through recomputed values."""
    seen: dict[fx.Node, None] = {}
    stack = [node]
    while stack:
        for read in stack.pop().all_input_nodes:
            if read not in seen and is_recomputed(read):
                stack.append(read)
            seen[read] = None
    return list(seen)


def _large_sources(node: fx.Node, forward: set[fx.Node]) -> set[fx.Node]:
    """The large values of forward that `node` makes backward compute again."""
    return {
        read for read in forward.intersection(_reads(node)) if is_large(read) and not is_view(read)
    }


def _gradients_to_move(
    graph: fx.Graph, cotangent: fx.Node, forward: set[fx.Node], max_bytes: int | None
) -> list[fx.Node]:
    """The stored nodes of backward to compute in forward instead.

    Moving them saves the recomputation of a large value only if every node that reads the value
    moves. If one would stay, or the saving is small, the list is empty.
    """
    linear = set(_linear_nodes(graph, cotangent, forward))
    stored = [n for n in graph.nodes if n not in forward and not is_recomputed(n)]
    sources = {node: _large_sources(node, forward) for node in stored}
    moved = [node for node in stored if sources[node] and node in linear]
    freed = set().union(*(sources[node] for node in moved))
    if not moved or any(sources[node] & freed for node in stored if node not in linear):
        return []
    kept, saved = sum(map(stored_bytes, moved)), max(map(stored_bytes, freed))
    is_worth_it = saved >= max(_MIN_SHRINKAGE * kept, _MIN_BYTES)
    return moved if is_worth_it and (max_bytes is None or kept <= max_bytes) else []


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


def with_early_gradients(joint: fx.GraphModule, max_bytes: int | None) -> fx.GraphModule | None:
    """A rewritten copy of `joint`, whose large values are marked, if the rule applies."""
    graph = joint.graph
    cotangents = [node for node in graph.find_nodes(op="placeholder") if is_cotangent(node)]
    scalars = [node for node in cotangents if tensors(node) and tensors(node)[0].dim() == 0]
    if len(scalars) != 1 or tensors(scalars[0])[0].dtype not in _WIDE_TYPES:
        return None
    moved = _gradients_to_move(graph, scalars[0], set(forward_nodes(graph)), max_bytes)
    if not moved or mutated_inputs(graph):
        return None
    early, twins = rewriting.copy_module(joint)
    _move(early.graph, [twins[node] for node in moved], twins[scalars[0]])
    return early
