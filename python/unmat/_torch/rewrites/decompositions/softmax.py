"""The softmaxes. Eager's results are contiguous, whatever the strides of the input."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from .support import aten, decomposes, is_empty, wide


@decomposes(aten._softmax.default)
def _softmax(x: Tensor, dim: int, half_to_float: bool) -> Any:
    if is_empty(x) or not x.is_floating_point():
        return NotImplemented
    x = x.float() if half_to_float else x
    scores = wide(x)
    powers = (scores - scores.amax(dim, keepdim=True)).exp()
    return (powers / powers.sum(dim, keepdim=True)).to(x.dtype).contiguous()


def masked_softmax(scores: Tensor, dim: int) -> tuple[Tensor, Tensor, Tensor]:
    """Exponentials, their sums and their shifts, where a row of -inf has 0, 1 and 0."""
    peak = scores.amax(dim, keepdim=True)
    is_masked = peak == -math.inf
    shift = peak.masked_fill(is_masked, 0)
    powers = (scores - shift).exp()
    return powers, powers.sum(dim, keepdim=True).masked_fill(is_masked, 1), shift


@decomposes(aten._safe_softmax.default)
def _safe_softmax(x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Any:
    x = x.to(dtype or x.dtype)
    if is_empty(x) or not x.is_floating_point():
        return NotImplemented
    powers, total, _ = masked_softmax(wide(x), dim)
    return (powers / total).to(x.dtype).contiguous()


@decomposes(aten._log_softmax.default)
def _log_softmax(x: Tensor, dim: int, half_to_float: bool) -> Any:
    if is_empty(x) or not x.is_floating_point():
        return NotImplemented
    x = x.float() if half_to_float else x
    scores = wide(x)
    shifted = scores - scores.amax(dim, keepdim=True)
    return (shifted - shifted.exp().sum(dim, keepdim=True).log()).to(x.dtype).contiguous()


@decomposes(aten._softmax_backward_data.default)
def _softmax_backward(grad: Tensor, output: Tensor, dim: int, input_dtype: torch.dtype) -> Tensor:
    grad, output = wide(grad), wide(output)
    result = output * (grad - (grad * output).sum(dim, keepdim=True))
    return result.to(input_dtype).contiguous()


@decomposes(aten._log_softmax_backward_data.default)
def _log_softmax_backward(
    grad: Tensor, output: Tensor, dim: int, input_dtype: torch.dtype
) -> Tensor:
    grad = wide(grad)
    result = grad - wide(output).exp() * grad.sum(dim, keepdim=True)
    return result.to(input_dtype).contiguous()
