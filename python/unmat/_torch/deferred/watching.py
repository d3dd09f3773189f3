"""Finds out, in backward, whether the user wants the gradient of a value that has been built."""

from __future__ import annotations

import collections
import functools
import weakref
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from ..._errors import InputError
from ..importer import SourceLine

#: The `id`s of the `inputs` of the backward passes that are running.
_requested: collections.Counter[int] = collections.Counter()
#: The `refusal` of each tensor that has one.
_refusals = WeakTensorKeyDictionary()


@dataclass(eq=False)
class Exposure:
    """What has happened to one deferred value that needs a gradient."""

    #: Whether a reader has passed over it.
    has_reader: bool = False
    #: Why its gradient cannot be had, if it cannot.
    refusal: str | None = None
    #: Whether the user has taken its `grad_fn`, whose hooks cannot be seen.
    has_lent_node: bool = False
    _tensor: weakref.ref[Tensor] | None = None
    #: They stay on the node after the tensor has gone.
    _hooks: dict[int, Any] = field(default_factory=collections.OrderedDict)

    def note_built(self, tensor: Tensor, keeps_node: bool, line: SourceLine) -> None:
        """A view that is built beside its base gets a node that its earlier readers do not know."""
        if self.has_reader and not keeps_node:
            self.refusal = _refusals[tensor] = (
                f"{line.file}:{line.line}: error: a view of this large value has been streamed, so"
                " its gradient is not known. Call retain_grad() on the view before it is read"
            )
        self._tensor = weakref.ref(tensor)
        tensor._backward_hooks = self._hooks
        tensor.grad_fn._register_hook_dict(tensor)

    @property
    def is_watched(self) -> bool:
        tensor = self._tensor() if self._tensor else None
        is_asked = tensor is not None and (tensor.retains_grad or _requested[id(tensor)] > 0)
        return is_asked or self.has_lent_node or bool(self._hooks)


def note_requests() -> None:
    """From now on, notes the `inputs` of `grad` and `backward`, which no node can ask for."""
    run = torch.autograd._engine_run_backward

    @functools.wraps(run)
    def run_noting(*args: Any, **kwargs: Any) -> Any:
        inputs = args[4] if len(args) > 4 else kwargs.get("inputs", ())
        for x in inputs if _refusals else ():
            if isinstance(x, Tensor) and x in _refusals:
                raise InputError(_refusals[x])
        ids = list(map(id, inputs))
        _requested.update(ids)
        try:
            return run(*args, **kwargs)
        finally:
            for each in ids:
                _requested[each] -= 1
                if _requested[each] <= 0:
                    _requested.pop(each, None)

    torch.autograd._engine_run_backward = run_noting
