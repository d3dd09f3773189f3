"""Special functions that statistics uses."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence

import torch

from ..registry import AtenCall, lowers, pointwise
from ..values import Value, where
from .arithmetic import clamp

#: The asymptotic series are used from here on, and a recurrence leads there.
_SHIFT = 10
#: The Bernoulli numbers B2, B4 and so on.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)


def _log(x: Value) -> Value:
    return x.apply("log")


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    return functools.reduce(
        lambda rest, c: rest * x + c, coefficients[-2::-1], x.like(coefficients[-1])
    )


def _reflected(x: Value) -> tuple[Value, Value, Value]:
    """Where `x` is negative; `x`, or there `1 - x`; and pi times its distance from an integer."""
    is_negative = x < 0
    return is_negative, where(is_negative, 1 - x, x), (x - x.apply("round")) * math.pi


@lowers("lgamma")
def _log_gamma(call: AtenCall, x: Value) -> Value:
    x = call.tensor(x).to(torch.float64)
    is_negative, z, angle = _reflected(x)
    is_small = z < _SHIFT
    w = where(is_small, z + _SHIFT, z)
    series = _polynomial(
        1 / (w * w), [b / (2 * n * (2 * n - 1)) for n, b in enumerate(_BERNOULLI, 1)]
    )
    stirling = (w - 0.5) * (_log(w) - 1) + (math.log(2 * math.pi) - 1) / 2 + series / w
    skipped = functools.reduce(operator.mul, (z + step for step in range(_SHIFT)))
    result = where(z.eq(1) | z.eq(2), 0, stirling - _log(abs(where(is_small, skipped, 1))))
    result = where(is_negative, _log(math.pi / abs(angle.apply("sin"))) - result, result)
    return where(abs(x).eq(math.inf), math.inf, result)


@lowers("digamma")
def _digamma(call: AtenCall, x: Value) -> Value:
    x = call.tensor(x).to(torch.float64)
    is_negative, z, angle = _reflected(x)
    w = z + _SHIFT
    series = _polynomial(1 / (w * w), [0, *(b / (2 * n) for n, b in enumerate(_BERNOULLI, 1))])
    skipped = functools.reduce(operator.add, (1 / (z + step) for step in range(1, _SHIFT)), 1 / z)
    result = _log(w) - 0.5 / w - series - skipped
    reflected = where(angle.eq(0), math.nan, result - math.pi / angle.apply("tan"))
    return where(is_negative, reflected, result)


@pointwise("logit")
def _logit(x: Value, margin: float | None) -> Value:
    if margin is not None and margin >= 0:
        x = where(x < margin, margin, clamp(x, None, 1 - x.like(margin)))
    return _log(x / (1 - x))


@pointwise("logit_backward")
def _logit_backward(grad: Value, x: Value, margin: float | None) -> Value:
    is_clamped = margin is not None and margin >= 0
    low = x.like(margin if margin is not None and is_clamped else 0)
    is_inside = (x >= low) & (x <= 1 - low)
    return where(is_inside, grad / (x * (1 - x)), 0 if is_clamped else math.nan)


pointwise("heaviside")(lambda x, at_zero: where(x.eq(0), at_zero, (x > 0).to(x.dtype)))
