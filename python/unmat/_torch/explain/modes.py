"""The base of the dispatch modes that watch a call for `unmat.explain`."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._guards import TracingContext
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ..deferred.tensor import Deferred

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


def dense_tensors(values: Any) -> list[Tensor]:
    """Those that have a storage of their own, real or not."""
    kinds = (Tensor, torch.nn.Parameter, FakeTensor)
    return [x for x in tree_leaves(values) if type(x) in kinds and x.layout == torch.strided]


def _is_composite(op: Any) -> bool:
    """Whether eager has no kernel for `op`, and runs it as other ops."""
    has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, op.name())
    return op.name() in _dispatched() and has_kernel(_COMPOSITE) and not has_kernel("CPU")


@functools.cache
def _dispatched() -> frozenset[str]:
    """The dispatcher lacks some, such as `aten::sym_size`."""
    return frozenset(torch._C._dispatch_get_all_op_names())


class Watcher(TorchDispatchMode):  # type: ignore[misc]
    """Dynamo compiles, and unmat defers, as if this mode were not there."""

    supports_higher_order_operators = True

    @classmethod
    def is_infra_mode(cls) -> bool:
        return True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if Deferred in types:  # It makes the call again, with what it has built.
            return NotImplemented
        is_compiling = TracingContext.try_get() is not None
        if is_compiling or not isinstance(op, torch._ops.OpOverload) or op.namespace == "prim":
            return op(*args, **(kwargs or {}))
        # Inference mode skips the dispatch that would have opened such an op before it came here.
        if torch.is_inference_mode_enabled() and _is_composite(op):
            with self:
                return op._op_dk(_COMPOSITE, *args, **(kwargs or {}))
        return self.watch(op, args, kwargs or {})

    def watch(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        raise NotImplementedError
