"""Dropout whose mask is a pure function of one seed and each element's position.

Backward can then recompute the mask instead of saving it. The hash is written in ATen's integer
ops, so it has the same values wherever it runs. Each row gets a 64-bit key from SplitMix64, which
costs little. Each element mixes its column with both halves of that key in 32-bit arithmetic, which
vectorises on every processor. A row longer than 2**32 repeats.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .support import has_many_elements, wide

_SPLITMIX_STEP = 0x9E3779B97F4A7C15
_SPLITMIX_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_COLUMN_STEP = 0x9E3779B9
#: The finaliser of MurmurHash3, without its last shift, which changes only the low bits.
_ELEMENT_ROUNDS = ((16, 0x85EBCA6B), (13, 0xC2B2AE35))


def _times(bits: Tensor, multiplier: int) -> Tensor:
    """The wrapping product with an unsigned number."""
    modulus = 1 << 8 * bits.dtype.itemsize
    return bits * (multiplier - modulus if 2 * multiplier >= modulus else multiplier)


def _folded(bits: Tensor, shift: int) -> Tensor:
    """`bits ^ (bits >> shift)`, with a shift that brings in zeros."""
    kept = 8 * bits.dtype.itemsize - shift
    return bits ^ ((bits >> shift) & ((1 << kept) - 1))


def keep_mask(seed: Tensor, shape: Sequence[int], p: float) -> Tensor:
    """A mask of `shape` in which each element is False with probability `p`, for 0 < p < 1."""
    rows = torch.arange(math.prod(shape[:-1]), device=seed.device).view(*shape[:-1], 1)
    key = _times(rows, _SPLITMIX_STEP) + seed
    for shift, multiplier in _SPLITMIX_ROUNDS:
        key = _times(_folded(key, shift), multiplier)
    key = _folded(key, 31)

    bits = _times(torch.arange(shape[-1], device=seed.device).int(), _COLUMN_STEP)
    for half, (shift, multiplier) in zip((key, key >> 32), _ELEMENT_ROUNDS, strict=True):
        bits = _times(_folded(bits + half.int(), shift), multiplier)
    return bits >= min(round(p * 2**32), 2**32 - 1) - 2**31


def native_dropout(x: Tensor, p: float, train: bool | None) -> Any:
    """Hashed dropout. A small input is left to eager, whose mask is then cheap to save."""
    if train is False or not has_many_elements(x) or not x.is_floating_point() or not 0 < p < 1:
        return NotImplemented
    seed = torch.randint(-(2**63), 2**63 - 1, (), dtype=torch.int64, device=x.device)
    mask = keep_mask(seed, x.shape, p)
    # A product, since eager keeps the NaN of a dropped element.
    return (wide(x) * mask * (1 / (1 - p))).to(x.dtype), mask
