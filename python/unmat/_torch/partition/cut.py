"""Cuts a joint graph into forward and backward, where the compiler has marked it."""

from __future__ import annotations

from typing import Any

import torch
from torch import fx
from torch._functorch import partitioners
from torch.fx.experimental.proxy_tensor import is_sym_node

from ..graph.halves import forward_nodes
from ..graph.marks import marks_of
from ..importer import is_backward
from .saved_copies import protect_saved


def settle_checkpoints(joint: fx.GraphModule) -> bool:
    """Lets PyTorch tag what must be saved. Returns whether any tag changed."""
    before = [node.meta.get("recompute") for node in joint.graph.nodes]
    if partitioners.has_recomputable_ops(joint):
        partitioners.cleanup_recompute_tags(joint, is_default_partition=True)
    partitioners.force_save_bw_mutation_src(joint)
    return before != [node.meta.get("recompute") for node in joint.graph.nodes]


def _drop_unused(module: fx.GraphModule, names: set[str]) -> None:
    """Erases the unused nodes that have these `names`, which belong to the other half.

    PyTorch copies an op with a side effect to each half that has its arguments.
    """
    for node in reversed(module.graph.nodes):
        if node.op == "call_function" and node.name in names and not node.users:
            module.graph.erase_node(node)
    module.recompile()


def cut(joint: fx.GraphModule, num_fwd_outputs: int) -> tuple[fx.GraphModule, fx.GraphModule]:
    graph = joint.graph
    # These are the candidates for saving. PyTorch keeps only those that backward reads.
    forward = forward_nodes(graph)
    sizes = [node for node in forward if is_sym_node(node)]
    sizes = [node for node in sizes if not isinstance(node.meta["val"], torch.SymBool)]
    saved, opaque = [], []
    for node in forward:
        if isinstance(node.meta.get("val"), torch.Tensor):
            if node.op != "call_function" or "saved" in marks_of(node):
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
    if partitioners.has_recomputable_ops(joint):
        second = partitioners.reordering_to_mimic_autograd_engine(second)
    return first, second
