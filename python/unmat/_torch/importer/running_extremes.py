"""The gradient of a running extreme, which scatters each run of equal positions to its start."""

from __future__ import annotations

import torch

from .contractions import emit_contract
from .elements import widened
from .generated import iota
from .sizes import is_static
from .values import Value, where

#: Its negative exponential is zero in every type.
_FORGETTING = 1024
_MAX_EXACT_FLOAT32 = 1 << 24


class RunStarts(Value):
    """Positions along one axis, each of which is its own or else the same as the one before."""

    def __init__(self, positions: Value, along: int) -> None:
        super().__init__(positions.builder, positions.name, positions.dtype, positions.shape)
        self.along = along


def sum_runs(starts: RunStarts, terms: Value) -> Value:
    """As scattering `terms` to `starts` in zeros, but by a scan, whose result need not be stored.

    A reversed sum under a running maximum forgets its terms each time that the maximum leaps.
    """
    axis, length = starts.along, starts.shape[starts.along]
    is_short = is_static(length) and length <= _MAX_EXACT_FLOAT32
    dtype = widened(terms.dtype) if is_short else torch.float64
    reads = [(starts.to(dtype) * -_FORGETTING, starts.axes), (terms.to(dtype), starts.axes)]
    clause = f" scan(i{axis}) reversed"
    sums = emit_contract("shifted_sum", starts.shape, reads, starts.axes, clause)[0]
    is_start = starts.eq(iota(starts.builder, length, starts.rank - 1 - axis))
    return where(is_start, sums, 0).to(terms.dtype)
