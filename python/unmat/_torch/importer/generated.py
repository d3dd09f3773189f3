"""Tensors that are made from sizes and positions."""

from __future__ import annotations

import functools
from typing import Any

import sympy
import torch

from ..._text import Block
from .builder import Builder
from .program import UnsupportedError
from .sizes import Size, simplified
from .values import Value, emit_map, full

_FLOAT_FOLDS = {
    "Add": "add",
    "Mul": "mul",
    "Pow": "pow",
    "FloatPow": "pow",
    "FloatTrueDiv": "div",
    "IntTrueDiv": "div",
    "Max": "max",
    "Min": "min",
}


def to_i64(block: Block, index: str) -> str:
    return block.emit(f"arith.index_cast {index} : index to i64")


def iota(builder: Builder, extent: Size, trailing: int = 0) -> Value:
    """0, 1, 2 and so on, followed by `trailing` axes of extent 1."""

    def body(block: Block, _: list[str]) -> str:
        return to_i64(block, block.emit("unmat.index 0"))

    return emit_map(builder, (extent, *[1] * trailing), [], torch.int64, body)


def as_tensor(builder: Builder, operand: Any, dtype: torch.dtype) -> Value:
    """A tensor, a number or an expression in sizes, as a tensor of `dtype`."""
    operand = simplified(operand)
    if isinstance(operand, Value):
        return operand.to(dtype)
    if not isinstance(operand, sympy.Expr):
        return full(builder, operand, dtype)
    if not operand.is_integer:
        return _evaluate_float(builder, operand).to(dtype)
    index = builder.index(operand)
    return emit_map(builder, (), [], torch.int64, lambda block, _: to_i64(block, index)).to(dtype)


def _evaluate_float(builder: Builder, expression: sympy.Expr) -> Value:
    """Python's arithmetic on sizes, such as `1 / math.sqrt(x.size(-1))`."""
    if expression.is_Number:
        return full(builder, float(expression), torch.float64)
    function = type(expression).__name__
    operands = [as_tensor(builder, part, torch.float64) for part in expression.args]
    if function == "ToFloat":
        return operands[0]
    if function.startswith("OpaqueUnaryFn_"):
        return operands[0].apply(function.removeprefix("OpaqueUnaryFn_"))
    if function not in _FLOAT_FOLDS:
        raise UnsupportedError(f"the number {expression} cannot be computed from the inputs")
    return functools.reduce(lambda lhs, rhs: lhs.apply(_FLOAT_FOLDS[function], rhs), operands)
