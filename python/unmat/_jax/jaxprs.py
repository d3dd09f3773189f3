"""Copies, inlines and prunes jaxprs."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from jax._src import source_info_util
from jax._src.interpreters.partial_eval import lower_jaxpr2
from jax.extend.core import ClosedJaxpr, DebugInfo, Jaxpr, JaxprEqn, Literal, Var, subjaxprs
from jax.interpreters import partial_eval

from .._text import SourceLine
from .primitives import call_p

Atom: TypeAlias = Var | Literal
#: Says whether to inline a call.
Opens: TypeAlias = Callable[[JaxprEqn], bool]

source_info_util.register_exclusion(os.path.dirname(os.path.dirname(__file__)))

#: The primitives that only call a jaxpr, and the parameter that holds it.
CALLS = {
    "jit": "jaxpr",
    "closed_call": "call_jaxpr",
    "eval_jaxpr": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
    "custom_vmap_call": "call",
    "remat2": "jaxpr",
    call_p.name: "jaxpr",
}


def source_line(eqn: JaxprEqn) -> SourceLine:
    """The innermost frame outside JAX and unmat."""
    frame = source_info_util.user_frame(eqn.source_info.traceback)
    return SourceLine(frame.file_name, frame.start_line) if frame else SourceLine("<jaxpr>", 0)


def _located(inner: JaxprEqn, call: JaxprEqn) -> JaxprEqn:
    """An equation of one of JAX's own functions takes the line that calls the function."""
    if source_line(inner).line:
        return inner
    return inner.replace(
        source_info=inner.source_info.replace(traceback=call.source_info.traceback)
    )


def close(jaxpr: Jaxpr | ClosedJaxpr) -> ClosedJaxpr:
    return jaxpr if isinstance(jaxpr, ClosedJaxpr) else ClosedJaxpr(jaxpr, ())


def variables(atoms: Iterable[Atom]) -> list[Var]:
    """Each once, in order."""
    return list(dict.fromkeys(atom for atom in atoms if isinstance(atom, Var)))


def free_variables(eqns: Sequence[JaxprEqn], outputs: Sequence[Atom] = ()) -> list[Var]:
    """Those that `eqns` or `outputs` read, and that `eqns` do not define."""
    defined = {var for eqn in eqns for var in eqn.outvars}
    reads = itertools.chain(*(eqn.invars for eqn in eqns), outputs)
    return [var for var in variables(reads) if var not in defined]


def all_equations(jaxpr: Jaxpr) -> Iterator[JaxprEqn]:
    """With those of its inner jaxprs."""
    yield from jaxpr.eqns
    for inner in subjaxprs(jaxpr):
        yield from all_equations(inner)


def callee(eqn: JaxprEqn) -> tuple[ClosedJaxpr, list[Atom]] | None:
    """The jaxpr and its arguments, if on a CPU `eqn` does nothing but call one."""
    name, params = eqn.primitive.name, eqn.params
    if CALLS.get(name) in params:
        return close(params[CALLS[name]]), eqn.invars
    if name == "cond" and (platforms := params.get("branches_platforms")):
        for branch, names in zip(params["branches"], platforms, strict=True):
            if names is None or "cpu" in names:
                return branch, eqn.invars[1:]
    if name == "custom_linear_solve":
        lengths = params["const_lengths"]
        start = lengths.matvec + lengths.vecmat
        constants = eqn.invars[start : start + lengths.solve]
        solve = params["jaxprs"].solve
        solve = lower_jaxpr2(solve) if solve.jaxpr.is_high else solve
        return solve, [*constants, *eqn.invars[sum(lengths) :]]
    if name == "call_hi_primitive":
        # Such a primitive has its own derivative, and JAX later expands it into ordinary ones.
        inputs = variables(eqn.invars)
        info = DebugInfo(name, name, None, None)
        alone = Jaxpr([], inputs, eqn.outvars, [eqn], eqn.effects, info, is_high=True)
        return lower_jaxpr2(close(alone)), inputs
    return None


