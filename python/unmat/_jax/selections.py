"""Writes `approx_top_k`, and a sort of which only a short end is read, in terms of `top_k`."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import ClosedJaxpr, JaxprEqn, Var

from .jaxprs import Atom, JaxprBuilder, prune, rename, variables

#: An end is short if it has at most so many elements, and the whole axis is so many times longer.
_LONGEST_END = 256
_LEAST_RATIO = 4


class _Read(NamedTuple):
    """A slice of one result of a sort."""

    eqn: JaxprEqn
    result: int
    #: Whether the result is reversed along the sorted axis before it is sliced.
    is_reversed: bool


def _is_ordered(dtype: Any) -> bool:
    return bool(jnp.issubdtype(dtype, jnp.floating) or jnp.issubdtype(dtype, jnp.integer))


def _first_positions(keys: Array, count: int, *, is_rising: bool, has_nans_first: bool) -> Array:
    """Along the last axis. Ties keep their order, and as in a sort, -0 is 0 and all NaNs tie."""
    if jnp.issubdtype(keys.dtype, jnp.integer):
        return lax.top_k(~keys if is_rising else keys, count)[1]
    # For `top_k`, a NaN is the greatest float, or the least if its sign is set.
    nan = np.array(np.nan if has_nans_first else -np.nan, keys.dtype)
    numbers = jnp.where(keys == 0, 0, -keys if is_rising else keys)
    return lax.top_k(jnp.where(keys != keys, nan, numbers), count)[1]


def _take(x: Array, positions: Array, axis: int) -> Array:
    rows = jnp.moveaxis(x, axis, -1)
    return jnp.moveaxis(jnp.take_along_axis(rows, positions, -1, mode="clip"), -1, axis)


def _approximate_top(x: Array, *, axis: int, count: int, is_max: bool) -> list[Array]:
    """It is exact, as XLA's is on a CPU. JAX leaves the order of ties and NaNs open."""
    keys = jnp.moveaxis(x, axis, -1)
    positions = _first_positions(keys, count, is_rising=not is_max, has_nans_first=False)
    return [_take(x, positions, axis), jnp.moveaxis(positions, -1, axis)]


def _sorted_end(*operands: Array, axis: int, count: int, is_last: bool) -> list[Array]:
    """The first or last elements of a stable sort by the first operand, from that end inwards."""
    keys = jnp.moveaxis(operands[0], axis, -1)
    if is_last:
        backwards = _first_positions(
            jnp.flip(keys, -1), count, is_rising=False, has_nans_first=True
        )
        positions = keys.shape[-1] - 1 - backwards
    else:
        positions = _first_positions(keys, count, is_rising=True, has_nans_first=False)
    return [_take(x, positions, axis) for x in operands]


def _find_reads(sort: JaxprEqn, users: dict[Var, list[JaxprEqn | None]]) -> list[_Read] | None:
    """All that reads the results of `sort`, or None if anything but a slice does."""
    pending = [(var, result, False) for result, var in enumerate(sort.outvars)]
    reads = []
    for var, result, is_reversed in pending:
        for user in users[var]:
            if user is None:
                return None
            name, params = user.primitive.name, user.params
            if name == "slice":
                reads.append(_Read(user, result, is_reversed))
            elif name == "rev" and tuple(params["dimensions"]) == (sort.params["dimension"],):
                pending.append((user.outvars[0], result, not is_reversed))
            else:
                return None
    return reads


def _ranks(read: _Read, axis: int, *, is_last: bool) -> range:
    """How far each element that is read lies from the first or the last of the sort."""
    params, length = read.eqn.params, read.eqn.invars[0].aval.shape[axis]
    ranks = range(length)[:: -1 if read.is_reversed != is_last else 1]
    step = params["strides"][axis] if params["strides"] else 1
    return ranks[params["start_indices"][axis] : params["limit_indices"][axis] : step]


