"""Notices a small function whose intermediates are many, beside those that are large.

A loop over 64 shifts of an image holds 64 images. Those that cost one step for each element are
then large too. A deep network is left alone, since it would be compiled whole, and so is a function
with no large value, which runs in eager.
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
from .large_values import EXCESS, is_large
from .memory import HUGE_BYTES, Held, live_bytes

#: Intermediates are in proportion up to a fixed size plus a multiple of the inputs and results.
_FREE_BYTES, _FREE_MULTIPLE = HUGE_BYTES, 2
#: Values over this fraction of that are then recomputed.
_STORED_FRACTION = 64
#: The most products in a small function, with those of its backward.
_MAX_PRODUCTS = 16


def _is_avoidable(tensor: Held) -> bool:
    users = [user for alias in aliases_of(tensor.node) for user in alias.users]
    return can_take(tensor.node) and all(can_take(user) or user.op == "output" for user in users)


def mark_excess(graph: fx.Graph, held_in_each: Sequence[Sequence[Held]]) -> bool:
    """Returns whether what is held is out of proportion, so that `graph` needs a new plan."""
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
                node.meta[EXCESS] = is_cheap and stored_bytes(node) * _STORED_FRACTION > allowed
            return True
    return False
