"""The table from ATen ops to their lowerings."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import fx

from .builder import Builder
from .elements import widened
from .generated import as_tensor
from .sizes import Shape
from .values import Value


@dataclass(frozen=True)
class AtenCall:
    """A node that is being lowered, with the types that eager gives its results."""

    builder: Builder
    node: fx.Node
    op: torch._ops.OpOverload
    dtypes: Sequence[torch.dtype]
    shapes: Sequence[Shape]

    @property
    def dtype(self) -> torch.dtype:
        return self.dtypes[0]

    @property
    def shape(self) -> Shape:
        return self.shapes[0]

    def tensor(self, operand: Any, dtype: torch.dtype | None = None) -> Value:
        """A tensor, a number or a size, as a tensor of `dtype` or else of the result's type."""
        return as_tensor(self.builder, operand, dtype or self.dtype)

    def accumulated(self, x: Value) -> Value:
        """`x` in the type of eager's variances and running sums: on a CPU, twice as wide."""
        is_cuda = self.builder.device_type == "cuda"
        doubled = {torch.float32: torch.float64, torch.complex64: torch.complex128}
        return x.to(widened(x.dtype) if is_cuda else doubled.get(x.dtype, widened(x.dtype)))

    def wide(self, operand: Any) -> Value:
        """An operand in the type that eager computes in. Scalars are not rounded on the way."""
        if isinstance(operand, Value) and operand.rank > 0:
            operand = operand.to(self.dtype)
        return self.tensor(operand, widened(self.dtype))


#: Takes a `AtenCall` and every argument of the op's schema, in order, with defaults filled in. Its
#: results are then converted and broadcast to the types of the node's.
Lowering = Callable[..., Value | Sequence[Value]]
LoweringT = TypeVar("LoweringT", bound=Lowering)

#: By names such as `add.Tensor`, or `exp` for a default overload.
LOWERINGS: dict[str, Lowering] = {}


def overload_name(op: torch._ops.OpOverload) -> str:
    return str(op).removeprefix("aten.").removesuffix(".default")


def lowers(names: str) -> Callable[[LoweringT], LoweringT]:
    """Registers the lowering of the ops in `names`."""

    def register(lowering: LoweringT) -> LoweringT:
        for name in names.split():
            assert name not in LOWERINGS, name
            LOWERINGS[name] = lowering
        return lowering

    return register


def pointwise(names: str) -> Callable[[LoweringT], LoweringT]:
    """Registers a formula. It takes the op's tensors and scalars in the type to compute in."""

    def register(formula: LoweringT) -> LoweringT:
        @functools.wraps(formula)
        def lowering(call: AtenCall, *arguments: Any) -> Value | Sequence[Value]:
            declared = call.op._schema.arguments
            operands = [
                call.wide(argument) if argument is not None and _is_operand(slot) else argument
                for argument, slot in zip(arguments, declared, strict=True)
            ]
            return formula(*operands)

        lowers(names)(lowering)
        return formula

    return register


def _is_operand(slot: torch.Argument) -> bool:
    return str(slot.type) in ("Tensor", "number", "Optional[Tensor]", "Optional[number]")
