"""Reductions over axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import sympy
import torch

from ..contractions import emit_contract, reduce, reduce_with_positions
from ..elements import widened
from ..movement import flip, narrow, replaced, reshape, unsqueeze, view
from ..program import UnsupportedError
from ..registry import AtenCall, lowers
from ..sizes import Size, simplified
from ..values import Value, where
from .arithmetic import power

Dims = Sequence[int] | int | None

#: A top-k of up to this many is compiled however short its rows are.
_SHORT_TOP_K = 64


def _axes(x: Value, dims: Dims) -> list[int]:
    """The axes that `dims` names. None or an empty list means all axes."""
    if isinstance(dims, int):
        dims = [dims]
    return sorted(map(x.axis, dims)) if dims and x.rank else list(x.axes)


def _count(x: Value, axes: Sequence[int]) -> Size:
    return math.prod(x.shape[axis] for axis in axes)


def _reduced(call: AtenCall, combiner: str, x: Value, dims: Dims = None, *_: Any) -> Value:
    return reshape(reduce(combiner, call.tensor(x), _axes(x, dims)), call.shape)


lowers("sum")(lambda call, x, _: _reduced(call, "sum", x))
lowers("prod")(lambda call, x, _: _reduced(call, "product", x))
lowers("sum.dim_IntList")(lambda call, *rest: _reduced(call, "sum", *rest))
lowers("prod.dim_int")(lambda call, *rest: _reduced(call, "product", *rest))
lowers("max amax")(lambda call, *rest: _reduced(call, "max", *rest))
lowers("min amin")(lambda call, *rest: _reduced(call, "min", *rest))
lowers("aminmax")(lambda call, *rest: [_reduced(call, how, *rest) for how in ("min", "max")])


def _register_quantifier(name: str, combiner: str) -> None:
    @lowers(f"{name} {name}.dim {name}.dims")
    def quantify(call: AtenCall, x: Value, dims: Dims = None, *_: Any) -> Value:
        axes = [] if dims == [] else _axes(x, dims)
        return reshape(reduce(combiner, x.to(torch.bool), axes), call.shape)


_register_quantifier("any", "sum")
_register_quantifier("all", "product")


@lowers("nansum")
def _nansum(call: AtenCall, x: Value, dims: Dims, *_: Any) -> Value:
    return _reduced(call, "sum", where(x.ne(x), 0, x), dims)


@lowers("count_nonzero count_nonzero.dim_IntList")
def _count_nonzero(call: AtenCall, x: Value, dims: Dims) -> Value:
    return _reduced(call, "sum", x.ne(0), dims)


def _extreme(call: AtenCall, combiner: str, x: Value, dim: int | None, _: bool) -> list[Value]:
    x = x if x.rank else unsqueeze(x, 0)
    return [reshape(part, call.shape) for part in reduce_with_positions(combiner, x, _axes(x, dim))]


lowers("max.dim")(lambda call, *rest: _extreme(call, "argmax", *rest))
lowers("min.dim")(lambda call, *rest: _extreme(call, "argmin", *rest))
lowers("argmax")(lambda call, *rest: _extreme(call, "argmax", *rest)[1])
lowers("argmin")(lambda call, *rest: _extreme(call, "argmin", *rest)[1])


def is_top_k_short(k: int, extent: int) -> bool:
    """Whether to compile a top-k. Its sorted list of k elements is slower than a sort if long."""
    return 0 < k <= max(_SHORT_TOP_K, math.isqrt(4 * extent))


@lowers("topk")
def _top_k(call: AtenCall, x: Value, k: Size, dim: int, largest: bool, *_: Any) -> list[Value]:
    x = x if x.rank else unsqueeze(x, 0)
    if not is_top_k_short(*map(call.builder.hints.of, (k, x.shape[x.axis(dim)]))):
        raise UnsupportedError("k is 0, or too large for its rows")
    kept = replaced(x.axes, x.axis(dim), x.rank)
    combiner = "largest" if largest else "smallest"
    return emit_contract(combiner, (*x.shape, k), [(x, x.axes)], kept, f" slot(i{x.rank})")


@lowers("unmat.sorted_slice")
def _sorted_slice(
    call: AtenCall, x: Value, axis: int, descending: bool, start: int, length: int
) -> list[Value]:
    if start >= 0:
        best = _top_k(call, x, start + length, axis, descending)
        return [narrow(part, axis, start, length) for part in best]
    # A stable sort ends with the last of equal elements.
    values, places = _top_k(call, flip(x, [axis]), -start, axis, not descending)
    places = call.tensor(x.shape[axis] - 1, places.dtype) - places
    return [narrow(flip(part, [axis]), axis, 0, length) for part in (values, places)]


@lowers("kthvalue")
def _kth_value(call: AtenCall, x: Value, k: Size, dim: int, _: bool) -> list[Value]:
    x = x if x.rank else unsqueeze(x, 0)
    return [
        reshape(part, call.shape) for part in _sorted_slice(call, x, x.axis(dim), False, k - 1, 1)
    ]


def _divide(call: AtenCall, total: Value, count: Any) -> Value:
    """Divides by `count`. The parts of a complex number are divided apart, to keep an infinity."""
    if total.kind == "complex":
        real, imaginary = (_divide(call, total.apply(part), count) for part in ("re", "im"))
        return real.apply("complex", imaginary)
    return total / call.tensor(count, total.dtype)


def _mean(call: AtenCall, x: Value, axes: Sequence[int]) -> Value:
    return _divide(call, reduce("sum", x, axes), _count(x, axes))


@lowers("mean.dim")
def _mean_over(call: AtenCall, x: Value, dims: Dims, *_: Any) -> Value:
    return reshape(_mean(call, call.wide(x), _axes(x, dims)), call.shape)


lowers("mean")(lambda call, x, _: _mean_over(call, x, None))


def _squared_size(x: Value) -> Value:
    if x.kind == "complex":
        return _squared_size(x.real) + _squared_size(x.apply("im"))
    return x * x


@lowers("var_mean.correction")
def _variance_and_mean(
    call: AtenCall, x: Value, dims: Dims, correction: Any, _: bool
) -> list[Value]:
    axes = _axes(x, dims)
    # The rounded mean is only a centre. The mean distance from it corrects both results, so that
    # equal elements have exactly their own mean, and no variance.
    wide = call.accumulated(x)
    centre = _mean(call, wide, axes).to(widened(x.dtype)).to(wide.dtype)
    distances = wide - centre
    total = reduce("sum", distances, axes)
    offset = _divide(call, total, _count(x, axes))
    squares = reduce("sum", _squared_size(distances), axes) - (total * offset.conj()).real
    squares, mean = squares.apply("max", 0), centre + offset
    lost = call.tensor(1 if correction is None else correction, squares.dtype)
    freedom = (call.tensor(_count(x, axes), squares.dtype) - lost).apply("max", 0)
    return [reshape(part, call.shape) for part in (squares / freedom, mean)]


@lowers("std_mean.correction")
def _deviation_and_mean(call: AtenCall, *arguments: Any) -> list[Value]:
    variance, mean = _variance_and_mean(call, *arguments)
    return [variance.apply("sqrt"), mean]


lowers("var.correction")(lambda call, *rest: _variance_and_mean(call, *rest)[0])
lowers("std.correction")(lambda call, *rest: _deviation_and_mean(call, *rest)[0])


@lowers("linalg_vector_norm")
def _vector_norm(call: AtenCall, x: Value, order: Any, dims: Dims, *_: Any) -> Value:
    if not isinstance(order, (int, float)):
        raise UnsupportedError("its order is symbolic")
    dtype, axes = widened(call.dtype), _axes(x, dims)
    x = x.to(dtype.to_complex() if x.kind == "complex" else dtype)
    if order == 0:
        norm = reduce("sum", x.ne(0).to(dtype), axes)
    elif _count(x, axes) == 1:
        norm = abs(x)
    elif order == 2:
        norm = reduce("sum", _squared_size(x), axes).apply("sqrt")
    elif math.isinf(order):
        norm = reduce("max" if order > 0 else "min", abs(x), axes)
    else:
        total = reduce("sum", power(abs(x), call.tensor(order, dtype)), axes)
        norm = power(total, call.tensor(1 / order, dtype))
    return reshape(norm, call.shape)


@lowers("trace")
def _trace(call: AtenCall, x: Value) -> Value:
    if x.shape[0] != x.shape[1]:
        side = simplified(sympy.Min(*x.shape))
        x = narrow(narrow(x, 0, 0, side), 1, 0, side)
    return _reduced(call, "sum", view(x, x.shape[:1], [0, 0]))
