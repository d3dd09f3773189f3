"""An imported function, and how to call it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import fx


class UnsupportedError(Exception):
    """The importer cannot express an op so that it behaves as in eager. The message says why."""


@dataclass(frozen=True)
class BufferArgument:
    """The memory of the tensor `inputs[source]`, from its `data_ptr()`, as a dense array.

    The array has the tensor's extents along `axes`, in that order. If `axes` is None, the tensor
    has gaps or overlaps, and the array is the flat span from its first element to its last.
    """

    source: int
    axes: tuple[int, ...] | None

    def shape(self, tensor: torch.Tensor) -> tuple[int, ...]:
        """The shape to pass along with `tensor.data_ptr()`."""
        sizes = tensor.shape
        if self.axes is not None:
            return tuple([sizes[axis] for axis in self.axes])
        if tensor.numel() == 0:
            return (0,)
        steps = zip(sizes, tensor.stride(), strict=True)
        return (1 + sum((size - 1) * stride for size, stride in steps),)

    def bind(self, inputs: Sequence[Any]) -> torch.Tensor:
        """The array as a contiguous tensor that shares the input's memory."""
        tensor: torch.Tensor = inputs[self.source]
        array = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        return array.set_(tensor.untyped_storage(), tensor.storage_offset(), self.shape(tensor))


@dataclass(frozen=True)
class IndexArgument:
    """An `index`: the integer `inputs[source]`, or that tensor's size or stride along `axis`."""

    source: int
    part: Literal["value", "size", "stride"] = "value"
    axis: int = 0

    def bind(self, inputs: Sequence[Any]) -> int:
        """The integer to pass."""
        value = inputs[self.source]
        if self.part == "value":
            return int(value)
        return int(value.size(self.axis) if self.part == "size" else value.stride(self.axis))


@dataclass(frozen=True)
class Result:
    """A dense array of `dtype`. Permuted by `axes`, it is the output in eager's stride order."""

    dtype: torch.dtype
    axes: tuple[int, ...]

    def finish(self, array: torch.Tensor) -> torch.Tensor:
        """The output, as a view of the array that the function returned."""
        return array.view(self.dtype).permute(self.axes)


@dataclass(frozen=True)
class ImportedProgram:
    """One function, `@main`, in `text`.

    Each argument carries an `unmat.size_hint` with the sizes that PyTorch traced. `torch.uint8` is
    `i8`, and `torch.bool` is `i1`, stored in bytes.

    `inputs` are the nodes whose run-time values `arguments` refer to: those that `import_region`
    was given, then any placeholders of the graph that it needed for their symbolic sizes. Tensors
    must have the strides of their fake values. A lazy conjugation or negation is part of the
    function, so such a tensor passes as it is too.
    """

    text: str
    inputs: tuple[fx.Node, ...]
    arguments: tuple[BufferArgument | IndexArgument, ...]
    results: tuple[Result, ...]
    #: The types of the checksums of positions that follow `results`. Callers discard them.
    checksums: tuple[torch.dtype, ...]
