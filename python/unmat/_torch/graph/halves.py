"""Tells forward from backward in a joint graph."""

from __future__ import annotations

from torch import fx
from torch._functorch import partitioners


def is_cotangent(node: fx.Node) -> bool:
    return bool(partitioners._is_tangent(node))


def forward_nodes(graph: fx.Graph) -> list[fx.Node]:
    nodes = list(graph.nodes)
    while nodes and not (
        nodes[-1].op == "placeholder" or nodes[-1].meta.get("partitioner_tag") == "is_forward"
    ):
        nodes.pop()
    return [node for node in nodes if not is_cotangent(node)]
