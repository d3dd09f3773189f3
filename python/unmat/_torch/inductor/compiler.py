"""Runs Inductor on a linked graph: its passes, its cut of a joint graph and its code generation."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import fx
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import TracingContext, detect_fake_mode
from torch._inductor import compile_fx, config
from torch._inductor.fx_passes.post_grad import view_to_reshape
from torch._inductor.virtualized import V
from torch.autograd import forward_ad

from ..graph import rewriting
from ..graph.halves import is_cotangent
from ..graph.marks import marked
from ..graph.nodes import tensors
from ..partition.saved_copies import protect_saved_of_retraced
from ..runtime.dual_tensors import has_tangent
from ..runtime.fallback import is_fault
from ..runtime.layouts import lacks_memory
from ..runtime.linked_graph import boxed_function
from .decompose import decompose
from .steps import HiddenStep, chain_ordered_steps, free_unneeded_steps
from .support import InductorError

Boxed = Callable[[list[Any]], Any]


def _is_readable(cotangent: Any) -> bool:
    """Whether the memory of `cotangent` holds its values, and is all there is to it."""
    if not isinstance(cotangent, torch.Tensor):
        return True
    if type(cotangent).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return False
    try:
        return not (lacks_memory(cotangent) or cotangent.is_conj() or cotangent.is_neg())
    except RuntimeError:  # A batched or wrapped tensor has no memory of its own.
        return False


def _boxed(run: Boxed) -> Boxed:
    run._boxed_call = True  # type: ignore[attr-defined]
    return run


class InductorCompiler:
    """Compiles one inference graph, or one joint graph and then its halves."""

    def __init__(self, planned: fx.Graph, linked: fx.GraphModule, strict: bool) -> None:
        """`linked` is `planned` with a call in the place of each region."""
        self._planned, self._linked, self._strict = planned, linked, strict
        self._steps: list[HiddenStep] = []
        self._mode = detect_fake_mode([x for node in linked.graph.nodes for x in tensors(node)])
        self._settings: dict[str, Any] = {}
        if marked(planned, "pinned"):
            # Otherwise a fused copy of a narrow float keeps more bits than a stored one.
            self._settings["emulate_precision_casts"] = True

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with (
                config.patch(self._settings),
                V.set_fake_mode(self._mode),
                enable_python_dispatcher(),
            ):
                yield
        except Exception as error:
            if not is_fault(error):
                raise
            raise InductorError(f"{type(error).__name__}: {error}") from error

    def cut(self, inputs: Any, results: int, **others: Any) -> tuple[fx.GraphModule, ...]:
        """Forward and backward, which recomputes the cheap values outside the regions."""
        with self._running():
            joint = decompose(self._linked, self._strict, self._steps)
            free_unneeded_steps(joint.graph, results)
            halves = compile_fx.partition_fn(joint, inputs, num_fwd_outputs=results, **others)
            protect_saved_of_retraced(halves[0], self._planned, results)
        return tuple(halves)

    def compile_inference(self, example_inputs: Sequence[Any]) -> Boxed:
        with self._running():
            module = decompose(self._linked, self._strict, self._steps)
            module = compile_fx._recursive_joint_graph_passes(module) or module
            return self._generate(module, example_inputs, is_inference=True)

    def compile_forward(
        self, module: fx.GraphModule, example_inputs: Sequence[Any], results: int | None
    ) -> Boxed:
        with self._running():
            return self._generate(module, example_inputs, results)

    def compile_backward(self, module: fx.GraphModule, example_inputs: Sequence[Any]) -> Boxed:
        """Compiled code reads only plain memory, so eager takes a call with other cotangents."""
        inputs = module.graph.find_nodes(op="placeholder")
        positions = [position for position, node in enumerate(inputs) if is_cotangent(node)]
        in_eager = self.backward_in_eager(module, example_inputs)
        with self._running():
            compiled = self._generate(module, example_inputs, is_backward=True)

        def run(arguments: list[Any]) -> Any:
            is_plain = all(_is_readable(arguments[position]) for position in positions)
            if is_plain and not (forward_ad._current_level >= 0 and has_tangent(arguments)):
                return compiled(arguments)
            return in_eager(arguments)

        return _boxed(run)

    def backward_in_eager(self, module: fx.GraphModule, example_inputs: Sequence[Any]) -> Boxed:
        copy, _ = rewriting.copy_module(module)
        view_to_reshape(copy)  # Inductor has chosen the strides of what forward saves.
        copy.recompile()
        return boxed_function(copy, example_inputs)

    def _generate(
        self,
        module: fx.GraphModule,
        example_inputs: Sequence[Any],
        results: int | None = None,
        **kind: bool,
    ) -> Boxed:
        """The first `results` outputs keep eager's strides. Inductor chooses those of the rest."""
        module, _ = rewriting.copy_module(module)
        output = module.graph.output_node()
        visible = enumerate(output.args[0][:results])
        output.meta["user_visible_output_idxs"] = [n for n, x in visible if isinstance(x, fx.Node)]
        has_token = chain_ordered_steps(module.graph)
        module.recompile()
        compiled = compile_fx.compile_fx_inner(module, example_inputs, **kind)
        context = TracingContext.try_get()
        if has_token and context and context.output_strides:
            context.output_strides.pop()

        def run(arguments: list[Any], steps: list[HiddenStep] = self._steps) -> Any:
            """`steps` keeps alive what the code calls."""
            outputs = compiled(arguments)
            return outputs[:-1] if has_token else outputs

        return _boxed(run)
