"""Plans each of a function's graphs by itself, with no value deferred, and runs nothing.

The tools and tests that compare plans use this. `rehearsal` shows what a whole call does.
"""

from __future__ import annotations

import contextlib
import traceback
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._subclasses.fake_tensor import (
    DataDependentOutputException,
    DynamicOutputShapeException,
)

from ..._errors import Error, InputError
from ..capture.data_dependent import remove_data_dependence
from ..compilation import Compilation, ends_at_break
from ..importer.locations import innermost_user_line
from ..options import Options
from ..runtime.fallback import Fallback
from .isolation import uncompiled, with_fresh_code
from .stand_ins import StandIns


class _DryRun:
    def __init__(self, options: Options, meta_is_cpu: bool) -> None:
        self._options, self._stand_ins = options, StandIns(meta_is_cpu)
        self._mode = self._stand_ins.mode
        self._compilations: list[Compilation] = []

    def _record(self, module: fx.GraphModule, example_inputs: Sequence[Any]) -> Any:
        remove_data_dependence(module)
        fallback = Fallback(has_budget=self._options.budget is not None)
        breaks = ends_at_break(module)
        self._compilations.append(Compilation(self._options, breaks, fallback, only_plans=True))
        self._compilations[-1].run(module, example_inputs)
        # A module's buffers are inputs too, and must not be updated.
        return torch.compiler.disable(lambda *inputs: module(*self._stand_ins.of(inputs)))

    def run(self, fn: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Compilation]:
        args, kwargs = self._stand_ins.of((args, kwargs))
        owner = getattr(fn, "__self__", fn)
        modules = [owner] if isinstance(owner, torch.nn.Module) else []
        with self._stand_ins.applied(modules), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="unmat")  # The plan says the same.
            torch.compile(with_fresh_code(fn), backend=self._record, dynamic=False)(*args, **kwargs)
        return self._compilations


def trace_without_data(
    fn: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], options: Options
) -> list[Compilation]:
    """One compilation for each of the graphs of `fn(*args, **kwargs)`.

    A meta tensor stands for one on the CPU, since PyTorch picks other ops for the meta device, and
    `fn` may have CPU tensors of its own. If it has meta tensors instead, they all stay so.
    """
    fn = uncompiled(fn)
    try:
        with contextlib.suppress(torch._dynamo.exc.TorchRuntimeError):
            return _DryRun(options, meta_is_cpu=True).run(fn, args, kwargs)
        return _DryRun(options, meta_is_cpu=False).run(fn, args, kwargs)
    except (DataDependentOutputException, DynamicOutputShapeException) as error:
        line = innermost_user_line("".join(traceback.format_tb(error.__traceback__)))
        place = f"{line.file}:{line.line}" if line else "unmat"
        raise InputError(
            f"{place}: error: planning runs nothing, but this needs the values in {error.func}"
        ) from error
    except torch._dynamo.exc.BackendCompilerFailed as error:
        if isinstance(error.inner_exception, Error):
            raise error.inner_exception from None
        raise
