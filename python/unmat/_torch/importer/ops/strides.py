"""`as_strided`. Strides address memory, so its input must be dense, and hold all that it reads."""

from __future__ import annotations

import math
from collections.abc import Sequence

import sympy
import torch

from ..generated import iota
from ..layouts import Layout
from ..lookups import Lookup, scatter_replace
from ..movement import Affine, permute, read_at, reshape
from ..program import UnsupportedError
from ..registry import AtenCall, lowers
from ..sizes import Size, are_equal_strides, is_static
from ..values import Value
from .slices import diagonal, diagonal_scatter


class _Addresses:
    """Where the elements of a strided view lie, counted from the first element of its base."""

    def __init__(
        self, call: AtenCall, shape: Sequence[Size], strides: Sequence[Size], offset: Size | None
    ) -> None:
        hints, base = call.builder.hints, call.node.all_input_nodes[0].meta["val"]
        self.layout = Layout.of(base, hints)
        self.shape = shape
        self.steps = {axis: step for axis, step in enumerate(strides) if shape[axis] != 1}
        self.start = 0 if offset is None else offset - hints.convert(base.storage_offset())
        self.count = math.prod(self.layout.shape)
        extents = self.layout.shape
        self.is_main_diagonal = (
            len(extents) == 2
            and len(shape) == 1
            and self.layout.strides == (extents[1], 1)
            and are_equal_strides(strides[0], extents[1] + 1)
            and shape[0] in extents
            and hints.of(shape[0]) == min(map(hints.of, extents))
            and self.start == 0
        )
        if self.is_main_diagonal:
            return
        if self.count == 0:
            raise UnsupportedError("its input is empty")
        if not self.layout.is_dense or math.prod(self.layout.array_shape) != self.count:
            raise UnsupportedError("its input has gaps or overlaps")
        room = self.count - 1 - self._reach(Affine(self.steps, self.start))
        if not all(sympy.expand(size).is_nonnegative for size in (self.start, room)):
            raise UnsupportedError("it may reach beyond its input")

    def _reach(self, position: Affine) -> Size:
        return position.start + sum((self.shape[a] - 1) * by for a, by in position.steps.items())

    def by_axis(self) -> list[Affine] | None:
        """A position along each axis of the base, unless one would carry into the next."""
        layout = self.layout
        if not all(map(is_static, (*layout.shape, *self.shape, *self.steps.values(), self.start))):
            return None
        positions = [Affine({}) for _ in layout.shape]
        for axis in layout.stored_axes:
            stride, extent = layout.strides[axis], layout.shape[axis]
            digits = {own: step // stride % extent for own, step in self.steps.items()}
            steps = {own: digit for own, digit in digits.items() if digit}
            positions[axis] = Affine(steps, self.start // stride % extent)
            if self._reach(positions[axis]) >= extent:
                return None
        return positions

    def flatten(self, base: Value) -> Value:
        return reshape(permute(base, self.layout.order), [self.count])

    def unflatten(self, flat: Value) -> Value:
        order = self.layout.order
        stored = reshape(flat, [self.layout.shape[axis] for axis in order])
        return permute(stored, [*map(order.index, stored.axes)])


@lowers("as_strided as_strided_copy")
def _as_strided(call: AtenCall, x: Value, *layout: Size) -> Value:
    view = _Addresses(call, *layout)
    if view.is_main_diagonal:
        return diagonal(call, x, 0, 0, 1)
    positions = view.by_axis()
    if positions is not None:
        return read_at(x, call.shape, positions)
    return read_at(view.flatten(x), call.shape, [Affine(view.steps, view.start)])


@lowers("as_strided_scatter")
def _as_strided_scatter(call: AtenCall, base: Value, part: Value, *layout: Size) -> Value:
    view = _Addresses(call, *layout)
    if view.is_main_diagonal:
        return diagonal_scatter(call, base, part, 0, 0, 1)
    addresses = call.tensor(view.start, torch.int64)
    for axis, step in view.steps.items():
        along = iota(call.builder, view.shape[axis], len(view.shape) - 1 - axis)
        addresses = addresses + along * call.tensor(step, torch.int64)
    lookup = Lookup(view.shape, [addresses])
    return view.unflatten(scatter_replace(view.flatten(base), lookup, call.tensor(part)))
