"""Searches of a table for each element of a large value."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .support import aten, decomposes_in_layout

#: A longer list is left to eager's `isin`, which sorts it.
_MAX_COMPARED = 1024


def look_up(table: Tensor, places: Tensor) -> Tensor:
    """Indexes the last axis. Plain indexing would read a `places` of rank 0 while tracing."""
    return aten.index.Tensor(table, [places]) if table.dim() == 1 else table.gather(-1, places)


def count_passed(table: Tensor, x: Tensor, passes_equal: bool) -> Tensor:
    """A binary search with a fixed number of steps. As in eager, NaN goes to the end."""
    length = table.shape[-1]
    passed = torch.zeros(x.shape, dtype=torch.int64, device=x.device)
    for power in reversed(range(length.bit_length())):
        ahead = passed + (1 << power)
        bound = look_up(table, (ahead - 1).clamp_max(length - 1))
        stops = bound > x if passes_equal else bound >= x
        passed = torch.where(stops | (ahead > length), passed, ahead)
    return passed


@decomposes_in_layout(aten.searchsorted.Tensor)
def _search(
    table: Tensor,
    x: Tensor,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Any:
    if sorter is not None or not isinstance(table.shape[-1], int):
        return NotImplemented
    dtype = torch.promote_types(table.dtype, x.dtype)
    if x.dim() == 0 or dtype == torch.bool:
        return NotImplemented
    return count_passed(table.to(dtype), x.to(dtype), right or side == "right")


@decomposes_in_layout(aten.bucketize.Tensor)
def _bucketize(x: Tensor, table: Tensor, **options: Any) -> Any:
    return _search(table, x, **options)


@decomposes_in_layout(aten.isin.Tensor_Tensor)
def _is_in(x: Tensor, members: Tensor, *, assume_unique: bool = False, invert: bool = False) -> Any:
    count = members.numel()
    if not isinstance(count, int) or not 0 < count <= _MAX_COMPARED or x.dtype != members.dtype:
        return NotImplemented
    is_member = (x.unsqueeze(-1) == members.flatten()).any(-1)
    return ~is_member if invert else is_member
