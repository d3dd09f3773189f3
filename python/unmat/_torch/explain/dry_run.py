"""Traces and plans a function on tensors without data, for `unmat.explain`."""

from __future__ import annotations

import contextlib
import itertools
import traceback
import types
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._subclasses.fake_tensor import (
    DataDependentOutputException,
    DynamicOutputShapeException,
    FakeTensorMode,
)
from torch.nn.utils.stateless import _reparametrize_module
from torch.utils._pytree import tree_map_only

from ..._errors import Error, InputError
from ..capture.data_dependent import remove_data_dependence
from ..compilation import Compilation, ends_at_break
from ..importer.locations import innermost_user_line
from ..options import Options
from ..runtime.fallback import Fallback


def _with_fresh_code(fn: Callable[..., Any]) -> Callable[..., Any]:
    """A copy of `fn` with a new code object.

    Dynamo limits the compilations of each code object, and a dry run must not count against `fn`.
    """
    if isinstance(fn, types.MethodType):
        return types.MethodType(_with_fresh_code(fn.__func__), fn.__self__)

    def call(*args: Any, **kwargs: Any) -> Any:
        return fn(*args, **kwargs)

    is_traceable = isinstance(fn, types.FunctionType) and not torch._dynamo.trace_rules.check(fn)
    own: Any = fn if is_traceable else call
    code = own.__code__.replace()
    fresh = types.FunctionType(code, own.__globals__, None, own.__defaults__, own.__closure__)
    fresh.__kwdefaults__ = own.__kwdefaults__
    return fresh


class _DryRun:
    def __init__(self, options: Options, meta_is_cpu: bool) -> None:
        self._options, self._meta_is_cpu = options, meta_is_cpu
        self._mode = FakeTensorMode(allow_non_fake_inputs=True)
        self._stand_ins: dict[torch.Tensor, torch.Tensor] = {}
        self._compilations: list[Compilation] = []

    def _fake(self, tensor: torch.Tensor) -> torch.Tensor:
        if self._mode.is_our_fake(tensor):
            return tensor
        if not (tensor.is_meta and self._meta_is_cpu):
            return self._mode.from_tensor(tensor)
        if tensor not in self._stand_ins:
            with self._mode:
                fake = tensor.new_empty_strided(tensor.shape, tensor.stride(), device="cpu")
            self._stand_ins[tensor] = fake.requires_grad_(tensor.requires_grad)
        return self._stand_ins[tensor]

    def _without_data(self, values: Any) -> Any:
        return tree_map_only(torch.Tensor, self._fake, values)

    def _record(self, module: fx.GraphModule, example_inputs: Sequence[Any]) -> Any:
        remove_data_dependence(module)
        fallback = Fallback(has_budget=self._options.budget is not None)
        breaks = ends_at_break(module)
        self._compilations.append(Compilation(self._options, breaks, fallback, only_plans=True))
        self._compilations[-1].run(module, example_inputs)
        # A module's buffers are inputs too, and must not be updated.
        return torch.compiler.disable(lambda *inputs: module(*self._without_data(inputs)))

    def run(self, fn: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Compilation]:
        args, kwargs = self._without_data((args, kwargs))
        owner = getattr(fn, "__self__", fn)
        with contextlib.ExitStack() as stack:
            if self._meta_is_cpu and isinstance(owner, torch.nn.Module):
                state = itertools.chain(owner.named_parameters(), owner.named_buffers())
                fakes = {name: self._fake(tensor) for name, tensor in state if tensor.is_meta}
                stack.enter_context(_reparametrize_module(owner, fakes, tie_weights=True))
            stack.enter_context(self._mode)
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", module="unmat")  # The plan says the same.
            torch.compile(_with_fresh_code(fn), backend=self._record, dynamic=False)(
                *args, **kwargs
            )
        return self._compilations


def trace_without_data(
    fn: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], options: Options
) -> list[Compilation]:
    """One compilation for each of the graphs of `fn(*args, **kwargs)`.

    A meta tensor stands for one on the CPU, since PyTorch picks other ops for the meta device, and
    `fn` may have CPU tensors of its own. If it has meta tensors instead, they all stay so.
    """
    fn = getattr(fn, "_torchdynamo_orig_callable", getattr(fn, "_orig_mod", fn))
    try:
        with contextlib.suppress(torch._dynamo.exc.TorchRuntimeError):
            return _DryRun(options, meta_is_cpu=True).run(fn, args, kwargs)
        return _DryRun(options, meta_is_cpu=False).run(fn, args, kwargs)
    except (DataDependentOutputException, DynamicOutputShapeException) as error:
        line = innermost_user_line("".join(traceback.format_tb(error.__traceback__)))
        place = f"{line.file}:{line.line}" if line else "unmat"
        raise InputError(
            f"{place}: error: explain runs nothing, but this needs the values in {error.func}"
        ) from error
    except torch._dynamo.exc.BackendCompilerFailed as error:
        if isinstance(error.inner_exception, Error):
            raise error.inner_exception from None
        raise
