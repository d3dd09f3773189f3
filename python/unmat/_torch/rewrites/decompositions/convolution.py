"""Convolution, as a product with windows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .support import aten, decomposes_in_layout, wide
from .windows import Windows


class _Convolution:
    """The labels are for batch, group, input channel and output channel, then place and tap."""

    def __init__(self, x: Tensor, weight: Tensor, geometry: Sequence[Any], groups: int) -> None:
        self.windows = Windows(x.shape[2:], weight.shape[2:], *geometry)
        places, taps = "xyz"[: self.windows.rank], "uvw"[: self.windows.rank]
        self.labels = {"x": f"bgi{places}{taps}", "weight": f"goi{taps}", "y": f"bgo{places}"}
        self.operands = {
            "x": self.windows.read(wide(x).unflatten(1, (groups, -1))),
            "weight": wide(weight).unflatten(0, (groups, -1)),
        }

    def product_for(self, name: str) -> Tensor:
        """The result, or an operand's gradient: the product of the other two."""
        others = [other for other in self.labels if other != name]
        equation = ",".join(self.labels[other] for other in others) + "->" + self.labels[name]
        return torch.einsum(equation, *(self.operands[other] for other in others))


def _stays_whole(x: Tensor, weight: Tensor, transposed: bool) -> bool:
    return transposed or not x.is_floating_point() or x.dtype != weight.dtype


@decomposes_in_layout(aten.convolution.default)
def _convolution(x: Tensor, weight: Tensor, bias: Tensor | None, *options: Any) -> Any:
    *geometry, transposed, _, groups = options
    if _stays_whole(x, weight, transposed):
        return NotImplemented
    y = _Convolution(x, weight, geometry, groups).product_for("y").flatten(1, 2)
    return y if bias is None else y + bias.view(-1, *[1] * (x.dim() - 2))


@decomposes_in_layout(aten.convolution_backward.default)
def _convolution_backward(grad: Tensor, x: Tensor, weight: Tensor, _: Any, *options: Any) -> Any:
    *geometry, transposed, _, groups, is_needed = options
    if _stays_whole(x, weight, transposed):
        return NotImplemented
    own = _Convolution(x, weight, geometry, groups)
    own.operands["y"] = wide(grad).unflatten(1, (groups, -1))
    return (
        own.windows.add_up(own.product_for("x")).flatten(1, 2) if is_needed[0] else None,
        own.product_for("weight").flatten(0, 1) if is_needed[1] else None,
        wide(grad).sum([0, *range(2, grad.dim())]) if is_needed[2] else None,
    )
