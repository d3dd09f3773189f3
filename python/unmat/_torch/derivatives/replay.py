"""One of Dynamo's graphs as a program that can run again, or the reason why it cannot."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch._dispatch.python import enable_python_dispatcher

from ..._errors import BudgetError
from ..capture.data_dependent.rewriting import example, name_of
from ..deferred.calls import State
from ..graph.nodes import Symbols, location_of
from ..importer import source_line
from ..options import Options
from ..runtime.fallback import Fallback
from ..runtime.warning import warn
from .effects import Effects, is_statistic
from .forms import copy_of, drop_unused, shift_levels, take_floats, with_forms
from .noise import Noise, Redrawing
from .own_gradients import obstacle_in
from .programs import Program, is_transformed
from .transforms import End, replaced, tracked, vjp


def takes_gradients(graph: fx.Graph) -> bool:
    return bool(graph.find_nodes(op="call_function", target=torch.autograd.grad))


def _nodes_of(module: fx.GraphModule, graph: fx.Graph) -> Iterator[tuple[fx.GraphModule, fx.Node]]:
    """Those of `graph` and of the bodies that it calls, each with the module that has its own."""
    for node in graph.nodes:
        yield module, node
        body = getattr(module, node.target, None) if node.op == "get_attr" else None
        if isinstance(body, fx.GraphModule):
            yield from _nodes_of(body, body.graph)


class Replay:
    """It costs a copy of the graph, until a derivative is asked for."""

    def __init__(self, module: fx.GraphModule, given: Options, fallback: Fallback) -> None:
        self._module, self._given, self._fallback = module, given, fallback
        self._graph, self.state = copy_of(module.graph), State.current()
        self._depth = torch._C._functorch.get_dynamic_layer_stack_depth()
        inputs = self._graph.find_nodes(op="placeholder")
        self._examples = list(map(example, inputs))
        #: The random ops of the compiled graph. Their draws may follow the inputs of a second run.
        self.noise = Noise(fx.Graph(), hashes_sizeable=False)
        #: The positions of the inputs that a second run may take with any values.
        self.statistics = [position for position, node in enumerate(inputs) if is_statistic(node)]
        #: The positions of the inputs that need a gradient at the time of a call.
        self.variables = [
            n for n, x in enumerate(self._examples) if getattr(x, "requires_grad", False)
        ]
        #: The positions of the inputs that autograd has computed and the graph overwrites. A second
        #: run overwrites copies, and gives those after its results.
        self.overwritten = [
            n for n in self.variables if self._examples[n]._version and self._examples[n].grad_fn
        ]
        self._tracked = self.variables if takes_gradients(self._graph) else []
        ops = (node for node in self._graph.nodes if node.op != "placeholder" and source_line(node))
        self.where = next(ops, self._graph.output_node())
        self._effects: Effects | None = None

    @functools.cached_property
    def _edited(self) -> tuple[Callable[..., Any], list[int]]:
        graph = copy_of(self._graph)
        drop_unused(graph)
        floats = take_floats(graph)
        shift_levels(graph, self._depth)
        module = with_forms(self._module, graph)

        def interpret(*inputs: Any) -> Any:
            """An interpreter passes each node's line on to what is traced from it."""
            interpreter = fx.Interpreter(module)
            interpreter.extra_traceback = False
            return interpreter.run(*inputs)

        return interpret, floats

    def _with_floats(self, inputs: Sequence[Any]) -> list[Any]:
        floats = self._edited[1]
        return replaced(inputs, floats, [inputs[position].item() for position in floats])

    def with_spare_statistics(self, inputs: Sequence[Any]) -> list[Any]:
        spare = [inputs[position].clone() for position in self.statistics]
        return replaced(inputs, self.statistics, spare)

    def with_spare_overwritten(self, inputs: Sequence[Any]) -> list[Any]:
        with torch.enable_grad():
            spare = [inputs[position].clone() for position in self.overwritten]
        return replaced(inputs, self.overwritten, spare)

    def symbols(self, inputs: Sequence[Any]) -> Symbols:
        """The values that the graph's symbolic sizes have in a call with `inputs`."""
        pairs: list[tuple[Any, Any]] = []
        for fake, x in zip(self._examples, inputs, strict=True):
            is_tensor = isinstance(fake, Tensor) and not fake.is_nested
            pairs += zip(fake.shape, x.shape, strict=True) if is_tensor else [(fake, x)]
        return {fake.node.expr: x for fake, x in pairs if isinstance(fake, torch.SymInt)}

    def _run_graph(self, inputs: Sequence[Any]) -> Sequence[Any]:
        def run(*own: Any) -> Sequence[Any]:
            spare = self.with_spare_overwritten(own)
            with self.state.applied():
                return *self._edited[0](*spare), *(spare[n] for n in self.overwritten)

        spared = self.with_spare_statistics(inputs)
        return tracked(run, self._tracked, spared) if self._tracked else run(*spared)

    def _run(self, *arguments: Any) -> Sequence[Any]:
        inputs, draws = arguments[: len(self._examples)], arguments[len(self._examples) :]
        if not draws:
            return self._run_graph(inputs)
        # The Python dispatcher turns dropout into the op that the first run was traced with.
        with enable_python_dispatcher(), Redrawing(self.noise, draws) as redrawing:
            results = self._run_graph(inputs)
        if redrawing.left:
            raise RuntimeError("its first run drew more random numbers")
        return results

    @functools.cached_property
    def _program(self) -> Program:
        return Program(self._run, self._given, self._fallback, self.where)

    @functools.cached_property
    def _names(self) -> set[str]:
        return {name_of(node) for _, node in _nodes_of(self._module, self._graph)}

    @functools.cached_property
    def _obstacle_in_graph(self) -> str | None:
        for module, node in _nodes_of(self._module, self._graph):
            if obstacle := obstacle_in(module, node):
                return obstacle
        return "it makes dual tensors" if self._makes_duals_for_caller() else None

    @functools.cached_property
    def obstacle_to_transforms(self) -> str | None:
        """Why the graph has derivatives in reverse mode alone."""
        if "autograd_function_apply" in self._names:
            return "it calls a custom autograd.Function"
        return "it puts a hook on a tensor" if "register_hook" in self._names else None

    def obstacle(self, inputs: Sequence[Any]) -> str | None:
        """Why a second run would not have the same results and derivatives.

        `inputs` ends with the draws.
        """
        if self._obstacle_in_graph:
            return self._obstacle_in_graph
        if self._effects is None:
            try:
                self._effects = Effects(self._run, self._with_floats(inputs))
            except Exception as error:
                return f"it cannot be traced again ({type(error).__name__}: {error})"
        if self._effects.is_random:
            return "it draws random numbers"
        return "it overwrites an input" if self._effects.writes_input else None

    def _makes_duals_for_caller(self) -> bool:
        return "_make_dual" in self._names and "_enter_dual_level" not in self._names

    def pull_back(
        self, inputs: Sequence[Any], wanted: Sequence[int], cotangents: dict[End, Tensor]
    ) -> Sequence[Tensor]:
        program = self._program.derived(vjp, tuple(wanted), tuple(cotangents))
        return tuple(program.run(*self._with_floats(inputs), *cotangents.values()))

    def _obstacle_to_standing_in(self, inputs: Sequence[Any]) -> str | None:
        """Why the program cannot take the place of the first run either."""
        if self.noise.draws:
            return "it draws random numbers"
        if self.overwritten:
            return "it overwrites an input"
        if obstacle := self.obstacle_to_transforms or self.obstacle(inputs):
            return obstacle
        modes = self._graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled)
        settings = [node.args[0] for node in modes]
        needs_gradients = any(getattr(x, "requires_grad", False) for x in inputs)
        turns_them_on = needs_gradients and any(settings) and not self.state.has_gradients
        if self.statistics or turns_them_on or settings[-1:] == [not self.state.has_gradients]:
            return "it changes an input or the gradient mode"
        if self._effects and not self._effects.has_fresh_results:
            return "a result is a number, or shares memory with another tensor"
        return None

    def transformed(self, eager: Callable[..., Any]) -> Callable[..., Any]:
        """The graph as a function that takes dual tensors, and runs under `torch.func`."""

        def run(*inputs: Any) -> Any:
            obstacle = self._obstacle_to_standing_in(inputs)
            if obstacle is None:
                return self._program.run(*self._with_floats(inputs))
            message = f"this graph runs in eager in forward mode and torch.func, because {obstacle}"
            if self._fallback.has_budget:
                raise BudgetError(
                    f"{location_of(self.where)}: error: the budget cannot be kept: {message}"
                )
            warn(self.where, message)
            return eager(*inputs)

        return run

    def wrap(self, compiled: Callable[..., Any], eager: Callable[..., Any]) -> Callable[..., Any]:
        """Wraps `compiled`, which would drop tangents."""
        transformed = self.transformed(eager)
        if self._makes_duals_for_caller():
            return transformed
        return lambda *inputs: (transformed if is_transformed(inputs) else compiled)(*inputs)
