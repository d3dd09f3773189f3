"""A histogram is a scatter of each element's weight to its bin."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .searching import count_passed, look_up
from .support import aten, decomposes, is_empty, positions, zero


def _can_bin(x: Tensor, bins: Any) -> bool:
    """Whether to decompose. Eager refuses the other cases, or rounds them in its own way."""
    is_wide = x.dtype in (torch.float32, torch.float64)
    return is_wide and isinstance(bins, int) and 0 < bins < 1 << 30 and not is_empty(x)


def _are_ends(given: Sequence[Any]) -> bool:
    are_finite = all(isinstance(end, (int, float)) and math.isfinite(end) for end in given)
    return are_finite and len(given) == 2 and bool(given[0] <= given[1])


def _outer_edges(x: Tensor, given: Sequence[Any] | None, margin: float) -> tuple[Tensor, Tensor]:
    """The range that is `given`, or else that of `x`. Equal ends are moved apart by `margin`."""
    low, high = (zero(x) + end for end in given) if given else (x.amin(), x.amax())
    apart = torch.where(low == high, margin, zero(x))
    return low - apart, high + apart


def _add_up(x: Tensor, place: Tensor, bins: int, weight: Tensor | None) -> Tensor:
    """The total weight in each bin. An element whose `place` equals `bins` is not counted."""
    if weight is None:
        # Counts in float32 would stop at 2^24.
        weight = torch.ones((), dtype=torch.int64, device=x.device).expand(x.shape)
    totals = torch.zeros(bins + 1, dtype=weight.dtype, device=x.device)
    return totals.index_add(0, place.flatten(), weight.flatten())[:bins].to(x.dtype, copy=True)


def _interpolate(x: Tensor, low: Tensor, high: Tensor, bins: int) -> Tensor:
    """The bin of each element between `low` and `high`, and some bin for the others."""
    is_inside = (x >= low) & (x <= high)
    # A constant divisor would become a reciprocal, which moves values on an edge to another bin.
    place = (x - low) * bins / torch.where(is_inside, high - low, 1)
    return torch.where(is_inside, place, 0).int().clamp(0, bins - 1)


def _within(x: Tensor, low: Tensor, high: Tensor, place: Tensor, bins: int) -> Tensor:
    """`place` for the elements in the range, and `bins` for the others.

    Eager raises if the range is not finite. This then gives -1, which the scatter refuses.
    """
    is_finite = (low > -math.inf) & (high < math.inf)
    return torch.where(is_finite, torch.where((x >= low) & (x <= high), place, bins), -1)


def _normalised(totals: Tensor, edges: Tensor, density: bool) -> Tensor:
    return totals / totals.sum() / (edges[1:] - edges[:-1]) if density else totals


@decomposes(aten.histc.default)
def histc(x: Tensor, bins: int = 100, min: Any = 0, max: Any = 0) -> Any:
    if not _can_bin(x, bins) or not _are_ends((min, max)):
        return NotImplemented
    low, high = _outer_edges(x, None if min == max else (min, max), 1)
    return _add_up(x, _within(x, low, high, _interpolate(x, low, high, bins), bins), bins, None)


@decomposes(aten.histogram.bin_ct)
def histogram(
    x: Tensor,
    bins: int = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Any:
    if not _can_bin(x, bins) or not (range is None or _are_ends(range)):
        return NotImplemented
    low, high = _outer_edges(x, range, 0.5)
    # As `linspace`: each half counts from its own end.
    steps, width = positions(bins + 1, x), (high - low) / bins
    edges = torch.where(steps < (bins + 1) // 2, low + width * steps, high - width * (bins - steps))
    # Interpolation may miss by one bin, so the element is then compared with the rounded edges.
    place = _interpolate(x, low, high, bins)
    place = place + (x >= look_up(edges, place + 1)).int() - (x < look_up(edges, place)).int()
    totals = _add_up(x, _within(x, low, high, place.clamp(0, bins - 1), bins), bins, weight)
    return _normalised(totals, edges, density), edges


@decomposes(aten.histogram.bins_tensor)
def histogram_by_edges(
    x: Tensor, bins: Tensor, *, weight: Tensor | None = None, density: bool = False
) -> Any:
    count = bins.numel() - 1
    if not _can_bin(x, count) or bins.dim() != 1 or bins.dtype != x.dtype:
        return NotImplemented
    place = count_passed(bins[1:-1], x, passes_equal=True)
    is_inside = (x >= bins[0]) & (x <= bins[-1])
    totals = _add_up(x, torch.where(is_inside, place, count), count, weight)
    return _normalised(totals, bins, density), bins.clone()


def _fake_histogram(x: Tensor, bins: Any = 100, **_: Any) -> tuple[Tensor, Tensor]:
    count = bins.numel() - 1 if isinstance(bins, Tensor) else bins
    return x.new_empty(count), x.new_empty(count + 1)


# With no rule for their shapes, PyTorch would trace these by running them on zeros of full size.
for _op in (aten.histogram.bin_ct, aten.histogram.bins_tensor):
    if not _op.has_kernel_for_dispatch_key(torch._C.DispatchKey.Meta):
        torch.library.register_fake(_op, _fake_histogram)
