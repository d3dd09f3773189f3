"""Cuts a joint graph into forward and backward.

Backward computes the large values again, from the small ones that forward saves: inputs, and the
results of reductions, random draws and ops that ran in eager.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import fx
from torch._functorch import partitioners
from torch.fx.experimental.proxy_tensor import is_sym_node

from ..graph.nodes import base_of, is_getitem, is_pure, is_view
from ..importer import is_backward
from .large_values import is_recomputed, mutated_inputs
from .saved_copies import protect_saved


def is_cotangent(node: fx.Node) -> bool:
    return bool(partitioners._is_tangent(node))


def forward_nodes(graph: fx.Graph) -> list[fx.Node]:
    nodes = list(graph.nodes)
    while nodes[-1].op != "placeholder" and nodes[-1].meta.get("partitioner_tag") != "is_forward":
        nodes.pop()
    return [node for node in nodes if not is_cotangent(node)]


def _drop_unused(module: fx.GraphModule, names: set[str]) -> None:
    """Erases the unused nodes that have these `names`, which belong to the other half.

    PyTorch copies an op with a side effect to each half that has its arguments.
    """
    for node in reversed(module.graph.nodes):
        if node.op == "call_function" and node.name in names and not node.users:
            module.graph.erase_node(node)
    module.recompile()


def cut(joint: fx.GraphModule, num_fwd_outputs: int) -> tuple[fx.GraphModule, fx.GraphModule]:
    """The forward and backward halves of `joint`, whose large values must already be marked."""
    graph = joint.graph
    has_checkpoints = partitioners.has_recomputable_ops(joint)
    if has_checkpoints:
        partitioners.cleanup_recompute_tags(joint, is_default_partition=True)
    partitioners.force_save_bw_mutation_src(joint)
    unstable = mutated_inputs(graph)

    def is_repeated(node: fx.Node) -> bool:
        if is_getitem(node):
            return is_repeated(node.all_input_nodes[0])
        if is_recomputed(node):
            return True
        is_stable = unstable.isdisjoint(map(base_of, node.all_input_nodes))
        return (is_view(node) or partitioners.must_recompute(node)) and is_pure(node) and is_stable

    # These are the candidates for saving. PyTorch keeps only those that backward reads.
    forward = forward_nodes(graph)
    sizes = [node for node in forward if is_sym_node(node)]
    sizes = [node for node in sizes if not isinstance(node.meta["val"], torch.SymBool)]
    saved, opaque = [], []
    for node in forward:
        if isinstance(node.meta.get("val"), torch.Tensor):
            if not is_repeated(node):
                saved.append(node)
        elif getattr(partitioners, "is_opaque_node", lambda _: False)(node):
            opaque.append(node)
    extra: dict[str, Any] = {"saved_opaque_nodes": opaque} if opaque else {}
    first, second = partitioners._extract_fwd_bwd_modules(
        joint, saved, sizes, num_fwd_outputs=num_fwd_outputs, **extra
    )

    forward_names = {node.name for node in forward}
    backward_names = {n.name for n in graph.nodes if is_backward(n)}
    protect_saved(first, second, num_fwd_outputs)
    _drop_unused(first, backward_names - forward_names)
    _drop_unused(second, forward_names)
    if has_checkpoints:
        second = partitioners.reordering_to_mimic_autograd_engine(second)
    return first, second
