"""What a graph does besides giving results, as seen in a run on tensors without data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ..capture.data_dependent.rewriting import argument, example, name_of


def _is_statistic_of(user: fx.Node, node: fx.Node) -> bool:
    if name_of(user) == "batch_norm" and user.target is torch.nn.functional.batch_norm:
        running = argument(user, 1, "running_mean"), argument(user, 2, "running_var")
        return node in running and argument(user, 5, "training") is True
    is_counter = name_of(user) == "add_" and user.all_input_nodes == [node] and not user.users
    return is_counter and not example(node).requires_grad


def is_statistic(node: fx.Node) -> bool:
    """Whether the graph updates the input `node`, and no result depends on it."""
    return bool(node.users) and all(_is_statistic_of(user, node) for user in node.users)


def memory_of(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


class Effects(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], inputs: Sequence[Any]) -> None:
        super().__init__()
        self.is_random = False
        self.writes_input = False
        fakes = FakeTensorMode(allow_non_fake_inputs=True, shape_env=ShapeEnv())
        with temporarily_clear_interpreter_stack(), fakes:
            own = [_stand_in(x) if isinstance(x, Tensor) else x for x in inputs]
            self._inputs = {memory_of(x) for x in own if isinstance(x, Tensor)}
            with self:
                results = function(*own)
        memories = [memory_of(x) for x in results if isinstance(x, Tensor)]
        #: Whether every result is a tensor that shares memory with no input or other result.
        self.has_fresh_results = len(set(memories) - self._inputs) == len(results)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.is_random |= torch.Tag.nondeterministic_seeded in op.tags
        names = [parameter.name for parameter in op._schema.arguments]
        given = dict(zip(names, args, strict=False)) | (kwargs or {})
        written = [p.name for p in op._schema.arguments if p.alias_info and p.alias_info.is_write]
        if given.get("training"):  # The schemas of batch normalisation leave these out.
            written += ["running_mean", "running_var"]
        for tensor in tree_leaves([given.get(name) for name in written]):
            self.writes_input |= tensor is not None and memory_of(tensor) in self._inputs
        return op(*args, **(kwargs or {}))


def _stand_in(x: Tensor) -> Tensor:
    return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=x.device)
