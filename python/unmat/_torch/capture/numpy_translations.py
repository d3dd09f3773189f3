"""The NumPy idioms that Dynamo lacks, or for which its result differs from NumPy's.

They are written on `torch._numpy`, as Dynamo's own are. One that raises `NotImplementedError`
breaks the graph, and NumPy then runs it.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch._numpy as tnp
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from .numpy_reversals import note_reversal

_NUMBERS = int, torch.SymInt, float, torch.SymFloat


def _require(condition: Any) -> None:
    if not condition:
        raise NotImplementedError("NumPy handles these arguments")


def _partition_by(sort: Callable[..., Any]) -> Callable[..., Any]:
    """A sorted array is partitioned at every place, and a short slice of it becomes a top-k."""

    def partition(a: Any, kth: Any, axis: int | None = -1, **others: Any) -> Any:
        a = tnp.asarray(a)
        length = a.size if axis is None else a.shape[axis]
        places = kth if isinstance(kth, (tuple, list, range)) else [kth]
        _require(not others and all(isinstance(k, (int, torch.SymInt)) for k in places))
        _require(all(-length <= k < length for k in places))
        return sort(a, axis=axis, kind="stable")

    return partition


def _windows(x: Any, window_shape: Any, axis: Any = None, **others: Any) -> Tensor:
    windows = tnp.asarray(x).tensor
    lengths = window_shape if isinstance(window_shape, (tuple, list)) else [window_shape]
    rank = windows.dim()
    axes = range(rank) if axis is None else axis if isinstance(axis, (tuple, list)) else [axis]
    _require(not others and len(axes) == len(lengths) and all(-rank <= a < rank for a in axes))
    for along, length in zip([a % rank for a in axes], lengths, strict=True):
        _require(isinstance(length, (int, torch.SymInt)) and 0 < length <= windows.shape[along])
        windows = windows.unfold(along, length, 1)
    return windows


def outer(name: str, a: Any, b: Any, **others: Any) -> Any:
    a, b = tnp.asarray(a), tnp.asarray(b)
    _require(others.keys() <= {"dtype"})
    ufunc = FUNCTIONS.get(id(getattr(np, name)), getattr(tnp, name))
    return ufunc(a[(..., *[None] * b.ndim)], b, **others)


def at(name: str, a: Any, indices: Any, b: Any) -> Tensor:
    places = indices if isinstance(indices, tuple) else (indices,)
    _require(all(isinstance(x, Tensor) for x in (a, *places)) and a.dtype != torch.bool)
    terms = tnp.asarray(b).tensor
    _require(torch.can_cast(terms.dtype, a.dtype) and not any(map(torch.is_floating_point, places)))
    # NumPy reads its operands as they were, even if they overlap `a`.
    terms = terms.to(a.dtype, copy=True)
    places = tuple((x if x.dtype == torch.bool else x.long()).clone() for x in places)
    return a.index_put_(places, terms if name == "add" else -terms, accumulate=True)


def _is_exact(value: Any) -> bool:
    """Whether it holds integers or Booleans."""
    if isinstance(value, _NUMBERS):
        return isinstance(value, (int, torch.SymInt))
    return tnp.asarray(value).dtype.kind in "biu"


def _partition_in_place(a: Any, kth: Any, axis: int = -1, **others: Any) -> None:
    tnp.copyto(tnp.asarray(a), _partition_by(tnp.sort)(a, kth, axis, **others))


def _log_sum_exp(a: Any, axis: Any, keepdims: bool = False) -> Tensor:
    _require(a.dtype.kind == "f")
    return torch.logsumexp(a.tensor, tuple(range(a.ndim)) if axis is None else axis, keepdims)


def _widening(total: Callable[..., Any], dtype_position: int = 1) -> Callable[..., Any]:
    """NumPy accumulates Booleans and short integers in 64 bits, unsigned if they are."""

    def accumulate(a: Any, *rest: Any, **others: Any) -> Any:
        a = tnp.asarray(a)
        dtype = rest[dtype_position] if len(rest) > dtype_position else others.get("dtype")
        if dtype is not None or not _is_exact(a):
            return total(a, *rest, **others)
        if a.dtype.kind != "u":
            return total(a.astype("int64"), *rest, **others)
        _require(len(rest) <= dtype_position + 1 and others.get("out") is None)
        return total(a.astype("int64"), *rest, **others).astype("uint64")

    return accumulate


_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "add": _widening(tnp.sum),
    "multiply": _widening(tnp.prod),
    "minimum": tnp.min,
    "maximum": tnp.max,
    "logical_and": tnp.all,
    "logical_or": tnp.any,
    "logaddexp": _log_sum_exp,
}


def reduce(name: str, array: Any, axis: Any = 0, *rest: Any, **others: Any) -> Any:
    _require(name in _REDUCTIONS and not rest and others.keys() <= {"keepdims"})
    array = tnp.asarray(array)
    _require(array.ndim > 0 and array.size > 0 and axis != ())
    return _REDUCTIONS[name](array, axis, **others)


def _skipping_nans(reduction: str) -> Callable[..., Any]:
    def skipping(a: Any, axis: Any = None, *rest: Any, **others: Any) -> Any:
        a = tnp.asarray(a)
        _require(not rest and others.keys() <= {"keepdims"} and axis != ())
        _require(a.dtype.name in ("float32", "float64") and a.size > 0)
        is_number = ~tnp.isnan(a)
        count = tnp.sum(is_number, axis, **others)
        if reduction in ("min", "max"):
            filled = tnp.where(is_number, a, math.inf if reduction == "min" else -math.inf)
            extreme = getattr(tnp, reduction)(filled, axis, **others)
            return tnp.where(count > 0, extreme, math.nan)
        total = tnp.sum(tnp.where(is_number, a, 0.0), axis, **others)
        return total if reduction == "sum" else total / count.astype(a.dtype)

    return skipping


def _is_reversed(part: Any) -> bool:
    return isinstance(part, slice) and isinstance(part.step, (int, torch.SymInt)) and part.step < 0


def _count_axes(part: Any) -> int:
    """How many axes of an array one part of an index selects from. An ellipsis counts as none."""
    if part is None or part is Ellipsis:
        return 0
    if isinstance(part, (slice, torch.SymInt)):
        return 1
    places = tnp.asarray(part)
    return int(places.ndim) if places.dtype.kind == "b" else 1


def _reversing(reverse: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that gives a view with negative strides in NumPy, and a copy here."""

    def reversal(m: Any, *rest: Any, **others: Any) -> Any:
        source = tnp.asarray(m)
        copy = reverse(source, *rest, **others)
        note_reversal(source.tensor, copy.tensor)
        return copy

    return reversal


