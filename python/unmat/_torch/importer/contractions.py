"""Reductions and products, as `unmat.contract`."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from ..._text import Access
from .elements import tensor_type
from .movement import reshape
from .sizes import Size
from .values import Read, Value, require_same_dtype

_WITH_POSITIONS = ("argmax", "argmin", "largest", "smallest")


def emit_contract(
    combiner: str, extents: Sequence[Size], reads: Sequence[Read], kept: Access, clause: str = ""
) -> list[Value]:
    """The results of one op: the values, then any positions or shifts."""
    first = reads[0][0]
    builder = first.builder
    shape = [1 if index is None else extents[index] for index in kept]
    dtypes = [first.dtype, torch.int64] if combiner in _WITH_POSITIONS else [first.dtype]
    if combiner == "shifted_sum":
        dtypes.append(first.dtype)
    if first.kind == "unsigned" and combiner not in ("sum", "product"):
        combiner = f"unsigned {combiner}"
    if builder.is_repeated:
        combiner = f"repeated {combiner}"
    types = [tensor_type(shape, dtype) for dtype in dtypes]
    loops = list(map(builder.extent, extents))
    names = builder.emit_contract(combiner, loops, clause, reads, kept, types)
    return [Value(builder, name, dtype, shape) for name, dtype in zip(names, dtypes, strict=True)]


def reduce_with_positions(combiner: str, value: Value, axes: Sequence[int]) -> list[Value]:
    """Reduces `axes`, and leaves each with extent 1."""
    kept = [axis for axis in value.axes if axis not in axes]
    shape = [1 if axis in axes else size for axis, size in enumerate(value.shape)]
    results = emit_contract(combiner, value.shape, [(value, value.axes)], kept)
    return [reshape(result, shape) for result in results]


def reduce(combiner: str, value: Value, axes: Sequence[int]) -> Value:
    """Reduces `axes`, and leaves each with extent 1."""
    return reduce_with_positions(combiner, value, axes)[0] if axes else value


def multiply(equation: str, lhs: Value, rhs: Value) -> Value:
    """The einsum of two tensors, without broadcasting."""
    require_same_dtype([lhs, rhs])
    operands, result = equation.split("->")
    left, right = operands.split(",")
    extents = dict(zip(right + left, rhs.shape + lhs.shape, strict=True))
    labels = list(dict.fromkeys(result + left + right))

    def access(word: str) -> Access:
        return [labels.index(label) for label in word]

    reads = [(lhs, access(left)), (rhs, access(right))]
    return emit_contract("sum", [extents[label] for label in labels], reads, access(result))[0]
