"""Writes an ATen graph as an `unmat.graph`, with one `unmat.host` op for each node.

A `getitem` is no op of its own: it names a result of the op before it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import torch
from torch import fx
from torch._functorch import partitioners
from torch.utils.checkpoint import CheckpointPolicy

from ..._text import Definitions, GraphWriter, Named, tensor_text
from ..graph.halves import forward_nodes
from ..graph.marks import EXACT, is_shared, marks_of
from ..graph.nodes import (
    aten,
    can_take,
    distinct_elements,
    evaluate,
    graph_outputs,
    is_assertion,
    is_getitem,
    is_pure,
    is_view,
    mutates,
    tensors,
)
from ..importer import definition_of
from ..importer.elements import DTYPES, tensor_type
from ..rewrites.composites import composite_traits
from .axes import axes_of, linear_operand

#: Only an op with a definition may have these.
_REGION_MARKS = frozenset(("recomputed", "large", "compiled"))
_RESULTS = "unmat_results"


@dataclass(frozen=True)
class Question:
    """A graph, and where it stands in the user's program."""

    graph: fx.Graph
    #: The keyword of `unmat.graph`. An inference graph has none.
    kind: Literal["", "joint", "half"] = ""
    #: How many of its outputs are the function's results, or None if all are.
    results: int | None = None
    #: Why its results are intermediates of the function, if they are.
    breaks: str | None = None
    #: Whether all its ops run in eager, as in the body of a higher-order op.
    is_eager: bool = False
    #: Whether it is the body of a loop over slabs.
    is_slab: bool = False


def _is_strided(fake: Any) -> bool:
    return isinstance(fake, torch.Tensor) and fake.layout == torch.strided and not fake.is_nested


def _type(fake: Any) -> str:
    if not _is_strided(fake):
        return "none"
    shape = tuple(max(evaluate(size), 0) for size in fake.shape)
    if fake.dtype in DTYPES:
        return tensor_type(shape, fake.dtype)
    return tensor_text(shape, f"i{8 * fake.element_size()}")


class _Results(NamedTuple):
    """What the text says of a node's results. It holds for as long as the node keeps `fake`."""

    fake: Any
    types: list[str]
    distinct: str
    is_cuda: bool


def _describe_results(node: fx.Node) -> _Results:
    given = node.meta.get("val")
    known: _Results | None = node.meta.get(_RESULTS)
    if known and known.fake is given:
        return known
    is_several = node.op == "call_function" and isinstance(given, (tuple, list))
    fakes = (list(given) if is_several else [given]) or [None]
    distinct = ""
    if any(0 in map(evaluate, fake.stride()) for fake in filter(_is_strided, fakes)):
        distinct = f" distinct {[distinct_elements(f) if _is_strided(f) else 0 for f in fakes]}"
    known = node.meta[_RESULTS] = _Results(
        given, list(map(_type, fakes)), distinct, any(fake.is_cuda for fake in tensors(node))
    )
    return known


def _describe_rows(node: fx.Node, has_definition: bool) -> str:
    if not isinstance(node.target, torch._ops.OpOverload):
        return ""
    axes, linear = axes_of(node), None if has_definition else linear_operand(node)
    return ("" if axes is None else f' axes "{axes}"') + (
        "" if linear is None else f" linear {linear}"
    )


def _traits(node: fx.Node, strict: bool) -> Iterator[str]:
    if node.op != "call_function":
        yield "input"
        if node.meta.get("aot_runtime_epilogue_input_mutation"):
            yield "overwritten"
        return
    if is_view(node):
        yield "view"
    if is_assertion(node):
        yield "needed"
    elif not can_take(node) and not is_pure(node):
        yield "write" if mutates(node) and node.all_input_nodes else "ordered"
    # AOTAutograd keeps the old value of an input that the function changes by cloning it.
    is_backup = node.target is aten.clone.default and node.args[0].op == "placeholder"
    if is_backup or node.meta.get("recompute") == CheckpointPolicy.MUST_SAVE:
        yield "kept"
    if partitioners.must_recompute(node):
        yield "checkpoint"
    if node.meta.get(EXACT) and can_take(node):
        yield "exact"
    if is_shared(node):
        yield "shared"
    yield from composite_traits(node, strict)


class HostGraph:
    """The text of one graph. `definitions` has the functions that the graphs share."""

    def __init__(self, question: Question, definitions: Definitions, strict: bool) -> None:
        self.question = question
        #: The node of each op, and last the graph's output.
        self.nodes: list[fx.Node] = []
        #: The `getitem`s of each node that has any.
        self.items: dict[fx.Node, list[fx.Node]] = {}
        self.is_cuda = False
        self._writer, self._strict = GraphWriter(definitions), strict
        #: The values that each node stands for.
        self._values: dict[fx.Node, list[Named]] = {}

        graph = question.graph
        forward = set(forward_nodes(graph)) if question.kind == "joint" else None
        for node in graph.nodes:
            if node.op != "output" and not self._note_item(node):
                is_backward = forward is not None and node not in forward and node.op != "get_attr"
                self._write_op(node, is_backward)
        self.nodes.append(graph.output_node())
        self.text = self._write_graph()

    def _note_item(self, node: fx.Node) -> bool:
        if not is_getitem(node):
            return False
        whole, position = node.args
        if not isinstance(whole, fx.Node) or is_getitem(whole) or not isinstance(position, int):
            return False
        if whole.op != "call_function" or not isinstance(whole.meta.get("val"), (tuple, list)):
            return False
        self.items.setdefault(whole, []).append(node)
        self._values[node] = [self._values[whole][position]]
        return True

    def _list_values(self, nodes: Iterable[object]) -> list[Named]:
        return [each for node in nodes if isinstance(node, fx.Node) for each in self._values[node]]

    def _write_op(self, node: fx.Node, is_backward: bool) -> None:
        _, types, distinct, is_cuda = _describe_results(node)
        self.is_cuda |= is_cuda
        self.nodes.append(node)
        marks = marks_of(node) if self.question.kind == "half" else frozenset()
        is_taken = not self.question.is_eager and can_take(node) and types != ["none"]
        definition = definition_of(node) if is_taken else None
        if not definition:
            marks -= _REGION_MARKS
        rows = "" if self.question.kind == "half" else _describe_rows(node, bool(definition))
        traits = [*_traits(node, self._strict), *["backward"] * is_backward]
        operands = self._list_values(node.all_input_nodes)
        self._values[node] = self._writer.add(
            node.name, definition, operands, types, traits, sorted(marks), distinct + rows
        )

    def _write_graph(self) -> str:
        question = self.question
        outputs = graph_outputs(question.graph)
        results = self._list_values(outputs[: question.results])
        keywords = f"{question.kind}{' passed_on' if question.breaks else ''}"
        return self._writer.text(keywords, len(results), self._list_values(outputs))

    def nodes_of(self, op: int, result: int) -> list[fx.Node]:
        """The nodes that stand for one result of an op."""
        node = self.nodes[op]
        if not isinstance(node.meta.get("val"), (tuple, list)):
            return [node]
        count = len(self._values[node])
        return [item for item in self.items.get(node, ()) if item.args[1] % count == result]
