"""Marks the large values: those that are much bigger than what they are computed from.

A large value is never saved for backward or passed between regions. Each reader computes it again.
An op that hides or reads one is replaced by its decomposition. Other ops stay whole, since eager
runs one op faster than its parts.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

from torch import fx
from torch.utils.checkpoint import CheckpointPolicy

from .. import options
from ..graph import rewriting
from ..graph.nodes import (
    MIN_ELEMENTS,
    aliases_of,
    are_strides_read,
    aten,
    base_of,
    can_take,
    distinct_elements,
    elements,
    evaluate,
    is_getitem,
    is_product,
    is_view,
    mutates,
    stored_bytes,
    tensor_inputs,
    tensors,
    terms_per_element,
)
from ..rewrites.decompositions import Decomposition, decomposition_table, shorten_sorts
from ..rewrites.decompositions.attention import GPU_ATTENTION
from ..rewrites.sparse_writes import add_sparse_writes
from ..rewrites.view_writes import make_view_writes_dense
from .fusible_chains import find_fusible_chains

#: A large value has this many times the elements of the stored values that it is computed from.
_MIN_GROWTH = 4
#: A value with more terms than this in each element is faster to store than to recompute.
_MAX_CHEAP_TERMS = 128
#: A product of at most this many terms, and of at least this many elements, no longer fits in the
#: cache. Recomputing it is then as fast as reading it back.
_MAX_SKINNY_TERMS = 16
_UNCACHED_ELEMENTS = 1 << 20
#: A value of this many elements that has grown by `_MIN_GROWTH` is large however many terms it has:
#: its memory matters more than the time to recompute it.
_COSTLY_ELEMENTS = 1 << 24
#: A product of this many elements is large if it is at all bigger than its stored sources.
_HUGE_ELEMENTS = 1 << 25
#: The most products in a row that are recomputed. The limit keeps the activations of a deep network
#: on a small input from counting as large.
_MAX_DEPTH = 2

#: The key of `meta` that makes a node large however little it has grown.
FORCE_LARGE = "unmat_force_large"

#: These may hold a large value though they neither read nor give one.
_HIDING_OPS = (
    aten._cdist_forward.default,
    aten._cdist_backward.default,
    aten._euclidean_dist.default,
    aten._trilinear.default,
    aten.block_diag.default,
)
#: Eager's kernels for these ops already stream, and are as fast as unmat's. So they are decomposed
#: only if they read a large value, such as a mask, that is costly to store.
_STREAMING_OPS = (
    aten._scaled_dot_product_flash_attention_for_cpu.default,
    aten._scaled_dot_product_flash_attention_for_cpu_backward.default,
    *GPU_ATTENTION,
)
#: Each convolution, and the position of its weight.
_CONVOLUTIONS = {aten.convolution.default: 1, aten.convolution_backward.default: 2}
#: A graph with more convolutions than this is taken for a deep network, whose activations are all
#: stored anyway. Its convolutions are not decomposed.
_MAX_CONVOLUTIONS = 4


def is_large(node: fx.Node) -> bool:
    return node.op == "call_function" and bool(node.meta.get("unmat_large"))


def is_recomputed(node: fx.Node) -> bool:
    """Whether each region that reads `node` computes it for itself."""
    return node.op == "call_function" and bool(node.meta.get("unmat_recomputed"))


def recompute(node: fx.Node) -> None:
    node.meta["unmat_recomputed"] = True


def mutated_inputs(graph: fx.Graph) -> set[fx.Node]:
    written = {base_of(node.all_input_nodes[0]) for node in graph.nodes if mutates(node)}
    for node in graph.find_nodes(op="placeholder"):
        if node.meta.get("aot_runtime_epilogue_input_mutation"):
            written.add(node)
    return written


def _convolves_better_whole(node: fx.Node, widest: int) -> bool:
    """Whether to leave a convolution to eager, whose kernels are usually faster.

    The exceptions are in graphs of few convolutions: one whose window is a single element, and one
    whose largest operand or result, of `widest` elements, is costly to store.
    """
    weight = node.args[_CONVOLUTIONS[node.target]].meta["val"]
    is_linear = all(evaluate(size) == 1 for size in weight.shape[2:])
    count = len(node.graph.find_nodes(op="call_function", target=aten.convolution.default))
    is_better = count > _MAX_CONVOLUTIONS or not (is_linear or widest >= _COSTLY_ELEMENTS)
    return is_better and not options.take_everything


@dataclass(frozen=True)
class _Recipe:
    """What it takes to compute a value again."""

    #: The stored values that it reads, and how many elements of each.
    sources: dict[fx.Node, int]
    #: The most products and long sums on any path from `sources` to the value.
    depth: int = 0
    is_large: bool = False
    #: The sources of those earlier values that are large by their own growth, and not merely
    #: because they follow a large value.
    seeds: frozenset[fx.Node] = frozenset()

    @staticmethod
    def stored(node: fx.Node) -> _Recipe:
        return _Recipe({node: max(map(distinct_elements, tensors(node)), default=0)})


class _Marker:
    def __init__(self, max_bytes: int | None, unstable: set[fx.Node]) -> None:
        self._max_bytes = max_bytes
        #: Inputs that may have changed by the time that a value is computed again.
        self._unstable = unstable
        self.recipes: dict[fx.Node, _Recipe] = {}

    def visit(self, node: fx.Node) -> None:
        recipe = self._find_recipe(node)
        self.recipes[node] = recipe or _Recipe.stored(node)
        if node.op == "call_function":
            node.meta["unmat_large"] = self.recipes[node].is_large
            node.meta["unmat_recomputed"] = recipe is not None

    def _find_recipe(self, node: fx.Node) -> _Recipe | None:
        """How to recompute `node`, or None if it is to be stored."""
        reads = tensor_inputs(node)
        if not can_take(node) or not self._unstable.isdisjoint(map(base_of, reads)):
            return None
        recipes = [self.recipes[read] for read in reads]
        sources: dict[fx.Node, int] = {}
        for recipe in recipes:
            for source, count in recipe.sources.items():
                sources[source] = max(count, sources.get(source, 0))
        depth = max((recipe.depth for recipe in recipes), default=0)
        seeds = frozenset().union(*(recipe.seeds for recipe in recipes))
        count = elements(node)

        if is_getitem(node) and not is_view(node):
            return recipes[0] if is_recomputed(reads[0]) else None
        if is_view(node):
            if not recipes[0].is_large:
                sources = {source: min(read, count) for source, read in sources.items()}
            has_grown = count >= max(MIN_ELEMENTS, _MIN_GROWTH * sum(sources.values()))
            return _Recipe(sources, depth, recipes[0].is_large or has_grown, seeds)

        depth += is_product(node) or terms_per_element(node) > _MAX_CHEAP_TERMS
        if self._is_over_limit(node) or self._has_grown(node, sum(sources.values()), depth):
            return _Recipe(sources, depth, True, frozenset(sources))
        # A pointwise op on a large value is large too, even if it also reads one stored value of
        # its own size, such as a dense mask or bias.
        others = sum(read for source, read in sources.items() if source not in seeds)
        follows_large = any(is_large(read) and elements(read) <= count for read in reads)
        if follows_large and others < 2 * count and terms_per_element(node) == 1:
            return _Recipe(sources, depth, True, seeds)
        # A value that is made only from positions and constants is recomputed. That costs nothing,
        # and lets the compiler recognise a comparison of positions as a delta.
        return _Recipe(sources, depth) if not sources and depth == 0 else None

    def _is_over_limit(self, node: fx.Node) -> bool:
        # AOTAutograd keeps the old value of an input that the function changes by cloning it.
        is_backup = node.target is aten.clone.default and node.args[0].op == "placeholder"
        must_save = is_backup or node.meta.get("recompute") == CheckpointPolicy.MUST_SAVE
        limit = self._max_bytes
        is_over = node.meta.get(FORCE_LARGE) or (limit is not None and stored_bytes(node) > limit)
        return bool(is_over) and not must_save

    def _has_grown(self, node: fx.Node, source_elements: int, depth: int) -> bool:
        count, terms = elements(node), terms_per_element(node)
        if count < MIN_ELEMENTS or depth > _MAX_DEPTH:
            return False
        if node.target is aten.embedding_dense_backward.default:
            return False  # It is the gradient of a table that is stored.
        if count >= _MIN_GROWTH * source_elements:
            return terms <= _MAX_CHEAP_TERMS or count >= _COSTLY_ELEMENTS
        if not is_product(node):
            return False
        if terms <= _MAX_SKINNY_TERMS and count >= _UNCACHED_ELEMENTS:
            return _MIN_GROWTH * count >= source_elements
        return count >= _HUGE_ELEMENTS and count > source_elements

    def holds_large(self, node: fx.Node, body: fx.Graph) -> bool:
        """Whether `body`, in the place of `node`, would have a large value."""
        inner = _Marker(self._max_bytes, set())
        for argument, read in zip(body.nodes, node.all_input_nodes, strict=False):
            inner.recipes[argument] = self.recipes[read]
        for part in body.nodes:
            if part not in inner.recipes:
                inner.visit(part)
        return any(is_large(part) and not is_view(part) for part in body.nodes)

    def try_decomposing(self, node: fx.Node, table: dict[Any, Decomposition]) -> bool:
        large = [base for base in map(base_of, node.all_input_nodes) if is_large(base)]
        if node.target in _STREAMING_OPS:
            large = [b for b in large if elements(b) >= _COSTLY_ELEMENTS or self._is_over_limit(b)]
        is_needed = options.take_everything or bool(large) or self._is_over_limit(node)
        read = sum(distinct_elements(x) for own in node.all_input_nodes for x in tensors(own))
        widest = max(map(elements, (node, *node.all_input_nodes)))
        has_grown = widest >= max(MIN_ELEMENTS, _MIN_GROWTH * read)
        has_grown &= node.target not in GPU_ATTENTION  # Eager broadcasts every mask for these.
        if not (is_needed or has_grown or node.target in _HIDING_OPS):
            return False
        if node.target in _CONVOLUTIONS and _convolves_better_whole(node, widest):
            return False
        body = rewriting.trace(node, table)
        if body is None or not (is_needed or self.holds_large(node, body)):
            return False
        rewriting.inline(node, body)
        return True


def _compact(view: fx.Node) -> None:
    """Copies a small part of a large value, which would otherwise keep the whole in memory."""
    source = view.all_input_nodes[0]
    if is_getitem(view) or not is_large(base_of(view)) or not tensors(view):
        return
    if isinstance(view.meta["val"], (tuple, list)) or _MIN_GROWTH * elements(view) > elements(
        source
    ):
        return
    returned = [a for a in aliases_of(base_of(view)) if any(u.op == "output" for u in a.users)]
    derived = aliases_of(view)[1:]
    must_alias = len(returned) > 1 and not {view, *derived}.isdisjoint(returned)
    if must_alias or are_strides_read(view):
        return
    if [user.target for user in view.users] != [aten.clone.default]:
        copy = rewriting.insert_call(view.next, view, aten.clone.default, view)
        view.replace_all_uses_with(copy, lambda user: user is not copy)
        for alias in derived:
            rewriting.refresh_value(alias)


def mark_large_values(
    graph: fx.Graph, *, strict: bool, max_bytes: int | None, has_backward: bool
) -> None:
    """Rewrites and decomposes the ops of `graph`, and marks its large and recomputed values.

    Any importable value of more than `max_bytes` counts as large. The function may be called again
    on the same graph, with a lower limit.
    """
    shorten_sorts(graph)
    add_sparse_writes(graph)
    make_view_writes_dense(graph)
    for start in () if has_backward else find_fusible_chains(graph):
        start.meta[FORCE_LARGE] = True
    table = decomposition_table(strict=strict)
    after_write = itertools.dropwhile(lambda node: not mutates(node), graph.nodes)
    reads_late = has_backward or any(can_take(n) and not is_view(n) for n in after_write)
    marker = _Marker(max_bytes, mutated_inputs(graph) if reads_late else set())
    node = next(iter(graph.nodes))
    while node.op != "output":
        previous = node.prev
        if node.target in table and marker.try_decomposing(node, table):
            node = previous.next
            continue
        marker.visit(node)
        if is_view(node) and is_large(node):
            _compact(node)
        node = node.next
    rewriting.detach_sizes(graph)
    for check in graph.find_nodes(op="call_function", target=aten._assert_tensor_metadata.default):
        graph.erase_node(check)  # Tracing has made this check.
