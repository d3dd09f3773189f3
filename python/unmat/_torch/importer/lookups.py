"""Gathers and scatters, whose positions come from tensors."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch

from ..._text import Block
from .contractions import emit_contract
from .generated import as_tensor, iota, to_i64
from .movement import along, extract, view
from .program import UnsupportedError
from .sizes import Size, is_positive
from .values import Value, emit_map, full, stretched, where


class Lookup(NamedTuple):
    """How the elements of a gathered or scattered tensor, of `shape`, address a base tensor.

    Each axis of the base has either an axis of `shape` that runs along it, or a tensor of
    positions that broadcasts to `shape`. Only with `wraps` do negative ones count from the end.
    """

    shape: Sequence[Size]
    axes: Sequence[int | Value]
    wraps: bool = False

    @property
    def positions(self) -> Mapping[int, Value]:
        return {axis: by for axis, by in enumerate(self.axes) if isinstance(by, Value)}

    def check(self, base: Value, axis: int, block: Block, element: str) -> str:
        """One of the positions along `axis`, as an `index` that is in range."""
        builder = base.builder
        dtype = self.positions[axis].dtype
        if dtype not in (torch.int32, torch.int64):
            raise UnsupportedError(f"it is indexed by {dtype}")
        extent = builder.index(base.shape[axis])
        position = block.emit(f"arith.index_cast {element} : i{8 * dtype.itemsize} to index")
        if self.wraps:
            is_negative = block.emit(f"arith.cmpi slt, {position}, {builder.index(0)} : index")
            from_end = block.emit(f"arith.addi {position}, {extent} : index")
            position = block.emit(f"arith.select {is_negative}, {from_end}, {position} : index")
        return block.emit(f"unmat.checked_index {position}, {extent}")

    def require_room(self, base: Value) -> None:
        """Requires that each indexed axis is not empty, unless nothing is looked up.

        After a failed check the run goes on with position 0, so that position must exist.
        """
        builder = base.builder
        builder.lookups.append((base, self))
        for extent in (base.shape[axis] for axis in self.positions):
            if builder.hints.of(extent) == 0:
                raise UnsupportedError("it indexes an empty axis")
            if is_positive(extent):
                continue
            zero, count = builder.index(0), builder.index(math.prod(self.shape))
            has_room = builder.emit(f"arith.cmpi ne, {builder.index(extent)}, {zero} : index")
            needs_none = builder.emit(f"arith.cmpi eq, {count}, {zero} : index")
            holds = builder.emit(f"arith.ori {has_room}, {needs_none} : i1")
            builder.add(f'unmat.require {holds}, "an index is out of range for an empty axis"')


def gather(base: Value, lookup: Lookup) -> Value:
    lookup.require_room(base)
    if 0 in lookup.shape:
        return full(base.builder, 0, base.dtype, tuple(lookup.shape))

    def body(block: Block, elements: list[str]) -> str:
        written = iter(elements)
        position = [
            lookup.check(base, axis, block, next(written))
            if isinstance(by, Value)
            else along(by).emit(base, block)
            for axis, by in enumerate(lookup.axes)
        ]
        return extract(base, block, position)

    reads = [stretched(positions, lookup.shape) for positions in lookup.positions.values()]
    return emit_map(base.builder, lookup.shape, reads, base.dtype, body)


def checked_positions(base: Value, lookup: Lookup, axis: int) -> Value:
    """The positions along `axis` as int64, once they are wrapped and checked."""
    lookup.require_room(base)
    written = lookup.positions[axis]

    def body(block: Block, elements: list[str]) -> str:
        return to_i64(block, lookup.check(base, axis, block, elements[0]))

    return emit_map(base.builder, written.shape, [(written, written.axes)], torch.int64, body)


def scatter(combiner: str, base: Value, lookup: Lookup, updates: Value) -> Value:
    """For each element of `base`, the combination of the updates that go to it, without its own."""
    extents, kept = list(lookup.shape), []
    reads = [stretched(updates, lookup.shape)]
    for axis, by in enumerate(lookup.axes):
        if isinstance(by, Value):
            reads.append(stretched(checked_positions(base, lookup, axis), lookup.shape))
            by = len(extents)
            extents.append(base.shape[axis])
        kept.append(by)
    scattered = ", ".join(f"i{index}" for index in range(len(lookup.shape), len(extents)))
    return emit_contract(combiner, extents, reads, kept, f" scatter({scattered})")[0]


def scatter_add(base: Value, lookup: Lookup, updates: Value) -> Value:
    sums = scatter("sum", base, lookup, updates)
    return sums if base.fill == 0 else base + sums


def scatter_replace(base: Value, lookup: Lookup, updates: Value) -> Value:
    """`base` with `updates` written to it. Of several for one element, the last one stays."""
    builder = base.builder
    if updates.fill is not None or updates.rank == 0:
        is_hit = scatter("sum", base, lookup, full(builder, True, torch.bool))
        return where(is_hit, updates, base)

    # Number the updates along the axes that the base does not share, and find each last one.
    rank = len(lookup.shape)
    shared = [by for by in lookup.axes if not isinstance(by, Value)]
    order = as_tensor(builder, 0, torch.int64)
    for axis, extent in enumerate(lookup.shape):
        if axis not in shared:
            order = order * as_tensor(builder, extent, torch.int64)
            order = order + iota(builder, extent, rank - 1 - axis)
    last = scatter("max", base, lookup, order)
    is_last = gather(last, lookup).eq(order)
    return where(last >= 0, scatter("sum", base, lookup, where(is_last, updates, 0)), base)


def take_lookup(base: Value, axis: int, positions: Value, wraps: bool = False) -> Lookup:
    """As `numpy.take`: the axes of `positions` stand in place of `axis`."""
    return index_lookup(base, {axis: positions}, positions.shape, wraps)


def index_lookup(
    base: Value, indices: Mapping[int, Value], common: Sequence[Size], wraps: bool
) -> Lookup:
    """NumPy's advanced indexing, by tensors that broadcast to the shape `common`."""
    are_adjacent = max(indices) - min(indices) + 1 == len(indices)
    first = min(indices) if are_adjacent else 0
    others = [axis for axis in base.axes if axis not in indices]
    sizes = [base.shape[axis] for axis in others]
    shape = (*sizes[:first], *common, *sizes[first:])

    axes: list[int | Value] = []
    for axis in base.axes:
        if axis in indices:
            index = indices[axis]
            axes.append(view(index, (*index.shape, *[1] * (len(others) - first)), index.axes))
        else:
            place = others.index(axis)
            axes.append(place if place < first else place + len(common))
    return Lookup(shape, axes, wraps)
