"""Running reductions. Their gradients flip, scan and flip, which the algebra makes one scan."""

from __future__ import annotations

from ..contractions import emit_contract
from ..generated import iota
from ..movement import emit_surface
from ..program import UnsupportedError
from ..registry import AtenCall, lowers
from ..running_extremes import RunStarts
from ..values import Value, where


def _scan(kind: str, x: Value, dim: int) -> Value:
    if x.rank == 0:
        return x
    if x.kind == "unsigned" and kind in ("max", "min"):
        kind = f"unsigned {kind}"
    return emit_surface(f"scan {kind} {x.name} axis {dim}", [x], x.shape)


def _accumulate(call: AtenCall, combiner: str, x: Value, dim: int) -> Value:
    x = call.accumulated(call.tensor(x))
    if x.rank == 0:
        return x
    return emit_contract(combiner, x.shape, [(x, x.axes)], x.axes, f" scan(i{x.axis(dim)})")[0]


lowers("cumsum")(lambda call, x, dim, _: _accumulate(call, "sum", x, dim))
lowers("cumprod")(lambda call, x, dim, _: _accumulate(call, "product", x, dim))


@lowers("logcumsumexp")
def _log_cumulative_sum_exp(call: AtenCall, x: Value, dim: int) -> Value:
    if x.kind != "float":
        raise UnsupportedError(f"it scans {x.dtype}")
    return _scan("logsumexp", x, dim)


def _running_extreme(call: AtenCall, kind: str, x: Value, dim: int) -> list[Value]:
    """Eager gives the position of the latest element that equals the extreme, or is NaN."""
    extremes = _scan(kind, x, dim)
    if x.rank == 0:
        return [extremes, call.tensor(0, call.dtypes[1])]
    axis = x.axis(dim)
    places = iota(call.builder, x.shape[axis], x.rank - 1 - axis)
    latest = _scan("max", where(x.eq(extremes) | x.ne(x), places, 0), dim)
    return [extremes, RunStarts(latest, axis)]


lowers("cummax")(lambda call, x, dim: _running_extreme(call, "max", x, dim))
lowers("cummin")(lambda call, x, dim: _running_extreme(call, "min", x, dim))
