"""Lowers `call_p`. On a CPU each region becomes a call through XLA's foreign function interface."""

from __future__ import annotations

import hashlib
import json
import threading
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn, Var, new_jaxpr_eqn
from jax.interpreters import mlir

from .._binding import Call
from .._errors import BudgetError
from .._library import library
from .._sizes import format_bytes
from .._text import SourceLine
from .importer import definition_of
from .jaxprs import Atom, JaxprBuilder, rename, source_line, variables
from .options import Options
from .partition import HeldValue, Region, count_bytes
from .plan import Plan, describe
from .primitives import call_p, region_p, shared_p
from .warning import warn, warn_of_fallback, warn_of_fault

_TARGET = "unmat_region"
#: A large value that is built all the same gets a warning from this size on.
_HUGE_BYTES = 128 << 20
#: For that warning, an opaque op's result is large if it is so many times the size of its operands.
_EXPANSION = 32

#: XLA never says when it has finished with a call, so each lasts as long as the process.
_calls: dict[int, Call] = {}
_registering = threading.Lock()


def _compile(plan: Plan, region: Region, budget: int | None) -> int:
    """The key of the call. It is the same in every process, so that JAX's cache on disk works."""
    text = plan.text_of(region)
    digest = hashlib.sha256(repr((text, budget, plan.options.strict)).encode()).digest()
    key = int.from_bytes(digest[:8], "little") >> 1  # MLIR takes attributes of 63 bits.
    with _registering:
        if key not in _calls:
            shapes = tuple(var.aval.shape for var in region.inputs)
            call = plan.program(text, budget).prepare(shapes)
            call.register_with_xla(key)
            _calls[key] = call
    return key


def _region_equation(region: Region, key: int) -> JaxprEqn:
    last = region.eqns[-1]
    return new_jaxpr_eqn(
        region.inputs, region.outputs, region_p, {"key": key}, set(), last.source_info, last.ctx
    )


def _compile_regions(plan: Plan) -> dict[Region, int]:
    budgets = [plan.budget_at(position) for position in range(len(plan.answer.steps))]
    steps = zip(plan.answer.steps, budgets, strict=True)
    return {step: _compile(plan, step, left) for step, left in steps if isinstance(step, Region)}


def _with_regions(plan: Plan, keys: dict[Region, int]) -> ClosedJaxpr:
    builder, jaxpr = JaxprBuilder(), plan.closed.jaxpr
    names: dict[Var, Atom] = builder.enter(plan.closed, jaxpr.invars)
    for step in plan.answer.steps:
        builder.copy(_region_equation(step, keys[step]) if step in keys else step, names)
    return builder.finish(plan.closed, jaxpr.invars, rename(jaxpr.outvars, names))


def _warn_of_stored(plan: Plan, region: Region, budget: int | None) -> None:
    """Warns of the largest value in a region's workspace, if it is huge."""
    report = json.loads(plan.program(plan.text_of(region), budget).explain(format="json"))
    stored = [tensor for tensor in report["tensors"] if tensor["fate"] == "stored"]
    largest = max(stored, key=lambda tensor: tensor["bytes"], default=None)
    if largest is not None and largest["bytes"] >= _HUGE_BYTES:
        size, where = format_bytes(largest["bytes"]), SourceLine(largest["file"], largest["line"])
        warn(
            where, f"an intermediate of {largest['name']} takes {size}, because {largest['reason']}"
        )


def _is_large_and_built(plan: Plan, value: HeldValue, read: set[Var]) -> bool:
    """`read` holds the inputs of the regions."""
    if "large" in plan.answer.marks[value.source]:
        # XLA may yet fuse a value into an op that has a definition.
        return value.blamed is None or definition_of(value.blamed) is None
    # The compiler does not mark what an opaque op gives, such as the bits of a random mask.
    operands = sum(map(count_bytes, variables(value.source.invars)))
    is_expanded = count_bytes(value.var) >= _EXPANSION * operands
    return is_expanded and value.var in read and definition_of(value.source) is None


def _warn_of_built(plan: Plan, keys: dict[Region, int]) -> None:
    read = {var for region in keys for var in region.inputs}
    large = [value for value in plan.answer.held if _is_large_and_built(plan, value, read)]
    largest = max(large, key=lambda value: count_bytes(value.var), default=None)
    if largest is not None and count_bytes(largest.var) >= _HUGE_BYTES:
        warn(source_line(largest.blamed or largest.source), describe(largest))
    for position, step in enumerate(plan.answer.steps):
        if step in keys and _calls[keys[step]].workspace_bytes() >= _HUGE_BYTES:
            _warn_of_stored(plan, step, plan.budget_at(position))


def _lower_as_written(context: Any, *arguments: Any, jaxpr: ClosedJaxpr, options: Options) -> Any:
    return mlir.core_call_lowering(context, *arguments, name="unmat", call_jaxpr=jaxpr)


def _lower_for_cpu(context: Any, *arguments: Any, jaxpr: ClosedJaxpr, options: Options) -> Any:
    if context.module_context.lowering_parameters.for_export:
        warn_of_fallback(jaxpr, "no other process could run an exported region")
        return _lower_as_written(context, *arguments, jaxpr=jaxpr, options=options)
    try:
        plan = Plan.of(jaxpr, options)
        keys = _compile_regions(plan)
        jaxpr = _with_regions(plan, keys)
    except BudgetError:
        raise
    except Exception as error:
        warn_of_fault(jaxpr, error)
    else:
        _warn_of_built(plan, keys)
    return _lower_as_written(context, *arguments, jaxpr=jaxpr, options=options)


def _lower_region(context: Any, *arguments: Any, key: int) -> Any:
    return jax.ffi.ffi_lowering(_TARGET)(context, *arguments, key=np.uint64(key))


def register() -> None:
    jax.ffi.register_ffi_target(_TARGET, jax.ffi.pycapsule(library().unmatXlaHandler), "cpu")
    mlir.register_lowering(call_p, _lower_as_written)
    mlir.register_lowering(call_p, _lower_for_cpu, platform="cpu")
    # JAX's cache of lowerings ignores the types of results, and one key may serve either sign.
    mlir.register_lowering(region_p, _lower_region, cacheable=False)
    mlir.register_lowering(shared_p, lambda _, value: [value])
