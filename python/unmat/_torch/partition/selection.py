"""Picks the nodes that unmat compiles. An op with nothing to fuse with stays in eager."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from torch import fx

from .. import options
from ..graph.nodes import (
    MIN_ELEMENTS,
    base_of,
    can_take,
    elements,
    is_getitem,
    is_pointwise,
    is_product,
    is_view,
    op_name,
    tensor_inputs,
    tensors,
    terms_per_element,
)
from .large_values import is_large, is_recomputed

#: A value that is not large is still worth fusing if it has at least this many elements, and so
#: leaves the cache, and its readers reduce it by at least this factor.
_MIN_FUSED_ELEMENTS = 1 << 18
_MIN_SHRINKAGE = 8
#: A chain of products is worth reordering if it has at least this many multiplications.
_MIN_CHAIN_TERMS = 1 << 16
#: A chain of pointwise ops is worth fusing if its values have at least this many elements. A pass
#: over their memory then costs more than the call of a region.
_MIN_CHAIN_ELEMENTS = 1 << 20
#: A product joins a region if at most this many other ops lie between them.
_MAX_NEIGHBOUR_STEPS = 2
_MAGNIFYING = {"aten.div", "aten.reciprocal", "aten.log"}
#: The scatters that may multiply, which a GPU does one position at a time.
_REDUCING_SCATTERS = {"aten.scatter", "aten.scatter_reduce", "aten.index_reduce"}


@dataclass(frozen=True)
class Selection:
    #: The nodes that are computed once, in one region. Recomputed nodes are not among them, since
    #: each goes wherever its readers go.
    taken: set[fx.Node]
    #: A region is worth compiling if it keeps one of these out of memory.
    intermediates: set[fx.Node]


def _readers(node: fx.Node) -> list[fx.Node]:
    """The users of `node`, through views."""
    found: list[fx.Node] = []
    views = [node]
    for view in views:
        for user in view.users:
            (views if is_view(user) and can_take(user) else found).append(user)
    return found


def _operands(node: fx.Node) -> list[fx.Node]:
    return [base_of(read) for read in tensor_inputs(node)]


def _reduced_away(graph: fx.Graph) -> list[fx.Node]:
    #: For each value that is reduced away, the elements of the largest result that it is reduced
    #: to.
    ends: dict[fx.Node, float] = {}

    def end_in(reader: fx.Node) -> float:
        if not can_take(reader):
            return math.inf
        return ends[reader] if reader in ends and not is_product(reader) else elements(reader)

    for node in reversed(graph.nodes):
        if can_take(node) and not is_view(node) and elements(node) >= _MIN_FUSED_ELEMENTS:
            end = max(map(end_in, _readers(node)), default=math.inf)
            if end * _MIN_SHRINKAGE <= elements(node):
                ends[node] = end
    return list(ends)


def _is_inside_chain(node: fx.Node) -> bool:
    if not is_product(node) or not can_take(node):
        return False
    readers = _readers(node)
    if len(readers) != 1 or not is_product(readers[0]) or not can_take(readers[0]):
        return False
    return sum(elements(n) * terms_per_element(n) for n in (node, *readers)) >= _MIN_CHAIN_TERMS


def _between_readers(graph: fx.Graph) -> list[fx.Node]:
    """The nodes on a path from a large value to a later one with the same origin.

    An example is the row maximum that a softmax subtracts from its scores.
    """
    # Each large value that reads no other gets a bit. `own` has the bits that reach a node through
    # large values alone, and `before` and `after` those of the nodes upstream and downstream.
    before: dict[fx.Node, int] = {}
    own: dict[fx.Node, int] = {}
    for position, node in enumerate(graph.nodes):
        before[node] = own[node] = 0
        if can_take(node):
            for read in node.all_input_nodes:
                own[node] |= own[read] if is_large(read) else 0
                before[node] |= before[read] if is_large(node) or not is_product(node) else 0
            if is_large(node) and not own[node]:
                own[node] = 1 << position
            before[node] |= own[node]
    after: dict[fx.Node, int] = {}
    for node in reversed(graph.nodes):
        after[node] = own[node]
        if can_take(node) and (own[node] or not is_product(node)):
            for user in node.users:
                after[node] |= after[user]
    return [node for node in graph.nodes if before[node] & after[node]]


def _paths_to_products(
    core: set[fx.Node], neighbours: Callable[[fx.Node], Iterable[fx.Node]]
) -> set[fx.Node]:
    """The products near `core`, which the algebra may reorder with it, and the nodes between."""
    found: set[fx.Node] = set()

    def search(node: fx.Node, steps: int) -> bool:
        if node in core or not can_take(node):
            return False
        further = () if is_product(node) or steps == 0 else neighbours(node)
        reached = [search(other, steps - 1) for other in further]
        if is_product(node) or any(reached):
            found.add(node)
        return node in found

    for node in core:
        for other in neighbours(node):
            search(other, _MAX_NEIGHBOUR_STEPS)
    return found


def _epilogues(graph: fx.Graph, core: set[fx.Node]) -> set[fx.Node]:
    """The pointwise ops, such as the addition of a bias, that spare a region's result a copy."""
    found: set[fx.Node] = set()
    for node in graph.nodes:
        if (node in core or node in found) and not is_view(node) and not is_recomputed(node):
            readers = _readers(node)
            if len(readers) == 1 and elements(readers[0]) == elements(node) >= MIN_ELEMENTS:
                found.update(filter(_is_pointwise, readers))
    return found


