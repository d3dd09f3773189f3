"""Has the bodies of loops and branches planned, each with the recipes of its large operands."""

from __future__ import annotations

from typing import Any, NamedTuple

from jax.extend.core import ClosedJaxpr, JaxprEqn, Var, new_jaxpr_eqn

from .jaxprs import (
    Atom,
    JaxprBuilder,
    Opens,
    assemble,
    close,
    flatten,
    free_variables,
    is_plain_call,
    prune,
    rename,
    variables,
)
from .options import Options
from .primitives import call_p
from .recipes import find_marks, find_recipe, share
from .scans import Counts, shrink_scans
from .selections import with_top_k

#: The primitives whose jaxprs are planned in turn, and the parameters that hold those.
_BODIES = {
    "scan": ("jaxpr",),
    "while": ("cond_jaxpr", "body_jaxpr"),
    "cond": ("branches",),
    "remat2": ("jaxpr",),
    "shard_map": ("jaxpr",),
    "jit": ("jaxpr",),
}


def _planned(body: Any, eqn: JaxprEqn, options: Options) -> Any:
    """A jaxpr of the same kind as `body`, which is one `call_p` of it."""
    if isinstance(body, tuple):
        return tuple(_planned(each, eqn, options) for each in body)
    closed = close(body)
    eqns = closed.jaxpr.eqns
    if not eqns or (len(eqns) == 1 and eqns[0].primitive is call_p):
        return body
    # An output that is an input stays outside, where the rules of a loop look for it.
    defined = {var for each in eqns for var in each.outvars}
    results = [var for var in variables(closed.jaxpr.outvars) if var in defined]
    constants = dict(zip(closed.jaxpr.constvars, closed.consts, strict=True))
    inputs = closed.jaxpr.invars
    params = {"jaxpr": assemble(closed, constants, inputs, eqns, results), "options": options}
    call = new_jaxpr_eqn(
        inputs, results, call_p, params, closed.effects, eqn.source_info, eqns[0].ctx
    )
    wrapped = assemble(closed, constants, inputs, [call], closed.jaxpr.outvars)
    return wrapped if isinstance(body, ClosedJaxpr) else wrapped.jaxpr


def plan_bodies(eqn: JaxprEqn, options: Options) -> JaxprEqn:
    """`eqn`, with each of its jaxprs held by a `call_p`."""
    names = _BODIES.get(eqn.primitive.name, ())
    bodies = {name: _planned(eqn.params[name], eqn, options) for name in names}
    return eqn.replace(params=eqn.params | bodies) if bodies else eqn


class _Invariants(NamedTuple):
    """Operands of a loop or a branch that are the first inputs of a body, and never change."""

    body: str
    start: int
    length: int
    #: The parameter that holds `length`, if there is one.
    counter: str | None


def _invariants(eqn: JaxprEqn) -> list[_Invariants]:
    """From the last operands to the first."""
    name, params = eqn.primitive.name, eqn.params
    if name == "scan":
        return [_Invariants("jaxpr", 0, Counts.of(eqn).invariants, None)]
    if name == "while":
        return [
            _Invariants(
                "body_jaxpr", params["cond_nconsts"], params["body_nconsts"], "body_nconsts"
            ),
            _Invariants("cond_jaxpr", 0, params["cond_nconsts"], "cond_nconsts"),
        ]
    return [_Invariants("branches", 1, len(eqn.invars) - 1, None)] if name == "cond" else []


def _with_recipe(
    body: ClosedJaxpr,
    sources: list[Var],
    recipe: list[JaxprEqn],
    values: list[Atom],
    options: Options,
) -> ClosedJaxpr:
    """`body` with `sources` in place of its first inputs, which it computes as `values`."""
    builder = JaxprBuilder(lambda eqn: is_plain_call(eqn, options))
    inputs = [Var(var.aval) for var in sources]
    names: dict[Var, Atom] = dict(zip(sources, inputs, strict=True))
    for eqn in recipe:
        builder.copy(eqn, names)
    others = body.jaxpr.invars[len(values) :]
    outputs = builder.inline(body, [*rename(values, names), *others])
    return builder.finish(body, [*inputs, *others], outputs)


