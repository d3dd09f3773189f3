"""`F.grid_sample`, as one gather of the corners around each point and their weighted sum."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .support import aten, decomposes, decomposes_in_layout, is_empty, positions, wide

#: Values of `interpolation_mode` and of `padding_mode`.
_BILINEAR, _NEAREST, _BICUBIC = 0, 1, 2
_ZEROS, _REFLECTION = 0, 2


def _locate(point: Tensor, extent: int, padding: int, is_aligned: bool) -> tuple[Tensor, Any]:
    """The position that `point`, from -1 to 1, stands for, and its derivative."""
    length = extent - 1 if is_aligned else extent
    position = (point + 1) * (length / 2) - (0 if is_aligned else 0.5)
    slope: Any = length / 2
    if padding == _REFLECTION:
        edge, period = 0 if is_aligned else -0.5, torch.sym_max(length, 1)
        distance = (position - edge).abs()
        is_flipped = (distance / period).floor().fmod(2) == 1
        slope = (1 - 2 * (is_flipped ^ (position < edge)).to(point.dtype)) * slope
        rest = distance.fmod(period)
        position = torch.where(is_flipped, period - rest, rest) + edge
    if padding != _ZEROS:
        slope = ((position > 0) & (position < extent - 1)).to(point.dtype) * slope
        position = position.clamp(0, extent - 1)
    return position, slope


def _product(factors: Sequence[Any]) -> Any:
    return functools.reduce(operator.mul, factors)


class _Corners:
    """Tensors are `[batch, channel, point, corner]`, and lists follow the grid's coordinates."""

    def __init__(self, x: Tensor, grid: Tensor, mode: int, padding: int, is_aligned: bool) -> None:
        points = grid.flatten(1, -2)[:, None, :, None]
        # A CPU rounds each step to the grid's type, which decides the cell that a point is in.
        points = wide(points) if grid.is_cuda else points
        corner = positions(1 if mode == _NEAREST else 2 ** grid.shape[-1], grid)
        self.weights: list[Tensor] = []
        #: The derivative of each weight by its coordinate.
        self.slopes: list[Tensor] = []
        checks, stride = [], 1
        index: Any = 0
        for place, extent in enumerate(reversed(x.shape[2:])):
            position, slope = _locate(points[..., place], extent, padding, is_aligned)
            position = wide(position)
            side = ((corner >> place) & 1).to(position.dtype)
            if mode == _NEAREST:
                position = position.round()
            fraction = position - position.floor()
            self.weights.append(torch.where(side == 1, fraction, 1 - fraction))
            self.slopes.append((2 * side - 1) * slope)
            pixel = position.floor() + side
            checks.append((pixel >= 0) & (pixel < extent))
            index = index + torch.where(checks[-1], pixel, 0).long() * stride
            stride = stride * extent
        self.is_inside = functools.reduce(operator.and_, checks)
        self.index = index.flatten(2).expand(-1, x.shape[1], -1)
        self._shape = (*x.shape[:2], *index.shape[2:])

    def read(self, x: Tensor) -> Tensor:
        corners = x.flatten(2).gather(2, self.index).view(self._shape)
        return torch.where(self.is_inside, wide(corners), 0)


def _stays_whole(x: Tensor, grid: Tensor, mode: int) -> bool:
    return mode == _BICUBIC or x.dtype != grid.dtype or not x.is_floating_point()


@decomposes_in_layout(aten.grid_sampler_2d.default, aten.grid_sampler_3d.default)
def _sample(x: Tensor, grid: Tensor, *options: Any) -> Any:
    if _stays_whole(x, grid, options[0]):
        return NotImplemented
    corners = _Corners(x, grid, *options)
    return (corners.read(x) * _product(corners.weights)).sum(-1).unflatten(2, grid.shape[1:-1])


@decomposes_in_layout(aten.grid_sampler_2d_backward.default, aten.grid_sampler_3d_backward.default)
def _sample_backward(grad: Tensor, x: Tensor, grid: Tensor, *options: Any) -> Any:
    if _stays_whole(x, grid, options[0]):
        return NotImplemented
    corners = _Corners(x, grid, *options[:3])
    grad = wide(grad).flatten(2).unsqueeze(-1)
    shares = torch.where(corners.is_inside, grad * _product(corners.weights), 0)
    zeros = torch.zeros(*x.shape[:2], _product(x.shape[2:]), dtype=grad.dtype, device=x.device)
    grad_x = zeros.scatter_add(2, corners.index, shares.flatten(2)).view(x.shape)
    grad_x = grad_x if options[3][0] else None
    if options[0] == _NEAREST:  # A slope of 0 would not do, times an infinity.
        return grad_x, torch.zeros(grid.shape, dtype=grid.dtype, device=grid.device)

    pulls = (corners.read(x) * grad).sum(1, keepdim=True)
    if x.is_cuda or x.dim() == 5:  # These kernels skip a corner outside, and never multiply it.
        pulls = torch.where(corners.is_inside, pulls, 0)
    weights = corners.weights
    grad_grid = [
        (pulls * _product([slope, *weights[:place], *weights[place + 1 :]])).sum(-1)
        for place, slope in enumerate(corners.slopes)
    ]
    return grad_x, torch.stack(grad_grid, -1).view(grid.shape)


# On a GPU, PyTorch gives one choice of options to cuDNN, whose results are contiguous.
_CUDNN_OPTIONS = (_BILINEAR, _ZEROS, True)


@decomposes(aten.cudnn_grid_sampler.default)
def _sample_in_cudnn(x: Tensor, grid: Tensor) -> Any:
    result = NotImplemented if is_empty(x, grid) else _sample(x, grid, *_CUDNN_OPTIONS)
    return result if result is NotImplemented else result.contiguous()


@decomposes(aten.cudnn_grid_sampler_backward.default)
def _sample_in_cudnn_backward(x: Tensor, grid: Tensor, grad: Tensor) -> Any:
    if is_empty(x, grid) or _stays_whole(x, grid, _BILINEAR):
        return NotImplemented
    grads = _sample_backward(grad, x, grid, *_CUDNN_OPTIONS, (True, True))
    return tuple(part.contiguous() for part in grads)
