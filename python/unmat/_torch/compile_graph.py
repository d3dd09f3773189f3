"""Compiles one of Dynamo's graphs, or leaves it to eager PyTorch after a fault."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from torch import fx
from torch._dynamo.utils import counters
from torch._subclasses.fake_tensor import DynamicOutputShapeException

from .._errors import Error
from .capture.data_dependent import remove_data_dependence
from .compilation import Compilation, ends_at_break
from .derivatives.programs import is_transforming
from .derivatives.replay import Replay
from .options import Options
from .report import findings, journal
from .runtime.fallback import Fallback, is_fault
from .runtime.original_graph import OriginalGraph

if TYPE_CHECKING:  # They import this file, to compile recipes.
    from .deferred.graphs import Deferral
    from .loops.compiler import Splitter


def _compile(
    module: fx.GraphModule,
    examples: Sequence[Any],
    given: Options,
    editor: type[Deferral] | None,
    splitter: Splitter | None,
) -> Any:
    fallback = Fallback(has_budget=given.budget is not None)
    original = OriginalGraph(module, fallback)
    replay = Replay(module, given, fallback)
    if is_transforming():  # Dynamo guards the transforms, so every call will be under them.
        return replay.transformed(original.function)
    only_plans = given.observer is not None
    traced_before = counters["aot_autograd"]["total"]
    try:
        is_edited = remove_data_dependence(module)
        edit = editor(module, examples, given, original) if editor else None
        examples, breaks = edit.examples if edit else examples, ends_at_break(module)
        if split := splitter and splitter(module, examples, given, fallback, breaks):
            compiled, compilations = split.function, split.compilations
        else:
            compilation = Compilation(given, breaks, fallback, only_plans=only_plans)
            is_edited |= bool(edit and edit.has_edited)
            compiled = compilation.run(module, examples, None if is_edited else replay)
            compilations = [compilation]
        compilations = [each for each in compilations if each.plans]
        is_plain = not split and compilation.is_all_eager and not (edit and edit.has_edited)
        if is_plain and original.is_small():
            function = original.function
        else:
            forwards = [each.plans[0] for each in compilations]
            function = original.wrap(edit.wrap(compiled, forwards) if edit else compiled)
            function = replay.wrap(function, lambda *inputs: original.function(*inputs))
        for compilation in compilations:
            journal.current().graphs.append(findings.graph_of(compilation, editor is None))
            if only_plans:
                given.observer.note_compilation(compilation)
        return function
    except Exception as error:
        # DistributedDataParallel reads this counter to learn whether AOTAutograd made the function
        # that it gets, so a failed attempt must not count.
        counters["aot_autograd"]["total"] = traced_before
        if not is_fault(error):
            raise
        # PyTorch cannot trace the gradient of a write by a mask, for any backend.
        is_harmless = isinstance(error, DynamicOutputShapeException) and original.is_small()
        if fallback.has_budget or not is_harmless:
            original.report_fallback(error)
        return original.function


def refusing(refusal: Exception) -> Callable[..., NoReturn]:
    """Dynamo would wrap an exception from a backend in its own, or hide it and run in eager."""

    def refuse(*_: Any) -> NoReturn:
        raise copy.copy(refusal) from refusal.__cause__

    return refuse


def compile_graph(
    module: fx.GraphModule,
    examples: Sequence[Any],
    given: Options,
    editor: type[Deferral] | None = None,
    splitter: Splitter | None = None,
) -> Any:
    try:
        return _compile(module, examples, given, editor, splitter)
    except (Error, Warning) as error:
        return refusing(error)