def _is_placed(eqn: JaxprEqn) -> bool:
    """Whether it is a `jit` that says where its inputs or results lie."""
    shardings = (*eqn.params.get("in_shardings", ()), *eqn.params.get("out_shardings", ()))
    return any(type(sharding).__name__ != "UnspecifiedValue" for sharding in shardings)


def is_plain_call(eqn: JaxprEqn, options: object) -> bool:
    """Whether inlining `eqn` changes nothing, even under a later transformation."""
    if eqn.primitive is call_p:
        return eqn.params["options"] in (options, type(options)())
    return eqn.primitive.name in ("jit", "closed_call", "eval_jaxpr") and not _is_placed(eqn)


class JaxprBuilder:
    """Collects the equations of a new jaxpr. It inlines the calls for which `opens` holds."""

    def __init__(self, opens: Opens = lambda _: False) -> None:
        self.eqns: list[JaxprEqn] = []
        self.constants: dict[Var, Any] = {}
        self._opens = opens

    def copy(self, eqn: JaxprEqn, names: dict[Var, Atom]) -> None:
        """`names` says what each variable has become, and gains the results of `eqn`."""
        if self._opens(eqn) and (called := callee(eqn)):
            first = len(self.eqns)
            results = self.inline(called[0], rename(called[1], names))
            self.eqns[first:] = [_located(inner, eqn) for inner in self.eqns[first:]]
        else:
            results = [Var(var.aval) for var in eqn.outvars]
            self.eqns.append(eqn.replace(invars=rename(eqn.invars, names), outvars=results))
        names.update(zip(eqn.outvars, results, strict=True))

    def enter(self, closed: ClosedJaxpr, arguments: Sequence[Atom]) -> dict[Var, Atom]:
        """The names with which the equations of `closed` can be copied."""
        names = dict(zip(closed.jaxpr.invars, arguments, strict=True))
        self.constants.update(zip(closed.jaxpr.constvars, closed.consts, strict=True))
        return names

    def inline(self, closed: ClosedJaxpr, arguments: Sequence[Atom]) -> list[Atom]:
        names = self.enter(closed, arguments)
        for eqn in closed.jaxpr.eqns:
            self.copy(eqn, names)
        return rename(closed.jaxpr.outvars, names)

    def finish(
        self, model: ClosedJaxpr, inputs: Sequence[Var], outputs: Sequence[Atom]
    ) -> ClosedJaxpr:
        return assemble(model, self.constants, inputs, self.eqns, outputs)


def rename(atoms: Iterable[Atom], names: dict[Var, Atom]) -> list[Atom]:
    return [names.get(atom, atom) if isinstance(atom, Var) else atom for atom in atoms]


def assemble(
    model: ClosedJaxpr,
    constants: dict[Var, Any],
    inputs: Sequence[Var],
    eqns: Sequence[JaxprEqn],
    outputs: Sequence[Atom],
) -> ClosedJaxpr:
    """A jaxpr with the name of `model`, and those of `constants` that it reads."""
    used = [var for var in free_variables(eqns, outputs) if var in constants]
    effects = {effect for eqn in eqns for effect in eqn.effects}
    info = model.jaxpr.debug_info.with_unknown_names()
    jaxpr = Jaxpr(used, list(inputs), list(outputs), list(eqns), effects, info, model.jaxpr.is_high)
    return ClosedJaxpr(jaxpr, [constants[var] for var in used])


def prune(closed: ClosedJaxpr, outputs: Sequence[bool] | bool = True) -> ClosedJaxpr:
    """Drops the equations that the chosen outputs do not need. It keeps every input."""
    jaxpr, _ = partial_eval.dce_jaxpr(closed.jaxpr, outputs, instantiate=True)
    return ClosedJaxpr(jaxpr, closed.consts)


def flatten(closed: ClosedJaxpr, opens: Opens) -> ClosedJaxpr:
    builder = JaxprBuilder(opens)
    inputs = closed.jaxpr.invars
    return prune(builder.finish(closed, inputs, builder.inline(closed, inputs)))
