"""Views of a part of a tensor, and the ops that write such a part back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch import fx

from ..generated import iota
from ..lookups import gather, scatter, take_lookup
from ..movement import (
    Affine,
    along,
    broadcast,
    concat,
    narrow,
    pad,
    permute,
    read_at,
    replaced,
    reshape,
    unsqueeze,
    view,
)
from ..registry import AtenCall, lowers
from ..sizes import Size, simplified
from ..values import Value, where

aten = torch.ops.aten


def _zeros(call: AtenCall) -> Value:
    return broadcast(call.tensor(0), call.shape)


def _place_along(x: Value, axis: int) -> Value:
    """The position along `axis` of each element of `x`."""
    return iota(x.builder, x.shape[axis], x.rank - 1 - axis)


def _start_of_slice(x: Value, axis: int, start: Size | None) -> Size:
    size = x.shape[axis]
    position = x.builder.hints.wrapped(start or 0, size)
    return simplified(sympy.Min(sympy.Max(position, 0), size))


@lowers("slice.Tensor slice_copy.Tensor")
def _slice(call: AtenCall, x: Value, dim: int, start: Size | None, _: Any, step: Size) -> Value:
    axis = x.axis(dim)
    return narrow(x, axis, _start_of_slice(x, axis, start), call.shape[axis], step)


def _is_assembled(node: fx.Node) -> bool:
    """Whether slices are written into a new tensor, whose blocks the algebra should see."""
    while node.target in (aten.slice_scatter.default, aten.slice.Tensor):
        node = node.all_input_nodes[0]
    name = str(getattr(node.target, "overloadpacket", "")).removeprefix("aten.")
    return name.removeprefix("new_").removesuffix("_like") in ("zeros", "empty", "full")


@lowers("slice_scatter")
def _slice_scatter(
    call: AtenCall, base: Value, part: Value, dim: int, start: Size | None, _: Any, step: Size
) -> Value:
    axis = base.axis(dim)
    part, first, length = call.tensor(part), _start_of_slice(base, axis, start), part.shape[axis]
    if length == 0:
        return base
    offset = _place_along(base, axis) - call.tensor(first, torch.int64)
    end = call.tensor(simplified((length - 1) * step + 1), torch.int64)
    is_written = (offset >= 0) & (offset < end)
    if step != 1:
        stride = call.tensor(step, torch.int64)
        nearest = reshape(
            where(is_written, offset, 0).apply("quotient", stride), [base.shape[axis]]
        )
        spread = gather(part, take_lookup(part, axis, nearest))
        return where(is_written & offset.apply("fmod", stride).eq(0), spread, base)
    rest = simplified(base.shape[axis] - first - length)
    if base.fill == 0 or first == rest == 0:
        return pad(part, axis, first, rest)
    if not _is_assembled(call.node):
        return where(is_written, pad(part, axis, first, rest), base)
    return concat(
        [narrow(base, axis, 0, first), part, narrow(base, axis, first + length, rest)], axis
    )


@lowers("slice_backward")
def _slice_backward(call: AtenCall, grad: Value, _: Any, *where_from: Any) -> Value:
    return _slice_scatter(call, _zeros(call), grad, *where_from)


def _select(x: Value, axis: int, position: Size) -> Value:
    positions = [along(own if own < axis else own - 1) for own in x.axes]
    positions[axis] = Affine({}, x.builder.hints.wrapped(position, x.shape[axis]))
    return read_at(x, replaced(x.shape, axis), positions)


lowers("select.int select_copy.int")(lambda call, x, dim, index: _select(x, x.axis(dim), index))


@lowers("select_scatter")
def _select_scatter(call: AtenCall, base: Value, part: Value, dim: int, index: Size) -> Value:
    axis = base.axis(dim)
    position = call.tensor(call.builder.hints.wrapped(index, base.shape[axis]), torch.int64)
    return where(_place_along(base, axis).eq(position), unsqueeze(call.tensor(part), axis), base)


@lowers("select_backward")
def _select_backward(call: AtenCall, grad: Value, _: Any, dim: int, index: Size) -> Value:
    return _select_scatter(call, _zeros(call), grad, dim, index)


@lowers("unbind.int unbind_copy.int")
def _unbind(call: AtenCall, x: Value, dim: int) -> list[Value]:
    return [_select(x, x.axis(dim), position) for position in range(len(call.shapes))]


@lowers(
    "split.Tensor split_copy.Tensor unsafe_split.Tensor "
    "split_with_sizes split_with_sizes_copy unsafe_split_with_sizes"
)
def _split(call: AtenCall, x: Value, _: Any, dim: int) -> list[Value]:
    axis, start, parts = x.axis(dim), 0, []
    for shape in call.shapes:
        parts.append(narrow(x, axis, start, shape[axis]))
        start += shape[axis]
    return parts


@lowers("diagonal diagonal_copy")
def diagonal(call: AtenCall, x: Value, offset: int, row_dim: int, column_dim: int) -> Value:
    row, column = x.axis(row_dim), x.axis(column_dim)
    others = [axis for axis in x.axes if axis not in (row, column)]
    access = [others.index(axis) if axis in others else len(others) for axis in x.axes]
    if x.shape[row] == x.shape[column] == call.shape[-1] and offset == 0:
        return view(x, call.shape, access)
    starts = {row if offset < 0 else column: abs(offset)}
    positions = [Affine({index: 1}, starts.get(axis, 0)) for axis, index in enumerate(access)]
    return read_at(x, call.shape, positions)


@lowers("diagonal_scatter")
def diagonal_scatter(
    call: AtenCall, base: Value, part: Value, offset: int, row_dim: int, column_dim: int
) -> Value:
    row, column = base.axis(row_dim), base.axis(column_dim)
    # The part is read by the smaller of the row and the column, so it must be as long as that axis.
    reader = column if offset < 0 else row
    part = pad(call.tensor(part), part.rank - 1, 0, base.shape[reader] - part.shape[-1])
    shape = replaced(base.shape, row + column - reader, 1)
    spread = view(part, shape, [*(a for a in base.axes if a not in (row, column)), reader])
    return where(
        _place_along(base, column).eq(_shifted_rows(call, base, row, offset)), spread, base
    )


def _shifted_rows(call: AtenCall, x: Value, axis: int, offset: Size) -> Value:
    rows = _place_along(x, axis)
    return rows if offset == 0 else rows + call.tensor(offset, torch.int64)


@lowers("diag_embed")
def _diag_embed(call: AtenCall, part: Value, *where_to: int) -> Value:
    return diagonal_scatter(call, _zeros(call), part, *where_to)


@lowers("diagonal_backward")
def _diagonal_backward(call: AtenCall, grad: Value, _: Any, *where_from: int) -> Value:
    return _diag_embed(call, grad, *where_from)


@lowers("tril")
def _tril(call: AtenCall, x: Value, offset: Size) -> Value:
    return where(_place_along(x, x.rank - 1) <= _shifted_rows(call, x, x.rank - 2, offset), x, 0)


@lowers("triu")
def _triu(call: AtenCall, x: Value, offset: Size) -> Value:
    return where(_place_along(x, x.rank - 1) >= _shifted_rows(call, x, x.rank - 2, offset), x, 0)


@lowers("unfold unfold_copy")
def _unfold(call: AtenCall, x: Value, dim: int, _: Size, step: Size) -> Value:
    if x.rank == 0:
        return x
    positions = [along(axis) for axis in x.axes]
    positions[x.axis(dim)] = Affine({x.axis(dim): step, x.rank: 1})
    return read_at(x, call.shape, positions)


@lowers("unfold_backward")
def _unfold_backward(
    call: AtenCall, grad: Value, _: Any, dim: int, size: Size, step: Size
) -> Value:
    base = _zeros(call)
    if 0 in grad.shape:
        return base
    if base.rank == 0:
        return reshape(grad, ())
    axis = base.axis(dim)
    starts = iota(call.builder, grad.shape[axis], 1) * call.tensor(step, torch.int64)
    lookup = take_lookup(base, axis, starts + iota(call.builder, size))
    order: Sequence[int] = replaced(base.axes, axis, axis, base.rank)
    return scatter("sum", base, lookup, permute(grad, order))
