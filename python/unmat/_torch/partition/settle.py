"""Asks the compiler about a graph, and rewrites the graph as it says, until it says no more."""

from __future__ import annotations

from torch import fx

from ..graph.marks import is_large
from ..graph.nodes import aten, is_view
from ..graph.rewriting import detach_factories, detach_sizes
from ..options import Options
from ..rewrites.composites import open_composites
from ..rewrites.decompositions import shorten_sorts
from ..rewrites.nonzero_writes import select_nonzero_writes
from ..rewrites.pairs import unpack_pairs
from ..rewrites.row_sums import shorten_row_sums
from ..rewrites.small_views import copy_small_views
from ..rewrites.sparse_writes import add_sparse_writes
from ..rewrites.view_writes import make_view_writes_dense
from .answer import Answer, ask
from .cut import settle_checkpoints
from .host_graph import Question


def _tidy(graph: fx.Graph) -> None:
    detach_sizes(graph)
    for check in graph.find_nodes(op="call_function", target=aten._assert_tensor_metadata.default):
        graph.erase_node(check)  # Tracing has made this check.


def settle(question: Question, given: Options) -> Answer:
    """The last answer. The graph is an inference graph or a joint one, and its nodes get marks."""
    graph = question.graph

    def find_large(body: fx.Graph) -> list[fx.Node]:
        for node in body.nodes:
            node.meta["partitioner_tag"] = "is_forward"
        ask([Question(body, "joint")], given)
        return [node for node in body.nodes if is_large(node) and not is_view(node)]

    _tidy(graph)
    shorten_sorts(graph)
    select_nonzero_writes(graph)
    add_sparse_writes(graph)
    make_view_writes_dense(graph)
    while True:
        _tidy(graph)
        detach_factories(graph)
        answer = ask([question], given)
        if open_composites(graph, given.strict, find_large) or unpack_pairs(graph):
            continue
        has_changed = copy_small_views(graph)
        if question.kind == "joint":
            has_changed |= not given.strict and shorten_row_sums(graph)
            has_changed |= settle_checkpoints(graph.owning_module)
        if not has_changed:
            return answer
