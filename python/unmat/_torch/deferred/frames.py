"""Streams in the frames that Dynamo skips: those with a graph break inside a loop, and those that
it has compiled too often, as happens to a loop with a `break`.

No backend hears of such a frame, so Dynamo's methods that convert and trace one are wrapped. For
any backend but unmat's, the wrappers change nothing. If the frame is likely to have a large value,
it is traced once more with `x[mask]` and `item()` captured. If that fails too, it runs in eager
under a mode that defers the large results of its ops.
"""

from __future__ import annotations

import contextlib
import functools
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import fx
from torch._dynamo import exc
from torch._dynamo.convert_frame import ConvertFrameAssert, get_compile_id
from torch._dynamo.eval_frame import _debug_get_cache_entry_list
from torch._dynamo.guards import GuardManagerWrapper
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._dynamo.types import GuardedCode, wrap_guarded_code

from ..._errors import InputError
from ..capture.data_dependent import could_capture, start_capturing
from ..graph.nodes import MIN_ELEMENTS as CACHED_ELEMENTS
from ..importer import SourceLine, source_line
from ..options import Options
from ..report.journal import note_skipped
from . import tensor
from .calls import Layout
from .eager_frames import deferring_code
from .sites import Site
from .storages import fakes_of, is_deferred_input
from .values import GROWTH, MIN_ELEMENTS

#: Names a `_Grown` in Dynamo's record of a frame, and in the exception of a failed trace.
_GROWN = "unmat_grown"

#: Gives the options of a backend that takes recipes in, and None for any other.
OptionsOf = Callable[[Any], Options | None]


def innermost_backend(backend: Any) -> Any:
    """What `torch.compile` made of the user's backend, without Dynamo's wrappers and DDP's."""
    while True:
        backend = getattr(getattr(backend, "__self__", None), "backend_compile_fn", backend)
        if not hasattr(backend, "_torchdynamo_orig_backend"):
            return backend
        backend = backend._torchdynamo_orig_backend


class _Grown(NamedTuple):
    elements: int
    line: SourceLine


def _elements(node: fx.Node) -> int:
    dense = (x for x in fakes_of(node) if x.layout == torch.strided and not x.is_nested)
    return max((Layout.of(fake).elements for fake in dense), default=0)


def _find_grown(graph: fx.Graph, code: types.CodeType) -> _Grown | None:
    """The largest value that has grown in the frame's own lines, or that they get deferred."""
    lines = {SourceLine(code.co_filename, line) for _, _, line in code.co_lines() if line}
    found = []
    for node in graph.nodes:
        if node.op.startswith("call") and (line := source_line(node)) in lines and line:
            reads = node.all_input_nodes
            found += [_Grown(_elements(read), line) for read in filter(is_deferred_input, reads)]
            if _elements(node) >= GROWTH * max(map(_elements, reads), default=CACHED_ELEMENTS) > 0:
                found.append(_Grown(_elements(node), line))
    return max(found, default=None)


def _find_long(frame: Any) -> _Grown | None:
    """A break may come before any large value. A long argument suggests that one will follow."""
    tensors = (
        x for x in frame.f_locals.values() if isinstance(x, torch.Tensor) and not x.is_nested
    )
    pairs = max((max(x.shape, default=0) for x in tensors), default=0) ** 2
    line = SourceLine(frame.f_code.co_filename, frame.f_code.co_firstlineno)
    return _Grown(pairs, line) if pairs >= MIN_ELEMENTS else None


def note_growth(graph: fx.Graph) -> None:
    """Remembers a large value of the frame, in case Dynamo tires of compiling that again."""
    translator = InstructionTranslator.current_tx()
    grown = _find_grown(graph, translator.f_code)
    if grown and grown.elements >= MIN_ELEMENTS:
        translator.output.frame_state[_GROWN] = grown


def _watch_traces() -> None:
    """Dynamo discards the graph of a failed trace before the frame's converter hears of it."""
    trace = InstructionTranslator.run

    @functools.wraps(trace)
    def run(translator: Any) -> Any:
        try:
            return trace(translator)
        except exc.Unsupported as error:
            if tensor.tracing.takes_recipes:
                setattr(error, _GROWN, _find_grown(translator.output.graph, translator.f_code))
            raise

    InstructionTranslator.run = run


def _guard_against_others(code: types.CodeType, backend: Any) -> GuardManagerWrapper:
    """It holds wherever no graph that has been compiled for the frame does."""
    entries = _debug_get_cache_entry_list(code)
    others = [
        entry.guard_manager for entry in entries if innermost_backend(entry.backend) == backend
    ]
    guard = GuardManagerWrapper()
    if others:
        guard.root.add_lambda_guard(
            lambda variables: not any(other.check(variables) for other in others),
            ["no compiled graph suits the call"],
            None,
        )
    return guard


def stream_in_frames(options_of: OptionsOf) -> None:
    """From now on, applies to each frame that Dynamo converts for a backend with options."""
    convert = ConvertFrameAssert.__call__
    _watch_traces()

    def convert_or_run(
        converter: Any, options: Options, frame: Any, *args: Any, **kwargs: Any
    ) -> Any:
        code = frame.f_code
        try:
            return convert(converter, frame, *args, **kwargs)
        except exc.Unsupported as error:
            if converter._one_graph or converter._box.error_on_graph_break:
                raise
            grown, reason = getattr(error, _GROWN, args[2].get(_GROWN)), error.gb_type
            if grown is None and hasattr(error, _GROWN):
                grown = _find_long(frame)
            if grown is None:
                note_skipped(code, error)
                raise
            skipped = error.with_traceback(None)  # The traceback would keep the frame's tensors.
        if could_capture(str(skipped)) and grown.elements >= CACHED_ELEMENTS:
            start_capturing()
            with contextlib.suppress(exc.Unsupported, exc.UserError):
                return convert(converter, frame, *args, **kwargs)
        note_skipped(code, skipped)
        site = Site(grown.line, options, f"Dynamo skips {code.co_name} ({reason})")
        guard = _guard_against_others(code, innermost_backend(converter))
        deferring = deferring_code(frame, site, grown.elements >= MIN_ELEMENTS)
        return wrap_guarded_code(GuardedCode(deferring, guard, get_compile_id(args[2])))

    @functools.wraps(convert)
    def call(converter: Any, frame: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            options = options_of(converter)
        except InputError:  # The backend reports it.
            options = None
        before, tensor.tracing.takes_recipes = tensor.tracing.takes_recipes, options is not None
        try:
            if options is None:
                return convert(converter, frame, *args, **kwargs)
            return convert_or_run(converter, options, frame, *args, **kwargs)
        finally:
            tensor.tracing.takes_recipes = before

    ConvertFrameAssert.__call__ = call