def _get_item(a: Any, index: Any) -> Any:
    """In NumPy one element is a number, which no later write changes. Dynamo's own is a view."""
    if not isinstance(a, tnp.ndarray):
        return a[index]
    parts = list(index) if isinstance(index, tuple) else [index]
    item = _get_reversed(a, parts) if any(map(_is_reversed, parts)) else a[index]
    is_number = item.ndim == 0 and not any(part is Ellipsis for part in parts)
    return item.copy() if is_number else item


def _get_item_by_method(a: Any, index: Any) -> Any:
    return _get_item(tnp.asarray(a), index)


def _get_reversed(a: Any, parts: list[Any]) -> Any:
    """Dynamo's own misplaces the bounds of a negative step, and its axis after `...` or `None`."""
    axis, elided = 0, a.ndim - sum(map(_count_axes, parts))
    _require(elided >= 0)
    for position, part in enumerate(parts):
        if _is_reversed(part):
            bounds = part.start, part.stop
            _require(all(end is None or isinstance(end, (int, torch.SymInt)) for end in bounds))
            # Element i of an axis is element -1 - i of the flipped axis, whatever the sign of i.
            start, stop = (None if end is None else -1 - end for end in bounds)
            a, parts[position] = _reversing(tnp.flip)(a, axis), slice(start, stop, -part.step)
        axis += elided if part is Ellipsis else _count_axes(part)
    return a[tuple(parts)]


