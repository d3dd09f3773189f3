"""Losses. The negative log likelihood is a look-up, and its gradient a delta."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .support import aten, decomposes, is_empty, positions, wide, zero

#: Values of `reduction`.
_NONE, _MEAN = 0, 1
#: Where the binary cross entropy clamps its logarithms.
_LOWEST_LOG = -100
#: Where its gradient clamps its divisor: 1e-12, rounded to float32 as in eager.
_LOWEST_DIVISOR = 9.999999960041972e-13


def _class_axis(x: Tensor) -> int:
    return min(x.dim() - 1, 1)


def _labels(x: Tensor, target: Tensor, ignore_index: int) -> tuple[Tensor, Tensor]:
    """A valid class for each sample and whether it counts, with extent 1 along the classes."""
    target = target.long().reshape(()) if x.dim() == 1 else target.long()
    target = target.unsqueeze(_class_axis(x))
    counts = target != ignore_index
    return torch.where(counts, target, 0), counts


def _class_weights(weight: Tensor, labels: Tensor) -> Tensor:
    return wide(weight).reshape(-1).index_select(0, labels.reshape(-1)).view(labels.shape)


@decomposes(aten.nll_loss_forward.default, aten.nll_loss2d_forward.default)
def _nll_loss(
    x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int
) -> Any:
    if is_empty(x) or target.dtype not in (torch.int64, torch.uint8):
        return NotImplemented
    labels, counts = _labels(x, target, ignore_index)
    losses = -wide(x.gather(_class_axis(x), labels))
    weights = counts.to(losses.dtype)
    if weight is not None:
        weights = torch.where(counts, _class_weights(weight, labels), 0)
        losses = losses * weights
    losses = torch.where(counts, losses, 0)
    if reduction == _NONE and x.dim() > 1:
        return losses.squeeze(1).to(x.dtype).contiguous(), zero(x)
    total_weight = weights.sum()
    loss = losses.sum() / total_weight if reduction == _MEAN else losses.sum()
    return loss.to(x.dtype), total_weight.to(x.dtype)


@decomposes(aten.nll_loss_backward.default, aten.nll_loss2d_backward.default)
def _nll_loss_backward(
    grad: Tensor,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignore_index: int,
    total_weight: Tensor,
) -> Any:
    if is_empty(x):
        return NotImplemented
    axis = _class_axis(x)
    labels, counts = _labels(x, target, ignore_index)
    slope = -wide(grad)
    if reduction == _MEAN:
        slope = slope / wide(total_weight)
    elif reduction == _NONE and x.dim() > 1:
        slope = slope.unsqueeze(axis)
    if weight is not None:
        slope = slope * _class_weights(weight, labels)
    slope = torch.where(counts, slope, 0).to(x.dtype)
    classes = positions(x.shape[axis], x, x.dim() - 1 - axis)
    return torch.where(classes == labels, slope, 0).contiguous()


def _reduced(losses: Tensor, reduction: int) -> Tensor:
    if reduction == _NONE:
        return losses
    return losses.mean() if reduction == _MEAN else losses.sum()


@decomposes(aten.binary_cross_entropy.default)
def _binary_cross_entropy(
    x: Tensor, target: Tensor, weight: Tensor | None = None, reduction: int = _MEAN
) -> Any:
    if target.dtype != x.dtype:
        return NotImplemented
    for name, probabilities in (("input", x), ("target", target)):
        is_valid = ((probabilities >= 0) & (probabilities <= 1)).all()
        aten._assert_async.msg(is_valid, f"all elements of {name} should be between 0 and 1")
    p, q = wide(x), wide(target)
    losses = (q - 1) * (-p).log1p().clamp_min(_LOWEST_LOG) - q * p.log().clamp_min(_LOWEST_LOG)
    return _reduced(losses if weight is None else losses * weight, reduction).to(x.dtype)


@decomposes(aten.binary_cross_entropy_backward.default)
def _binary_cross_entropy_backward(
    grad: Tensor, x: Tensor, target: Tensor, weight: Tensor | None = None, reduction: int = _MEAN
) -> Any:
    if target.dtype != x.dtype:
        return NotImplemented
    p = wide(x)
    slopes = wide(grad) * (p - wide(target)) / ((1 - p) * p).clamp_min(_LOWEST_DIVISOR)
    slopes = slopes if weight is None else slopes * weight
    return (slopes / x.numel() if reduction == _MEAN else slopes).to(x.dtype)


@decomposes(aten.smooth_l1_loss_backward.default)
def _smooth_l1_loss_backward(
    grad: Tensor, x: Tensor, target: Tensor, reduction: int, beta: float
) -> Any:
    """PyTorch's own decomposition takes the sign of a NaN, which is 0."""
    if beta == 0 or target.dtype != x.dtype:
        return NotImplemented
    slopes = ((wide(x) - wide(target)) / beta).clamp(-1, 1) * wide(grad)
    return (slopes / x.numel() if reduction == _MEAN else slopes).to(x.dtype)


def _is_wide(x: Tensor) -> bool:
    """Whether to decompose a soft margin loss. In narrow floats, eager's steps overflow early."""
    return x.dtype in (torch.float32, torch.float64)


@decomposes(aten.soft_margin_loss.default)
def _soft_margin_loss(x: Tensor, target: Tensor, reduction: int = _MEAN) -> Any:
    if not _is_wide(x) or target.dtype != x.dtype:
        return NotImplemented
    return _reduced((-x * target).exp().log1p(), reduction)


@decomposes(aten.soft_margin_loss_backward.default)
def _soft_margin_loss_backward(grad: Tensor, x: Tensor, target: Tensor, reduction: int) -> Any:
    if not _is_wide(x) or target.dtype != x.dtype:
        return NotImplemented
    powers = (-x * target).exp()
    slopes = -target * powers / (1 + powers) * grad
    return slopes / x.numel() if reduction == _MEAN else slopes
