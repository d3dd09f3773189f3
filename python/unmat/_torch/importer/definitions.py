"""Imports one node alone, to learn whether it can be, and to show the compiler what it does."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import torch
from torch import fx

from .builder import Builder
from .nodes import lower_node
from .program import UnsupportedError
from .sizes import Hints
from .values import Value

LOWERING_FAILED = "its lowering failed"
_VERDICT = "unmat_verdict"


class _Verdict(NamedTuple):
    #: The fake values of the node and its operands. If one is replaced, the verdict is out of date.
    fakes: list[Any]
    definition: str | None = None
    refusal: str | None = None


def _lower_alone(node: fx.Node, hints: Hints) -> str:
    builder = Builder(hints, lambda size: "%size" if size.is_Symbol else None)
    arguments: dict[fx.Node, Value] = {}
    for read in node.all_input_nodes:
        if isinstance(fake := read.meta.get("val"), torch.Tensor) and not fake.is_nested:
            name = f"%input{len(arguments)}"
            arguments[read] = Value(builder, name, fake.dtype, hints.convert_all(fake.shape))
    lowered = lower_node(builder, node, arguments.__getitem__)
    results = [lowered] if isinstance(lowered, Value) else lowered
    names, types = ", ".join(r.name for r in results), ", ".join(r.type for r in results)
    builder.add(f"return {names} : {types}" if results else "return")
    signature = ", ".join(f"{value.name}: {value.type}" for value in arguments.values())
    return "\n".join([f"({signature}) -> ({types}) {{", *builder.lines, "}"])


def _judge(node: fx.Node) -> _Verdict:
    """The lowerings are the only rule for what is importable."""
    fakes = [each.meta.get("val") for each in (node, *node.all_input_nodes)]
    known: _Verdict | None = node.meta.get(_VERDICT)
    if known and len(known.fakes) == len(fakes) and all(map(operator.is_, known.fakes, fakes)):
        return known
    try:
        traced = Hints(are_exact=True)
        verdict = _Verdict(fakes, _lower_alone(node, traced))
        if traced.has_symbols:
            _lower_alone(node, Hints())
    except UnsupportedError as error:
        verdict = _Verdict(fakes, refusal=str(error))
    except Exception as error:
        # Another version of PyTorch may give an op other arguments, and eager still runs it.
        verdict = _Verdict(fakes, refusal=f"{LOWERING_FAILED}: {error!r}")
    node.meta[_VERDICT] = verdict
    return verdict


def definition_of(node: fx.Node) -> str | None:
    """A function from the tensors that `node` reads to its results, at the traced sizes.

    The text starts after the function's name. `node` is a call, and no `getitem`.
    """
    return _judge(node).definition


def why_not_importable(node: fx.Node) -> str | None:
    """Why `node` must run in eager, or None if a region may hold it.

    Only nodes that give tensors are importable: arithmetic on sizes stays outside, and a region
    reads the `SymInt`s that it needs. A node with several results must be in the same region as
    its `getitem`s. Tensors are on the CPU, a GPU or the meta device.
    """
    if node.op != "call_function":
        return "it is not a call of an op"
    if node.target is operator.getitem:
        return why_not_importable(node.all_input_nodes[0])
    return _judge(node).refusal


def is_importable(node: fx.Node) -> bool:
    """Whether a region may hold `node`, given its op, dtypes, devices and arguments."""
    return why_not_importable(node) is None


def has_failed(node: fx.Node) -> bool:
    """Whether `node` was found not to be importable because of a fault in its lowering."""
    verdict = node.meta.get(_VERDICT)
    return bool(verdict and (verdict.refusal or "").startswith(LOWERING_FAILED))
