"""Moves the equations that give a large value, its *recipe*, to the jaxpr that reads the value.

The compiler says which values to recompute. It plans one jaxpr at a time, so the body of a loop and
the backward of a function each need their own copy of a recipe, and take its small sources.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from jax._src.interpreters.partial_eval import partial_eval_jaxpr_nounits
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Var

from .jaxprs import (
    CALLS,
    Atom,
    JaxprBuilder,
    assemble,
    close,
    free_variables,
    is_plain_call,
    prune,
    rename,
    variables,
)
from .options import Options
from .partition import Marks, ask
from .primitives import shared_p
from .warning import warn_of_fault


def find_marks(
    jaxpr: Jaxpr, options: Options, traits: Callable[[JaxprEqn], list[str]], results: int
) -> Marks:
    """Asks about a joint graph. Its calls keep their own derivatives, so only a copy is inlined.

    A call is recomputed if one of its results is, and is pinned if any part of it is.
    """
    builder, names = JaxprBuilder(lambda _: True), dict[Var, Atom]()
    parts, inner_traits = {}, {}
    for eqn in jaxpr.eqns:
        first = len(builder.eqns)
        builder.copy(eqn, names)
        parts[eqn] = builder.eqns[first:]
        inner_traits.update(dict.fromkeys(parts[eqn], traits(eqn)))
    inputs = [*jaxpr.constvars, *jaxpr.invars, *builder.constants]
    outputs = rename(jaxpr.outvars, names)
    inlined = Jaxpr(
        [], inputs, outputs, builder.eqns, jaxpr.effects, jaxpr.debug_info.with_unknown_names()
    )
    marks = ask(inlined, options, inner_traits.__getitem__, results).marks
    of_value = {var: marks[eqn] for eqn in builder.eqns for var in eqn.outvars}
    return {
        eqn: frozenset().union(
            *(marks[part] & {"pinned", "repeated"} for part in parts[eqn]),
            *(
                of_value.get(var, ())
                for var in variables(rename(eqn.outvars, names))
                if not eqn.effects
            ),
        )
        for eqn in jaxpr.eqns
    }


def find_recipe(values: Sequence[Atom], eqns: Sequence[JaxprEqn], marks: Marks) -> list[JaxprEqn]:
    """Those of `eqns` that are recomputed to give `values`."""
    needed, recipe = set(variables(values)), []
    for eqn in reversed(eqns):
        if "recomputed" in marks.get(eqn, ()) and needed.intersection(eqn.outvars):
            needed.update(variables(eqn.invars))
            recipe.append(eqn)
    return recipe[::-1]


def share(eqns: Sequence[JaxprEqn], shared: Collection[JaxprEqn]) -> list[JaxprEqn]:
    """Passes each result of the `shared` equations through `shared_p`."""
    rewritten = []
    for eqn in eqns:
        if eqn not in shared or eqn.primitive is shared_p:
            rewritten.append(eqn)
            continue
        if (name := CALLS.get(eqn.primitive.name)) in eqn.params:
            body, inner = eqn.params[name], close(eqn.params[name]).jaxpr
            inner = inner.replace(eqns=share(inner.eqns, set(inner.eqns)))
            body = body.replace(jaxpr=inner) if isinstance(body, ClosedJaxpr) else inner
            rewritten.append(eqn.replace(params=eqn.params | {name: body}))
            continue
        results = [Var(var.aval) for var in eqn.outvars]
        rewritten.append(eqn.replace(outvars=results))
        rewritten += [
            eqn.replace(invars=[result], outvars=[var], primitive=shared_p, params={})
            for result, var in zip(results, eqn.outvars, strict=True)
        ]
    return rewritten


class Halves(NamedTuple):
    #: From the known inputs to the known outputs, and then the saved values.
    forward: ClosedJaxpr
    #: From the `kept` inputs, the saved values and the unknown inputs to the unknown outputs.
    backward: ClosedJaxpr
    #: Positions among the known inputs.
    kept: list[int]
    #: Whether each output is unknown.
    unknowns: list[bool]


def split(closed: ClosedJaxpr, unknowns: Sequence[bool], options: Options) -> Halves:
    """JAX's partial evaluation, but the unknown half recomputes the large values that it reads."""
    known, unknown, out_unknowns, _ = partial_eval_jaxpr_nounits(closed, unknowns, False)
    count = out_unknowns.count(False)
    builder = JaxprBuilder(lambda eqn: is_plain_call(eqn, options))
    inputs = known.jaxpr.invars
    given = builder.inline(known, inputs)
    results, residuals, forward = given[:count], given[count:], list(builder.eqns)
    tangents = unknown.jaxpr.invars[len(residuals) :]
    outputs = builder.inline(unknown, [*residuals, *tangents])
    backward = builder.eqns[len(forward) :]

    joint = builder.finish(closed, [*inputs, *tangents], [*results, *outputs]).jaxpr
    later = set(backward)
    try:
        marks = find_marks(joint, options, lambda eqn: ["backward"] * (eqn in later), count)
    except Exception as error:
        warn_of_fault(closed, error)
        marks = {}
    recipe = find_recipe(free_variables(backward, outputs), forward, marks)
    shared = {eqn for eqn in recipe if "repeated" in marks[eqn]}
    backward = [*share(recipe, shared), *backward]

    reads = free_variables(backward, outputs)
    defined = {var for eqn in forward for var in eqn.outvars}
    saved = [var for var in reads if var in defined]
    kept = [place for place, var in enumerate(inputs) if var in reads]
    sources = [*(inputs[place] for place in kept), *saved, *tangents]
    return Halves(
        prune(assemble(closed, builder.constants, inputs, share(forward, shared), results + saved)),
        assemble(closed, builder.constants, sources, backward, outputs),
        kept,
        out_unknowns,
    )
