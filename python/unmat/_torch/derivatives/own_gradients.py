"""Whether a hook, or the backward of a custom `autograd.Function`, has eager's second derivative.

In a second backward, eager sums what reaches a tensor by way of the results and by way of their
gradient, and calls the user's code once. Here the two ways are two programs, and each calls it.
That is the same only if the code is linear in the cotangents, as every true derivative is.
"""

from __future__ import annotations

from torch import fx

from ..capture.data_dependent.rewriting import example, name_of
from .linearity import is_linear

#: The key of `meta` on the nodes of a backward whose source reads or sets the gradient mode.
#: Dynamo traces a backward with gradients off, so its graph shows nothing of that.
USES_GRADIENT_MODE = "unmat_uses_gradient_mode"


def obstacle_in(module: fx.GraphModule, node: fx.Node) -> str | None:
    """Why the user's code that `node` puts in backward cannot be differentiated again."""
    if name_of(node) == "register_hook" and node.op == "call_function":
        what, count = "a hook", 1
    elif name_of(node) == "autograd_function_apply":
        what, count = "the backward of a custom autograd.Function", len(example(node))
    else:
        return None
    body = module.get_submodule(node.args[1].target)
    if any(USES_GRADIENT_MODE in each.meta for each in body.graph.nodes):
        return f"{what} is once_differentiable, or uses the gradient mode"
    if not is_linear(body, body.graph.find_nodes(op="placeholder")[:count]):
        return f"{what} is not linear in the gradient, as far as unmat can tell"
    return None
