"""Writes a jaxpr as an `unmat.graph`, and reads the compiler's answer about it."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from jax.extend.core import Jaxpr, JaxprEqn, Var

from .._binding import partition
from .._text import Definitions, GraphWriter, Named
from . import options as settings
from .importer import definition_of, opaque_type
from .importer.movement import IDENTITIES
from .jaxprs import free_variables, variables
from .options import Options
from .primitives import shared_p

#: XLA reads the results of these in place, except where the compiler's option `dense` says.
_VIEWS = ("broadcast_in_dim", "reshape", "squeeze", "transpose", *IDENTITIES)


@dataclass(frozen=True, eq=False)
class Region:
    eqns: list[JaxprEqn]
    outputs: list[Var]

    @functools.cached_property
    def inputs(self) -> list[Var]:
        return free_variables(self.eqns)


Step: TypeAlias = JaxprEqn | Region
Marks: TypeAlias = dict[JaxprEqn, frozenset[str]]


@dataclass(frozen=True)
class HeldValue:
    """An intermediate that is whole in memory between steps."""

    var: Var
    source: JaxprEqn
    #: The positions of the steps during which it is held.
    steps: range
    #: The equation that needs it whole because XLA runs it, if there is one.
    blamed: JaxprEqn | None


@dataclass(frozen=True)
class Answer:
    marks: Marks
    #: A joint graph has none, and neither has one with a composite op to open.
    steps: list[Step]
    held: list[HeldValue]


def count_bytes(var: Var) -> int:
    return 0 if opaque_type(var.aval) == "none" else int(var.aval.size * var.aval.dtype.itemsize)


class _HostGraph:
    """The ops are the jaxpr's inputs, and then its equations."""

    def __init__(self, jaxpr: Jaxpr, traits: Callable[[JaxprEqn], Iterable[str]]) -> None:
        self.inputs = [*jaxpr.constvars, *jaxpr.invars]
        self._definitions = Definitions()
        self._writer = GraphWriter(self._definitions)
        self._values: dict[Var, Named] = {}
        #: The elements that a view has in memory, if that is fewer than it shows.
        self._distinct: dict[Var, int] = {}
        shared = set(variables(e.invars[0] for e in jaxpr.eqns if e.primitive is shared_p))
        for var in self.inputs:
            self._add("input", None, [], [var], ["input"])
        for eqn in jaxpr.eqns:
            self._add_equation(
                eqn, [*traits(eqn), *["shared"] * any(v in shared for v in eqn.outvars)]
            )

    def _add(
        self,
        label: str,
        definition: str | None,
        operands: list[Var],
        results: list[Var],
        traits: list[str],
    ) -> None:
        distinct = self._distinct.get(results[0]) if results else None
        values = self._writer.add(
            label,
            definition,
            [self._values[var] for var in operands],
            [opaque_type(var.aval) for var in results] or ["none"],
            traits,
            clauses="" if distinct is None else f" distinct [{distinct}]",
        )
        self._values.update(zip(results, values, strict=False))

    def _add_equation(self, eqn: JaxprEqn, traits: list[str]) -> None:
        name, operands = eqn.primitive.name, variables(eqn.invars)
        definition = None if "composite" in traits else definition_of(eqn)
        if definition and operands and name in _VIEWS:
            traits.append("view")
            distinct = self._distinct.get(operands[0], math.prod(operands[0].aval.shape))
            if distinct < eqn.outvars[0].aval.size:
                self._distinct[eqn.outvars[0]] = distinct
        self._add(name, definition, operands, eqn.outvars, traits + ["ordered"] * bool(eqn.effects))

    def text(self, keywords: str, results: Sequence[Var], others: Sequence[Var]) -> str:
        outputs = [self._values[var] for var in (*results, *others)]
        return self._definitions.module([self._writer.text(keywords, len(results), outputs)])


def _read(answer: Any, first: int, eqns: Sequence[JaxprEqn]) -> Answer:
    """`first` is the position of the first equation among the ops."""
    marks = [frozenset(text.split(", ")) for text in answer["marks"][first:]]
    steps: list[Step] = []
    starts = []
    for step in answer["steps"]:
        starts.append(len(steps))
        if not isinstance(step, int):
            outputs = [eqns[op - first].outvars[place] for op, place in step["outputs"]]
            steps.append(Region([eqns[op - first] for op in step["ops"]], outputs))
        elif 0 <= step - first < len(eqns):
            steps.append(eqns[step - first])
    held = []
    for value in answer["held"]:
        (op, place), blamed = value["value"], value["blamed"] - first
        if op >= first and eqns[op - first].outvars:
            source, span = (
                eqns[op - first],
                range(starts[value["first"]], starts[value["last"]] + 1),
            )
            reader = eqns[blamed] if 0 <= blamed < len(eqns) else None
            held.append(HeldValue(source.outvars[place], source, span, reader))
    return Answer(dict(zip(eqns, marks, strict=True)), steps, held)


def ask(
    jaxpr: Jaxpr,
    options: Options,
    traits: Callable[[JaxprEqn], Iterable[str]] = lambda _: (),
    forward_results: int | None = None,
) -> Answer:
    """With `forward_results`, the graph is joint, and so many of its outputs are forward's."""
    graph = _HostGraph(jaxpr, traits)
    results, others = variables(jaxpr.outvars[:forward_results]), []
    if forward_results is not None:
        others = variables(jaxpr.outvars[forward_results:])
    text = graph.text("" if forward_results is None else "joint", results, others)
    # XLA fuses, but a region is faster where that leaves it little. Nothing bounds what a fusing
    # host allocates, so under a budget the regions take all that they would from an eager one.
    host = "host=either" if options.budget is None else f"budget={options.budget}"
    flags = f"cpu=native {host} dense=1 strict={options.strict:d}"
    flags += f" everything={settings.take_everything:d}"
    answer = json.loads(partition(text, flags))
    return _read(answer, len(graph.inputs), jaxpr.eqns)
