"""The steps of a jaxpr on a CPU, and the programs of its regions."""

from __future__ import annotations

from dataclasses import dataclass

from jax.extend.core import ClosedJaxpr, JaxprEqn

from .._binding import Program
from .._errors import BudgetError
from .._sizes import format_bytes
from .bodies import enter_bodies
from .importer import import_region
from .jaxprs import is_plain_call, source_line
from .options import Options
from .partition import Answer, HeldValue, Region, ask, count_bytes
from .primitives import call_p


def _is_recomputation(eqn: JaxprEqn) -> bool:
    """Whether it is the backward of a `jax.checkpoint`, which XLA must not merge with forward."""
    return eqn.primitive.name == "remat2" and bool(eqn.params["differentiated"])


def describe(value: HeldValue) -> str:
    """Its size, and why it is held."""
    size = (
        f"a {value.var.aval.str_short()} intermediate takes {format_bytes(count_bytes(value.var))}"
    )
    if value.blamed is None:
        return f"{size}, because it passes from one region to another"
    return f"{size}, because XLA runs {value.blamed.primitive.name} ({source_line(value.blamed)})"


@dataclass(frozen=True)
class Plan:
    #: Flat, and with a `call_p` in each body.
    closed: ClosedJaxpr
    answer: Answer
    options: Options

    @staticmethod
    def of(closed: ClosedJaxpr, options: Options) -> Plan:
        def opens(eqn: JaxprEqn) -> bool:
            if eqn.primitive is call_p or eqn.primitive.name == "jit":
                return is_plain_call(eqn, options)
            return eqn in requested or not _is_recomputation(eqn)

        requested: set[JaxprEqn] = set()
        while True:
            closed = enter_bodies(closed, options, opens)
            answer = ask(closed.jaxpr, options, lambda eqn: ["composite"] * _is_recomputation(eqn))
            requested = {eqn for eqn, marks in answer.marks.items() if marks & {"open", "inspect"}}
            if not requested:
                return Plan(closed, answer, options)

    def held_at(self, step: int) -> list[HeldValue]:
        return [value for value in self.answer.held if step in value.steps]

    def bytes_at(self, step: int) -> int:
        return sum(count_bytes(value.var) for value in self.held_at(step))

    def budget_at(self, step: int) -> int | None:
        """What the held values leave of the budget."""
        budget = self.options.budget
        if budget is None:
            return None
        if (held := self.bytes_at(step)) > budget:
            largest = max(self.held_at(step), key=lambda value: count_bytes(value.var))
            raise BudgetError(
                f"{source_line(largest.source)}: error: intermediates take {format_bytes(held)},"
                f" which exceeds the budget of {format_bytes(budget)}: {describe(largest)}"
            )
        return budget - held

    def text_of(self, region: Region) -> str:
        return import_region(region.eqns, region.inputs, region.outputs, self.answer.marks)

    def program(self, text: str, budget: int | None) -> Program:
        return Program(text, name="<region>", budget=budget, strict=self.options.strict)
