"""What the compiler has decided about a node, and what it is told beyond the node's op.

The description of `unmat.host` gives the meaning of each mark and trait.
"""

from __future__ import annotations

from torch import fx

from ..importer import PIN, is_backward

_MARKS = "unmat_marks"
#: A key of `meta` for the trait `exact`.
EXACT = "unmat_exact"
#: A key of `meta` for a node of backward whose operands eager would not have saved.
ADDED_READ = "unmat_added_read"
#: The annotation, in `meta["custom"]`, for the trait `shared`. AOTAutograd passes it on.
SHARED = {"unmat_shared": True}


def is_shared(node: fx.Node) -> bool:
    return SHARED.keys() <= node.meta.get("custom", {}).keys() and not is_backward(node)


def marks_of(node: fx.Node) -> frozenset[str]:
    """An input has none, although it may stand for a marked node of the other half."""
    return node.meta.get(_MARKS, frozenset()) if node.op == "call_function" else frozenset()


def set_marks(node: fx.Node, marks: frozenset[str]) -> None:
    node.meta[_MARKS] = marks
    node.meta[PIN] = next((pin for pin in ("repeated", "pinned") if pin in marks), None)


def marked(graph: fx.Graph, mark: str) -> list[fx.Node]:
    return [node for node in graph.nodes if mark in marks_of(node)]


def is_large(node: fx.Node) -> bool:
    return "large" in marks_of(node)
