"""Fused attention. Backward reads forward's log-sum-exp, so both are decomposed or neither."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .softmax import masked_softmax
from .support import (
    aten,
    decomposes,
    decomposes_in_layout,
    is_empty,
    positions,
    stored_in_order,
    wide,
)

#: Eager stores the tokens outside the heads.
_TOKENS_FIRST = (0, 2, 1, 3)
#: The memory-efficient kernel of a GPU pads its statistics to a multiple of this.
_PADDED_QUERIES = 32
#: The kernels of a GPU that take a mask.
GPU_ATTENTION = (
    aten._scaled_dot_product_efficient_attention.default,
    aten._scaled_dot_product_efficient_attention_backward.default,
    aten._scaled_dot_product_cudnn_attention.default,
    aten._scaled_dot_product_cudnn_attention_backward.default,
)


def _for_each_head(shared: Tensor, query: Tensor) -> Tensor:
    """Repeats keys or values for each of the query heads that share them."""
    if statically_known_true(shared.shape[1] == query.shape[1]):
        return wide(shared)
    group = query.shape[1] // shared.shape[1]
    return wide(shared).unsqueeze(2).expand(-1, -1, group, -1, -1).flatten(1, 2)


def _summed_over_group(grad: Tensor, shared: Tensor) -> Tensor:
    if statically_known_true(shared.shape[1] == grad.shape[1]):
        return grad
    return grad.unflatten(1, (shared.shape[1], -1)).sum(2)


def _scale(query: Tensor, scale: float | None) -> float:
    return 1 / torch.sym_sqrt(query.shape[-1]) if scale is None else scale


def _is_future(query: Tensor, key: Tensor) -> Tensor:
    return positions(key.shape[2], key) > positions(query.shape[2], query, 1)


def _scores(
    query: Tensor, key: Tensor, is_causal: bool, mask: Tensor | None, scale: float | None
) -> Tensor:
    scores = wide(query) @ _for_each_head(key, query).mT * _scale(query, scale)
    if mask is not None:
        scores = scores + mask
    return scores.masked_fill(_is_future(query, key), -math.inf) if is_causal else scores


def _stays_whole(query: Tensor, key: Tensor, dropout_p: float) -> bool:
    return dropout_p != 0 or is_empty(query, key)


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    is_causal: bool,
    mask: Tensor | None,
    scale: float | None,
) -> tuple[Tensor, Tensor]:
    """The output, and the logarithm of each row's sum."""
    powers, total, shift = masked_softmax(_scores(query, key, is_causal, mask, scale), -1)
    return powers @ _for_each_head(value, query) / total, (shift + total.log()).squeeze(-1)


def _gradients(
    grad: Tensor,
    inputs: Sequence[Tensor],
    results: Sequence[Tensor],
    is_causal: bool,
    mask: Tensor | None,
    scale: float | None,
) -> tuple[Tensor, ...]:
    """The gradients of the query, key, value and scores. `results` are those of `_attend`."""
    (query, key, value), (output, logsumexp), grad = inputs, results, wide(grad)
    weights = (_scores(query, key, False, mask, scale) - logsumexp.unsqueeze(-1)).exp()
    if is_causal:
        weights = weights.masked_fill(_is_future(query, key), 0)  # Zeros let tiles be skipped.
    # sum(weights * grad_weights) equals sum(grad * output), which needs no sweep over the keys.
    mean = (grad * wide(output)).sum(-1, keepdim=True)
    grad_scores = weights * (grad @ _for_each_head(value, query).mT - mean)
    if query.is_cuda or query.dtype == torch.bfloat16:  # Eager's kernels round these too.
        weights, grad_scores = (wide(part.to(query.dtype)) for part in (weights, grad_scores))
    return (
        grad_scores @ _for_each_head(key, query) * _scale(query, scale),
        _summed_over_group(grad_scores.mT @ wide(query), key) * _scale(query, scale),
        _summed_over_group(weights.mT @ grad, value),
        grad_scores,
    )


@decomposes(aten._scaled_dot_product_flash_attention_for_cpu.default)
def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> Any:
    if _stays_whole(query, key, dropout_p):
        return NotImplemented
    output, logsumexp = _attend(query, key, value, is_causal, attn_mask, scale)
    # The output has the query's type and stride order.
    output = aten.copy(torch.empty_like(query), output)
    return output, stored_in_order(logsumexp, _TOKENS_FIRST[:3])


@decomposes(aten._scaled_dot_product_flash_attention_for_cpu_backward.default)
def _attention_backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    output: Tensor,
    logsumexp: Tensor,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> Any:
    if _stays_whole(query, key, dropout_p):
        return NotImplemented
    grads = _gradients(grad, (query, key, value), (output, logsumexp), is_causal, attn_mask, scale)
    return tuple(stored_in_order(part.to(query.dtype), _TOKENS_FIRST) for part in grads[:3])


def _no_seed(like: Tensor) -> Tensor:
    """A placeholder for the random state that the op returns for its dropout."""
    return torch.zeros((), dtype=torch.int64, device=like.device)


@decomposes_in_layout(aten._scaled_dot_product_efficient_attention.default)
def _efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    has_statistics: bool,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
) -> Any:
    if mask is None or _stays_whole(query, key, dropout_p):
        return NotImplemented
    output, logsumexp = _attend(query, key, value, is_causal, mask, scale)
    count = query.shape[2]
    padded = (count + _PADDED_QUERIES - 1) // _PADDED_QUERIES * _PADDED_QUERIES
    logsumexp = aten.constant_pad_nd(logsumexp, [0, padded - count], math.inf)
    return output, logsumexp if has_statistics else logsumexp[..., :0], *[_no_seed(query)] * 2


@decomposes_in_layout(aten._scaled_dot_product_efficient_attention_backward.default)
def _efficient_attention_backward(grad: Tensor, *arguments: Any, scale: float | None = None) -> Any:
    query, key, value, mask, output, logsumexp, _, _, dropout_p, _, *is_causal = arguments
    if mask is None or _stays_whole(query, key, dropout_p):
        return NotImplemented
    results = output, logsumexp[..., : query.shape[2]]
    return _gradients(grad, (query, key, value), results, any(is_causal), mask, scale)


@decomposes_in_layout(aten._scaled_dot_product_cudnn_attention.default)
def _cudnn_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    _has_statistics: bool,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    returns_weights: bool = False,
    *,
    scale: float | None = None,
) -> Any:
    if mask is None or returns_weights or _stays_whole(query, key, dropout_p):
        return NotImplemented
    output, logsumexp = _attend(query, key, value, is_causal, mask, scale)
    lengths, seed = (query.shape[2], key.shape[2]), _no_seed(query)
    return output, logsumexp.unsqueeze(-1), None, None, *lengths, seed, seed, None


@decomposes_in_layout(aten._scaled_dot_product_cudnn_attention_backward.default)
def _cudnn_attention_backward(grad: Tensor, *arguments: Any, scale: float | None = None) -> Any:
    query, key, value, output, logsumexp, _, _, mask, *_, dropout_p, is_causal = arguments
    if mask is None or _stays_whole(query, key, dropout_p):
        return NotImplemented
    results = output, logsumexp.reshape(query.shape[:3])
    return _gradients(grad, (query, key, value), results, is_causal, mask, scale)[:3]