def _ratios(core: set[fx.Node]) -> set[fx.Node]:
    """The quotients and logarithms that read a value of `core`.

    They magnify tiny values, and the compiler keeps the tiniest terms only if it sees them.
    """
    readers = (reader for node in core for reader in _readers(node))
    return {reader for reader in readers if op_name(reader) in _MAGNIFYING and can_take(reader)}


def _is_pointwise(node: fx.Node) -> bool:
    return can_take(node) and is_pointwise(node)


def _inside_pointwise_chains(graph: fx.Graph) -> set[fx.Node]:
    """The big pointwise values that only pointwise ops read, in runs of two or more."""

    def is_link(node: fx.Node) -> bool:
        return _is_pointwise(node) and elements(node) >= _MIN_CHAIN_ELEMENTS

    inner = {node for node in graph.nodes if is_link(node) and all(map(is_link, node.users))}
    return {node for node in inner if not inner.isdisjoint((*node.users, *node.all_input_nodes))}


def _is_built_in_eager(node: fx.Node) -> bool:
    """Whether eager would build the large value `node`. It builds a view only for a product."""
    return is_large(node) and (not is_view(node) or any(map(is_product, node.users)))


def _is_slow_on_gpu(node: fx.Node) -> bool:
    """Whether `node` is a long product scan or scatter on a GPU, with no large value to stream.

    unmat multiplies such terms one at a time, so eager's parallel kernel is faster.
    """
    multiplies = op_name(node) == "aten.cumprod" or (
        op_name(node) in _REDUCING_SCATTERS
        and any(
            argument in ("prod", "multiply") for argument in (*node.args, *node.kwargs.values())
        )
    )
    if not multiplies or not any(fake.is_cuda for fake in tensors(node)):
        return False
    reads = tensor_inputs(node)
    is_long = max(map(elements, reads)) >= MIN_ELEMENTS
    return is_long and not any(map(is_large, (node, *reads, *_operands(node))))


def select(graph: fx.Graph) -> Selection:
    if options.take_everything:
        intermediates = core = set(filter(can_take, graph.nodes))
    else:
        intermediates = {
            *filter(_is_built_in_eager, graph.nodes),
            *filter(_is_inside_chain, graph.nodes),
        }
        intermediates.update(_reduced_away(graph))
        core = {reader for node in intermediates for reader in _readers(node) if can_take(reader)}
        core |= {*intermediates, *_between_readers(graph)}
        core |= _paths_to_products(core, _readers) | _paths_to_products(core, _operands)
        chains = _inside_pointwise_chains(graph)
        intermediates |= chains
        core |= {*chains, *(user for node in chains for user in node.users)}
        core |= _epilogues(graph, core) | _ratios(core)
        core -= set(filter(_is_slow_on_gpu, core))

    taken = {node for node in core if not is_getitem(node) and not is_view(node)}
    taken |= {user for node in taken for user in node.users if is_getitem(user)}
    return Selection({node for node in taken if not is_recomputed(node)}, intermediates)
