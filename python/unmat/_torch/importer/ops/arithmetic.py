"""Pointwise arithmetic and elementary functions."""

from __future__ import annotations

import math
from typing import Any

import sympy

from ..movement import concat, narrow, reshape, unsqueeze
from ..program import UnsupportedError
from ..registry import AtenCall, lowers, pointwise
from ..sizes import is_positive
from ..values import Value, where

#: The largest integer power that is written as a product.
_MAX_INTEGER_POWER = 64


def _register_function(names: str, function: str) -> None:
    pointwise(names)(lambda x, *others: x.apply(function, *others))


for _name in (
    "exp exp2 expm1 log log2 log10 log1p sqrt rsqrt erf erfc "
    "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"
).split():
    _register_function(_name, _name)
_register_function("mul.Scalar", "mul")
_register_function("div.Tensor div.Scalar true_divide.Tensor true_divide.Scalar", "div")
_register_function("maximum clamp_min clamp_min.Tensor", "max")
_register_function("minimum clamp_max clamp_max.Tensor", "min")
_register_function("copysign.Tensor copysign.Scalar", "copysign")


@lowers("mul.Tensor")
def _multiply(call: AtenCall, x: Any, y: Any) -> Value:
    """A product of 16-bit floats is not widened, so that the compiler may reorder it."""
    is_plain = all(isinstance(own, Value) and own.dtype == call.dtype for own in (x, y))
    product: Value = x.apply("mul", y) if is_plain else call.wide(x).apply("mul", call.wide(y))
    return product


def _register_rounding(name: str) -> None:
    pointwise(name)(lambda x: x.apply(name) if x.kind == "float" else x)


for _name in ("floor", "ceil", "trunc", "round"):
    _register_rounding(_name)

pointwise("neg")(lambda x: -x)
pointwise("reciprocal")(lambda x: 1 / x)
pointwise("frac")(lambda x: x - x.apply("trunc"))
pointwise("rad2deg")(lambda x: x * (180 / math.pi))
pointwise("deg2rad")(lambda x: x * (math.pi / 180))


def scaled(x: Value, factor: Value) -> Value:
    return x if factor.fill == 1 else x * factor


pointwise("add.Tensor add.Scalar")(lambda x, y, alpha: x + scaled(y, alpha))
pointwise("sub.Tensor sub.Scalar")(lambda x, y, alpha: x - scaled(y, alpha))
pointwise("rsub.Tensor rsub.Scalar")(lambda x, y, alpha: y - scaled(x, alpha))
pointwise("addcmul")(lambda x, y, z, factor: x + scaled(y, factor) * z)
pointwise("addcdiv")(lambda x, y, z, factor: x + scaled(y, factor) / z)
pointwise("fmax")(lambda x, y: where(y.ne(y) | (x > y), x, y))
pointwise("fmin")(lambda x, y: where(y.ne(y) | (x < y), x, y))


@pointwise("clamp clamp.Tensor")
def clamp(x: Value, low: Value | float | None, high: Value | float | None) -> Value:
    x = x if low is None else x.apply("max", low)
    return x if high is None else x.apply("min", high)


@pointwise("lerp.Scalar lerp.Tensor")
def _lerp(start: Value, end: Value, weight: Value) -> Value:
    # Count from the nearer end, so that weights of 0 and 1 give the ends exactly.
    distance = end - start
    return where(abs(weight) < 0.5, start + weight * distance, end - distance * (1 - weight))


@pointwise("pow.Tensor_Scalar")
def power(x: Value, exponent: Value) -> Value:
    constant = exponent.fill
    if constant is None:
        return x.apply("pow", exponent)
    if constant == 0:
        return x.like(1)
    is_exact = x.kind not in ("float", "complex")
    if constant in (range(1, _MAX_INTEGER_POWER + 1) if is_exact else (1, 2, 3)):
        return _repeated_product(x, int(constant.real))
    if constant in (-1, -2):
        return 1 / _repeated_product(x, -int(constant.real))
    if constant in (0.5, -0.5):
        return x.apply("sqrt" if constant == 0.5 else "rsqrt")
    return x.apply("pow", exponent)


