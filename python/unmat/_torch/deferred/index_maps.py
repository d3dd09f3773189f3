"""`x[mask]` as a gather whose positions are a formula, where the mask is a few long runs.

A *run* is a stretch of selected elements along the last axis. The mask that leaves out a diagonal
has two in each row, and a triangle has one. So a small table of them gives every position.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor

#: Up to this many runs in a row are compared one by one, which is faster than a search.
_FEW_RUNS = 16


def _mark_edges(mask: Tensor) -> Tensor:
    """Marks the start of each run, and the place after its end."""
    return F.pad(mask, (1, 0)) != F.pad(mask, (0, 1))


def count_edges(mask: Tensor) -> Tensor:
    return _mark_edges(mask).count_nonzero()


def list_edges(mask: Tensor) -> Tensor:
    return _mark_edges(mask).nonzero()


def list_columns(mask: Tensor, most: int) -> Tensor:
    """The first `most` positions that each row of `mask` selects, and then its length."""
    length = mask.shape[-1]
    columns = torch.arange(length, dtype=torch.int32, device=mask.device)
    return torch.where(mask.bool(), columns, length).topk(most, largest=False).values


def count_values(x: Tensor, length: int) -> Tensor:
    """A `bincount` whose elements are known to be below `length`."""
    zeros = torch.zeros(length, dtype=torch.int64, device=x.device)
    return zeros.index_add(0, x, zeros.new_ones(()).expand(x.shape))


def _take_in_rows(x: Tensor, begins: Tensor, gaps: Tensor, count: int) -> Tensor:
    """Each row gives `count` elements. From each of its `begins` on, one more gap lies before."""
    axis, places = begins.dim() - 1, torch.arange(count, device=x.device)
    places = places + ((places[:, None] >= begins[..., None, :]) * gaps[..., None, :]).sum(-1)
    rest = x.shape[axis + 1 :]
    places = places.view(*places.shape, *[1] * len(rest)).expand(*places.shape, *rest)
    return x.gather(axis, places).flatten(0, axis)


def _take_runs(x: Tensor, ends: Tensor, origins: Tensor, bits: int, count: int) -> Tensor:
    """The runs' `ends` in the result, and their `origins` in `x` less where they begin there."""
    places = torch.arange(count, device=x.device)
    # The search has a fixed number of steps, so the view makes the table's length static.
    runs = torch.searchsorted(ends.view(1 << bits), places, right=True)
    *rows, columns = (column[runs] for column in origins.unbind(1))
    return x[(*rows, columns + places)]


class IndexMap(NamedTuple):
    """`function(x, *arguments)` equals `x[mask]`."""

    function: Callable[..., Tensor]
    arguments: tuple[Any, ...]

    @staticmethod
    def of(edges: Tensor, shape: torch.Size) -> IndexMap:
        """`edges` is what `list_edges` gives for a mask of `shape`."""
        starts, lengths = edges[::2], edges[1::2, -1] - edges[::2, -1]
        ends = lengths.cumsum(0)
        begins, count, rows = ends - lengths, int(ends[-1]), shape[:-1].numel()
        if rows <= len(starts) and count % rows == 0:
            strides = torch.empty(shape[:-1], device="meta").stride()
            row = (starts[:, :-1] * starts.new_tensor(strides)).sum(1)
            slot = torch.arange(len(row), device=row.device) - torch.searchsorted(row, row)
            inside = begins - row * (count // rows)
            are_even = bool(((inside >= 0) & (inside + lengths <= count // rows)).all())
            if are_even and (width := int(slot.max()) + 1) <= _FEW_RUNS:
                shifts = starts[:, -1] - inside
                tables = starts.new_zeros(2, rows, width)
                tables[0, row, slot] = inside
                tables[1, row, slot] = shifts - torch.where(slot > 0, shifts.roll(1), 0)
                own = [table.view(*shape[:-1], width).clone() for table in tables]
                return IndexMap(_take_in_rows, (*own, count // rows))
        origins, bits = starts.clone(), len(ends).bit_length()
        origins[:, -1] -= begins
        padded = F.pad(ends, (0, (1 << bits) - len(ends)), value=count)
        return IndexMap(_take_runs, (padded, origins, bits, count))
