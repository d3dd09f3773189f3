"""Comparisons, bitwise ops and selection."""

from __future__ import annotations

import math
from typing import Any

import sympy
import torch

from ..registry import AtenCall, lowers, pointwise
from ..values import Value, where


def _common_dtype(*operands: Any) -> torch.dtype:
    def stand_in(operand: Any) -> Any:
        if isinstance(operand, Value):
            return torch.empty((1,) if operand.rank else (), dtype=operand.dtype, device="meta")
        if isinstance(operand, sympy.Expr):
            return 0 if operand.is_integer else 0.0
        return operand

    return torch.result_type(*map(stand_in, operands))


def _register_comparison(name: str) -> None:
    @lowers(f"{name}.Tensor {name}.Scalar")
    def compare(call: AtenCall, x: Value, y: Any) -> Value:
        dtype = _common_dtype(x, y)
        return x.to(dtype).apply(name, call.tensor(y, dtype))


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _register_comparison(_name)

pointwise("logical_not bitwise_not")(lambda x: ~x)
pointwise("logical_and bitwise_and.Tensor bitwise_and.Scalar")(lambda x, y: x & y)
pointwise("logical_or bitwise_or.Tensor bitwise_or.Scalar")(lambda x, y: x | y)
pointwise("logical_xor bitwise_xor.Tensor bitwise_xor.Scalar")(lambda x, y: x ^ y)
pointwise(
    "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar __lshift__.Tensor __lshift__.Scalar"
)(lambda x, count: x.apply("shl", count))
pointwise(
    "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar "
    "__rshift__.Tensor __rshift__.Scalar"
)(lambda x, count: x.apply("shr", count))


@lowers("isinf")
def _isinf(call: AtenCall, x: Value) -> Value:
    if x.kind == "complex":
        return _isinf(call, x.real) | _isinf(call, x.apply("im"))
    return abs(x).eq(math.inf) if x.kind == "float" else call.tensor(False)


@lowers("isposinf")
def _isposinf(call: AtenCall, x: Value) -> Value:
    return x.eq(math.inf) if x.kind == "float" else call.tensor(False)


@lowers("isneginf")
def _isneginf(call: AtenCall, x: Value) -> Value:
    return x.eq(-math.inf) if x.kind == "float" else call.tensor(False)


@lowers("isnan")
def _isnan(call: AtenCall, x: Value) -> Value:
    return x.ne(x)


@lowers("signbit")
def _signbit(call: AtenCall, x: Value) -> Value:
    return (x.like(1).apply("copysign", x) if x.kind == "float" else x) < 0


@lowers("nan_to_num")
def _nan_to_num(call: AtenCall, x: Value, nan: Any, high: Any, low: Any) -> Value:
    if x.kind not in ("float", "complex"):
        return x
    limits = torch.finfo(x.dtype)
    result = where(x > limits.max, call.tensor(limits.max if high is None else high), x)
    result = where(x < limits.min, call.tensor(limits.min if low is None else low), result)
    return where(x.ne(x), call.tensor(nan or 0), result)


@lowers("where.self")
def _where(call: AtenCall, condition: Value, chosen: Value, other: Value) -> Value:
    return where(condition, call.tensor(chosen), call.tensor(other))


@lowers("masked_fill.Scalar masked_fill.Tensor")
def _masked_fill(call: AtenCall, x: Value, mask: Value, filler: Any) -> Value:
    return where(mask, call.tensor(filler), x)