def _repeated_product(x: Value, count: int) -> Value:
    if count == 1:
        return x
    root = _repeated_product(x, count // 2)
    return root * root * x if count % 2 else root * root


_register_function("pow.Tensor_Tensor pow.Scalar", "pow")


def _operands_of_division(call: AtenCall, dividend: Any, divisor: Any) -> tuple[Value, Value]:
    """Eager raises on an integer division by zero, and compiled code cannot."""
    x, y = call.wide(dividend), call.wide(divisor)
    is_size = isinstance(divisor, sympy.Expr) and is_positive(divisor) and x.dtype.itemsize == 8
    if x.kind != "float" and not is_size and (isinstance(divisor, Value) or not y.fill):
        raise UnsupportedError("its integer divisor may be zero")
    return x, y


def _needs_adjusting(remainder: Value, divisor: Value) -> Value:
    """Where rounding down differs from rounding toward zero."""
    return remainder.ne(0) & ((remainder < 0) ^ (divisor < 0))


@lowers("fmod.Tensor fmod.Scalar")
def _fmod(call: AtenCall, dividend: Any, divisor: Any) -> Value:
    x, y = _operands_of_division(call, dividend, _rounded(call, divisor))
    return x.apply("fmod", y)


def _rounded(call: AtenCall, operand: Any) -> Any:
    """Rounds a number to the result's type as eager does, since a remainder magnifies that."""
    return call.tensor(operand) if call.dtype.is_floating_point else operand


@lowers("remainder.Tensor remainder.Scalar remainder.Scalar_Tensor")
def _remainder(call: AtenCall, dividend: Any, divisor: Any) -> Value:
    x, y = _operands_of_division(call, _rounded(call, dividend), _rounded(call, divisor))
    remainder = x.apply("fmod", y)
    if x.kind == "signed" and isinstance(y.fill, int) and y.fill > 0:
        # The limits change nothing, but show the compiler that no index made so can fail.
        return (
            where(remainder < 0, remainder + y, remainder).apply("max", 0).apply("min", y.fill - 1)
        )
    return where(_needs_adjusting(remainder, y), remainder + y, remainder)


@lowers("div.Tensor_mode div.Scalar_mode floor_divide floor_divide.Scalar")
def _divide(call: AtenCall, dividend: Any, divisor: Any, mode: str | None = "floor") -> Value:
    if mode is None:
        return call.wide(dividend) / call.wide(divisor)
    x, y = _operands_of_division(call, dividend, divisor)
    if x.kind != "float":
        return x.apply("floordiv" if mode == "floor" else "quotient", y)
    if x.dtype != call.dtype:
        raise UnsupportedError("eager rounds a narrow quotient in a way that depends on the shapes")
    if mode == "trunc":
        return (x / y).apply("trunc")

    # As Python does: x - remainder is a multiple of y, up to rounding.
    remainder = x.apply("fmod", y)
    quotient = (x - remainder) / y
    quotient = where(_needs_adjusting(remainder, y), quotient - 1, quotient)
    whole = quotient.apply("floor")
    whole = where(quotient - whole > 0.5, whole + 1, whole)
    whole = where(quotient.eq(0), x.like(0).apply("copysign", x / y), whole)
    return where(y.eq(0), x / y, whole)


@pointwise("sign sgn")
def sign(x: Value) -> Value:
    if x.kind == "complex":
        size = abs(x)
        unit = (x.real / size).apply("complex", x.apply("im") / size)
        return where(size.eq(0), 0, unit)
    if x.kind in ("bool", "unsigned"):
        return x.ne(0)
    return (x > 0).to(x.dtype) - (x < 0).to(x.dtype)


@pointwise("logaddexp")
def _logaddexp(x: Value, y: Value) -> Value:
    total = x.apply("max", y) + (-abs(x - y)).apply("exp").apply("log1p")
    return where(abs(x).eq(math.inf) & x.eq(y), x, total)


@pointwise("xlogy.Tensor xlogy.Scalar_Self xlogy.Scalar_Other")
def _xlogy(x: Value, y: Value) -> Value:
    return where(x.eq(0) & y.eq(y), 0, x * y.apply("log"))


@pointwise("special_xlog1py")
def _xlog1py(x: Value, y: Value) -> Value:
    return where(x.eq(0) & y.eq(y), 0, x * y.apply("log1p"))


@pointwise("special_entr")
def _entropy(x: Value) -> Value:
    return where(x < 0, -math.inf, where(x.eq(0), 0, -x * x.apply("log")))


@pointwise("sinc")
def _sinc(x: Value) -> Value:
    angle = x * math.pi
    return where(x.eq(0), 1, angle.apply("sin") / angle)


@pointwise("hypot")
def _hypot(x: Value, y: Value) -> Value:
    large, small = abs(x).apply("max", abs(y)), abs(x).apply("min", abs(y))
    ratio = small / large
    length = where(large.eq(0), 0, large * (1 + ratio * ratio).apply("sqrt"))
    return where(abs(x).eq(math.inf) | abs(y).eq(math.inf), math.inf, length)


lowers("abs")(lambda call, x: abs(x))
lowers("angle")(lambda call, x: x.apply("angle"))
pointwise("_conj _conj_physical conj_physical")(lambda x: x.conj())
pointwise("_neg_view")(lambda x: -x)
lowers("complex")(lambda call, real, imaginary: real.apply("complex", imaginary))


@lowers("polar")
def _polar(call: AtenCall, size: Value, angle: Value) -> Value:
    return (size * angle.apply("cos")).apply("complex", size * angle.apply("sin"))


@lowers("view_as_real view_as_real_copy")
def _view_as_real(call: AtenCall, x: Value) -> Value:
    return concat([unsqueeze(x.apply(part), x.rank) for part in ("re", "im")], x.rank)


@lowers("view_as_complex view_as_complex_copy")
def _view_as_complex(call: AtenCall, x: Value) -> Value:
    real, imaginary = (reshape(narrow(x, x.rank - 1, part, 1), call.shape) for part in (0, 1))
    return real.apply("complex", imaginary)