def _cut(end: Array, read: _Read, axis: int, ranks: range) -> Array:
    params, low, high = read.eqn.params, *sorted((ranks[0], ranks[-1]))
    starts, limits = list(params["start_indices"]), list(params["limit_indices"])
    starts[axis], limits[axis] = low, high + 1
    part = lax.slice(end, starts, limits, params["strides"])
    return jnp.flip(part, axis) if ranks.step < 0 else part


def _as_selection(sort: JaxprEqn, reads: Sequence[_Read]) -> Callable[..., list[Array]] | None:
    """A function from the operands of `sort` to the results of `reads`, if those are short."""
    axis, keys = sort.params["dimension"], sort.invars[0].aval
    if sort.params["num_keys"] != 1 or not _is_ordered(keys.dtype):
        return None
    longest = min(_LONGEST_END, keys.shape[axis] // _LEAST_RATIO)
    parts, counts = [], collections.Counter[bool]()
    for read in reads:
        rising = _ranks(read, axis, is_last=False)
        is_last = bool(rising) and rising[0] >= longest
        ranks = _ranks(read, axis, is_last=is_last)
        if not ranks or (count := max(ranks[0], ranks[-1]) + 1) > longest:
            return None
        counts[is_last] = max(counts[is_last], count)
        parts.append((read, is_last, ranks))

    def select(*operands: Array) -> list[Array]:
        ends = {
            is_last: _sorted_end(*operands, axis=axis, count=count, is_last=is_last)
            for is_last, count in counts.items()
        }
        return [
            _cut(ends[is_last][read.result], read, axis, ranks) for read, is_last, ranks in parts
        ]

    return select


def _translation(
    eqn: JaxprEqn, users: dict[Var, list[JaxprEqn | None]]
) -> tuple[Callable[..., list[Array]], Sequence[Var]] | None:
    """A function of the operands of `eqn`, and the variables that its results replace."""
    name, params = eqn.primitive.name, eqn.params
    if name == "approx_top_k" and eqn.outvars[0].aval.size:
        axis = params["reduction_dimension"]
        count, is_max = eqn.outvars[0].aval.shape[axis], params["is_max_k"]
        top = functools.partial(_approximate_top, axis=axis, count=count, is_max=is_max)
        return top, eqn.outvars
    reads = _find_reads(eqn, users) if name == "sort" and eqn.outvars[0].aval.size else None
    if reads and (select := _as_selection(eqn, reads)):
        return select, [read.eqn.outvars[0] for read in reads]
    return None


def _is_on_one_device(eqn: JaxprEqn) -> bool:
    """Inside `shard_map`, or with explicit sharding, types name the axes of a mesh."""
    return all(atom.aval.sharding.mesh.empty for atom in eqn.invars)


def with_top_k(closed: ClosedJaxpr) -> ClosedJaxpr:
    """`closed` is flat."""
    jaxpr = closed.jaxpr
    users: dict[Var, list[JaxprEqn | None]] = collections.defaultdict(list)
    for user in (*jaxpr.eqns, None):
        for var in variables(jaxpr.outvars if user is None else user.invars):
            users[var].append(user)
    found = {eqn: own for eqn in jaxpr.eqns if (own := _translation(eqn, users))}
    found = {eqn: own for eqn, own in found.items() if _is_on_one_device(eqn)}
    if not found:
        return closed
    written = set(jaxpr.eqns)
    builder = JaxprBuilder(lambda eqn: eqn not in written)
    names: dict[Var, Atom] = builder.enter(closed, jaxpr.invars)
    replaced = {var for _, results in found.values() for var in results}
    for eqn in jaxpr.eqns:
        if replaced.isdisjoint(eqn.outvars):
            builder.copy(eqn, names)
        if eqn in found:
            function, results = found[eqn]
            traced = jax.make_jaxpr(function)(*(atom.aval for atom in eqn.invars))
            first = len(builder.eqns)
            given = builder.inline(traced, rename(eqn.invars, names))
            names.update(zip(results, given, strict=True))
            added = builder.eqns[first:]
            builder.eqns[first:] = [each.replace(source_info=eqn.source_info) for each in added]
    return prune(builder.finish(closed, jaxpr.invars, rename(jaxpr.outvars, names)))