def _set_item(a: Any, index: Any, value: Any) -> None:
    """PyTorch has no view with a negative step to write through."""
    _require(not any(map(_is_reversed, index if isinstance(index, tuple) else [index])))
    tnp.asarray(a)[index] = value


def _as_pair(indices: Callable[..., Any]) -> Callable[..., Any]:
    """As one array, the rows and the columns would both index the first axis."""

    def pair(*args: Any, **kwargs: Any) -> Any:
        both = indices(*args, **kwargs)
        return both[0], both[1]

    return pair


def _divide(a: Any, b: Any, *rest: Any, **others: Any) -> Any:
    if _is_exact(a) and _is_exact(b) and "dtype" not in others:
        a = tnp.asarray(a, dtype="float64")
    return tnp.divide(a, b, *rest, **others)


def _in_floats(ufunc: Callable[..., Any]) -> Callable[..., Any]:
    """For a ufunc that NumPy defines only on floats, to which it converts integers."""

    def converted(*operands: Any, **others: Any) -> Any:
        arrays = [tnp.asarray(x) for x in operands if not isinstance(x, _NUMBERS)]
        if any(map(_is_exact, operands)) and all(map(_is_exact, arrays)):
            _require(not others and len(operands) <= 2)
            is_narrow = arrays and all(map(_is_exact, operands))
            names = [x.dtype.name for x in arrays] if is_narrow else ["float64"]
            wide = np.result_type("float16", *names).name
            operands = tuple(tnp.asarray(x, dtype=wide) for x in operands)
        return ufunc(*operands, **others)

    return converted


def _cube_root(x: Any, *rest: Any, **others: Any) -> Any:
    _require(not rest and not others)
    return tnp.copysign(tnp.cbrt(tnp.abs(x)), x)


def _reciprocal(x: Any, *rest: Any, **others: Any) -> Any:
    _require(not _is_exact(x))
    return tnp.reciprocal(x, *rest, **others)


def _flatten(a: Any, *rest: Any, **others: Any) -> Any:
    """Dynamo's own may give a view, through which a write would reach `a`."""
    return tnp.ravel(a, *rest, **others).copy()


def leave_to_numpy(*args: Any, **kwargs: Any) -> None:
    _require(False)


def _where(condition: Any, *choices: Any) -> Any:
    """Beside integers or another number, PyTorch would round a Python float to 32 bits."""
    numbers = [x for x in choices if isinstance(x, (float, complex, torch.SymFloat))]
    if numbers and sum(map(_is_exact, choices)) + len(numbers) == 2:
        wide = "complex128" if any(isinstance(x, complex) for x in numbers) else "float64"
        choices = tuple(tnp.asarray(x, dtype=wide) for x in choices)
    return tnp.where(condition, *choices)


def _quantile_by(quantile: Callable[..., Any]) -> Callable[..., Any]:
    """Dynamo's own leave an axis of length one when they reduce the whole array."""

    def of_whole(a: Any, q: Any, axis: Any = None, *rest: Any, **others: Any) -> Any:
        _require(not rest)
        result = quantile(a, q, axis, **others)
        is_whole = axis is None and not others.get("keepdims")
        return result.reshape(tnp.asarray(q).shape) if is_whole else result

    return of_whole


def _median(a: Any, *rest: Any, **others: Any) -> Any:
    return _quantile_by(tnp.quantile)(a, 0.5, *rest, **others)


def _histogram(a: Any, *rest: Any, **others: Any) -> Any:
    """Dynamo's own truncates the edges of equal bins if the samples are integers."""
    bins = rest[0] if rest else others.get("bins", 10)
    if _is_exact(a) and isinstance(bins, (int, torch.SymInt)):
        _require(len(rest) < 3 and others.get("weights") is None)
        a = tnp.asarray(a, dtype="float64")
    return tnp.histogram(a, *rest, **others)


