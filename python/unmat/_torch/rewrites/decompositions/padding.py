"""The gradients of padding that repeats the input. Each margin is added back where it came from."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .support import aten, decomposes_in_layout, wide

#: Takes a margin and its dimension. Gives what it adds, and how far from the edge that starts.
Fold = Callable[[Tensor, int], tuple[Tensor, int]]


def _mirrored(margin: Tensor, dim: int) -> tuple[Tensor, int]:
    return margin.flip(dim), 1


def _summed(margin: Tensor, dim: int) -> tuple[Tensor, int]:
    return margin.sum(dim, keepdim=True), 0


def _pad(x: Tensor, dim: int, before: int, after: int) -> Tensor:
    """`dim` is negative."""
    return aten.constant_pad_nd(x, [0, 0] * (-1 - dim) + [before, after])


def _backward(fold: Fold, grad: Tensor, x: Tensor, widths: Sequence[int]) -> Any:
    sides = list(zip(range(-1, -4, -1), widths[::2], widths[1::2], strict=False))
    if not all(isinstance(width, int) for width in widths) or not all(
        statically_known_true(x.shape[dim] + min(*own, 0) > 0) for dim, *own in sides
    ):
        return NotImplemented
    grad = wide(grad)
    for dim, before, after in sides:
        total, extent = _pad(grad, dim, -before, -after), x.shape[dim]
        if before > 0:
            part, inset = fold(grad.narrow(dim, 0, before), dim)
            total = total + _pad(part, dim, inset, extent - inset - part.shape[dim])
        if after > 0:
            part, inset = fold(grad.narrow(dim, grad.shape[dim] - after, after), dim)
            total = total + _pad(part, dim, extent - inset - part.shape[dim], inset)
        grad = total
    return grad


for _name, _fold in (("reflection", _mirrored), ("replication", _summed)):
    _ops = [getattr(aten, f"{_name}_pad{rank}d_backward").default for rank in (1, 2, 3)]
    decomposes_in_layout(*_ops)(functools.partial(_backward, _fold))
