"""Replaces an op by its decomposition, where the compiler asks for that."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import fx

from ..graph import rewriting
from ..graph.marks import marked, marks_of
from ..graph.nodes import aten, evaluate, is_getitem, tensors
from .decompositions import Decomposition, decomposition_table
from .decompositions.attention import GPU_ATTENTION
from .ranks import select_ranks

#: These may hold a large value though they neither read nor give one.
_HIDING = {
    aten._cdist_forward.default,
    aten._cdist_backward.default,
    aten._euclidean_dist.default,
    aten._pdist_forward.default,
    aten._pdist_backward.default,
    aten._trilinear.default,
    aten.block_diag.default,
}
#: Each convolution, and the position of its weight.
_CONVOLUTIONS = {aten.convolution.default: 1, aten.convolution_backward.default: 2}
#: A kernel that takes this much memory for itself is no longer worth its speed.
_COPIED_BYTES = 128 << 20
_STREAMING = {
    aten._scaled_dot_product_flash_attention_for_cpu.default,
    aten._scaled_dot_product_flash_attention_for_cpu_backward.default,
    *GPU_ATTENTION,
}
#: These give floats, but their results are counts, which jump at the edges of the bins.
_HISTOGRAMS = (aten.histc, aten.histogram)

#: Keys of `meta`: its decomposition declined, and its decomposition has no large value.
_STAYS_WHOLE, _INSPECTED = "unmat_stays_whole", "unmat_inspected"


@functools.cache
def _table(strict: bool) -> dict[Any, Decomposition]:
    return decomposition_table(strict=strict)


def _has_window(convolution: fx.Node) -> bool:
    """Without one, it is a matrix product like any other."""
    (weight,) = tensors(convolution.args[_CONVOLUTIONS[convolution.target]])
    return any(evaluate(size) > 1 for size in weight.shape[2:])


def _copies_many_windows(convolution: fx.Node) -> bool:
    """A CPU has no tuned kernel for float64, and multiplies a copy of all the windows instead."""
    (weight,) = tensors(convolution.args[_CONVOLUTIONS[convolution.target]])
    is_forward = convolution.target is aten.convolution.default
    (result,) = tensors(convolution if is_forward else convolution.args[0])
    if not weight.is_cpu or weight.dtype != torch.float64:
        return False
    windows = evaluate(result.numel()) // max(evaluate(weight.shape[0]), 1)
    return bool(windows * evaluate(weight.shape[1:].numel()) * weight.itemsize >= _COPIED_BYTES)


def composite_traits(node: fx.Node, strict: bool) -> Iterator[str]:
    """The traits of `unmat.host` that follow from having a decomposition."""
    if node.target not in _table(False):
        return
    is_count = node.target.overloadpacket in _HISTOGRAMS
    if not is_count and all(fake.is_floating_point() for fake in tensors(node)):
        yield "smooth"
    if node.target in _CONVOLUTIONS and _has_window(node):
        yield "hiding" if _copies_many_windows(node) else "tuned"
    if node.target in _STREAMING:
        yield "streaming"
    if node.target in _table(strict) and _STAYS_WHOLE not in node.meta:
        yield "composite"
    if node.target in _HIDING:
        yield "hiding"


def _has_large_parts(node: fx.Node, large: list[fx.Node]) -> bool:
    """Attention gains only if its scores are large. Its backward has the same, and so agrees."""
    if node.target not in _STREAMING:
        return bool(large)
    first = 1 if "backward" in str(node.target) else 0
    tokens = [evaluate(tensors(operand)[0].shape[2]) for operand in node.args[first : first + 2]]
    products = (tensors(part)[0] for part in large if part.target is aten.bmm.default)
    return any(list(map(evaluate, product.shape[1:])) == tokens for product in products)


def open_composites(
    graph: fx.Graph, strict: bool, find_large: Callable[[fx.Graph], list[fx.Node]]
) -> bool:
    """Carries out the marks `open` and `inspect`. Returns whether to ask the compiler again."""
    must_ask = select_ranks(graph)
    inspected = [node for node in marked(graph, "inspect") if _INSPECTED not in node.meta]
    for node in [node for node in (*marked(graph, "open"), *inspected) if not is_getitem(node)]:
        is_needed = "open" in marks_of(node)
        body = rewriting.trace(node, _table(strict))
        if body is None:
            node.meta[_STAYS_WHOLE] = must_ask = True
        elif is_needed or _has_large_parts(node, find_large(body)):
            rewriting.inline(node, body)
            must_ask = True
        else:
            node.meta[_INSPECTED] = True
    return must_ask
