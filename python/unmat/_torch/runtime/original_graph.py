"""One of Dynamo's graphs as the user wrote it, which runs where its compiled form cannot."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch._guards import TracingContext
from torch.autograd import forward_ad
from torch.utils._pytree import tree_leaves

from ..capture.data_dependent.rewriting import name_of
from ..graph.nodes import evaluate
from ..importer import source_line
from .dual_tensors import has_tangent, refuse_tangents
from .fallback import Fallback, is_fault
from .linked_graph import invites_second_run, with_lines

#: With more elements in a value, the ops take longer than the calls to them.
_SMALL_ELEMENTS = 1 << 18


def _versions(inputs: Sequence[Any]) -> list[int]:
    return [x._version for x in inputs if isinstance(x, torch.Tensor) and not x.is_inference()]


class WrittenGraph:
    def __init__(self, module: fx.GraphModule, fallback: Fallback) -> None:
        """Copies the graph of `module`, which compiling then edits."""
        self._module, self._fallback = module, fallback
        self._graph = fx.Graph()
        self._graph.output(self._graph.graph_copy(module.graph, {}))

    @functools.cached_property
    def function(self) -> Callable[..., Any]:
        """Its calls are fewer and cheaper than those of the graph's ATen form."""
        module = fx.GraphModule(self._module, self._graph)
        return with_lines(module, module.forward)

    def is_small(self) -> bool:
        """Whether every value is, with those that nothing reads."""
        values = tree_leaves([node.meta.get("example_value") for node in self._graph.nodes])
        return all(
            not value.is_nested and math.prod(map(evaluate, value.shape)) <= _SMALL_ELEMENTS
            for value in values
            if isinstance(value, torch.Tensor)
        )

    def _first_op(self) -> fx.Node:
        ops = (node for node in self._graph.nodes if node.op != "placeholder" and source_line(node))
        return next(ops, self._graph.output_node())

    def take_over(self, error: Exception) -> None:
        self._fallback.permit(self._first_op(), "this graph", error)

    def behind(self, compiled: Callable[..., Any]) -> Callable[..., Any]:
        """`compiled`, unless its first call fails or a call has dual tensors."""
        makes_duals = any(name_of(node) == "_make_dual" for node in self._graph.nodes)
        current: Callable[..., Any]

        def first_call(*inputs: Any) -> Any:
            nonlocal current
            versions, generator = _versions(inputs), torch.default_generator.clone_state()
            try:
                results = compiled(*inputs)
            except Exception as error:
                may_retry = invites_second_run(error)
                if may_retry is None:  # A second run must not change an input twice.
                    may_retry = _versions(inputs) == versions
                if not may_retry or not is_fault(error) or self._fallback.has_budget:
                    raise
                torch.default_generator.set_state(generator.get_state())
                results = self.function(*inputs)  # If this raises too, the error is the user's.
                self.take_over(error)
                current = self.function
                return results
            if TracingContext.try_get() is None:  # A tracer's call, on fake tensors, shows little.
                current = compiled
            return results

        current = first_call

        def run(*inputs: Any) -> Any:
            if forward_ad._current_level >= 0 and (makes_duals or has_tangent(inputs)):
                if self._fallback.has_budget:
                    refuse_tangents(self._first_op())
                return self.function(*inputs)
            return current(*inputs)

        return run
