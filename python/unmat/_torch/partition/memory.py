"""Counts the memory that a scheduled graph takes outside its regions."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass

from torch import fx

from ..._errors import BudgetError
from ..graph.nodes import (
    Symbols,
    base_of,
    describe,
    graph_outputs,
    is_getitem,
    is_view,
    location_of,
    op_name,
    stored_bytes,
)
from ..importer import why_not_importable
from ..options import format_bytes
from ..rewrites.decompositions.support import DECOMPOSITIONS
from .large_values import is_large
from .schedule import Region, Step, reads_of, results_of

#: An intermediate of at least `HUGE_BYTES` gets a warning if it is marked large, or if it has
#: `_MIN_GROWTH` times the bytes of the largest input.
HUGE_BYTES = 128 << 20
_MIN_GROWTH = 4

SAVED = "it is saved for backward"


@dataclass(frozen=True)
class HeldTensor:
    """A tensor that is whole in memory from one step to another."""

    node: fx.Node
    first: int
    last: int
    reason: str

    def __str__(self) -> str:
        size = format_bytes(stored_bytes(self.node))
        return f"{describe(self.node)} takes {size}, because {self.reason}"


def _why_in_eager(node: fx.Node) -> str:
    reason = None if node.target in DECOMPOSITIONS else why_not_importable(node)
    return f"{op_name(node)} runs in eager PyTorch" + (f" ({reason})" if reason else "")


def held_tensors(steps: Sequence[Step], kept: dict[fx.Node, str | None]) -> list[HeldTensor]:
    """The intermediates that `steps` build. `kept` comes from `kept_outputs`."""
    made: dict[fx.Node, int] = {}
    last_read: dict[fx.Node, int] = {}
    eager_readers: dict[fx.Node, fx.Node] = {}
    for position, step in enumerate(steps):
        for base in map(base_of, reads_of(step)):
            last_read[base] = position
            if isinstance(step, fx.Node) and not is_view(step):
                eager_readers.setdefault(base, step)
        for node in results_of(step):
            is_one_tensor = not isinstance(node.meta.get("val"), (tuple, list))
            if node.op == "call_function" and is_one_tensor and not is_view(node):
                made.setdefault(node, position)

    held = []
    for node, first in made.items():
        reason: str | None = "it passes from one region to another"
        if node in kept:
            reason = kept[node]
        elif node in eager_readers and (is_large(node) or isinstance(steps[first], Region)):
            reason = _why_in_eager(eager_readers[node])
        elif not isinstance(steps[first], Region):
            reason = _why_in_eager(node.all_input_nodes[0] if is_getitem(node) else node)
        if reason is not None and stored_bytes(node):
            held.append(HeldTensor(node, first, last_read.get(node, first), reason))
    for position, step in enumerate(steps):
        if isinstance(step, fx.Node):
            reason = f"it is inside {op_name(step)}, which runs in eager PyTorch"
            held += [HeldTensor(t.node, position, position, reason) for t in _held_inside(step)]
    return held


def _held_inside(node: fx.Node) -> list[HeldTensor]:
    """What the bodies of a higher-order op, such as the branches of `cond`, hold at their peak."""
    peaks: list[list[HeldTensor]] = [[]]
    for read in node.all_input_nodes:
        if read.op != "get_attr":
            continue
        body = operator.attrgetter(read.target)(node.graph.owning_module)
        if isinstance(body, fx.GraphModule):
            steps = list(body.graph.nodes)
            held = held_tensors(steps, kept_outputs(body.graph, None, None))
            peaks.append(_at_peak(held, live_bytes(held, len(steps))))
    return max(peaks, key=lambda held: sum(stored_bytes(tensor.node) for tensor in held))


def _at_peak(held: Sequence[HeldTensor], live: Sequence[int]) -> list[HeldTensor]:
    peak = live.index(max(live))
    return [tensor for tensor in held if tensor.first <= peak <= tensor.last]


def kept_outputs(
    graph: fx.Graph, results: int | None, breaks: str | None
) -> dict[fx.Node, str | None]:
    """For each output, the reason why it counts as an intermediate, or None if it does not.

    The outputs after the first `results` are saved for backward, and count. The others count only
    if the graph ends at a graph break, which `breaks` then describes.
    """
    outputs = graph_outputs(graph)
    kept: dict[fx.Node, str | None] = {}
    for position, node in enumerate(outputs):
        if isinstance(node, fx.Node):
            is_result = results is None or position < results
            kept.setdefault(base_of(node), breaks if is_result else SAVED)
    return kept


def live_bytes(held: Sequence[HeldTensor], steps: int, symbols: Symbols | None = None) -> list[int]:
    """The bytes that are held during each step."""
    changes = [0] * (steps + 1)
    for tensor in held:
        size = stored_bytes(tensor.node, symbols)
        changes[tensor.first] += size
        changes[tensor.last + 1] -= size
    for position in range(steps):
        changes[position + 1] += changes[position]
    return changes[:steps]


def over_budget(
    held: Sequence[HeldTensor], steps: int, budget: int, symbols: Symbols
) -> BudgetError:
    live = live_bytes(held, steps, symbols)
    largest = max(_at_peak(held, live), key=lambda tensor: stored_bytes(tensor.node))
    return BudgetError(
        f"{location_of(largest.node)}: error: the graph needs {format_bytes(max(live))},"
        f" over the budget of {format_bytes(budget)}: {largest}"
    )


def huge_tensors(graph: fx.Graph, held: Sequence[HeldTensor]) -> list[HeldTensor]:
    """The tensors that deserve a warning, at most one for each line of the user's code."""
    largest_input = max(map(stored_bytes, graph.find_nodes(op="placeholder")), default=0)
    by_line: dict[str, HeldTensor] = {}
    for tensor in held:
        size = stored_bytes(tensor.node)
        if size >= HUGE_BYTES and (is_large(tensor.node) or size >= _MIN_GROWTH * largest_input):
            by_line.setdefault(location_of(tensor.node), tensor)
    return list(by_line.values())
