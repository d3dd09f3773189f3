"""Products and block matrices whose eager kernels hide their structure."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .support import aten, decomposes, is_empty, positions, wide, zero


@decomposes(aten._trilinear.default)
def _trilinear(*arguments: Any, unroll_dim: int = 1) -> Any:
    """`F.bilinear` and each of its gradients."""
    operands, new_axes, summed = arguments[:3], arguments[3:6], arguments[6]
    if is_empty(*operands) or len({operand.dtype for operand in operands}) > 1:
        return NotImplemented
    rank = operands[0].dim() + len(new_axes[0])
    factors = [
        functools.reduce(torch.unsqueeze, sorted(axis % rank for axis in axes), wide(operand))
        for operand, axes in zip(operands, new_axes, strict=True)
    ]
    product = factors[0] * factors[1] * factors[2]
    return (product.sum(summed) if summed else product).to(operands[0].dtype).contiguous()


@decomposes(aten.block_diag.default)
def _block_diag(tensors: Sequence[Tensor]) -> Any:
    if not tensors or is_empty(*tensors) or any(tensor.dim() > 2 for tensor in tensors):
        return NotImplemented
    dtype = functools.reduce(torch.promote_types, (tensor.dtype for tensor in tensors))
    blocks = [torch.atleast_2d(tensor).to(dtype) for tensor in tensors]
    count, (height, width) = len(blocks), blocks[0].shape
    if all(
        statically_known_true(block.shape[0] == height)
        and statically_known_true(block.shape[1] == width)
        for block in blocks
    ):
        # Equal blocks are a delta between the row of blocks and the column of blocks.
        is_diagonal = positions(count, blocks[0], 3) == positions(count, blocks[0], 1)
        spread = torch.where(is_diagonal, torch.stack(blocks).unsqueeze(2), zero(blocks[0]))
        return spread.contiguous().view(count * height, count * width)

    rows, before, after = [], 0, sum(block.shape[1] for block in blocks)
    for block in blocks:
        after -= block.shape[1]
        rows.append(aten.constant_pad_nd(block, [before, after]))
        before += block.shape[1]
    return torch.cat(rows).contiguous()
