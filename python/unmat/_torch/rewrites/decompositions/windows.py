"""Sliding windows over the last axes of a tensor: `F.unfold`, `F.fold` and their relatives."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .support import aten, decomposes, is_empty, positions, wide


def _for_each_axis(numbers: Sequence[int] | int, rank: int) -> list[int]:
    given = [numbers] if isinstance(numbers, int) else list(numbers)
    return given * rank if len(given) == 1 else given


@dataclass(frozen=True)
class _Axis:
    extent: int
    size: int
    stride: int
    padding: int
    dilation: int
    #: Whether a last window may hang over the padding.
    rounds_up: bool

    @property
    def span(self) -> int:
        return self.dilation * (self.size - 1) + 1

    @property
    def padded(self) -> int:
        return self.extent + 2 * self.padding + (self.stride - 1) * self.rounds_up

    @property
    def count(self) -> int:
        count = (self.padded - self.span) // self.stride + 1
        if not self.rounds_up:
            return count
        # No window starts in the padding at the end.
        return torch.sym_min(count, (self.extent + self.padding - 1) // self.stride + 1)  # type: ignore[no-any-return]


class Windows:
    """The windows of a tensor `[..., *extents]` are a tensor `[..., *counts, *sizes]`."""

    def __init__(
        self,
        extents: Sequence[int],
        size: Sequence[int] | int,
        stride: Sequence[int] | int,
        padding: Sequence[int] | int = 0,
        dilation: Sequence[int] | int = 1,
        rounds_up: bool = False,
    ) -> None:
        self.rank = len(extents)
        options = [_for_each_axis(x, self.rank) for x in (size, stride or size, padding, dilation)]
        self.axes = [_Axis(*own, rounds_up) for own in zip(extents, *options, strict=True)]  # type: ignore[call-arg]
        self.counts = [axis.count for axis in self.axes]
        self.sizes = [axis.size for axis in self.axes]
        #: The dimensions that run through one window.
        self.inner = list(range(-self.rank, 0))

    def broadcast(self, x: Tensor) -> Tensor:
        """One value for each window, as a tensor that broadcasts to the windows."""
        return x[(..., *[None] * self.rank)]

    def read(self, x: Tensor, filler: float = 0) -> Tensor:
        widths = [(a.padding, a.padded - a.extent - a.padding) for a in reversed(self.axes)]
        if any(map(any, widths)):
            x = aten.constant_pad_nd(x, [width for pair in widths for width in pair], filler)
        for dim, axis in enumerate(self.axes, x.dim() - self.rank):
            x = x.unfold(dim, axis.span, axis.stride)
            x = x.narrow(dim, 0, axis.count) if axis.rounds_up else x
            x = x[..., :: axis.dilation] if axis.dilation > 1 else x
        return x

    def add_up(self, parts: Tensor) -> Tensor:
        """For each element, the sum of the `parts` that are where `read` would put it."""
        batch = parts.shape[: -2 * self.rank]
        parts = parts.expand(*batch, *self.counts, *self.sizes)
        if all(axis.size == axis.span == axis.stride for axis in self.axes):
            pairs = [dim for own in self.inner for dim in (own - self.rank, own)]
            covered = [axis.count * axis.size for axis in self.axes]
            total = parts.permute(*range(len(batch)), *pairs).reshape(*batch, *covered)
        else:
            covered = [axis.padded for axis in self.axes]
            places = [
                positions(axis.count, parts, later + self.rank) * axis.stride
                + positions(axis.size, parts, later) * axis.dilation
                for later, axis in zip(reversed(range(self.rank)), self.axes, strict=True)
            ]
            zeros = torch.zeros(*batch, *covered, dtype=parts.dtype, device=parts.device)
            total = aten.index_put(zeros, [*[None] * len(batch), *places], parts, True)
        widths = [
            width
            for axis, length in zip(self.axes[::-1], covered[::-1], strict=True)
            for width in (-axis.padding, axis.extent + axis.padding - length)
        ]
        return aten.constant_pad_nd(total, widths) if any(widths) else total


@decomposes(aten.im2col.default)
def _unfold(x: Tensor, size: Any, dilation: Any, padding: Any, stride: Any) -> Any:
    if is_empty(x):
        return NotImplemented
    patches = Windows(x.shape[-2:], size, stride, padding, dilation).read(x)
    return patches.movedim((-2, -1), (-4, -3)).contiguous().flatten(-5, -3).flatten(-2)


@decomposes(aten.col2im.default)
def _fold(x: Tensor, extents: Any, size: Any, dilation: Any, padding: Any, stride: Any) -> Any:
    if is_empty(x) or x.dtype == torch.bool:
        return NotImplemented
    windows = Windows(extents, size, stride, padding, dilation)
    channels = x.shape[-2] // math.prod(windows.sizes)
    patches = wide(x).reshape(*x.shape[:-2], channels, *windows.sizes, *windows.counts)
    return windows.add_up(patches.movedim((-4, -3), (-2, -1))).to(x.dtype).contiguous()
