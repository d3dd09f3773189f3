"""Finds cheap values over which eager makes several passes before it reduces them away.

The scores of a small attention are an example. One fused region is faster than those passes at any
size but the smallest, so such a value is marked large.
"""

from __future__ import annotations

from torch import fx

from ..graph.nodes import (
    aliases_of,
    aten,
    base_of,
    can_take,
    elements,
    is_product,
    is_view,
    tensor_inputs,
    tensors,
    terms_per_element,
)

#: Below this many elements, eager's ops cost no more than the call of a region.
_MIN_ELEMENTS = 1 << 8
#: A chain does not start at a product of more terms, which takes longer than the passes over its
#: result.
_MAX_TERMS = 128
#: A product of at most this many terms is bound by memory, and counts as a pass.
_MAX_PASS_TERMS = 8
_MIN_PASSES = 2
#: Bounds the search from each value.
_MAX_STEPS = 32
_SOFTMAXES = (aten._softmax.default, aten._log_softmax.default, aten._safe_softmax.default)


def _is_cheap_growth(node: fx.Node) -> bool:
    """A short product, or a pointwise op that broadcasts all its operands."""
    if not can_take(node) or is_view(node) or elements(node) < _MIN_ELEMENTS:
        return False
    if is_product(node):
        return terms_per_element(node) <= _MAX_TERMS
    sizes = [elements(base_of(read)) for read in tensor_inputs(node)]
    return len(sizes) > 1 and max(sizes) < elements(node)


def _count_passes(start: fx.Node) -> int:
    """The passes that eager makes over `start`, and over the values of its size that follow.

    The count is 0 unless unmat can take them all, and each path ends in a product or a reduction.
    """
    steps = [start]
    for step in steps:
        if step is not start and (is_product(step) or elements(step) < elements(start)):
            continue
        aliases = aliases_of(step)
        readers = [user for alias in aliases for user in alias.users if user not in aliases]
        if not all(can_take(node) or node.target in _SOFTMAXES for node in aliases + readers):
            return 0
        steps += [reader for reader in dict.fromkeys(readers) if reader not in steps]
        if len(steps) > _MAX_STEPS:
            return 0
    return sum(not is_product(step) or terms_per_element(step) <= _MAX_PASS_TERMS for step in steps)


def find_fusible_chains(graph: fx.Graph) -> set[fx.Node]:
    """The first value of each chain. The thresholds suit a CPU, so other devices have none."""
    starts = (node for node in graph.nodes if all(fake.is_cpu for fake in tensors(node)))
    return {n for n in filter(_is_cheap_growth, starts) if _count_passes(n) >= _MIN_PASSES}
