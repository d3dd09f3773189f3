"""Views that keep every element, and ops that join or repeat tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy

from ..movement import (
    concat,
    emit_surface,
    flip,
    narrow,
    pad,
    permute,
    reshape,
    unsqueeze,
)
from ..program import UnsupportedError
from ..registry import AtenCall, lowers
from ..sizes import Size, is_positive
from ..values import Value

#: A `cat` of at least this many equal parts is imported as a stack and a reshape, so that all parts
#: are read at the same position.
_MIN_STACKED = 8

lowers("expand expand_copy")(lambda call, x, *_: x)


@lowers(
    "view view_copy _unsafe_view unsqueeze unsqueeze_copy squeeze squeeze.dim squeeze.dims "
    "squeeze_copy squeeze_copy.dim squeeze_copy.dims"
)
def _reshape(call: AtenCall, x: Value, *_: Any) -> Value:
    return reshape(x, call.shape)


@lowers("permute permute_copy")
def _permute(call: AtenCall, x: Value, dims: Sequence[int]) -> Value:
    return permute(x, [x.axis(dim) for dim in dims])


@lowers("transpose.int transpose_copy.int t t_copy")
def _transpose(call: AtenCall, x: Value, first: int = 0, second: int = -1) -> Value:
    swapped = {x.axis(first): x.axis(second), x.axis(second): x.axis(first)}
    return permute(x, [swapped.get(axis, axis) for axis in x.axes])


@lowers("cat")
def _cat(call: AtenCall, parts: Sequence[Value], dim: int) -> Value:
    if 0 in call.shape:
        return call.tensor(0)
    # An empty vector may be joined with tensors of any rank.
    parts = [call.tensor(part) for part in parts if part.shape != (0,)]
    axis = dim % len(call.shape)
    if len(parts) >= _MIN_STACKED and len({part.shape[axis] for part in parts}) == 1:
        return reshape(concat([unsqueeze(part, axis) for part in parts], axis), call.shape)
    return concat(parts, axis)


@lowers("stack")
def _stack(call: AtenCall, parts: Sequence[Value], dim: int) -> Value:
    axis = dim % len(call.shape)
    return concat([unsqueeze(call.tensor(part), axis) for part in parts], axis)


@lowers("repeat")
def _repeat(call: AtenCall, x: Value, counts: Sequence[Size]) -> Value:
    return emit_surface(f"tile {x.name} by {call.builder.extent_list(counts)}", [x], call.shape)


@lowers("constant_pad_nd")
def _constant_pad(call: AtenCall, x: Value, widths: Sequence[Size], filler: Any) -> Value:
    if isinstance(filler, sympy.Expr):
        raise UnsupportedError("it pads with a symbolic number")
    hints = call.builder.hints
    for axis, low, high in zip(reversed(x.axes), widths[::2], widths[1::2], strict=False):
        # A negative width crops. Tracing put a guard on its sign.
        low_cut, high_cut = (-width if hints.of(width) < 0 else 0 for width in (low, high))
        x = pad(x, axis, low + low_cut, high + high_cut, filler)
        x = narrow(x, axis, low_cut, call.shape[axis])
    return x


lowers("flip")(lambda call, x, dims: flip(x, [x.axis(dim) for dim in dims]))


@lowers("roll")
def _roll(call: AtenCall, x: Value, shifts: Sequence[Size], dims: Sequence[int]) -> Value:
    if 0 in x.shape or x.rank == 0:
        return x
    if not dims:
        flat = reshape(x, [sympy.prod(x.shape)])
        return reshape(_roll(call, flat, shifts, [0]), x.shape)
    for shift, axis in zip(shifts, map(x.axis, dims), strict=True):
        size = x.shape[axis]
        if not is_positive(size):
            raise UnsupportedError("it rolls an axis that may be empty")
        moved = shift % size
        x = concat([narrow(x, axis, size - moved, moved), narrow(x, axis, 0, size - moved)], axis)
    return x
