"""Pooling, as reductions of windows."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .support import aten, decomposes_in_layout, positions, wide
from .windows import Windows


def _divisor(windows: Windows, x: Tensor, counts_padding: bool, override: int | None) -> Any:
    if override is not None:
        return override
    divisor: Any = 1
    for later, axis in enumerate(reversed(windows.axes)):
        if not axis.rounds_up and (counts_padding or not axis.padding):
            divisor = divisor * axis.size
            continue
        margin = axis.padding if counts_padding else 0
        first = positions(axis.count, x, later) * axis.stride - axis.padding
        end = (first + axis.size).clamp_max(axis.extent + margin)
        divisor = divisor * (end - first.clamp_min(-margin))
    return divisor


def _average(
    rank: int,
    x: Tensor,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    rounds_up: bool = False,
    counts_padding: bool = True,
    override: int | None = None,
    *,
    grad: Tensor | None = None,
) -> Any:
    """The pooled `x`, or with `grad` its gradient."""
    if not x.is_floating_point():
        return NotImplemented
    windows = Windows(x.shape[-rank:], size, stride, padding, 1, rounds_up)
    divisor = _divisor(windows, x, counts_padding, override)
    if grad is None:
        return windows.read(wide(x)).sum(windows.inner) / divisor
    return windows.add_up(windows.broadcast(wide(grad) / divisor))


def _adaptive_average(x: Tensor, counts: Any, grad: Tensor | None = None) -> Any:
    pairs = list(zip(x.shape[-len(counts) :], counts, strict=True))
    if not all(
        statically_known_true(n > 0) and statically_known_true(e % n == 0) for e, n in pairs
    ):
        return NotImplemented
    return _average(len(counts), x, [extent // count for extent, count in pairs], grad=grad)


def _numbered(
    rank: int,
    x: Tensor,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    rounds_up: bool = False,
) -> tuple[Windows, Tensor]:
    """The windows, and each of their elements' positions in a plane of `x`. Padding has -1."""
    windows = Windows(x.shape[-rank:], size, stride, padding, dilation, rounds_up)
    plane = positions(math.prod(x.shape[-rank:]), x).view(x.shape[-rank:])
    return windows, windows.read(plane, -1)


def _maximum(rank: int, x: Tensor, *options: Any) -> Any:
    if not x.is_floating_point():
        return NotImplemented
    windows, places = _numbered(rank, x, *options)
    elements = windows.read(x, -math.inf)
    peak = elements.amax(windows.inner)
    # Eager reports the first of equal elements, but the last NaN.
    is_peak = (elements == windows.broadcast(peak)) & (places >= 0)
    first = torch.where(is_peak, places, torch.iinfo(places.dtype).max).amin(windows.inner)
    last_nan = torch.where(elements.isnan(), places, -1).amax(windows.inner)
    return peak, torch.where(peak.isnan(), last_nan, first)


def _maximum_backward(rank: int, grad: Tensor, x: Tensor, *options: Any) -> Any:
    if not x.is_floating_point():
        return NotImplemented
    windows, places = _numbered(rank, x, *options[:-1])
    is_peak = places == windows.broadcast(options[-1])
    return windows.add_up(torch.where(is_peak, windows.broadcast(wide(grad)), 0))


def _register(rank: int) -> None:
    def register(name: str, decomposition: Any) -> None:
        decomposes_in_layout(getattr(aten, name.format(f"{rank}d")).default)(decomposition)

    register("avg_pool{}", lambda *rest: _average(rank, *rest))
    register("avg_pool{}_backward", lambda grad, *rest: _average(rank, *rest, grad=grad))
    register("_adaptive_avg_pool{}", _adaptive_average)
    register(
        "_adaptive_avg_pool{}_backward",
        lambda grad, x: _adaptive_average(x, grad.shape[-rank:], grad),
    )
    register("max_pool{}_with_indices", lambda *rest: _maximum(rank, *rest))
    register("max_pool{}_with_indices_backward", lambda *rest: _maximum_backward(rank, *rest))


_register(2)
_register(3)
