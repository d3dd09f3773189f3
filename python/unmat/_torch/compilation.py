"""Takes one of Dynamo's graphs through AOTAutograd."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition

from . import options
from .capture.eager_errors import keep_eager_errors
from .graph.nodes import Symbols, op_name, tensors
from .importer import has_failed, trust_checked_positions, why_not_importable
from .options import Options
from .partition import guards, memory
from .partition.answer import Answer, Region, Step, ask
from .partition.cut import cut
from .partition.host_graph import Question
from .partition.saved_copies import protect_saved
from .partition.settle import settle
from .partition.tf32 import agree_on_tf32
from .partition.transfers import move_operands_to_gpus
from .rewrites.early_gradients import with_early_gradients
from .runtime.fallback import Fallback, is_fault
from .runtime.linked_graph import boxed_function, refusing_double_backward
from .runtime.region import CompiledRegion
from .runtime.warning import warn

#: The guards let symbolic sizes grow by the largest of these factors at which the stored tensors
#: still take at most half the budget.
_SCALES = (4096, 256, 16, 4, 2, 1.25)


@dataclass(frozen=True)
class Plan:
    """The steps of a forward, backward or inference graph."""

    graph: fx.Graph
    steps: list[Step]
    held: list[memory.HeldTensor]

    @staticmethod
    def of(question: Question, answer: Answer, saved: Sequence[memory.HeldTensor] = ()) -> Plan:
        held = memory.held_tensors(answer, question.breaks)
        held += [memory.HeldTensor(t.node, 0, len(answer.steps) - 1, t.reason) for t in saved]
        return Plan(question.graph, answer.steps, held)

    @property
    def regions(self) -> list[Region]:
        return [step for step in self.steps if isinstance(step, Region)]

    @property
    def saved(self) -> list[memory.HeldTensor]:
        return [tensor for tensor in self.held if tensor.reason == memory.SAVED]

    def live_bytes(self, symbols: Symbols | None = None) -> list[int]:
        return memory.live_bytes(self.held, len(self.steps), symbols)


class Compilation:
    def __init__(self, given: Options, breaks: str | None, fallback: Fallback) -> None:
        """`breaks` is what `ends_at_break` says of the graph."""
        self.options = given
        self._breaks, self._fallback = breaks, fallback
        #: The plan of an inference graph, or the plans of forward and backward.
        self.plans: list[Plan] = []
        self._results: int | None = None
        self._uses_pytorch_cut = False
        #: Whether the graph is for inference, and has no region and no budget.
        self.is_all_eager = False
        #: The largest sizes that the guards let through.
        self._symbols: Symbols = {}

    def run(self, module: fx.GraphModule, example_inputs: Sequence[Any]) -> Any:
        keep_eager_errors(module)
        return aot_autograd(
            inference_compiler=self._compile_inference,
            fw_compiler=self._compile_forward,
            bw_compiler=self._compile_backward_or_fall_back,
            partition_fn=self._partition,
            keep_inference_input_mutations=True,
        )(module, example_inputs)

    def _adopt(self, graph: fx.Graph, plans: list[Plan]) -> None:
        """Sets `plans`, adds their guards, and reports what they cannot keep out of memory."""
        self.plans, budget = plans, self.options.budget
        agree_on_tf32([region for plan in self.plans for region in plan.regions])
        guards.guard_growth(graph)
        for node in filter(has_failed, graph.nodes):
            self._fallback.warn(node, op_name(node), str(why_not_importable(node)))
        if budget is not None:
            self._keep_budget(graph, budget)
        else:
            self._warn_of_huge()

    def _peak(self, symbols: Symbols | None = None) -> int:
        return max(max(plan.live_bytes(symbols)) for plan in self.plans)

    def _keep_budget(self, graph: fx.Graph, budget: int) -> None:
        fitting = (s for s in _SCALES if self._peak(guards.scaled_symbols(graph, s)) <= budget // 2)
        scale = next(fitting, 1)
        self._symbols = guards.scaled_symbols(graph, scale)
        for plan in self.plans:
            if max(plan.live_bytes(self._symbols)) > budget:
                guards.guard_no_smaller(graph)
                raise memory.over_budget(plan.held, len(plan.steps), budget, self._symbols)
        guards.guard_scale(graph, scale)

    def _warn_of_huge(self) -> None:
        held = [tensor for plan in self.plans for tensor in plan.held]
        for tensor in memory.huge_tensors(self.plans[0].graph, held):
            warn(tensor.node, str(tensor))

    def _partition(
        self, joint: fx.GraphModule, inputs: Any, *, num_fwd_outputs: int, **others: Any
    ) -> Any:
        def cut_as_pytorch_does() -> Any:
            return min_cut_rematerialization_partition(
                joint, inputs, num_fwd_outputs=num_fwd_outputs, **others
            )

        if not inputs:  # The body of a higher-order op, which runs in eager.
            return cut_as_pytorch_does()
        self._results = num_fwd_outputs
        move_operands_to_gpus(joint.graph)
        halves = cut(self._settle_joint(joint), num_fwd_outputs)
        trust_checked_positions(halves[1].graph)
        forward = self._plan_forward(halves[0].graph)
        self._adopt(joint.graph, [forward, self._plan_backward(halves[1].graph, forward)])
        self._uses_pytorch_cut = self.options.budget is None and not any(
            p.regions for p in self.plans
        )
        if self._uses_pytorch_cut:
            halves = cut_as_pytorch_does()
            protect_saved(halves[0], halves[1], num_fwd_outputs)
        return tuple(halves)

    def _settle_joint(self, joint: fx.GraphModule) -> fx.GraphModule:
        """`joint`, or a copy that takes gradients in forward if the compiler finds that cheaper."""
        plain = Question(joint.graph, "joint", self._results, self._breaks)
        settle(plain, self.options)
        early = with_early_gradients(joint)
        if early is None:
            return joint
        questions = [plain, replace(plain, graph=early.graph)]
        settle(questions[1], self.options)
        return early if options.take_everything or ask(questions, self.options).choice else joint

    def _plan_forward(self, graph: fx.Graph) -> Plan:
        question = Question(graph, "half", self._results, self._breaks)
        return Plan.of(question, ask([question], self.options))

    def _plan_backward(self, graph: fx.Graph, forward: Plan) -> Plan:
        question = Question(graph, "half")
        return Plan.of(question, ask([question], self.options), forward.saved)

    def _compile_inference(self, module: fx.GraphModule, example_inputs: Any) -> Any:
        move_operands_to_gpus(module.graph)
        question = Question(module.graph, breaks=self._breaks)
        self._adopt(module.graph, [Plan.of(question, settle(question, self.options))])
        self.is_all_eager = self.options.budget is None and not self.plans[0].regions
        return self._link(module, self.plans[0], example_inputs)

    # AOTAutograd edits both halves after the cut, so they are scheduled again.

    def _compile_forward(self, module: fx.GraphModule, example_inputs: Any) -> Any:
        if self._uses_pytorch_cut:
            return boxed_function(module, example_inputs)
        return self._link(module, self._plan_forward(module.graph), example_inputs)

    def _compile_backward(self, module: fx.GraphModule, example_inputs: Any) -> Any:
        if self._uses_pytorch_cut:
            return boxed_function(module, example_inputs)
        return self._link(module, self._plan_backward(module.graph, self.plans[0]), example_inputs)

    def _compile_backward_or_fall_back(self, module: fx.GraphModule, example_inputs: Any) -> Any:
        """Backward compiles after forward has run, too late to use the original graph instead."""
        try:
            backward = self._compile_backward(module, example_inputs)
        except Exception as error:
            if not is_fault(error):
                raise
            self._fallback.permit(module.graph.output_node().prev, "this backward graph", error)
            backward = boxed_function(module, example_inputs)
        return refusing_double_backward(backward)

    def workspace_budgets(self, plan: Plan) -> list[int | None]:
        """For each step, the budget less the tensors that are in memory during that step."""
        budget = self.options.budget
        if budget is None:
            return [None] * len(plan.steps)
        return [max(budget - live, 0) for live in plan.live_bytes(self._symbols)]

    def budgeted_regions(self, plan: Plan) -> list[tuple[Region, int | None]]:
        budgets = zip(plan.steps, self.workspace_budgets(plan), strict=True)
        return [(step, budget) for step, budget in budgets if isinstance(step, Region)]

    def _link(self, module: fx.GraphModule, plan: Plan, example_inputs: Any) -> Any:
        """A function that runs the steps of `plan`, with one call for each region."""
        graph = fx.Graph()
        copies: dict[fx.Node, fx.Node] = {}
        for step, budget in zip(plan.steps, self.workspace_budgets(plan), strict=True):
            if isinstance(step, Region) and _has_data(step):
                region = CompiledRegion(step, replace(self.options, budget=budget), self._fallback)
                call = graph.call_function(
                    _named(region.run), tuple(map(copies.get, region.inputs))
                )
                for position, node in enumerate(step.outputs):
                    copies[node] = graph.call_function(operator.getitem, (call, position))
                continue
            for node in step.nodes if isinstance(step, Region) else [step]:
                copies[node] = graph.node_copy(node, copies.__getitem__)
        return boxed_function(fx.GraphModule(module, graph), example_inputs)


def _has_data(region: Region) -> bool:
    """A region on the meta device is planned, for `explain`, but has nothing to compute."""
    return not any(fake.is_meta for node in region.outputs for fake in tensors(node))


def _named(run: Callable[..., Any]) -> Callable[..., Any]:
    def unmat_region(*inputs: Any) -> Any:
        return run(*inputs)

    return unmat_region


def ends_at_break(module: fx.GraphModule) -> str | None:
    """Why the graph's results are intermediates of the function, if they are."""
    reason: Any = getattr(module, "compile_subgraph_reason", None)
    if not getattr(reason, "graph_break", False):
        return None
    frames = [f" at {frame.filename}:{frame.lineno}" for frame in reason.user_stack[-1:]]
    cause = str(reason.reason).strip().partition("\n")[0]
    return f"it crosses a graph break{''.join(frames)} ({cause})"
