"""Ops that only say which element goes where."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..._text import Access, Block
from .elements import Number, constant_op, converted, tensor_type
from .sizes import Shape, Size, simplified
from .values import Value, copy_element, emit_map, full, stretched


class Affine(NamedTuple):
    """The position `start + sum(steps[n] * i_n)`, where `i_n` runs along axis n of the result."""

    steps: dict[int, Size]
    start: Size = 0

    def emit(self, source: Value, block: Block) -> str:
        builder = source.builder
        position = builder.index(self.start) if self.start != 0 or not self.steps else None
        for axis, step in self.steps.items():
            term = block.emit(f"unmat.index {axis}")
            if step != 1:
                term = block.emit(f"arith.muli {term}, {builder.index(step)} : index")
            position = block.emit(f"arith.addi {term}, {position} : index") if position else term
        assert position is not None
        return position


def along(axis: int) -> Affine:
    """The result's own position along `axis`."""
    return Affine({axis: 1})


def replaced(shape: Sequence[Size], axis: int, *sizes: Size) -> Shape:
    """`shape` with `sizes` in place of the one at `axis`."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def emit_surface(op: str, inputs: Sequence[Value], shape: Sequence[Size]) -> Value:
    """Emits a surface op that keeps the element type. `op` is its text up to the types."""
    builder, dtype = inputs[0].builder, inputs[0].dtype
    shape = tuple(map(simplified, shape))
    types = ", ".join(value.type for value in inputs)
    name = builder.emit(f"unmat.{op} : ({types}) -> {tensor_type(shape, dtype)}")
    return Value(builder, name, dtype, shape)


def view(value: Value, shape: Sequence[Size], access: Access) -> Value:
    """A tensor of `shape` whose axis `access[n]` addresses axis n of `value`."""
    if value.fill is not None:
        return full(value.builder, value.fill, value.dtype, tuple(shape))
    if tuple(shape) == value.shape and list(access) == list(value.axes):
        return value
    return emit_map(value.builder, shape, [(value, access)], value.dtype, copy_element)


def broadcast(value: Value, shape: Sequence[Size]) -> Value:
    return view(value, shape, stretched(value, shape)[1])


def permute(value: Value, axes: Sequence[int]) -> Value:
    shape = [value.shape[axis] for axis in axes]
    return view(value, shape, [axes.index(axis) for axis in value.axes])


def unsqueeze(value: Value, axis: int, count: int = 1) -> Value:
    """Puts `count` axes of extent 1 before `axis`."""
    shape = (*value.shape[:axis], *[1] * count, *value.shape[axis:])
    return view(value, shape, [own if own < axis else own + count for own in value.axes])


def reshape(value: Value, shape: Sequence[Size]) -> Value:
    kept = [axis for axis, size in enumerate(shape) if size != 1]
    if [size for size in value.shape if size != 1] == [shape[axis] for axis in kept]:
        return view(value, shape, [None if size == 1 else kept.pop(0) for size in value.shape])
    return emit_surface(
        f"reshape {value.name} to {value.builder.extent_list(shape)}", [value], shape
    )


def extract(source: Value, block: Block, position: Sequence[str]) -> str:
    return block.emit(f"tensor.extract {source.name}[{', '.join(position)}] : {source.type}")


def read_at(value: Value, shape: Sequence[Size], positions: Sequence[Affine]) -> Value:
    """A tensor of `shape` that reads each axis of `value` at a position that is in range."""
    if 0 in shape:
        return full(value.builder, 0, value.dtype, tuple(shape))

    def body(block: Block, _: list[str]) -> str:
        return extract(value, block, [position.emit(value, block) for position in positions])

    return emit_map(value.builder, shape, [], value.dtype, body)


def narrow(value: Value, axis: int, start: Size, length: Size, step: Size = 1) -> Value:
    if start == 0 and step == 1 and length == value.shape[axis]:
        return value
    positions = [along(own) for own in value.axes]
    positions[axis] = Affine({axis: step}, start)
    return read_at(value, replaced(value.shape, axis, length), positions)


def flip(value: Value, axes: Sequence[int]) -> Value:
    positions = [
        Affine({axis: -1}, size - 1) if axis in axes else along(axis)
        for axis, size in enumerate(value.shape)
    ]
    return read_at(value, value.shape, positions)


def concat(parts: Sequence[Value], axis: int) -> Value:
    parts = [part for part in parts if part.shape[axis] != 0] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    shape = replaced(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    return emit_surface(
        f"concat {', '.join(part.name for part in parts)} axis {axis}", parts, shape
    )


def pad(value: Value, axis: int, low: Size, high: Size, number: Number = 0) -> Value:
    """Puts `low` copies of `number` before the elements along `axis`, and `high` after them."""
    if low == 0 and high == 0:
        return value
    builder = value.builder
    filler = builder.emit(constant_op(converted(number, value.dtype), value.dtype))
    lows, highs = (builder.extent_list(replaced([0] * value.rank, axis, n)) for n in (low, high))
    shape = replaced(value.shape, axis, low + value.shape[axis] + high)
    return emit_surface(f"pad {value.name} low {lows} high {highs} value {filler}", [value], shape)
