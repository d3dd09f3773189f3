"""Ops that index by tensors, and their gradients.

Eager counts a negative position from the end only in `x[index]`, `take` and `index_fill`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch

from ..contractions import reduce
from ..generated import iota
from ..lookups import (
    Lookup,
    checked_positions,
    gather,
    index_lookup,
    scatter,
    scatter_add,
    scatter_replace,
    take_lookup,
)
from ..movement import broadcast, narrow, reshape, unsqueeze
from ..program import UnsupportedError
from ..registry import AtenCall, lowers
from ..running_extremes import RunStarts, sum_runs
from ..sizes import Size, is_static
from ..values import Value, broadcast_shape, full, where
from .arithmetic import scaled

#: Up to this many updates of a row are compared in pairs to find those that are overwritten.
_MAX_COMPARED_UPDATES = 64
_COMBINERS = {
    "sum": ("sum", "add"),
    "prod": ("product", "mul"),
    "amax": ("max", "max"),
    "amin": ("min", "min"),
}


def _at_least_1d(x: Value) -> Value:
    return x if x.rank else unsqueeze(x, 0)


def _advanced_lookup(x: Value, indices: Sequence[Value | None]) -> Lookup:
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    if not given or any(index.kind != "signed" for index in given.values()):
        raise UnsupportedError("it is indexed by a mask")
    return index_lookup(x, given, broadcast_shape(list(given.values())), wraps=True)


@lowers("index.Tensor _unsafe_index.Tensor")
def _index(call: AtenCall, x: Value, indices: Sequence[Value | None]) -> Value:
    return gather(x, _advanced_lookup(x, indices))


@lowers("index_put _unsafe_index_put")
def _index_put(
    call: AtenCall, x: Value, indices: Sequence[Value | None], updates: Value, accumulate: bool
) -> Value:
    if updates.dtype != x.dtype:
        raise UnsupportedError("its updates have another dtype")
    *skipped, mask = indices
    is_one_mask = mask is not None and mask.kind == "bool" and not any(skipped)
    if mask is not None and is_one_mask and all(size == 1 for size in updates.shape):
        mask = unsqueeze(mask, mask.rank, x.rank - len(skipped) - mask.rank)
        update = reshape(updates, ())
        return where(mask, x + update if accumulate else update, x)
    return (scatter_add if accumulate else scatter_replace)(
        x, _advanced_lookup(x, indices), updates
    )


def _axis_lookup(x: Value, dim: int, index: Value, wraps: bool = False) -> Lookup:
    return take_lookup(x, x.axis(dim), _at_least_1d(index), wraps)


@lowers("index_select")
def _index_select(call: AtenCall, x: Value, dim: int, index: Value) -> Value:
    x = _at_least_1d(x)
    return reshape(gather(x, _axis_lookup(x, dim, index)), call.shape)


@lowers("take")
def _take(call: AtenCall, x: Value, index: Value) -> Value:
    flat = reshape(x, [math.prod(x.shape)])
    return gather(flat, take_lookup(flat, 0, index, wraps=True))


@lowers("index_add")
def _index_add(
    call: AtenCall, x: Value, dim: int, index: Value, updates: Value, alpha: Any
) -> Value:
    x = _at_least_1d(x)
    return scatter_add(x, _axis_lookup(x, dim, index), scaled(updates, call.tensor(alpha)))


@lowers("index_copy")
def _index_copy(call: AtenCall, x: Value, dim: int, index: Value, updates: Value) -> Value:
    x = _at_least_1d(x)
    return scatter_replace(x, _axis_lookup(x, dim, index), updates)


@lowers("index_fill.int_Scalar index_fill.int_Tensor")
def _index_fill(call: AtenCall, x: Value, dim: int, index: Value, filler: Any) -> Value:
    x = _at_least_1d(x)
    return scatter_replace(x, _axis_lookup(x, dim, index, wraps=True), call.tensor(filler))


@lowers("embedding")
def _embedding(call: AtenCall, table: Value, index: Value, *_: Any) -> Value:
    return gather(table, take_lookup(table, 0, index))


@lowers("embedding_dense_backward")
def _embedding_backward(
    call: AtenCall, grad: Value, index: Value, _: Size, padding: Size, by_frequency: bool
) -> Value:
    table = broadcast(call.tensor(0), call.shape)
    lookup = take_lookup(table, 0, index)
    sums = scatter("sum", table, lookup, grad)
    if by_frequency:
        rows = full(call.builder, 0, torch.int64, call.shape[:1])
        counts = scatter("sum", rows, take_lookup(rows, 0, index), rows.like(1))
        sums = call.wide(sums) / unsqueeze(counts.apply("max", 1), 1).to(call.wide(0).dtype)
    if padding == -1:
        return sums
    is_padding = iota(call.builder, call.shape[0], 1).eq(call.tensor(padding, torch.int64))
    return where(is_padding, 0, sums)


def _along_lookup(x: Value, dim: int, index: Value) -> Lookup:
    index = _at_least_1d(index)
    return Lookup(index.shape, [index if axis == x.axis(dim) else axis for axis in x.axes])


@lowers("gather")
def _gather(call: AtenCall, x: Value, dim: int, index: Value, _: bool) -> Value:
    if 0 in index.shape:
        return call.tensor(0)
    x = _at_least_1d(x)
    return gather(x, _along_lookup(x, dim, index))


def _scatter_operands(
    call: AtenCall, x: Value, dim: int, index: Value, updates: Any
) -> tuple[Value, Lookup, Value]:
    """The base, look-up and updates of a scatter, whose index may be smaller than the others."""
    x = _at_least_1d(x)
    lookup = _along_lookup(x, dim, index)
    if len(lookup.shape) != x.rank:
        raise UnsupportedError("its index has another rank")
    if isinstance(updates, Value):
        updates = _at_least_1d(updates)
        for axis in x.axes:
            updates = narrow(updates, axis, 0, lookup.shape[axis])
    # Along an axis where the index is shorter than `x`, its own coordinates serve as positions.
    axes = [
        iota(call.builder, lookup.shape[axis], x.rank - 1 - axis)
        if axis != x.axis(dim) and lookup.shape[axis] != x.shape[axis]
        else by
        for axis, by in enumerate(lookup.axes)
    ]
    return x, Lookup(lookup.shape, axes), call.tensor(updates)


@lowers("scatter_add")
def _scatter_add(call: AtenCall, x: Value, dim: int, index: Value, updates: Value) -> Value:
    is_dense = x.kind == "float" and x.shape == index.shape == updates.shape
    if isinstance(index, RunStarts) and index.along == x.axis(dim) and is_dense:
        sums = sum_runs(index, updates)
        return sums if x.fill == 0 else x + sums
    return scatter_add(*_scatter_operands(call, x, dim, index, updates))


def _are_few(call: AtenCall, count: Size, extent: Size) -> bool:
    """Whether `count` updates of a row of `extent` elements are few enough to compare in pairs.

    A symbolic count may grow later, so its square must also be within the extent.
    """
    traced_count, traced_extent = map(call.builder.hints.of, (count, extent))
    is_sparse = is_static(count) or traced_count**2 <= traced_extent
    return is_sparse and traced_count <= _MAX_COMPARED_UPDATES


@lowers("scatter.src scatter.value")
def _scatter(call: AtenCall, x: Value, dim: int, index: Value, source: Any) -> Value:
    x, lookup, updates = _scatter_operands(call, x, dim, index, source)
    axis = x.axis(dim)
    count, trailing = lookup.shape[axis], x.rank - 1 - axis
    # These are the gradients of max and topk. As deltas, they need nothing of the size of x.
    if len(lookup.positions) == 1 and count == 1:
        is_hit = iota(call.builder, x.shape[axis], trailing).eq(checked_positions(x, lookup, axis))
        return where(is_hit, updates, x)
    if len(lookup.positions) == 1 and x.fill == 0 and _are_few(call, count, x.shape[axis]):
        index = lookup.positions[axis]
        is_later = iota(call.builder, count, trailing) > iota(call.builder, count, trailing + 1)
        is_same = unsqueeze(index, axis + 1).eq(unsqueeze(index, axis))
        is_overwritten = reshape(reduce("sum", is_same & is_later, [axis + 1]), index.shape)
        return scatter("sum", x, lookup, where(is_overwritten, 0, updates))
    return scatter_replace(x, lookup, updates)


def _reduce_into(
    call: AtenCall, how: str, keeps: bool, x: Value, lookup: Lookup, terms: Value
) -> Value:
    """Combines `terms` into `x`. An element that gets a term counts as one itself if `keeps`."""
    if how == "mean":
        return _average_into(call, keeps, x, lookup, terms)
    if how not in _COMBINERS:
        raise UnsupportedError(f"it reduces by {how}")
    combiner, function = _COMBINERS[how]
    reduced = scatter(combiner, x, lookup, terms)
    if keeps:
        return x.apply(function, reduced)
    return where(scatter("sum", x, lookup, full(call.builder, True, torch.bool)), reduced, x)


def _average_into(call: AtenCall, keeps: bool, x: Value, lookup: Lookup, terms: Value) -> Value:
    if x.kind != "float":
        raise UnsupportedError(f"it averages {x.dtype}")
    x = call.wide(x)
    total = scatter("sum", x, lookup, call.wide(terms))
    count = scatter("sum", x, lookup, full(call.builder, 1, torch.int64)).to(x.dtype)
    return (x + total) / (count + 1) if keeps else where(count > 0, total / count, x)


@lowers("scatter_reduce.two")
def _scatter_reduce(
    call: AtenCall, x: Value, dim: int, index: Value, source: Value, how: str, include_self: bool
) -> Value:
    return _reduce_into(call, how, include_self, *_scatter_operands(call, x, dim, index, source))


@lowers("scatter.reduce scatter.value_reduce")
def _scatter_with(call: AtenCall, x: Value, dim: int, index: Value, source: Any, how: str) -> Value:
    how = {"add": "sum", "multiply": "prod"}.get(how, how)
    return _reduce_into(call, how, True, *_scatter_operands(call, x, dim, index, source))


@lowers("index_reduce")
def _index_reduce(
    call: AtenCall, x: Value, dim: int, index: Value, source: Value, how: str, include_self: bool
) -> Value:
    x = _at_least_1d(x)
    return _reduce_into(call, how, include_self, x, _axis_lookup(x, dim, index), source)