def _dot(a: Any, b: Any, *rest: Any, **others: Any) -> Any:
    """Unlike `matmul`, it does not pair the leading axes of its operands."""
    if tnp.asarray(a).ndim < 2 or tnp.asarray(b).ndim < 3:
        return tnp.dot(a, b, *rest, **others)
    _require(not rest and not others and not (_is_exact(a) and _is_exact(b)))
    return tnp.tensordot(a, b, ([-1], [-2]))


def _einsum(*operands: Any, **others: Any) -> Any:
    """For Booleans, NumPy's sum is a disjunction."""
    arrays = [x for x in operands if isinstance(x, Tensor)]
    _require(not arrays or any(x.dtype != torch.bool for x in arrays))
    return tnp.einsum(*operands, **others)


def _tri(*args: Any, **others: Any) -> Any:
    return tnp.tri(*args, **(others if len(args) > 3 else {"dtype": "float64"} | others))


_ONLY_ON_FLOATS = "arctan2", "copysign", "heaviside", "hypot", "logaddexp", "logaddexp2", "rint"
_REVERSALS = "flip", "fliplr", "flipud", "rot90"
_TOTALS = {name: _widening(getattr(tnp, name)) for name in ("cumprod", "cumsum", "prod", "sum")}
_TOTALS["trace"] = _widening(tnp.trace, dtype_position=3)
#: Dynamo's own compute these in 32 bits.
_IN_32_BITS = np.fft.fftfreq, np.fft.rfftfreq, np.geomspace, np.logspace

#: By identity, since Dynamo asks about objects that have no hash.
FUNCTIONS: dict[int, Any] = {
    id(np.argpartition): _partition_by(tnp.argsort),
    id(np.cbrt): _in_floats(_cube_root),
    id(np.divide): _divide,
    id(np.dot): _dot,
    id(np.einsum): _einsum,
    id(np.histogram): _histogram,
    id(np.median): _median,
    id(np.nanmax): _skipping_nans("max"),
    id(np.nanmean): _skipping_nans("mean"),
    id(np.nanmin): _skipping_nans("min"),
    id(np.nansum): _skipping_nans("sum"),
    id(np.partition): _partition_by(tnp.sort),
    id(np.percentile): _quantile_by(tnp.percentile),
    id(np.quantile): _quantile_by(tnp.quantile),
    id(np.reciprocal): _reciprocal,
    id(np.tri): _tri,
    id(np.tril_indices): _as_pair(tnp.tril_indices),
    id(np.tril_indices_from): _as_pair(tnp.tril_indices_from),
    id(np.triu_indices): _as_pair(tnp.triu_indices),
    id(np.triu_indices_from): _as_pair(tnp.triu_indices_from),
    id(np.where): _where,
    id(sliding_window_view): _windows,
    **{id(getattr(np, name)): _in_floats(getattr(tnp, name)) for name in _ONLY_ON_FLOATS},
    **{id(getattr(np, name)): _reversing(getattr(tnp, name)) for name in _REVERSALS},
    **{id(getattr(np, name)): total for name, total in _TOTALS.items()},
    **dict.fromkeys(map(id, _IN_32_BITS), leave_to_numpy),
}

#: Each takes the array first.
METHODS: dict[str, Callable[..., Any]] = {
    "__getitem__": _get_item_by_method,
    "__setitem__": _set_item,
    "argpartition": _partition_by(tnp.argsort),
    "dot": _dot,
    "flatten": _flatten,
    "partition": _partition_in_place,
    **_TOTALS,
}

OPERATORS: dict[Callable[..., Any], Callable[..., Any]] = {
    operator.getitem: _get_item,
    operator.setitem: _set_item,
    operator.truediv: _divide,
}
