"""The rules of `call_p` under JAX's transformations. Each transforms the jaxpr and binds again."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax._src.interpreters.ad import backward_pass, jvp_jaxpr
from jax._src.interpreters.batching import batch_jaxpr2
from jax._src.interpreters.partial_eval import lower_jaxpr2
from jax.extend.core import ClosedJaxpr, JaxprEqn, Var, jaxpr_as_fun
from jax.interpreters import ad, batching, partial_eval

from .._errors import FallbackWarning
from .bodies import enter_bodies
from .jaxprs import all_equations, assemble, is_plain_call, source_line
from .options import Options
from .primitives import call_p, shared_p
from .recipes import split
from .warning import warn, warn_of_fault


def _has_other_values(eqn: JaxprEqn) -> bool:
    """Whether it reads or gives a `jax.Ref`, or a value of a type that the user defined."""
    avals = (atom.aval for atom in (*eqn.invars, *eqn.outvars))
    return any(isinstance(aval, jax.ref.AbstractRef) or aval.is_high for aval in avals)


def stage(function: Callable[[], Any], options: Options) -> Any:
    """Calls `function` as one `call_p`, whose operands are the arrays that it closes over."""
    structures = []

    def leaves() -> Any:
        flat, structure = jax.tree.flatten(function())
        structures.append(structure)
        return flat

    closed = jax.make_jaxpr(leaves)()
    jaxpr = closed.jaxpr
    if other := next(filter(_has_other_values, all_equations(jaxpr)), None):
        message = "this function runs as under jax.jit, because a value in it is not an array"
        warn(source_line(other), message, FallbackWarning)
        results = jaxpr_as_fun(closed)()
    else:
        opened = assemble(closed, {}, jaxpr.constvars, jaxpr.eqns, jaxpr.outvars)
        results = call_p.bind(*closed.consts, jaxpr=opened, options=options)
    return jax.tree.unflatten(structures[0], results)


def _evaluate(*arguments: Any, **params: Any) -> Any:
    if jax.config.jax_debug_nans or jax.config.jax_debug_infs:
        # JAX is running a function again outside `jit`, to find the equation that is at fault.
        closed = params["jaxpr"]
        return jax.core.eval_jaxpr(closed.jaxpr, closed.consts, *arguments)
    with jax.disable_jit(False):
        return jax.jit(functools.partial(call_p.bind, **params))(*arguments)


def _expand(*arguments: Any, jaxpr: ClosedJaxpr, options: Options) -> Any:
    """JAX expands its "high" primitives into ordinary ones before it lowers any."""
    return call_p.bind(*arguments, jaxpr=lower_jaxpr2(jaxpr), options=options)


def _jvp(primals: Any, tangents: Any, *, jaxpr: ClosedJaxpr, options: Options) -> Any:
    # A loop must have its recipes first, or it would carry the cotangent of a large operand.
    try:
        jaxpr = enter_bodies(jaxpr, options, lambda eqn: is_plain_call(eqn, options))
    except Exception as error:
        warn_of_fault(jaxpr, error)
    nonzeros = [type(tangent) is not ad.Zero for tangent in tangents]
    both, has_tangent = jvp_jaxpr(jaxpr, nonzeros, False)
    given = [tangent for tangent in tangents if type(tangent) is not ad.Zero]
    results = call_p.bind(*primals, *given, jaxpr=both, options=options)
    derivatives = iter(results[len(has_tangent) :])
    return results[: len(has_tangent)], [
        next(derivatives) if is_nonzero else ad.Zero(aval.to_tangent_aval())
        for aval, is_nonzero in zip(jaxpr.out_avals, has_tangent, strict=True)
    ]


def _evaluate_partly(trace: Any, *values: Any, jaxpr: ClosedJaxpr, options: Options) -> Any:
    tracers = [trace.to_jaxpr_tracer(value) for value in values]
    known = [tracer.pval.get_known() for tracer in tracers if tracer.is_known()]
    unknown = [tracer for tracer in tracers if not tracer.is_known()]
    if not unknown:
        return call_p.bind(*known, jaxpr=jaxpr, options=options)
    halves = split(jaxpr, [not tracer.is_known() for tracer in tracers], options)
    given = call_p.bind(*known, jaxpr=halves.forward, options=options)
    count = halves.unknowns.count(False)
    operands = [*(known[place] for place in halves.kept), *given[count:], *unknown]
    params = {"jaxpr": halves.backward, "options": options}
    now, later = iter(given), iter(trace.default_process_primitive(call_p, operands, params))
    return [next(later if is_unknown else now) for is_unknown in halves.unknowns]


def _evaluate_partly_in_checkpoint(
    policy: Any, unknowns: Sequence[bool], instantiated: Sequence[bool], eqn: JaxprEqn
) -> Any:
    """The known results are computed now. The later half repeats the call, and saves nothing."""
    closed = eqn.params["jaxpr"]
    halves = split(closed, unknowns, eqn.params["options"])
    results = [var for var, later in zip(eqn.outvars, halves.unknowns, strict=True) if not later]
    unread = [Var(aval) for aval in halves.forward.out_avals[len(results) :]]
    known = eqn.replace(
        invars=[atom for atom, later in zip(eqn.invars, unknowns, strict=True) if not later],
        outvars=[*results, *unread],
        params=eqn.params | {"jaxpr": halves.forward},
        effects=halves.forward.effects,
    )
    pairs = zip(eqn.invars, instantiated, strict=True)
    needed = [atom for atom, is_there in pairs if isinstance(atom, Var) and not is_there]
    return known, eqn, halves.unknowns, [True] * len(eqn.outvars), needed


def _transpose(cotangents: Any, *primals: Any, jaxpr: ClosedJaxpr, options: Options) -> Any:
    return stage(
        lambda: backward_pass(jaxpr.jaxpr, True, jaxpr.consts, primals, cotangents), options
    )


def _batch(axis: Any, values: Any, axes: Any, *, jaxpr: ClosedJaxpr, options: Options) -> Any:
    batched, result_axes = batch_jaxpr2(jaxpr, axis, tuple(axes))
    return call_p.bind(*values, jaxpr=batched, options=options), result_axes


def _prune(outputs: Sequence[bool], *rest: Any) -> tuple[list[bool], JaxprEqn | None]:
    eqn = rest[-1]  # Later versions of JAX first say which references are live.
    closed = eqn.params["jaxpr"]
    jaxpr, inputs = partial_eval.dce_jaxpr(closed.jaxpr, outputs)
    if not any(outputs) and not jaxpr.eqns:
        return [False] * len(eqn.invars), None
    return inputs, eqn.replace(
        invars=[atom for atom, is_used in zip(eqn.invars, inputs, strict=True) if is_used],
        outvars=[var for var, is_used in zip(eqn.outvars, outputs, strict=True) if is_used],
        params=eqn.params | {"jaxpr": ClosedJaxpr(jaxpr, closed.consts)},
        effects=jaxpr.effects,
    )


def register() -> None:
    call_p.def_impl(_evaluate)
    call_p.is_high = lambda *_, jaxpr, options: jaxpr.jaxpr.is_high
    call_p.to_lojax = _expand
    ad.primitive_jvps[call_p] = _jvp
    ad.primitive_transposes[call_p] = _transpose
    batching.fancy_primitive_batchers[call_p] = _batch
    partial_eval.custom_partial_eval_rules[call_p] = _evaluate_partly
    partial_eval.partial_eval_jaxpr_custom_rules[call_p] = _evaluate_partly_in_checkpoint
    partial_eval.dce_rules[call_p] = _prune
    ad.defjvp(shared_p, lambda tangent, _: tangent)
    ad.primitive_transposes[shared_p] = lambda cotangent, _: [cotangent]
    batching.defvectorized(shared_p)
