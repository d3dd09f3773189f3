"""Recomputes more values if a graph stores many at once, although none of them is large.

For example, a loop over 64 shifts of an image stores 64 images. If the stored values take too much
memory together, those that cost one operation for each element are marked large. Two kinds of graph
are exempt: a deep network, which would then be compiled whole, and a graph with no large value,
which runs in eager.
"""

from __future__ import annotations

from collections.abc import Sequence

from torch import fx

from ..graph.nodes import (
    aliases_of,
    aten,
    can_take,
    graph_outputs,
    is_product,
    is_view,
    stored_bytes,
    tensors,
    terms_per_element,
)
from .large_values import FORCE_LARGE, is_large
from .memory import HUGE_BYTES, HeldTensor, live_bytes

#: The intermediates may take `_FREE_BYTES + _FREE_MULTIPLE * (bytes of inputs and results)`.
_FREE_BYTES, _FREE_MULTIPLE = HUGE_BYTES, 2
#: If they take more, each cheap value of over `1 / _STORED_FRACTION` of that allowance is
#: recomputed.
_STORED_FRACTION = 64
#: A graph with more products than this, counting those of backward, is taken for a deep network.
_MAX_PRODUCTS = 16


def _is_avoidable(tensor: HeldTensor) -> bool:
    users = [user for alias in aliases_of(tensor.node) for user in alias.users]
    return can_take(tensor.node) and all(can_take(user) or user.op == "output" for user in users)


def relieve_memory_pressure(graph: fx.Graph, held_in_each: Sequence[Sequence[HeldTensor]]) -> bool:
    """Marks more values as large if a plan stores too much, and returns whether one does.

    `held_in_each` has the stored tensors of each plan of `graph`.
    """
    results = [node for node in graph_outputs(graph) if isinstance(node, fx.Node)]
    own = sum(map(stored_bytes, (*graph.find_nodes(op="placeholder"), *results)))
    allowed = _FREE_BYTES + _FREE_MULTIPLE * own
    products = sum(is_product(n) or n.target is aten.convolution.default for n in graph.nodes)
    if products > _MAX_PRODUCTS or not any(is_large(n) and not is_view(n) for n in graph.nodes):
        return False
    for held in held_in_each:
        avoidable = [tensor for tensor in held if _is_avoidable(tensor)]
        steps = max((tensor.last + 1 for tensor in avoidable), default=1)
        if max(live_bytes(avoidable, steps)) > allowed:
            for node in filter(tensors, graph.nodes):
                is_cheap = terms_per_element(node) == 1 and not is_product(node)
                node.meta[FORCE_LARGE] = (
                    is_cheap and stored_bytes(node) * _STORED_FRACTION > allowed
                )
            return True
    return False
