"""Whether a hook, or the backward of a custom `autograd.Function`, has eager's second derivative.

In a second backward, eager sums what reaches a tensor by way of the results and by way of their
gradient, and calls the user's code once. Here the two ways are two programs, and each calls it.
That is the same only if the code is linear in the cotangents, as every true derivative is.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence

import torch
from torch import Tensor, fx

from ..capture.data_dependent.rewriting import example, name_of
from ..graph.nodes import aten

#: The key of `meta` on the nodes of a backward whose source reads or sets the gradient mode.
#: Dynamo traces a backward with gradients off, so its graph shows nothing of that.
USES_GRADIENT_MODE = "unmat_uses_gradient_mode"

_SUMS = {"add", "sub", "iadd", "isub"}
_LINEAR_POINTWISE = _SUMS | {"mul", "div", "true_divide", "neg", "clone", "where", "masked_fill"}
_NONLINEAR_OTHERS = {"norm", "linalg_norm", "linalg_vector_norm", "normalize", "std", "var"} | {
    *("max", "min", "amax", "amin", "topk", "sort", "median", "quantile", "softmax")
}


def _is_pointwise(name: str) -> bool:
    packet = getattr(aten, name, None)
    overloads = [getattr(packet, each) for each in getattr(packet, "overloads", list)()]
    return any(torch.Tag.pointwise in op.tags for op in overloads)


def _keeps_linear(node: fx.Node, linear: set[fx.Node]) -> bool:
    """`node` reads one of `linear`. This knows the ops that clip, round, normalise or shift."""
    name = name_of(node).rstrip("_")
    if name in _SUMS:
        others = [x for x in node.args if not (isinstance(x, fx.Node) and x in linear)]
        return all(
            name_of(x).endswith("zeros") if isinstance(x, fx.Node) else x == 0 for x in others
        )
    if name in _LINEAR_POINTWISE or name.endswith("_backward"):
        return True
    return not _is_pointwise(name) and name not in _NONLINEAR_OTHERS


def _is_linear(body: fx.Graph, cotangents: Sequence[fx.Node]) -> bool:
    linear = set(cotangents)
    for node in body.nodes:
        is_write = node.target is operator.setitem or name_of(node).endswith("_")
        if linear.isdisjoint(node.all_input_nodes):
            continue
        if not _keeps_linear(node, linear):
            return False
        if isinstance(example(node), (Tensor, tuple, list)):
            linear.add(node)
        if is_write:
            linear.add(node.all_input_nodes[0])
    return True


def obstacle_in(module: fx.GraphModule, node: fx.Node) -> str | None:
    """Why the user's code that `node` puts in backward cannot be differentiated again."""
    if name_of(node) == "register_hook" and node.op == "call_function":
        what, count = "a hook", 1
    elif name_of(node) == "autograd_function_apply":
        what, count = "the backward of a custom autograd.Function", len(example(node))
    else:
        return None
    body = module.get_submodule(node.args[1].target).graph
    if any(USES_GRADIENT_MODE in each.meta for each in body.nodes):
        return f"{what} is once_differentiable, or uses the gradient mode"
    if not _is_linear(body, body.find_nodes(op="placeholder")[:count]):
        return f"{what} is not linear in the gradient"
    return None
