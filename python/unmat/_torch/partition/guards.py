"""Guards on symbolic sizes, so that a graph is compiled again when its plan no longer holds."""

from __future__ import annotations

from typing import Any

import sympy
import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..graph.marks import is_large
from ..graph.nodes import Symbols, can_take, elements, evaluate, is_view, tensor_inputs, tensors

#: Under one plan, a stored value may grow by this factor, or to this many elements if that is more.
_FREE_GROWTH = 16
_FREE_ELEMENTS = 1 << 22


def _symbols(graph: fx.Graph) -> list[torch.SymInt]:
    fakes = [node.meta.get("val") for node in graph.find_nodes(op="placeholder")]
    sizes = [size for size in fakes if isinstance(size, torch.SymInt)]
    return [size for size in sizes if size.node.expr.is_Symbol and size.node.hint is not None]


def _upper_bound(size: torch.SymInt) -> int | None:
    """The bound that `size` already has, such as one from the user. No guard may narrow it."""
    bound = size.node.shape_env.bound_sympy(size.node.expr).upper
    return int(bound) if bound.is_Integer and bound < 2**62 else None


def _limit(size: Any, bound: int) -> None:
    if isinstance(size, torch.SymInt) and _upper_bound(size) is None:
        bool(size <= bound)  # Asking adds the guard.


def guard_growth(graph: fx.Graph) -> None:
    """Bounds each stored value that may outgrow its operands, and so become worth streaming."""
    if not _symbols(graph):
        return
    for node in graph.nodes:
        if not tensors(node) or is_large(node) or is_view(node) or not can_take(node):
            continue
        count = tensors(node)[0].numel()
        sources = [tensors(read)[0].numel() for read in tensor_inputs(node)]
        if not any(statically_known_true(count <= _FREE_GROWTH * other) for other in sources):
            _limit(count, max(_FREE_GROWTH * elements(node), _FREE_ELEMENTS))


def scaled_symbols(graph: fx.Graph, factor: float) -> Symbols:
    """The largest sizes that `guard_scale` lets through."""
    values = {}
    for size in _symbols(graph):
        bound = _upper_bound(size) or max(evaluate(size), int(evaluate(size) * factor))
        values[size.node.expr] = sympy.Integer(bound)
    return values


def guard_scale(graph: fx.Graph, factor: float) -> None:
    for size in _symbols(graph):
        _limit(size, max(evaluate(size), int(evaluate(size) * factor)))
