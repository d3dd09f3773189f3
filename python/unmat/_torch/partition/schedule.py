"""Groups the selected nodes into regions, and orders them among the ops that stay in eager.

One walk follows the graph's order. A region stays open, and grows, until something needs its
results, so no path leaves it and comes back. A pure op waits for an open region instead of closing
it. Other ops keep their order.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from torch import fx

from .. import options
from ..graph.nodes import base_of, is_assertion, is_getitem, is_pure, is_view, mutates
from .large_values import is_large, is_recomputed
from .selection import select

#: Marks a node that eager must not compute, since a region does and the bits must agree.
MUST_COMPILE = "unmat_must_compile"


@dataclass(frozen=True, eq=False)
class Region:
    nodes: list[fx.Node]
    inputs: list[fx.Node]
    #: No output is a view. Eager makes the views, so that they alias their bases.
    outputs: list[fx.Node]


Step: TypeAlias = fx.Node | Region


def reads_of(step: Step) -> list[fx.Node]:
    return step.inputs if isinstance(step, Region) else step.all_input_nodes


def results_of(step: Step) -> list[fx.Node]:
    return step.outputs if isinstance(step, Region) else [step]


def _cone(node: fx.Node) -> tuple[list[fx.Node], list[fx.Node]]:
    """`node` with the recomputed nodes that it needs, and the stored nodes that they read."""
    inside = {node: None}
    stored: dict[fx.Node, None] = {}
    stack = [node]
    while stack:
        for read in stack.pop().all_input_nodes:
            if not is_recomputed(read):
                stored[read] = None
            elif read not in inside:
                inside[read] = None
                stack.append(read)
    return list(inside), list(stored)


@dataclass(eq=False)
class _Group:
    """A region that may still grow."""

    #: The nodes that become the region's outputs, if a later step reads them.
    roots: list[fx.Node]
    nodes: set[fx.Node]


class _Scheduler:
    def __init__(self, graph: fx.Graph) -> None:
        self._positions = {node: position for position, node in enumerate(graph.nodes)}
        self._selection = select(graph)
        self._steps: list[fx.Node | _Group] = []
        self._done: set[fx.Node] = set()
        self._waiting: dict[fx.Node, None] = {}
        #: The open group of each root and each large value.
        self._open: dict[fx.Node, _Group] = {}

        roots, eager = self._assign(graph)
        for node in graph.nodes:
            if node.op == "output" or mutates(node):
                self._force(self._unfinished())
            if node in roots:
                self._add_root(node)
            elif node in eager:
                self._add_eager(node)

    def _assign(self, graph: fx.Graph) -> tuple[set[fx.Node], set[fx.Node]]:
        """The nodes that a region must give, and those that eager must compute."""
        roots = set(self._selection.taken)
        eager: set[fx.Node] = set()
        for node in reversed(graph.nodes):
            must_compile = node.meta.get(MUST_COMPILE)
            if not is_recomputed(node):
                if must_compile:
                    results = {node, *filter(is_getitem, node.users)}
                    roots |= results
                    eager -= results
                elif node not in roots:
                    eager.add(node)
            elif any(user in eager for user in node.users):
                reads_large = is_large(node) or any(map(is_large, node.all_input_nodes))
                is_compiled = (reads_large or options.take_everything) and not is_view(node)
                (roots if is_compiled or must_compile else eager).add(node)
        return roots, eager

    def _unfinished(self) -> list[fx.Node]:
        roots = [root for group in dict.fromkeys(self._open.values()) for root in group.roots]
        return sorted([*roots, *self._waiting], key=self._positions.__getitem__)

    def _add_eager(self, node: fx.Node) -> None:
        if not is_pure(node) and not is_assertion(node):
            self._force(node.all_input_nodes)
        self._waiting[node] = None
        self._run_if_ready(node)

    def _run_if_ready(self, node: fx.Node) -> None:
        if self._done.issuperset(node.all_input_nodes):
            del self._waiting[node]
            self._steps.append(node)
            self._done.add(node)

    def _add_root(self, node: fx.Node) -> None:
        if is_getitem(node) and not is_recomputed(node):
            return
        inside, stored = _cone(node)
        self._force(read for read in stored if read in self._waiting)
        results = [node, *(u for u in node.users if is_getitem(u) and not is_recomputed(u))]
        shared = [part for part in inside if is_large(part)]
        others = dict.fromkeys(self._open[n] for n in (*stored, *shared) if n in self._open)

        group = max(others, key=lambda other: len(other.nodes), default=_Group([], set()))
        for other in (*others, _Group(results, {*inside, *results})):
            if other is not group:
                group.roots += other.roots
                group.nodes |= other.nodes
                for member in (*other.roots, *filter(is_large, other.nodes)):
                    self._open[member] = group

    def _force(self, needed: Iterable[fx.Node]) -> None:
        """Closes the groups that `needed` wait for, and runs whatever can then run."""
        stack, seen = list(needed), set()
        while stack:
            node = stack.pop()
            if node in self._done or node in seen:
                continue
            seen.add(node)
            if node in self._waiting:
                stack += node.all_input_nodes
                continue
            group = self._open[node]
            self._steps.append(group)
            self._done.update(group.roots)
            for member in group.nodes:
                self._open.pop(member, None)
            for waiting in list(self._waiting):
                self._run_if_ready(waiting)

    def steps(self) -> list[Step]:
        """Fixes the outputs of each region, from the last step back, and drops dead steps."""
        steps: list[Step] = []
        needed: set[fx.Node] = set()
        for group in reversed(self._steps):
            for step in reversed(list(self._finish(group, needed))):
                steps.append(step)
                needed.update(reads_of(step))
        # A recomputed node may have gone to eager more than once.
        return list(dict.fromkeys(reversed(steps)))

    def _finish(self, group: fx.Node | _Group, needed: set[fx.Node]) -> Iterator[Step]:
        if isinstance(group, fx.Node):
            if group in needed or not is_pure(group):
                yield group
            return
        outputs = sorted(needed.intersection(group.roots), key=self._positions.__getitem__)
        live, nodes = set(outputs), []
        for node in sorted(group.nodes, key=self._positions.__getitem__, reverse=True):
            if node in live:
                nodes.append(node)
                live.update(node.all_input_nodes)
        nodes.reverse()
        if nodes and self._is_worth_compiling(nodes, outputs):
            inputs = sorted(live - group.nodes, key=self._positions.__getitem__)
            yield Region(nodes, inputs, outputs)
        else:
            yield from nodes

    def _is_worth_compiling(self, nodes: list[fx.Node], outputs: list[fx.Node]) -> bool:
        built = {*outputs, *(node.all_input_nodes[0] for node in outputs if is_getitem(node))}
        return options.take_everything or any(
            (node in self._selection.intermediates and base_of(node) not in built)
            or node.meta.get(MUST_COMPILE)
            for node in nodes
        )


def schedule(graph: fx.Graph) -> list[Step]:
    """Every step of a marked graph, from its placeholders to its output."""
    return _Scheduler(graph).steps()
