"""Keeps the distances of `torch.pdist` in a square, if they are only mapped and then reduced.

`pdist` packs the pairs `i < j` into a vector. To stream that, each element needs a square root to
find its pair, and gathers to read the two points, and the gradient is a scatter. A reduction of all
the elements does not depend on where they lie, so it can take the upper triangle of the square
instead, whose tiles read rows and columns in place.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..graph import rewriting
from ..graph.nodes import MIN_ELEMENTS, aten, can_take, elements, is_pointwise, is_pure, tensors
from .decompositions.distances import pair_distances, pair_gradients, upper_triangle
from .decompositions.support import wide

_PDIST, _PDIST_BACKWARD = aten._pdist_forward.default, aten._pdist_backward.default
#: These work element by element, although they lack the tag.
_MAPS = (
    aten._to_copy.default,
    aten.alias.default,
    aten.detach.default,
    aten.full_like.default,
    aten.masked_fill.Tensor,
    aten.ones_like.default,
    aten.zeros_like.default,
)
#: For each op that fills a vector with one number, the position of its sizes.
_FILLS = {
    aten.expand.default: 1,
    aten.full.default: 0,
    aten.new_full.default: 1,
    aten.new_ones.default: 1,
    aten.new_zeros.default: 1,
    aten.ones.default: 0,
    aten.zeros.default: 0,
}


def _filled(square: Tensor, filler: float) -> Tensor:
    return square.masked_fill(~upper_triangle(square), filler)


def _mean(square: Tensor) -> Tensor:
    side = square.shape[0]
    return wide(_filled(square, 0)).sum() / (side * (side - 1) // 2)


#: Each reduction of the pairs, as a function of the square. The extremes take only floats.
_REDUCTIONS: dict[Any, Callable[[Tensor], Tensor]] = {
    aten.sum: lambda square: _filled(square, 0).sum(),
    aten.mean: _mean,
    aten.any: lambda square: _filled(square, 0).any(),
    aten.all: lambda square: _filled(square, 1).all(),
    aten.logsumexp: lambda square: _filled(square, -math.inf).logsumexp((0, 1)),
}
_EXTREMES: dict[Any, Callable[[Tensor], Tensor]] = {
    **dict.fromkeys((aten.max, aten.amax), lambda square: _filled(square, -math.inf).amax()),
    **dict.fromkeys((aten.min, aten.amin), lambda square: _filled(square, math.inf).amin()),
}


def _reduce(square: Tensor, op: Any, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    return (_REDUCTIONS | _EXTREMES)[op](square).to(dtype).view(shape)


def _count_in_bins(square: Tensor, *bins_and_range: Any) -> Tensor:
    """`histc` passes over NaN if it is given a range."""
    return torch.histc(_filled(square, math.nan), *bins_and_range)


def _is_number(node: fx.Node) -> bool:
    return all(
        fake.dim() <= 1 and statically_known_true(fake.numel() == 1) for fake in tensors(node)
    )


def _is_reduction(node: fx.Node) -> bool:
    """Whether `node` gives the same for the square as for the vector that it reads."""
    op = getattr(node.target, "overloadpacket", None)
    if op is aten.histc:
        return len(node.args) == 4 and bool(node.args[2] != node.args[3]) and _reads_floats(node)
    if not (op in _REDUCTIONS or (op in _EXTREMES and _reads_floats(node))):
        return False
    is_one_result = isinstance(node.meta["val"], Tensor)
    return is_one_result and _is_number(node) and node.kwargs.get("dtype") is None


def _reads_floats(node: fx.Node) -> bool:
    return bool(tensors(node.args[0])[0].is_floating_point())


def _find_vectors(start: fx.Node) -> tuple[set[fx.Node], set[fx.Node]] | None:
    """The vectors of pairs that are connected to `start`, and the ops that reduce them.

    None if any op depends on the order of the pairs, or could fail on the rest of the square.
    """
    vectors, ends, pending = set(), set(), [start]
    while pending:
        node = pending.pop()
        if node in vectors:
            continue
        vectors.add(node)
        if [fake.dim() for fake in tensors(node)] != [1]:
            return None
        if node.target is not _PDIST:
            is_map = is_pointwise(node) or node.target in _MAPS
            if not ((is_map or node.target in _FILLS) and is_pure(node) and can_take(node)):
                return None
            if not statically_known_true(node.meta["val"].numel() == start.meta["val"].numel()):
                return None
            if is_map or node.target is aten.expand.default:
                pending += [read for read in node.all_input_nodes if not _is_number(read)]
        for user in node.users:
            if user.target is _PDIST_BACKWARD:
                pending += [user.args[0], user.args[3]]
            if user.target is _PDIST_BACKWARD or _is_reduction(user):
                ends.add(user)
            else:
                pending.append(user)
    return vectors, ends


def _rewrite(start: fx.Node, vectors: set[fx.Node], ends: set[fx.Node]) -> None:
    nodes = [node for node in start.graph.nodes if node in vectors or node in ends]
    side = rewriting.size_argument(tensors(start.args[0])[0].shape[0], nodes[0])
    if side is None:
        return
    for node in nodes:
        if node.target is _PDIST:
            rewriting.replace_by_call(node, pair_distances, *node.args)
        elif node.target is _PDIST_BACKWARD:
            rewriting.replace_by_call(node, pair_gradients, *node.args)
        elif node.target is aten.histc.default:
            rewriting.replace_by_call(node, _count_in_bins, *node.args)
        elif node in ends:
            op, (fake,) = node.target.overloadpacket, tensors(node)
            rewriting.replace_by_call(node, _reduce, node.args[0], op, [1] * fake.dim(), fake.dtype)
        else:
            if node.target in _FILLS:
                node.update_arg(_FILLS[node.target], [side, side])
            rewriting.forget_facts(node)
            rewriting.refresh_value(node)


def unpack_pairs(graph: fx.Graph) -> None:
    for node in graph.find_nodes(op="call_function", target=_PDIST):
        if not node._erased and elements(node) >= MIN_ELEMENTS and (found := _find_vectors(node)):
            _rewrite(node, *found)
