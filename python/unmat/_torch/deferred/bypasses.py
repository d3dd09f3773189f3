"""Two parts of PyTorch take a tensor's memory without telling the tensor. Each builds it first."""

from __future__ import annotations

import functools
from typing import Any

import torch
import torch.utils.dlpack
from torch import Tensor

from .tensor import build, build_under_caller, is_deferred

_MAY_TAKE_DATA = torch.ops.aten._has_compatible_shallow_copy_type.default
_LIBRARY = torch.library.Library("aten", "IMPL")


def _build_new_data(holder: Tensor, data: Tensor) -> bool:
    """`holder.data = data` calls this op, which never reaches `__torch_dispatch__`."""
    if is_deferred(data):
        build_under_caller(data)
    composite = torch._C.DispatchKey.CompositeImplicitAutograd
    with torch._C.DisableTorchFunction():
        return bool(_MAY_TAKE_DATA._op_dk(composite, holder, data))


def close_bypasses() -> None:
    # Only tensors that have a `__torch_dispatch__` get to this key.
    _LIBRARY.impl(_MAY_TAKE_DATA, _build_new_data, "PythonTLSSnapshot")
    export = torch.utils.dlpack.to_dlpack

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    @functools.wraps(export)
    def to_dlpack(*args: Any, **kwargs: Any) -> Any:
        return export(*build(args, "to_dlpack"), **kwargs)

    torch.to_dlpack = torch.utils.dlpack.to_dlpack = to_dlpack
