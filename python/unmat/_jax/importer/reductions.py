"""Products, reductions, scans and selections."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import dtypes, lax

from .function import Element, Function, Tensor, UnsupportedError
from .pointwise import converted, pointwise
from .scalars import apply, cast, compare, select


def _dot(f: Function, result: Tensor, lhs: Tensor, rhs: Tensor, **params: Any) -> Tensor:
    if isinstance(params["precision"], (lax.DotAlgorithm, lax.DotAlgorithmPreset)):
        raise UnsupportedError("it names an algorithm")
    # JAX converts operands of different kinds, such as a mask and floats, to the result's type.
    is_promoted = lhs.kind != rhs.kind and result.dtype == dtypes.result_type(lhs.dtype, rhs.dtype)
    if not is_promoted and any(
        x.kind != result.kind or x.dtype.itemsize > result.dtype.itemsize for x in (lhs, rhs)
    ):
        raise UnsupportedError("its result cannot hold its operands")
    (left_summed, right_summed), (left_batch, right_batch) = params["dimension_numbers"]
    # The loops are the result's axes, and then the summed ones.
    left = [*left_batch, *(a for a in lhs.axes if a not in (*left_batch, *left_summed))]
    right = [a for a in rhs.axes if a not in (*right_batch, *right_summed)]
    extents = [*result.shape, *(lhs.shape[axis] for axis in left_summed)]
    left_loops = [*left, *[None] * len(right), *left_summed]
    right_loops = [*right_batch, *[None] * (len(left) - len(left_batch)), *right, *right_summed]
    reads = [
        (converted(f, x, result.dtype), [loops.index(axis) for axis in x.axes])
        for x, loops in ((lhs, left_loops), (rhs, right_loops))
    ]
    return f.contract("sum", extents, reads, result.axes)[0]


def _reduce(
    combiner: str, kinds: str, f: Function, result: Tensor, x: Tensor, **params: Any
) -> Tensor:
    if x.kind not in kinds:
        raise UnsupportedError(f"it reduces {x.dtype}")
    kept = [axis for axis in x.axes if axis not in params["axes"]]
    return converted(f, f.contract(combiner, x.shape, [(x, x.axes)], kept)[-1], result.dtype)


def _scan(
    combiner: str, kinds: str, f: Function, _: Tensor, x: Tensor, *, axis: int, reverse: bool
) -> Tensor:
    if x.kind not in kinds:
        raise UnsupportedError(f"it scans {x.dtype}")
    if combiner == "logsumexp":
        op = f"unmat.scan logsumexp {x.name} axis {axis}{' reversed' * reverse}"
        return f.surface(op, [x], x.shape)
    clause = f"scan(i{axis}){' reversed' * reverse}"
    return f.contract(combiner, x.shape, [(x, x.axes)], x.axes, clause)[0]


def _flip_negative(f: Function, bits: Element) -> Element:
    """Turns the bits of a float into an integer that is ordered as the float is, and back."""
    flipped = apply(f, "xor", bits, f.constant(np.iinfo(bits.dtype).max, bits.dtype))
    return select(f, compare(f, "lt", bits, 0), flipped, bits)


def _top(
    f: Function, _: Tensor, x: Tensor, *, k: int, axis: int = -1, **__: Any
) -> Sequence[Tensor]:
    """XLA orders floats by their bits: a NaN with its sign set is the least, and -0 is below 0."""
    keys, integer = x, np.dtype(f"i{x.dtype.itemsize}")
    if x.kind == "f":
        keys = pointwise(f, lambda each: _flip_negative(f, cast(f, "bitcast", each, integer)), x)
    kept = [len(x.shape) if each == x.axes[axis] else each for each in x.axes]
    slot = f"slot(i{len(x.shape)})"
    values, positions = f.contract("largest", [*x.shape, k], [(keys, x.axes)], kept, slot)
    if x.kind == "f":
        values = pointwise(
            f, lambda key: cast(f, "bitcast", _flip_negative(f, key), x.dtype), values
        )
    return [values, converted(f, positions, np.dtype("int32"))]


_REDUCTIONS = {
    "reduce_sum": ("sum", "fciu"),
    "reduce_prod": ("product", "fciu"),
    "reduce_max": ("max", "fiub"),
    "reduce_min": ("min", "fiub"),
    "reduce_or": ("sum", "b"),
    "reduce_and": ("product", "b"),
    "argmax": ("argmax", "fiub"),
    "argmin": ("argmin", "fiub"),
}
_SCANS = {
    "cumsum": ("sum", "fciu"),
    "cumprod": ("product", "fiu"),
    "cummax": ("max", "fiu"),
    "cummin": ("min", "fiu"),
    "cumlogsumexp": ("logsumexp", "f"),
}
RULES: dict[str, Callable[..., Any]] = {
    "dot_general": _dot,
    "top_k": _top,
    **{name: functools.partial(_reduce, *how) for name, how in _REDUCTIONS.items()},
    **{name: functools.partial(_scan, *how) for name, how in _SCANS.items()},
}