class _Sinker:
    def __init__(self, closed: ClosedJaxpr, options: Options) -> None:
        self._eqns, self._options = closed.jaxpr.eqns, options
        outputs = len(closed.jaxpr.outvars)
        # The decisions inside a body are found by asking about that body.
        self._marks = find_marks(closed.jaxpr, options, self._traits, outputs)
        self._large = {v for e in self._eqns if "large" in self._marks[e] for v in e.outvars}
        #: The equations of recipes that a decision depends on, in any of their copies.
        self.shared: set[JaxprEqn] = set()

    @staticmethod
    def _traits(eqn: JaxprEqn) -> list[str]:
        return ["smooth"] * bool(_invariants(eqn))

    def _moves(
        self, eqn: JaxprEqn, part: _Invariants
    ) -> tuple[list[Atom], list[JaxprEqn], list[Var]]:
        values = eqn.invars[part.start : part.start + part.length]
        large = [var for var in variables(values) if var in self._large]
        recipe = find_recipe(large, self._eqns, self._marks)
        return values, recipe, free_variables(recipe, values)

    def find_shared(self, eqn: JaxprEqn) -> None:
        for part in _invariants(eqn):
            values, recipe, sources = self._moves(eqn, part)
            given = eqn.params[part.body]
            self.shared.update(each for each in recipe if "pinned" in self._marks[each])
            for body in (given if isinstance(given, tuple) else (given,)) if recipe else ():
                whole = _with_recipe(body, sources, recipe, values, self._options).jaxpr
                marks = find_marks(whole, self._options, lambda _: [], len(whole.outvars))
                copies = zip(recipe, whole.eqns, strict=False)
                self.shared.update(each for each, copy in copies if "pinned" in marks[copy])

    def sink(self, eqn: JaxprEqn) -> JaxprEqn:
        for part in _invariants(eqn):
            values, recipe, sources = self._moves(eqn, part)
            if not recipe:
                continue
            given, arguments = eqn.params[part.body], (sources, share(recipe, self.shared), values)
            params = dict(eqn.params)
            if isinstance(given, tuple):
                params[part.body] = tuple(_with_recipe(b, *arguments, self._options) for b in given)
            else:
                params[part.body] = _with_recipe(given, *arguments, self._options)
            if eqn.primitive.name == "scan":
                params |= Counts.of(eqn)._replace(invariants=len(sources)).as_params(eqn)
            elif part.counter:
                params[part.counter] = len(sources)
            before, after = eqn.invars[: part.start], eqn.invars[part.start + part.length :]
            eqn = eqn.replace(invars=[*before, *sources, *after], params=params)
        return eqn


def _rewrite_loops(closed: ClosedJaxpr, options: Options, opens: Opens) -> ClosedJaxpr:
    """Keeps large values out of the operands and results of the loops in a flat jaxpr."""

    def prepare(body: ClosedJaxpr) -> ClosedJaxpr:
        return _rewrite_loops(flatten(body, opens), options, opens)

    while any(map(_invariants, closed.jaxpr.eqns)):
        sinker, eqns = _Sinker(closed, options), closed.jaxpr.eqns
        for eqn in eqns:
            sinker.find_shared(eqn)
        eqns = share([sinker.sink(eqn) for eqn in eqns], sinker.shared)
        closed = closed.replace(jaxpr=closed.jaxpr.replace(eqns=eqns))
        shrunk = shrink_scans(closed, options, prepare)
        if shrunk is None:
            return prune(closed)
        closed = shrunk
    return closed


def enter_bodies(closed: ClosedJaxpr, options: Options, opens: Opens) -> ClosedJaxpr:
    """Flattens a jaxpr, and has its bodies planned too, with the recipes of their large values."""
    closed = with_top_k(flatten(closed, opens))
    if not any(eqn.primitive.name in _BODIES for eqn in closed.jaxpr.eqns):
        return closed
    closed = _rewrite_loops(closed, options, opens)
    eqns = [plan_bodies(eqn, options) for eqn in closed.jaxpr.eqns]
    return prune(closed.replace(jaxpr=closed.jaxpr.replace(eqns=eqns)))
