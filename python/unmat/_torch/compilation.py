"""Takes one of Dynamo's graphs through AOTAutograd."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import TracingContext

from . import options
from .capture.eager_errors import keep_eager_errors
from .derivatives.backward import differentiable_again
from .derivatives.noise import Noise
from .derivatives.replay import Replay
from .graph.nodes import Symbols, op_name
from .importer import has_failed, source_line, trust_checked_positions, why_not_importable
from .inductor.support import InductorError, can_compile, may_be_fused
from .options import Options, Rest
from .partition import guards, memory, remedies
from .partition.answer import Answer, Region, ask
from .partition.cut import cut
from .partition.host_graph import Question
from .partition.plan import Plan, regions_of
from .partition.saved_copies import protect_saved
from .partition.settle import settle
from .partition.tf32 import agree_on_tf32
from .partition.transfers import move_operands_to_gpus
from .rewrites.early_gradients import with_early_gradients
from .rewrites.scaling_in_place import scale_in_place
from .rewrites.zero_tangents import make_zeros_ordinary
from .runtime.fallback import Fallback, is_fault
from .runtime.linked_graph import boxed_function
from .runtime.linker import Linker
from .runtime.warning import warn
from .slabs import cut_into_slabs

if TYPE_CHECKING:
    from .inductor.compiler import InductorCompiler

#: The guards let symbolic sizes grow by the largest of these factors at which the stored tensors
#: still take at most half the budget.
_SCALES = (4096, 256, 16, 4, 2, 1.25)


class Compilation:
    def __init__(
        self, given: Options, breaks: str | None, fallback: Fallback, *, only_plans: bool = False
    ) -> None:
        """`breaks` is what `ends_at_break` says of the graph.

        With `only_plans` the plans are those of a real call, but Inductor is not run.
        """
        #: Once there are plans, its `rest` is "inductor" or "eager".
        self.options = given
        self._only_plans = only_plans
        self._inductor: InductorCompiler | None = None
        self._breaks, self._fallback = breaks, fallback
        #: The plan of an inference graph, or the plans of forward and backward.
        self.plans: list[Plan] = []
        self.as_written = memory.AsWritten()
        self._results: int | None = None
        self._uses_pytorch_cut = False
        #: Whether the graph is for inference, has no region and no budget, and is not for Inductor.
        self.is_all_eager = False
        #: The largest sizes that the guards let through.
        self._symbols: Symbols = {}

    def run(
        self, module: fx.GraphModule, example_inputs: Sequence[Any], replay: Replay | None = None
    ) -> Any:
        """A caller that has a `replay` of `module` as it is now may pass it."""
        replay = replay or Replay(module, self.options, self._fallback)
        keep_eager_errors(module)
        compiled = self._trace_or_leave_inductor(module, example_inputs)
        if len(self.plans) <= 1:
            return compiled
        if not self.uses_inductor and (context := TracingContext.try_get()):
            # Only Inductor reuses what is saved, which a later `retain_graph` would then refuse.
            context.fw_metadata.bw_donated_idxs = []
        replay.noise = Noise(self.plans[0].graph, self.uses_inductor and not self.options.strict)
        return differentiable_again(compiled, replay)

    def _trace_or_leave_inductor(
        self, module: fx.GraphModule, example_inputs: Sequence[Any]
    ) -> Any:
        try:
            return self._trace(module, example_inputs)
        except InductorError as error:
            self._report_inductor(module.graph, "the rest of this graph", error)
        self._inductor = None
        self._set_rest("eager")
        return self._trace(module, example_inputs)

    @property
    def uses_inductor(self) -> bool:
        return self.options.rest == "inductor"

    def _set_rest(self, rest: Rest) -> None:
        self.options = replace(self.options, rest=rest)

    def _report_inductor(self, graph: fx.Graph, what: str, error: InductorError) -> None:
        where = next(filter(source_line, graph.nodes), graph.output_node())
        self._fallback.warn(where, what, f"Inductor raised {error}")

    def _settle(self, question: Question) -> Answer:
        """Also settles what runs the rest. The compiler chooses, where Inductor could."""
        is_unwanted = options.take_everything or not options.may_choose_inductor
        if (
            self.options.budget is not None
            or options.emulate_cuda
            or (self.options.rest == "auto" and is_unwanted)
            or not can_compile(question.graph.owning_module)
        ):
            self._set_rest("eager")
        answer = settle(question, self.options)
        if not answer.axes:
            self._set_rest("inductor" if answer.fuses else "eager")
        return answer

    def _cut_into_slabs(self, question: Question, answer: Answer) -> Answer:
        """Only what is left beside the loops can be worth Inductor's time."""
        while answer.axes:
            cut_into_slabs(question, answer, self.options)
            answer = self._settle(question)
        return answer

    def _start_inductor(self, planned: fx.GraphModule, linked: fx.Graph) -> InductorCompiler:
        from .inductor.compiler import InductorCompiler  # noqa: PLC0415

        module = fx.GraphModule(planned, linked)
        module.meta.update(planned.meta)
        self._inductor = InductorCompiler(planned.graph, module, self.options.strict)
        return self._inductor

    def _trace(self, module: fx.GraphModule, example_inputs: Sequence[Any]) -> Any:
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
        guards.guard_growth(graph, [tensor.node for tensor in self.built_tensors()])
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

    def built_tensors(self) -> list[memory.HeldTensor]:
        """What the plans hold, less slabs and what Inductor may fuse."""
        held = [t for plan in self.plans for t in plan.held if t.remedy != remedies.SLAB]
        if self.uses_inductor:
            regions = [region for plan in self.plans for region in plan.regions]
            built = {node for region in regions for node in (*region.inputs, *region.outputs)}
            held = [t for t in held if t.node in built or not may_be_fused(t.node)]
        return held

    def _warn_of_huge(self) -> None:
        for tensor in memory.huge_tensors(self.plans[0].graph, self.built_tensors()):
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
        make_zeros_ordinary(joint.graph)
        self.as_written = memory.AsWritten.of(joint.graph)
        move_operands_to_gpus(joint.graph)
        settled = self._settle_joint(joint)
        halves = cut(settled, num_fwd_outputs)
        trust_checked_positions(halves[1].graph)
        forward = self._plan_forward(halves[0].graph)
        self._adopt(joint.graph, [forward, self._plan_backward(halves[1].graph, forward)])
        if self.uses_inductor and not self._only_plans:
            inductor = self._start_inductor(settled, self._link_joint(settled, num_fwd_outputs))
            return inductor.cut(inputs, num_fwd_outputs, **others)
        self._uses_pytorch_cut = self.options.budget is None and not any(
            p.regions or p.loops for p in self.plans
        )
        if self._uses_pytorch_cut:
            halves = cut_as_pytorch_does()
            protect_saved(halves[0], halves[1], num_fwd_outputs)
        return tuple(halves)

    def _settle_joint(self, joint: fx.GraphModule) -> fx.GraphModule:
        """`joint`, or a copy that takes gradients in forward if the compiler finds that cheaper."""
        plain = Question(joint.graph, "joint", self._results, self._breaks)
        question, answer = plain, self._settle(plain)
        if early := with_early_gradients(joint):
            question = replace(plain, graph=early.graph)
            answer = settle(question, self.options)
            if not options.take_everything:
                answer = ask([plain, question], self.options)
                question = question if answer.choice else plain
        self._cut_into_slabs(question, answer)
        if self.options.rest == "auto":
            self._settle(question)
        return joint if question is plain else early

    def _plan_forward(self, graph: fx.Graph) -> Plan:
        question = Question(graph, "half", self._results, self._breaks)
        return Plan.of(question, ask([question], self.options))

    def _plan_backward(self, graph: fx.Graph, forward: Plan) -> Plan:
        question = Question(graph, "half")
        return Plan.of(question, ask([question], self.options), forward.saved)

    def _compile_inference(self, module: fx.GraphModule, example_inputs: Any) -> Any:
        make_zeros_ordinary(module.graph)
        self.as_written = memory.AsWritten.of(module.graph)
        move_operands_to_gpus(module.graph)
        question = Question(module.graph, breaks=self._breaks)
        answer = self._cut_into_slabs(question, self._settle(question))
        self._adopt(module.graph, [Plan.of(question, answer)])
        if self.uses_inductor and not self._only_plans:
            inductor = self._start_inductor(module, self._link_steps(self.plans[0]))
            return inductor.compile_inference(example_inputs)
        is_plain = self.options.budget is None and not self.uses_inductor
        self.is_all_eager = is_plain and not (self.plans[0].regions or self.plans[0].loops)
        return self._link(module, self.plans[0], example_inputs)

    # AOTAutograd edits both halves after the cut, so they are scheduled again.

    def _compile_forward(self, module: fx.GraphModule, example_inputs: Any) -> Any:
        if self._inductor:
            return self._inductor.compile_forward(module, example_inputs, self._results)
        if self._uses_pytorch_cut:
            return boxed_function(module, example_inputs)
        return self._link(module, self._plan_forward(module.graph), example_inputs)

    def _compile_backward(self, module: fx.GraphModule, example_inputs: Any) -> Any:
        if self._inductor:
            try:
                return self._inductor.compile_backward(module, example_inputs)
            except InductorError as error:
                self._report_inductor(module.graph, "the rest of this backward graph", error)
                return self._inductor.backward_in_eager(module, example_inputs)
        if self._uses_pytorch_cut:
            return boxed_function(module, example_inputs)
        return self._link(module, self._plan_backward(module.graph, self.plans[0]), example_inputs)

    def _compile_backward_or_fall_back(self, module: fx.GraphModule, example_inputs: Any) -> Any:
        """Backward compiles after forward has run, too late to use the original graph instead."""
        try:
            return self._compile_backward(module, example_inputs)
        except Exception as error:
            if not is_fault(error):
                raise
            self._fallback.permit(module.graph.output_node().prev, "this backward graph", error)
            return boxed_function(module, example_inputs)

    def workspace_budgets(self, plan: Plan) -> list[int | None]:
        """For each step, the budget less the tensors that are in memory during that step."""
        budget = self.options.budget
        if budget is None:
            return [None] * len(plan.steps)
        return [max(budget - live, 0) for live in plan.live_bytes(self._symbols)]

    def budgeted_regions(self, plan: Plan) -> list[tuple[Region, int | None]]:
        budgets = zip(plan.steps, self.workspace_budgets(plan), strict=True)
        return [(region, budget) for step, budget in budgets for region in regions_of(step)]

    def _link_steps(self, plan: Plan) -> fx.Graph:
        linker = Linker(self.options, self._fallback)
        for step, budget in zip(plan.steps, self.workspace_budgets(plan), strict=True):
            linker.add(step, budget)
        return linker.graph

    def _link_joint(self, joint: fx.GraphModule, results: int) -> fx.Graph:
        """`joint` with one call for each region of either half."""
        linker = Linker(self.options, self._fallback)
        if any(plan.regions or plan.loops for plan in self.plans):
            linker.join(joint.graph, results, *(plan.steps for plan in self.plans))
        else:
            for node in joint.graph.nodes:
                linker.add(node)
        return linker.graph

    def _link(self, module: fx.GraphModule, plan: Plan, example_inputs: Any) -> Any:
        """A function that runs the steps of `plan` in eager, with one call for each region."""
        graph = scale_in_place(self._link_steps(plan))
        return boxed_function(fx.GraphModule(module, graph), example_inputs)


def ends_at_break(module: fx.GraphModule) -> str | None:
    """Why the graph's results are intermediates of the function, if they are."""
    reason: Any = getattr(module, "compile_subgraph_reason", None)
    if not getattr(reason, "graph_break", False):
        return None
    frames = [f" at {frame.filename}:{frame.lineno}" for frame in reason.user_stack[-1:]]
    cause = str(reason.reason).strip().partition("\n")[0]
    return f"it crosses a graph break{''.join(frames)} ({cause})"
