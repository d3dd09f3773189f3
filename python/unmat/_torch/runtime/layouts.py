"""Holds the tensors of a call to the layouts that were traced.

Compiled code reads memory by the traced strides. An op that ran in eager may give others, since
its real kernel need not agree with its fake one, and a cotangent may be lazily conjugated.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from ..importer import BufferArgument, Result


def _dense_strides(shape: Sequence[int], order: Sequence[int]) -> list[int]:
    """The strides of a dense array whose axes lie in `order`. Other axes get stride 0."""
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis] = step
        step *= max(shape[axis], 1)
    return strides


def result_layout(
    node: fx.Node, result: Result, array_shape: Sequence[int]
) -> tuple[tuple[int, ...], tuple[int, ...], torch.dtype]:
    """The shape, strides and type of the tensor whose memory is the array of `result`."""
    shape = tuple(array_shape[axis] for axis in result.axes)
    # Use the traced strides where possible: eager may give any stride to an axis of extent 1.
    strides = node.meta["val"].stride()
    if not all(isinstance(stride, int) for stride in strides):
        dense = _dense_strides(array_shape, range(len(array_shape)))
        strides = tuple(dense[axis] for axis in result.axes)
    return shape, strides, result.dtype


def lacks_memory(tensor: torch.Tensor) -> bool:
    return bool(tensor.numel()) and not tensor.data_ptr()


def _copy_like(tensor: torch.Tensor, strides: Sequence[int], fake: torch.Tensor) -> torch.Tensor:
    """The same values, with `strides` and with the lazy conjugation and negation of `fake`."""
    copy = tensor.new_empty_strided(tensor.shape, strides)
    copy = copy.conj() if fake.is_conj() else copy
    copy = torch._neg_view(copy) if fake.is_neg() else copy
    distinct = tuple(slice(None if stride else 1) for stride in strides)
    copy[distinct] = tensor[distinct]
    return copy


class InputLayouts:
    def __init__(self, inputs: Sequence[fx.Node], buffers: Sequence[BufferArgument]) -> None:
        self._fakes = [node.meta["val"] for node in inputs]
        self._buffers = buffers

    def _symbols(self, inputs: Sequence[Any]) -> dict[Any, int]:
        symbols: dict[Any, int] = {}
        for fake, value in zip(self._fakes, inputs, strict=True):
            pairs: Any = [(fake, value)]
            if isinstance(fake, torch.Tensor):
                pairs = zip(
                    (*fake.shape, *fake.stride()), (*value.shape, *value.stride()), strict=True
                )
            for traced, actual in pairs:
                if isinstance(traced, torch.SymInt) and traced.node.expr.is_Symbol:
                    symbols.setdefault(traced.node.expr, actual)
        return symbols

    @staticmethod
    def _expected(traced: Any, actual: int, symbols: dict[Any, int]) -> int:
        if not isinstance(traced, torch.SymInt):
            return int(traced)
        expression = traced.node.expr
        return (
            int(expression.subs(symbols)) if expression.free_symbols <= symbols.keys() else actual
        )

    def are_readable(self, inputs: Sequence[Any]) -> bool:
        """Whether the tensors are plain ones, of the traced devices, types and shapes."""
        pairs = [p for p in zip(self._fakes, inputs, strict=True) if isinstance(p[0], torch.Tensor)]
        for fake, tensor in pairs:
            is_plain = type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
            if not (is_plain and tensor.device == fake.device and tensor.layout == torch.strided):
                return False
            if (tensor.dtype, tensor.dim()) != (fake.dtype, fake.dim()):
                return False
        symbols = self._symbols(inputs)
        return all(
            size == self._expected(traced, size, symbols)
            for fake, tensor in pairs
            for traced, size in zip(fake.shape, tensor.shape, strict=True)
        )

    def as_traced(self, inputs: Sequence[Any]) -> list[Any] | None:
        """The inputs, with copies of those whose layouts differ. None if all agree."""
        symbols = self._symbols(inputs)
        copies = {}
        for buffer in self._buffers:
            fake, tensor = self._fakes[buffer.source], inputs[buffer.source]
            if buffer.axes is not None:
                wanted = _dense_strides(tensor.shape, buffer.axes)
            else:
                steps = zip(fake.stride(), tensor.stride(), strict=True)
                wanted = [self._expected(traced, actual, symbols) for traced, actual in steps]
            axes = zip(tensor.shape, tensor.stride(), wanted, strict=True)
            differs = any(size > 1 and has != wants for size, has, wants in axes)
            differs |= (tensor.is_conj(), tensor.is_neg()) != (fake.is_conj(), fake.is_neg())
            if differs and tensor.numel():
                copies[buffer.source] = _copy_like(tensor, wanted, fake)
        return [copies.get(source, x) for source, x in enumerate(inputs)] if copies else None
