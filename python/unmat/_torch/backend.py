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
from .runtime.original_graph import WrittenGraph


def _compile(module: fx.GraphModule, example_inputs: Sequence[Any], given: Options) -> Any:
    fallback = Fallback(has_budget=given.budget is not None)
    written = WrittenGraph(module, fallback)
    traced_before = counters["aot_autograd"]["total"]
    try:
        remove_data_dependence(module)
        compilation = Compilation(given, ends_at_break(module), fallback)
        compiled = compilation.run(module, example_inputs)
        if compilation.is_all_eager and written.is_small():
            return written.function
        return written.behind(compiled)
    except Exception as error:
        # By this count, DistributedDataParallel tells whether it has a result of AOTAutograd.
        counters["aot_autograd"]["total"] = traced_before
        if not is_fault(error):
            raise
        written.take_over(error)
        return written.function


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
