"""Has a scan stack small values, where it would stack or sum large ones.

JAX differentiates a scan into two, which this module rewrites in two ways:

    forward stacks big[t] = f(small[t]),    forward stacks small[t],
    and backward scans over big             and backward computes f(small[t]) again

    backward carries total += f(small[t])   backward stacks small[t],
                                            and total = vmap(f)(small).sum(0) follows it

The second gives the gradient of a large value that the body closes over. As ever, the compiler says
which values are large, and `f` is their recipe.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
from jax import lax
from jax._src import source_info_util
from jax._src.core import unmapped_leading_aval
from jax.extend.core import ClosedJaxpr, JaxprEqn, Var, jaxpr_as_fun

from .jaxprs import (
    Atom,
    JaxprBuilder,
    assemble,
    flatten,
    free_variables,
    is_plain_call,
    rename,
    variables,
)
from .options import Options
from .partition import Marks
from .recipes import find_marks, find_recipe, share

#: Flattens a body, and rewrites the loops inside it.
Prepare: TypeAlias = Callable[[ClosedJaxpr], ClosedJaxpr]


class Counts(NamedTuple):
    """How many operands and results of each kind a scan has."""

    invariants: int
    carried: int
    scanned: int
    stacked: int

    @staticmethod
    def of(eqn: JaxprEqn) -> Counts:
        if "ft_in" in eqn.params:
            invariants, carried, _ = map(len, eqn.params["ft_in"].unpack())
        else:
            invariants, carried = eqn.params["num_consts"], eqn.params["num_carry"]
        scanned = len(eqn.invars) - invariants - carried
        return Counts(invariants, carried, scanned, len(eqn.outvars) - carried)

    def as_params(self, model: JaxprEqn) -> dict[str, Any]:
        """In later versions of JAX, a scan has trees of its operands in place of their counts."""
        if "ft_in" not in model.params:
            return {"num_consts": self.invariants, "num_carry": self.carried}
        from jax._src import flattree

        invariants, carried, scanned, stacked = map(flattree.nones, self)
        return {
            "ft_in": flattree.pack((invariants, carried, scanned)),
            "ft_out": flattree.pack((carried, stacked)),
        }


class _Carry(NamedTuple):
    """One carried value before the loop, at the start and the end of a step, and after the loop."""

    initial: Atom
    start: Var
    end: Atom
    final: Var


class _Scan:
    """A scan that can be edited. Its body is a flat copy, whose variables no other scan has."""

    def __init__(self, eqn: JaxprEqn, options: Options, prepare: Prepare) -> None:
        self.eqn, self.options, self._prepare = eqn, options, prepare
        self.is_changed = False
        body = prepare(eqn.params["jaxpr"])
        builder, (invariants, carried, _, _) = JaxprBuilder(), Counts.of(eqn)
        inputs = [Var(aval) for aval in body.in_avals]
        outputs = builder.inline(body, inputs)
        self.eqns, self.constants = builder.eqns, builder.constants
        operands = list(zip(inputs, eqn.invars, strict=True))
        #: The operand of each input of the body that never changes, or that is one step's slice.
        self.invariants = dict(operands[:invariants])
        self.scanned = dict(operands[invariants + carried :])
        #: For each stacked result, its slice in the body.
        self.stacked = dict(zip(eqn.outvars[carried:], outputs[carried:], strict=True))
        ends = zip(operands[invariants:], outputs[:carried], eqn.outvars, strict=False)
        self.carries = [_Carry(initial, start, end, final) for (start, initial), end, final in ends]

    def inputs(self) -> list[Var]:
        return [*self.invariants, *(carry.start for carry in self.carries), *self.scanned]

    def outputs(self) -> list[Atom]:
        return [*(carry.end for carry in self.carries), *self.stacked.values()]

    def assemble(
        self, inputs: Sequence[Var], eqns: Sequence[JaxprEqn], outputs: Sequence[Atom]
    ) -> ClosedJaxpr:
        return assemble(self.eqn.params["jaxpr"], self.constants, inputs, eqns, outputs)

    def sources_of(self, recipe: Sequence[JaxprEqn]) -> list[Var]:
        return [var for var in free_variables(recipe) if var not in self.constants]

    def outside(self, var: Var) -> Atom:
        """The invariant that `var` is, or the stack of its values, which may be a new result."""
        if var in self.invariants or var in self.scanned:
            return (self.invariants | self.scanned)[var]
        stack = next((stack for stack, each in self.stacked.items() if each is var), None)
        if stack is None:
            stack = Var(unmapped_leading_aval(self.eqn.params["length"], var.aval))
            self.stacked[stack] = var
        return stack

    def lend(self, recipe: Sequence[JaxprEqn], shared: Collection[JaxprEqn]) -> list[JaxprEqn]:
        """`recipe` for use elsewhere. Both copies of the `shared` equations get the same bits."""
        self.eqns, self.is_changed = share(self.eqns, shared), True
        return share(recipe, shared)

    def replace_scanned(self, builder: JaxprBuilder, names: dict[Var, Atom]) -> None:
        """The body now starts with the equations of `builder`, which give the inputs in `names`."""
        self.scanned = {var: stack for var, stack in self.scanned.items() if var not in names}
        for eqn in self.eqns:
            builder.copy(eqn, names)
        self.eqns, self.is_changed = builder.eqns, True
        self.carries = [each._replace(end=rename([each.end], names)[0]) for each in self.carries]
        self.stacked = dict(zip(self.stacked, rename(self.stacked.values(), names), strict=True))

    @contextlib.contextmanager
    def inner_scans(self) -> Iterator[list[_Scan]]:
        """Those of the body, which then takes their changes."""
        inner = _open_scans(self.eqns, self.options, self._prepare)
        yield list(inner.values())
        self.eqns = [inner[eqn].equation() if eqn in inner else eqn for eqn in self.eqns]
        self.is_changed |= any(scan.is_changed for scan in inner.values())

    def equation(self) -> JaxprEqn:
        if not self.is_changed:
            return self.eqn
        counts = Counts(*map(len, (self.invariants, self.carries, self.scanned, self.stacked)))
        body = self.assemble(self.inputs(), self.eqns, self.outputs())
        initial = [carry.initial for carry in self.carries]
        return self.eqn.replace(
            invars=[*self.invariants.values(), *initial, *self.scanned.values()],
            outvars=[*(carry.final for carry in self.carries), *self.stacked],
            params=self.eqn.params | counts.as_params(self.eqn) | {"jaxpr": body},
        )


def _open_scans(
    eqns: Sequence[JaxprEqn], options: Options, prepare: Prepare
) -> dict[JaxprEqn, _Scan]:
    return {eqn: _Scan(eqn, options, prepare) for eqn in eqns if eqn.primitive.name == "scan"}


def _find_large(marks: Marks) -> set[Var]:
    return {var for eqn, own in marks.items() if "large" in own for var in eqn.outvars}


def _mark_joint(
    joint: ClosedJaxpr, later: Sequence[JaxprEqn], count: int, options: Options
) -> Marks:
    """The `later` equations run apart from the others, which give the first `count` outputs."""
    backward = set(later)
    return find_marks(joint.jaxpr, options, lambda eqn: ["backward"] * (eqn in backward), count)


class _Route:
    """How values get from the jaxpr of one scan to that of a later one. Here they are one jaxpr."""

    def origin(self, operand: Atom) -> Atom | None:
        """What a value of the later jaxpr is in the earlier one, if it comes from there."""
        return operand

    def pass_on(self, value: Atom) -> Atom:
        """Makes a value of the earlier jaxpr one of the later."""
        return value


class _Inwards(_Route):
    """Extends `outer` into the body of `scan`, by way of its invariants."""

    def __init__(self, outer: _Route, scan: _Scan) -> None:
        self._outer, self._scan = outer, scan

    def origin(self, operand: Atom) -> Atom | None:
        is_invariant = isinstance(operand, Var) and operand in self._scan.invariants
        return self._outer.origin(self._scan.invariants[operand]) if is_invariant else None

    def pass_on(self, value: Atom) -> Atom:
        var = Var(value.aval)
        self._scan.invariants[var], self._scan.is_changed = self._outer.pass_on(value), True
        return var


class _Pair(_Route):
    """From the body of one scan to that of a later one, which may scan over what it stacks."""

    def __init__(self, outer: _Route, first: _Scan, second: _Scan) -> None:
        self._outer, self._first, self._second = outer, first, second
        #: For each input of the second body that the first body gives, what it is there.
        self._slices = self._find_stacks(second.scanned)

    def _find_stacks(self, operands: dict[Var, Atom]) -> dict[Var, Atom]:
        stacked = self._first.stacked
        origins = {var: self._outer.origin(operand) for var, operand in operands.items()}
        return {
            var: stacked[x] for var, x in origins.items() if isinstance(x, Var) and x in stacked
        }

    def origin(self, operand: Atom) -> Atom | None:
        return self._slices.get(operand) if isinstance(operand, Var) else None

    def pass_on(self, value: Atom) -> Atom:
        first, second = self._first, self._second
        if not isinstance(value, Var):
            return value
        var = Var(value.aval)
        operands = second.invariants if value in first.invariants else second.scanned
        operands[var] = self._outer.pass_on(first.outside(value))
        first.is_changed = second.is_changed = True
        return var

    def rewrite(self) -> None:
        first, second = self._first, self._second
        # JAX gives a scan of its own to the part of an inner one that the outer does not change.
        if self._find_stacks(second.invariants):
            with second.inner_scans() as later:
                for each in later:
                    _Pair(_Inwards(self._outer, second), first, each).rewrite()
        if self._slices:
            with first.inner_scans() as earlier, second.inner_scans() as later:
                for scans in itertools.product(earlier, later):
                    _Pair(self, *scans).rewrite()
            self._recompute_slices()

    def _mark(self) -> Marks:
        first, second = self._first, self._second
        builder, names = JaxprBuilder(), dict(self._slices)
        for eqn in second.eqns:
            builder.copy(eqn, names)
        results = [carry.end for carry in first.carries]
        joint = first.assemble(
            [*first.inputs(), *second.inputs(), *second.constants],
            [*first.eqns, *builder.eqns],
            [*results, *rename(second.outputs(), names)],
        )
        return _mark_joint(joint, builder.eqns, len(results), first.options)

    def _recompute_slices(self) -> None:
        """Has the second scan compute the slices that are large."""
        first, marks = self._first, self._mark()
        large = _find_large(marks)
        moved = {var: x for var, x in self._slices.items() if isinstance(x, Var) and x in large}
        if not moved:
            return
        recipe = find_recipe(list(moved.values()), first.eqns, marks)
        # Any other reader of the stack may give something that these slices are compared with.
        recipe = first.lend(recipe, set(recipe))
        builder = JaxprBuilder()
        names = {source: self.pass_on(source) for source in first.sources_of(recipe)}
        for eqn in recipe:
            builder.copy(eqn, names)
        self._second.constants |= first.constants
        self._second.replace_scanned(builder, {var: names[x] for var, x in moved.items()})


def _find_sum(scan: _Scan, carry: _Carry) -> dict[JaxprEqn, Var]:
    """The additions that lead from the start of `carry` to its end, each with its other term.

    There are none if anything else reads a partial sum.
    """
    atoms = [*(atom for eqn in scan.eqns for atom in eqn.invars), *scan.outputs()]
    reads = Counter(atom for atom in atoms if isinstance(atom, Var))
    additions, total = {}, carry.start
    for eqn in scan.eqns:
        operands = variables(eqn.invars)
        if total not in operands:
            continue
        is_sum = eqn.primitive.name in ("add", "add_any") and len(operands) == 2
        if not is_sum or reads[total] > 1 or operands[0].aval.shape != operands[1].aval.shape:
            return {}
        operands.remove(total)
        additions[eqn], total = operands[0], eqn.outvars[0]
    return additions if total is carry.end and reads[total] == 1 else {}


def _trace(function: Callable[..., Any], inputs: Sequence[Atom], at: JaxprEqn) -> ClosedJaxpr:
    with at.ctx.manager, source_info_util.user_context(at.source_info.traceback):
        return jax.make_jaxpr(function)(*(atom.aval for atom in inputs))


def _sum_over_steps(scan: _Scan, recipe: Sequence[JaxprEqn], terms: Sequence[Var]) -> ClosedJaxpr:
    """From the sources of `recipe`, as they are outside `scan`, to the sum of all `terms`."""
    sources, length = scan.sources_of(recipe), scan.eqn.params["length"]
    axes = [None if var in scan.invariants else 0 for var in sources]
    step = jaxpr_as_fun(scan.assemble(sources, recipe, terms))

    def total(*stacks: Any) -> Any:
        stacked = jax.vmap(step, tuple(axes), axis_size=length)(*stacks)
        return functools.reduce(lax.add, [lax.reduce_sum(each, [0]) for each in stacked])

    inputs = [
        var if axis is None else Var(unmapped_leading_aval(length, var.aval))
        for var, axis in zip(sources, axes, strict=True)
    ]
    return _trace(total, inputs, scan.eqn)


def _postpone_sum(scan: _Scan, carry: _Carry, after: JaxprBuilder) -> None:
    """If `carry` only sums large terms, and is large as a sum of stacks, `after` takes that sum."""
    additions = _find_sum(scan, carry)
    if not additions:
        return
    terms, others = list(additions.values()), [eqn for eqn in scan.eqns if eqn not in additions]
    results = [atom for atom in scan.outputs() if atom is not carry.end]
    joint = scan.assemble(scan.inputs(), [*others, *additions], [*results, carry.end])
    marks = _mark_joint(joint, list(additions), len(results), scan.options)
    if not _find_large(marks).issuperset(terms):
        return
    recipe = find_recipe(terms, others, marks)
    trial = _sum_over_steps(scan, recipe, terms).jaxpr
    if trial.outvars[0] not in _find_large(find_marks(trial, scan.options, lambda _: [], 1)):
        return

    scan.eqns = others
    scan.carries = [each for each in scan.carries if each is not carry]
    recipe = scan.lend(recipe, {eqn for eqn in recipe if "repeated" in marks[eqn]})
    operands = [scan.outside(var) for var in scan.sources_of(recipe)]
    (total,) = after.inline(_sum_over_steps(scan, recipe, terms), operands)
    after.eqns.append(
        next(iter(additions)).replace(invars=[carry.initial, total], outvars=[carry.final])
    )


def shrink_scans(closed: ClosedJaxpr, options: Options, prepare: Prepare) -> ClosedJaxpr | None:
    """The flat jaxpr `closed` with both rewrites, or None if neither applies."""
    eqns = closed.jaxpr.eqns
    scans = _open_scans(eqns, options, prepare)
    for first, second in itertools.combinations(scans.values(), 2):
        _Pair(_Route(), first, second).rewrite()
    builder = JaxprBuilder()
    for eqn in eqns:
        position = len(builder.eqns)
        if scan := scans.get(eqn):
            for carry in list(scan.carries):
                _postpone_sum(scan, carry, builder)
        builder.eqns.insert(position, scan.equation() if scan else eqn)
    if not any(scan.is_changed for scan in scans.values()):
        return None
    builder.enter(closed, closed.jaxpr.invars)
    whole = builder.finish(closed, closed.jaxpr.invars, closed.jaxpr.outvars)
    return flatten(whole, lambda eqn: is_plain_call(eqn, options))
