"""Keeps `x[mask]` and `x.item()` from breaking the graph around a large value.

Dynamo ends a graph at either, and whatever is alive then must be whole in memory. Most uses need
no size or number on the host: `x[mask].mean()` is a masked sum over a count. So the frame is traced
again with such ops captured, and rewritten. If that leaves any, it is traced as at first.
"""

from __future__ import annotations

import contextlib
import threading
from typing import Any

import torch
from torch import fx
from torch._dynamo import exc
from torch.utils._pytree import tree_leaves

from ...graph.nodes import MIN_ELEMENTS, evaluate
from .bin_counts import fix_bin_counts
from .numbers import python_error
from .rewriting import depends_on_data, example, make_dense
from .substitutes import substitute_functions

__all__ = [
    "could_capture",
    "python_error",
    "remove_data_dependence",
    "start_capturing",
    "substitute_functions",
]

#: Dynamo's reasons for the graph breaks that go away if it captures data-dependent ops.
_REASONS = ("Dynamic shape operator", "Tensor.item()")


class _Retrace(exc.UnspecializeRestartAnalysis, exc.TensorifyScalarRestartAnalysis):  # type: ignore[misc]
    """The first base makes Dynamo forget its breaks, and the second lets a backend raise it."""


class _State(threading.local):
    """The progress of retracing one frame. It is reset when Dynamo finishes the frame."""

    has_tried = False
    capture: contextlib.ExitStack | None = None


_state = _State()


def _stop_capturing() -> None:
    if _state.capture is not None:
        _state.capture.close()
    _state.capture = None


def _finish(_: Any) -> None:
    _stop_capturing()
    _state.has_tried = False
    torch._dynamo.callback_handler.remove_end_callback(_finish)


def could_capture(reason: str) -> bool:
    """Whether a graph break with this `reason` goes away after `start_capturing`."""
    return any(words in reason for words in _REASONS)


def start_capturing() -> None:
    """Makes Dynamo capture data-dependent ops, until it finishes a frame."""
    torch._dynamo.callback_handler.register_end_callback(_finish)
    _state.has_tried, _state.capture = True, contextlib.ExitStack()
    settings = {"capture_dynamic_output_shape_ops": True, "capture_scalar_outputs": True}
    _state.capture.enter_context(torch._dynamo.config.patch(settings))


def _elements(node: Any) -> int:
    fake = example(node)
    return evaluate(fake.numel()) if isinstance(fake, torch.Tensor) else 0


def _breaks_at_large_value(module: fx.GraphModule) -> bool:
    reason = getattr(getattr(module, "compile_subgraph_reason", None), "reason", "")
    inputs = max(map(_elements, module.graph.find_nodes(op="placeholder")), default=0)
    outputs = max(map(_elements, tree_leaves(module.graph.output_node().args)), default=0)
    return could_capture(reason) and outputs >= max(MIN_ELEMENTS, 2 * inputs)


def remove_data_dependence(module: fx.GraphModule) -> bool:
    """Changes one of Dynamo's graphs in place, or raises what makes Dynamo trace it again.

    Returns whether there was anything to change.
    """
    had_any = any(map(depends_on_data, module.graph.nodes))
    fix_bin_counts(module)
    is_dense = not any(map(depends_on_data, module.graph.nodes)) or make_dense(module)
    if not is_dense and _state.capture is not None:
        _stop_capturing()
        raise _Retrace(restart_reason="the size of a value depends on data")
    if not _state.has_tried and _breaks_at_large_value(module):
        start_capturing()
        raise _Retrace(restart_reason="a large value would cross a graph break")
    return had_any
