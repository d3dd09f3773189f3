"""Forms of the ops whose derivatives PyTorch cannot differentiate, or cannot trace again."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx
from torch._functorch.autograd_function import autograd_function_apply
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..capture.data_dependent.rewriting import example, name_of


def copy_of(graph: fx.Graph) -> fx.Graph:
    copy = fx.Graph()
    copy.output(copy.graph_copy(graph, {}))
    return copy


def _length(differences: Tensor, p: float) -> Tensor:
    """All derivatives of a Euclidean length of zero are zero, as eager's first one is."""
    if p != 2:
        return torch.linalg.vector_norm(differences, p, dim=-1)
    squares = (differences * differences).sum(-1)
    is_zero = squares == 0
    return squares.masked_fill(is_zero, 1).sqrt().masked_fill(is_zero, 0)


def _cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: Any = None) -> Tensor:
    if torch.is_autocast_enabled(x1.device.type):
        x1, x2 = (x.to(torch.promote_types(x.dtype, torch.float32)) for x in (x1, x2))
    return _length(x1.unsqueeze(-2) - x2.unsqueeze(-3), p)


def _attention(*args: Any, **kwargs: Any) -> Tensor:
    with sdpa_kernel(SDPBackend.MATH):
        return functional.scaled_dot_product_attention(*args, **kwargs)


def _one_hot(input: Tensor, num_classes: int = -1) -> Tensor:
    """Under a transform, PyTorch 2.11 checks the labels by `item`. Here a look-up checks them."""
    if num_classes == -1:
        return functional.one_hot(input)
    classes = torch.arange(num_classes, device=input.device)
    labels = classes.index_select(0, input.flatten()).view(*input.shape, 1)
    return (labels == classes).long()


def _without_checkpoint(body: Callable[..., Any], *operands: Any, **_: Any) -> Any:
    return body(*operands)


def _cond(
    predicate: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], operands: Any
) -> Any:
    """Both branches, since PyTorch's own op drops terms of a second derivative.

    The operands are selected too, so that no NaN of the other branch reaches a derivative.
    """
    if not isinstance(predicate, Tensor):
        return (if_true if predicate else if_false)(*operands)

    def run(branch: Callable[..., Any], is_taken: Tensor) -> Any:
        def shield(x: Any) -> Any:
            is_inexact = isinstance(x, Tensor) and (x.is_floating_point() or x.is_complex())
            return torch.where(is_taken.to(x.device), x, x.detach()) if is_inexact else x

        return branch(*map(shield, operands))

    is_true = predicate.reshape(()).bool()
    pairs = list(zip(run(if_true, is_true), run(if_false, ~is_true), strict=True))
    if any(first.shape != second.shape for first, second in pairs):
        raise RuntimeError("the branches of a cond give different shapes")
    return tuple(torch.where(is_true.to(first.device), first, second) for first, second in pairs)


def _register_hook(x: Tensor, body: Callable[..., Any], *operands: Any) -> Tensor:
    """A derivative by other inputs may need no gradient of `x`."""
    if x.requires_grad:
        x.register_hook(lambda gradient: body(gradient, *operands))
    return x


def _custom_function(
    forward: fx.GraphModule, backward: fx.GraphModule, *operands: Any, **settings: Any
) -> Any:
    """Dynamo has traced `backward` with gradients off, and `forward` with them on or off."""
    if torch._C._are_functorch_transforms_active():  # What it saves would lose its derivatives.
        raise RuntimeError("torch.func cannot transform a custom autograd.Function in this graph")
    bodies = [_without_gradient_modes(body) for body in (forward, backward)]
    return autograd_function_apply(*bodies, *operands, **settings)


def _without_gradient_modes(body: fx.GraphModule) -> fx.GraphModule:
    """Only the outermost pair goes, which is Dynamo's own."""
    graph = copy_of(body.graph)
    switches = graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled)
    for node in switches[:1] + switches[1:][-1:] if switches and not switches[0].args[0] else ():
        graph.erase_node(node)
    return fx.GraphModule(body, graph)


_FORMS: dict[str, Callable[..., Any]] = {
    "autograd_function_apply": _custom_function,
    "cond": _cond,
    "register_hook": _register_hook,
    "cdist": _cdist,
    "one_hot": _one_hot,
    "scaled_dot_product_attention": _attention,
    "tag_activation_checkpoint": _without_checkpoint,
}


#: Where the ops of `torch.func` have the level of their transform.
_LEVELS = {"_add_batch_dim": 2, "_remove_batch_dim": 1, "_wrap_for_grad": 1, "_unwrap_for_grad": 1}


def shift_levels(graph: fx.Graph, traced_depth: int) -> None:
    """Lets the transforms in `graph` run under any number of others. Dynamo has fixed theirs."""
    nodes = [node for node in graph.nodes if name_of(node) in _LEVELS]
    if not nodes:
        return
    with graph.inserting_before(next(node for node in graph.nodes if node.op != "placeholder")):
        depth = graph.call_function(_depth)
    for node in nodes:
        place = _LEVELS[name_of(node)]
        if isinstance(level := node.args[place], int):
            with graph.inserting_before(node):
                shifted = graph.call_function(operator.add, (depth, level - traced_depth))
            node.update_arg(place, shifted)


def _depth() -> int:
    return int(torch._C._functorch.get_dynamic_layer_stack_depth())


def drop_unused(graph: fx.Graph) -> None:
    """The compiled graph has lost its unused ops, so they must take none of its random numbers."""
    for node in reversed(graph.nodes):
        result = example(node)
        if name_of(node) and not node.users and isinstance(result, Tensor):
            is_in_place = any(example(read) is result for read in node.all_input_nodes)
            may_write = isinstance(node.target, torch._ops.OpOverloadPacket)
            if not (is_in_place or may_write or node.is_impure(impure_random=False)):
                graph.erase_node(node)


def _is_float(node: fx.Node) -> bool:
    """Whether the input `node` is a Python float, which Dynamo passes in a tensor."""
    fake = example(node)
    is_double = isinstance(fake, Tensor) and fake.dtype == torch.float64 and fake.dim() == 0
    is_read = bool(node.users) and all(name_of(user) == "item" for user in node.users)
    return is_double and is_read and not fake.requires_grad


def with_forms(root: fx.GraphModule, graph: fx.Graph) -> fx.GraphModule:
    """Edits `graph`, and copies of the bodies that it takes from `root`."""
    for node in graph.nodes:
        if node.op == "call_function":
            node.target = _FORMS.get(name_of(node), node.target)
    module = fx.GraphModule(root, graph)
    for name, body in list(module.named_children()):
        if isinstance(body, fx.GraphModule):
            setattr(module, name, with_forms(body, copy_of(body.graph)))
    return module


def take_floats(graph: fx.Graph) -> list[int]:
    """Edits `graph`, and gives the positions of the inputs that it now takes as Python floats."""
    inputs = graph.find_nodes(op="placeholder")
    floats = [position for position, node in enumerate(inputs) if _is_float(node)]
    for position in floats:
        for item in list(inputs[position].users):
            item.replace_all_uses_with(inputs[position])
            graph.erase_node(item)
    return floats
