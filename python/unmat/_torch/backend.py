"""The entry point that `torch.compile(backend="unmat")` finds."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from torch import fx
from torch._dynamo.utils import counters

from .._errors import Error, FallbackWarning, InputError
from .capture.data_dependent import remove_data_dependence
from .compilation import Compilation, ends_at_break
from .options import Options
from .runtime.fallback import Fallback, is_fault
from .runtime.original_graph import OriginalGraph


def _compile(module: fx.GraphModule, example_inputs: Sequence[Any], given: Options) -> Any:
    fallback = Fallback(has_budget=given.budget is not None)
    original = OriginalGraph(module, fallback)
    traced_before = counters["aot_autograd"]["total"]
    try:
        remove_data_dependence(module)
        compilation = Compilation(given, ends_at_break(module), fallback)
        compiled = compilation.run(module, example_inputs)
        if compilation.is_all_eager and original.is_small():
            return original.function
        return original.wrap(compiled)
    except Exception as error:
        # DistributedDataParallel reads this counter to learn whether AOTAutograd made the function
        # that it gets, so a failed attempt must not count.
        counters["aot_autograd"]["total"] = traced_before
        if not is_fault(error):
            raise
        original.report_fallback(error)
        return original.function


def _refusing(refusal: Exception) -> Callable[..., NoReturn]:
    def refuse(*_: Any) -> NoReturn:
        raise copy.copy(refusal) from refusal.__cause__

    return refuse


def backend(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
    name: str | None = None,
) -> Any:
    try:
        if mode is not None:
            raise InputError(f"unmat: error: unknown mode {mode!r}; use the options instead")
        return _compile(module, example_inputs, Options.parse(options or {}))
    except (Error, FallbackWarning) as error:
        # Dynamo would wrap an exception from here in its own, or hide it and run in eager.
        return _refusing(error)
