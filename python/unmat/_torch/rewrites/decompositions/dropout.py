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
from torch import Tensor, fx

from ...graph.nodes import aten
from .support import has_many_elements, wide

_SEED_RANGE = (-(2**63), 2**63 - 1)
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
    # The seed comes first, or Inductor would take the product for an index, which must not wrap.
    key = _times(rows + seed, _SPLITMIX_STEP)
    for shift, multiplier in _SPLITMIX_ROUNDS:
        key = _times(_folded(key, shift), multiplier)
    key = _folded(key, 31)

    bits = _times(torch.arange(shape[-1], device=seed.device).int(), _COLUMN_STEP)
    for half, (shift, multiplier) in zip((key, key >> 32), _ELEMENT_ROUNDS, strict=True):
        bits = _times(_folded(bits + half.int(), shift), multiplier)
    return bits >= min(round(p * 2**32), 2**32 - 1) - 2**31


def draw_seed(device: torch.device) -> Tensor:
    return torch.randint(*_SEED_RANGE, (), dtype=torch.int64, device=device)


def is_seed(node: fx.Node) -> bool:
    return node.target is aten.randint.low and node.args[:2] == _SEED_RANGE


def may_be_hashed(x: Tensor, p: float, train: bool | None) -> bool:
    """A small input is left to eager, whose mask is then cheap to save."""
    return train is not False and has_many_elements(x) and x.is_floating_point() and bool(0 < p < 1)


def dropped(x: Tensor, p: float, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The results of `native_dropout`. It multiplies, since eager keeps a NaN that is dropped."""
    return (wide(x) * mask * (0 if p == 1 else 1 / (1 - p))).to(x.dtype), mask


def native_dropout(x: Tensor, p: float, train: bool | None) -> Any:
    if not may_be_hashed(x, p, train):
        return NotImplemented
    return dropped(x, p, keep_mask(draw_seed(x.device), x.shape, p))
