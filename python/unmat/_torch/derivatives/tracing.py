"""Lets Dynamo trace `autograd.grad`, dual tensors and calls under `torch.func`, for unmat alone."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from torch import Tensor, autograd, enable_grad, fx, ops
from torch._C._functorch import TransformType, get_interpreter_stack, is_gradtrackingtensor
from torch._dynamo import config, exc
from torch._dynamo.guards import GuardBuilder, install_guard
from torch._dynamo.source import AttrSource
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._dynamo.variables import TorchInGraphFunctionVariable, builder
from torch._dynamo.variables.builder import VariableBuilder
from torch._dynamo.variables.higher_order_ops import AutogradFunctionApplyVariable
from torch._subclasses.fake_tensor import is_fake
from torch.autograd import forward_ad

from ..capture.data_dependent.rewriting import example, name_of
from ..runtime.warning import warn
from .own_gradients import USES_GRADIENT_MODE
from .replay import takes_gradients

#: Code that has one of these names reads or sets the gradient mode. The last is in its decorators.
_GRADIENT_MODE_NAMES = frozenset(
    "no_grad enable_grad set_grad_enabled is_grad_enabled inference_mode ctx_factory".split()
)


def trace_derivatives(is_tracing_for_unmat: Callable[[], bool]) -> None:
    """From now on, applies to each frame that Dynamo traces for unmat, and to no other."""

    def for_unmat(stock: Callable[..., Any], own: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(stock)
        def call(*args: Any, **kwargs: Any) -> Any:
            return (own if is_tracing_for_unmat() else stock)(*args, **kwargs)

        return call

    handlers, wrap = TorchInGraphFunctionVariable._get_handlers(), VariableBuilder.wrap_tensor
    handle_grad, make_fake = handlers[autograd.grad], builder.wrap_to_fake_tensor_and_record

    def trace_grad(*args: Any, **kwargs: Any) -> Any:
        """Only for this call, since the setting would also put `Tensor.backward` in the graph.

        Dynamo fails on the tensors of a derivative of `torch.func`, so there the graph breaks.
        """
        kinds = {transform.key() for transform in get_interpreter_stack() or ()}
        with config.patch(trace_autograd_ops=kinds <= {TransformType.Vmap}):
            return handle_grad(*args, **kwargs)

    def wrap_primal(*args: Any, **kwargs: Any) -> Any:
        with forward_ad._set_fwd_grad_enabled(False):
            return wrap(*args, **kwargs)

    def make_fake_of_leaf(value: Any, *args: Any, **kwargs: Any) -> Any:
        """PyTorch cannot make a fake of a view or a result under `torch.func.grad`."""
        if not isinstance(value, Tensor) or not is_gradtrackingtensor(value) or is_fake(value):
            return make_fake(value, *args, **kwargs)
        leaf = value.detach()
        leaf.requires_grad = value.requires_grad
        fake = make_fake(leaf, *args, **kwargs)
        if value.is_leaf:
            return fake
        with enable_grad():  # Unlike a leaf or a view of one, a result may be overwritten.
            return ops.aten._unsafe_view.default(fake, fake.shape)

    trace_backward = AutogradFunctionApplyVariable.trace_backward_graph

    def note_gradient_mode(variable: Any, translator: Any, *args: Any, **kwargs: Any) -> Any:
        codes = translator.output.tracing_context.traced_code
        start = len(codes)
        traced = trace_backward(variable, translator, *args, **kwargs)
        names = (name for code in codes[start:] for name in code.co_names + code.co_freevars)
        if not _GRADIENT_MODE_NAMES.isdisjoint(names):
            for node in next(part for part in traced if isinstance(part, fx.Graph)).nodes:
                node.meta[USES_GRADIENT_MODE] = True
        return traced

    AutogradFunctionApplyVariable.trace_backward_graph = for_unmat(
        trace_backward, note_gradient_mode
    )
    builder.wrap_to_fake_tensor_and_record = for_unmat(make_fake, make_fake_of_leaf)
    handlers[autograd.grad] = for_unmat(handle_grad, trace_grad)
    VariableBuilder.wrap_tensor = for_unmat(wrap, wrap_primal)
    refuse = InstructionTranslator._throw_if_in_functorch
    InstructionTranslator._throw_if_in_functorch = for_unmat(refuse, lambda _: None)


def check_trace(graph: fx.Graph) -> None:
    """Covers what Dynamo has assumed about derivatives while it traced `graph`."""
    for node in graph.nodes if forward_ad._current_level >= 0 else ():
        if name_of(node) == "_unpack_dual":  # Dynamo saw none of the inputs' tangents.
            warn(node, "this function runs in eager, because it reads its caller's tangents")
            raise exc.SkipFrame("it reads its caller's tangents")
    # `autograd.grad` in a graph stops at its inputs. That is right for a leaf, but in a later call
    # the same input may have been computed from another.
    for node in graph.find_nodes(op="placeholder") if takes_gradients(graph) else ():
        fake, source = example(node), getattr(node, "_dynamo_source", None)
        if source and isinstance(fake, Tensor) and fake.requires_grad:
            install_guard(AttrSource(source, "is_leaf").make_guard(GuardBuilder.CONSTANT_MATCH))
