"""Activation functions and their gradients, by the formulas of eager's kernels."""

from __future__ import annotations

import math

from ..movement import concat, narrow
from ..registry import AtenCall, lowers, pointwise
from ..values import Value, where
from .arithmetic import clamp, scaled

_GELU_SCALE = math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715
#: Rounded to float32, as eager has it for every type.
_SIXTH = float.fromhex("0x1.555556p-3")


def _exp(x: Value) -> Value:
    return x.apply("exp")


@pointwise("sigmoid")
def _sigmoid(x: Value) -> Value:
    return 1 / (1 + _exp(-x))


pointwise("sigmoid_backward")(lambda grad, y: grad * ((1 - y) * y).conj())
pointwise("tanh_backward")(lambda grad, y: grad * (1 - y * y).conj())
pointwise("relu")(lambda x: x.apply("max", 0))
pointwise("threshold")(lambda x, threshold, filler: where(x <= threshold, filler, x))
pointwise("threshold_backward")(lambda grad, x, threshold: where(x <= threshold, 0, grad))
pointwise("leaky_relu _prelu_kernel")(lambda x, slope: where(x > 0, x, x * slope))
pointwise("leaky_relu_backward")(lambda grad, x, slope, _: where(x > 0, grad, grad * slope))
pointwise("hardtanh")(clamp)
pointwise("hardtanh_backward")(lambda grad, x, low, high: where((x > low) & (x < high), grad, 0))
pointwise("hardsigmoid")(lambda x: clamp(x + 3, 0, 6) / 6)
pointwise("hardsigmoid_backward")(lambda grad, x: where((x > -3) & (x < 3), grad * _SIXTH, 0))
pointwise("hardswish")(lambda x: x * clamp(x + 3, 0, 6) / 6)
pointwise("hardshrink")(lambda x, width: where(abs(x) <= width, 0, x))
pointwise("softshrink")(lambda x, width: x - clamp(x, -width, width))
pointwise("hardshrink_backward softshrink_backward")(
    lambda grad, x, width: where(abs(x) > width, grad, 0)
)
pointwise("silu")(lambda x: x / (1 + _exp(-x)))
pointwise("mish")(lambda x: x * _exp(x).apply("log1p").apply("tanh"))


@pointwise("_prelu_kernel_backward")
def _prelu_backward(grad: Value, x: Value, slope: Value) -> list[Value]:
    return [where(x > 0, grad, grad * slope), where(x > 0, 0, grad * x)]


@pointwise("hardswish_backward")
def _hardswish_backward(grad: Value, x: Value) -> Value:
    return where(x <= -3, 0, where(x >= 3, grad, grad * (x / 3 + 0.5)))


@pointwise("silu_backward")
def _silu_backward(grad: Value, x: Value) -> Value:
    gate = _sigmoid(x)
    return grad * gate * (1 + x * (1 - gate))


@pointwise("mish_backward")
def _mish_backward(grad: Value, x: Value) -> Value:
    gate = _exp(x).apply("log1p").apply("tanh")
    return grad * (gate + x * _sigmoid(x) * (1 - gate * gate))


def _gelu_tanh(x: Value) -> Value:
    return (_GELU_SCALE * (x + _GELU_CUBIC * (x * x * x))).apply("tanh")


@pointwise("gelu")
def _gelu(x: Value, approximate: str) -> Value:
    curve = _gelu_tanh(x) if approximate == "tanh" else (x * math.sqrt(0.5)).apply("erf")
    return 0.5 * x * (1 + curve)


@pointwise("gelu_backward")
def _gelu_backward(grad: Value, x: Value, approximate: str) -> Value:
    if approximate == "tanh":
        curve = _gelu_tanh(x)
        slope = (1 - curve * curve) * (_GELU_SCALE * (1 + 3 * _GELU_CUBIC * (x * x)))
    else:
        curve = (x * math.sqrt(0.5)).apply("erf")
        slope = _GELU_SCALE * _exp(x * x * -0.5)
    return grad * (0.5 * (1 + curve + x * slope))


@pointwise("softplus")
def _softplus(x: Value, beta: Value, threshold: Value) -> Value:
    steep = scaled(x, beta)
    return where(steep > threshold, x, _exp(steep).apply("log1p") / beta)


@pointwise("softplus_backward")
def _softplus_backward(grad: Value, x: Value, beta: Value, threshold: Value) -> Value:
    steep = scaled(x, beta)
    power = _exp(steep)
    return where(steep > threshold, grad, grad * power / (power + 1))


@pointwise("elu")
def _elu(x: Value, alpha: Value, scale: Value, input_scale: Value) -> Value:
    below = scaled(scaled(x, input_scale).apply("expm1"), alpha)
    return scaled(where(x > 0, x, below), scale)


pointwise("celu")(lambda x, alpha: _elu(x, alpha, x.like(1), 1 / alpha))


@pointwise("elu_backward")
def _elu_backward(
    grad: Value, alpha: Value, scale: Value, input_scale: Value, is_result: bool, x: Value
) -> Value:
    depth = alpha * scale
    below = x + depth if is_result else depth * _exp(scaled(x, input_scale))
    return where(x > 0, scaled(grad, scale), scaled(grad, input_scale) * below)


@lowers("log_sigmoid_forward")
def _log_sigmoid(call: AtenCall, x: Value) -> list[Value]:
    x = call.wide(x)
    power = _exp(-abs(x))
    # CUDA's kernel saves nothing for backward, and gives an empty buffer.
    buffer = power if call.shapes[1] == call.shapes[0] else call.tensor(0)
    return [x.apply("min", 0) - power.apply("log1p"), buffer]


@pointwise("log_sigmoid_backward")
def _log_sigmoid_backward(grad: Value, x: Value, _: Value) -> Value:
    power = _exp(-abs(x))
    return grad * (where(x < 0, 1, power) / (1 + power))


@lowers("glu")
def _glu(call: AtenCall, x: Value, dim: int) -> Value:
    axis = x.axis(dim)
    half = call.shape[axis]
    signal, gate = (call.wide(narrow(x, axis, start, half)) for start in (0, half))
    return signal * _sigmoid(gate)


@lowers("glu_backward")
def _glu_backward(call: AtenCall, grad: Value, x: Value, dim: int) -> Value:
    axis = x.axis(dim)
    half = grad.shape[axis]
    signal, gate = (call.wide(narrow(x, axis, start, half)) for start in (0, half))
    opening = _sigmoid(gate)
    passed = call.wide(grad) * opening
    return concat([passed, passed * signal * (1 - opening)], axis)


@lowers("native_dropout_backward")
def _dropout_backward(call: AtenCall, grad: Value, mask: Value, scale: float) -> Value:
    return call.wide(grad) * call.wide(mask) * call.wide(scale)
