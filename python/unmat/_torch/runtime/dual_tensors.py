"""Dual tensors. Compiled code would drop their tangents, so it must not get them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from torch import fx
from torch.autograd import forward_ad

from ..._errors import InputError
from ..graph.nodes import location_of


def has_tangent(inputs: Sequence[Any]) -> bool:
    """Below autograd, as in Inductor's first call of a step, no tangent can be seen or lost."""
    if torch._C._dispatch_tls_is_dispatch_key_excluded(torch._C.DispatchKey.ADInplaceOrView):
        return False
    tensors = (x for x in inputs if isinstance(x, torch.Tensor))
    return any(forward_ad.unpack_dual(x).tangent is not None for x in tensors)


def refuse_tangents(where: fx.Node) -> NoReturn:
    raise InputError(
        f"{location_of(where)}: error: this graph cannot run again, so eager PyTorch would take its"
        " dual cotangent, which is not supported under a budget"
    )
