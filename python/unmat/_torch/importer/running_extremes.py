"""The gradient of a running extreme, which scatters each run of equal positions to its start."""

from __future__ import annotations

import torch

from .contractions import emit_contract
from .elements import widened
from .generated import iota
from .sizes import is_static
from .values import Value, where

#: The step of the running maximum between two runs. `exp(-1024)` is zero in every float type.
_SHIFT_STEP = 1024
_MAX_EXACT_FLOAT32 = 1 << 24


class RunStarts(Value):
    """Positions along one axis, each of which is its own or else the same as the one before."""

    def __init__(self, positions: Value, along: int) -> None:
        super().__init__(positions.builder, positions.name, positions.dtype, positions.shape)
        self.along = along


def sum_runs(starts: RunStarts, terms: Value) -> Value:
    """Scatters `terms` to `starts` in zeros, by a scan whose result need not be stored.

    The scan is a reversed shifted sum. Its shift jumps at the end of each run, by so much that the
    terms of other runs are scaled to zero.
    """
    axis, length = starts.along, starts.shape[starts.along]
    is_short = is_static(length) and length <= _MAX_EXACT_FLOAT32
    dtype = widened(terms.dtype) if is_short else torch.float64
    reads = [(starts.to(dtype) * -_SHIFT_STEP, starts.axes), (terms.to(dtype), starts.axes)]
    clause = f" scan(i{axis}) reversed"
    sums = emit_contract("shifted_sum", starts.shape, reads, starts.axes, clause)[0]
    is_start = starts.eq(iota(starts.builder, length, starts.rank - 1 - axis))
    return where(is_start, sums, 0).to(terms.dtype)
