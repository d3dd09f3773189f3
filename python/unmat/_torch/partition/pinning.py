"""Gives a value the same bits in every step that decides something by it.

The compiler pins what a comparison, a rounding or a selection in the same region depends on. It
cannot see those of other regions, of backward or of eager. So the same search runs here on the
whole graph, and tells each region two things: which of its results are pinned, and which of its
values another region repeats. Eager never repeats such a value, since its bits would differ.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from torch import fx
from torch._functorch import partitioners

from ..graph.nodes import (
    aten,
    can_take,
    graph_outputs,
    has_floats,
    is_getitem,
    is_view,
    tensor_inputs,
    tensors,
)
from ..importer import PIN, roundings_of
from ..rewrites.decompositions import decomposition_table
from .large_values import is_recomputed
from .schedule import MUST_COMPILE, Region, Step

#: These ops give floats, but their results are counts, which jump at the edges of the bins.
_HISTOGRAMS = (aten.histc, aten.histogram)


def _gives_only_floats(node: fx.Node) -> bool:
    is_count = getattr(node.target, "overloadpacket", None) in _HISTOGRAMS
    return not is_count and all(fake.is_floating_point() for fake in tensors(node))


def pin_decisions(graph: fx.Graph, passed_on: int | None) -> None:
    """Pins each float whose last bits may change a comparison, a rounding or a selection.

    The first `passed_on` results of the graph, or all if it is None, are pinned too. They cross a
    graph break, after which any op may read them.
    """
    known = decomposition_table()
    pinned = {node for node in graph_outputs(graph)[:passed_on] if isinstance(node, fx.Node)}
    singular: set[fx.Node] = set()
    for node in reversed(graph.nodes):
        reads = list(filter(has_floats, tensor_inputs(node)))
        if node in pinned:
            node.meta.setdefault(PIN, "pinned")
        if not reads or node.op == "output":
            continue
        if is_view(node) or is_getitem(node):
            passes = node in pinned
            singular.update(reads if node in singular else ())
        elif can_take(node):
            roundings = roundings_of(node, node in singular)
            singular.update(roundings.singular)
            pinned.update(roundings.decided)
            # The pin stops at a sum that is computed only once: all its readers see the same bits,
            # whatever the bits of its terms.
            may_repeat = is_recomputed(node) or partitioners.must_recompute(node)
            passes = node in pinned and (may_repeat or not roundings.has_sum)
        else:
            is_smooth = node.target in known and _gives_only_floats(node)
            passes = node in pinned or not is_smooth
        if passes:
            pinned.update(reads)


def _is_compared(node: fx.Node) -> bool:
    return PIN in node.meta and can_take(node) and not is_view(node) and not is_getitem(node)


def mark_repeated_values(halves: Iterable[tuple[fx.Graph, Sequence[Step]]]) -> bool:
    """Marks the pinned values that several steps compute. Returns whether the steps must change.

    The copies of a node in forward and backward have the same name.
    """
    compiled: Counter[str] = Counter()
    in_eager: set[str] = set()
    nodes: list[fx.Node] = []
    for graph, steps in halves:
        nodes += filter(_is_compared, graph.nodes)
        for step in steps:
            if isinstance(step, Region):
                compiled.update(node.name for node in step.nodes)
            elif step.op == "call_function":
                in_eager.add(step.name)
    must_change = False
    for node in nodes:
        if compiled[node.name] + (node.name in in_eager) < 2:
            continue
        node.meta[PIN] = "repeated"
        if node.name in in_eager and MUST_COMPILE not in node.meta:
            node.meta[MUST_COMPILE] = roundings_of(node).may_differ
            must_change |= node.meta[MUST_COMPILE]
    return must_change
