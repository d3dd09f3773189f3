"""Lets backward scale a gradient that forward took in place, if no later backward will read it.

The gradient of a vocabulary's weights may be the largest tensor of a whole step, and a product with
the cotangent would otherwise hold it twice. Inductor does the same for the ops that it compiles.
"""

from __future__ import annotations

import torch
from torch import Tensor, fx
from torch._C import _functorch

#: The key of `meta` that marks the product of such a gradient and its cotangent.
SCALES_GRADIENT = "unmat_scales_gradient"


def _is_plain(tensor: Tensor) -> bool:
    """Batched cotangents, for example, give a result that is larger than the gradient."""
    return type(tensor) is Tensor and not (
        _functorch.is_functorch_wrapped_tensor(tensor) or _functorch.is_legacy_batchedtensor(tensor)
    )


def _scale(gradient: Tensor, cotangent: Tensor) -> Tensor:
    is_needed = torch._C._autograd._get_current_graph_task_keep_graph() or torch.is_grad_enabled()
    if is_needed or not _is_plain(cotangent):
        return gradient * cotangent
    return gradient.mul_(cotangent)


def scale_in_place(graph: fx.Graph) -> fx.Graph:
    """Changes and returns a graph that is about to run in eager."""
    for node in graph.nodes:
        if SCALES_GRADIENT in node.meta:
            gradient = node.args[0]
            is_same_type = gradient.meta["val"].dtype == node.meta["val"].dtype
            if gradient.op == "placeholder" and len(gradient.users) == 1 and is_same_type:
                node.target = _scale
    return graph
