"""Asks the compiler about a graph, and reads its answer."""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from torch import fx

from ..._binding import partition
from ..._text import Definitions
from .. import options
from ..graph.marks import marks_of, set_marks
from ..graph.nodes import tensor_inputs
from ..importer import is_backward
from ..options import Options
from .host_graph import HostGraph, Question

#: Regions are chosen for this GPU, whichever one runs them.
_NOMINAL_GPU = "sm_80+cublas"
_CPU = "native"
#: For each value of the option `rest`, the host that the compiler is told of.
_HOSTS = {"auto": "either", "inductor": "fusing", "eager": "eager"}


@dataclass(frozen=True, eq=False)
class Region:
    nodes: list[fx.Node]
    inputs: list[fx.Node]
    #: No output is a view. Eager makes the views, so that they alias their bases.
    outputs: list[fx.Node]


Step: TypeAlias = fx.Node | Region


@dataclass(frozen=True)
class HeldValue:
    node: fx.Node
    #: The steps that give it and that last read it.
    first: int
    last: int
    #: As unmat-c/Partition.h has them.
    reason: str
    blamed: fx.Node | None


@dataclass(frozen=True)
class Rule:
    """How one op runs on a slab."""

    #: The axis along which each tensor operand is cut, or None if it is read whole.
    operands: dict[fx.Node, int | None]
    #: The operands whose slabs the loop makes itself.
    made: frozenset[fx.Node]
    #: The axis of each result, or how it is merged.
    results: list[int | str]


@dataclass(frozen=True)
class LoopOps:
    """What one loop over slabs holds. `SlabLoops.h` has the meaning of each part."""

    rules: dict[fx.Node, Rule]
    remade: frozenset[fx.Node]
    outputs: list[fx.Node]


@dataclass(frozen=True)
class Axis:
    """The loops along one axis, which has `parts` parts at the traced sizes."""

    parts: int
    slab_parts: int
    loops: list[LoopOps]
    exact: list[fx.Node]
    on_host: list[fx.Node]


@dataclass(frozen=True)
class Answer:
    #: The position of the chosen question.
    choice: int
    #: From the placeholders to the output. A joint graph has none.
    steps: list[Step]
    held: list[HeldValue]
    #: Whether it counts on a host that fuses the ops outside the regions.
    fuses: bool = False
    #: The axes to cut into slabs before asking again. The steps are those without that.
    axes: Sequence[Axis] = ()


@functools.lru_cache(maxsize=4)
def _ask(text: str, settings: str) -> Any:
    """AOTAutograd may edit the halves after the cut, so each is asked about twice."""
    return json.loads(partition(text, settings))


@functools.cache
def _parse_marks(text: str) -> frozenset[str]:
    return frozenset(text.split(", ")) - {"none"}


def _read_steps(host: HostGraph, listed: Sequence[Any]) -> tuple[list[Step], list[int]]:
    """The steps, and where each of the compiler's starts among them."""
    positions = {node: position for position, node in enumerate(host.question.graph.nodes)}

    def with_items(op: int) -> list[fx.Node]:
        return [host.nodes[op], *host.items.get(host.nodes[op], ())]

    steps: list[Step] = []
    starts = []
    for step in listed:
        starts.append(len(steps))
        if isinstance(step, int):
            steps += with_items(step)
            continue
        nodes = [node for op in step["ops"] for node in with_items(op)]
        inputs = {read for node in nodes for read in node.all_input_nodes}.difference(nodes)
        outputs = [node for value in step["outputs"] for node in host.nodes_of(*value)]
        steps.append(Region(nodes, sorted(inputs, key=positions.__getitem__), outputs))
    return steps, starts


def _unread_result(host: HostGraph, op: int, result: int) -> fx.Node:
    """A node of no graph's, for a result that takes memory although no `getitem` names it."""
    whole = host.nodes[op]
    node = fx.Graph().call_function(whole.target)
    node.meta.update(val=whole.meta["val"][result], stack_trace=whole.meta.get("stack_trace"))
    return node


def _read_loop(host: HostGraph, listed: Any) -> LoopOps:
    rules = {}
    for op, operands, results in listed["ops"]:
        node = host.nodes[op]
        cuts = dict(zip(tensor_inputs(node), operands, strict=True))
        made = frozenset(read for read, (_, is_made) in cuts.items() if is_made)
        rules[node] = Rule({read: axis for read, (axis, _) in cuts.items()}, made, results)
    outputs = [node for value in listed["outputs"] for node in host.nodes_of(*value)]
    return LoopOps(rules, frozenset(host.nodes[op] for op in listed["remade"]), outputs)


def _read_axis(host: HostGraph, listed: Any) -> Axis:
    """It also marks the gradients that forward could take."""
    loops = [_read_loop(host, loop) for loop in listed["loops"]]
    for node in (node for loop in loops for node in loop.outputs):
        if listed["early"] and is_backward(node):
            set_marks(node, marks_of(node) | {"early"})
    exact, on_host = ([host.nodes[op] for op in listed[key]] for key in ("exact", "on host"))
    return Axis(listed["parts"], listed["slab"], loops, exact, on_host)


def ask(questions: Sequence[Question], given: Options) -> Answer:
    """Marks the nodes of the cheapest of several graphs that compute the same thing."""
    definitions = Definitions()
    hosts = [HostGraph(question, definitions, given.strict) for question in questions]
    is_cuda = any(host.is_cuda for host in hosts)
    settings = {
        "cpu": _NOMINAL_GPU if is_cuda else _CPU,
        "budget": given.budget,
        "host": None if given.budget is not None else _HOSTS[given.rest],
        "strict": int(given.strict),
        "large-bytes": given._large_bytes,
        "everything": int(options.take_everything),
        "slab": int(questions[0].is_slab),
        "slab-parts": options.slab_parts,
    }
    answer = _ask(
        definitions.module(host.text for host in hosts),
        " ".join(f"{name}={value}" for name, value in settings.items() if value is not None),
    )

    host = hosts[answer["choice"]]
    for node, marks in zip(host.nodes[:-1], map(_parse_marks, answer["marks"]), strict=True):
        for each in (node, *host.items.get(node, ())):
            set_marks(each, marks)
    steps, starts = _read_steps(host, answer["steps"])
    held = [
        HeldValue(
            node,
            starts[value["first"]],
            starts[value["last"]],
            value["reason"],
            host.nodes[value["blamed"]] if value["blamed"] >= 0 else None,
        )
        for value in answer["held"]
        for node in host.nodes_of(*value["value"])[:1] or [_unread_result(host, *value["value"])]
    ]
    axes = [_read_axis(host, axis) for axis in answer["axes"]]
    return Answer(answer["choice"], steps, held, answer["fuses"], axes)
