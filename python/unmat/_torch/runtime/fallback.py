"""Decides what is a fault in unmat, and lets the user's program go on without unmat after one."""

from __future__ import annotations

import traceback

import torch
from torch import fx
from torch._dynamo import exc

from ... import _executors
from ..._errors import BudgetError, Error, FallbackWarning, IndexRangeError, InputError
from ..graph.nodes import location_of
from ..importer import UnsupportedError
from .warning import warn

#: These are no fault of unmat's. Eager would raise them too, or the user asked for them with a
#: budget, a warning filter or a timer.
_USERS_OWN = (
    BudgetError,
    IndexRangeError,
    InputError,
    MemoryError,
    torch.OutOfMemoryError,
    Warning,
    TimeoutError,
)
#: A backend raises these to make Dynamo trace a frame again, or skip it.
_CONTROL_FLOW = (exc.RestartAnalysis, exc.SkipFrame)


def _modules_of(error: Exception) -> list[str]:
    """The names of the modules in the traceback of `error`, outermost first."""
    frames = traceback.walk_tb(error.__traceback__)
    return [frame.f_globals.get("__name__", "") for frame, _ in frames]


def _asks_for_graph_break(error: Exception) -> bool:
    """Whether AOTAutograd raised `error` to make Dynamo break the graph.

    The same exceptions from unmat's own code are faults, which a graph break would hide.
    """
    if not isinstance(error, exc.exceptions_allowed_to_be_fallback):
        return False
    callers = [
        name for name in _modules_of(error) if name.startswith(("unmat", "torch._functorch"))
    ]
    return bool(callers) and not callers[-1].startswith("unmat")


def is_fault(error: Exception) -> bool:
    """Whether `error`, which came while compiling a graph or running a region, is unmat's doing."""
    if isinstance(error, _USERS_OWN + _CONTROL_FLOW) or _asks_for_graph_break(error):
        return False
    return not _executors.is_interruption(error)


def _cause(error: Exception) -> str:
    is_worded = isinstance(error, (Error, UnsupportedError))
    return str(error) if is_worded else f"{type(error).__name__}: {error}"


class Fallback:
    """Reports the faults in one of Dynamo's graphs, its backward and their regions.

    It warns of the first fault only.
    """

    def __init__(self, has_budget: bool) -> None:
        self.has_budget = has_budget
        self._has_warned = False

    def permit(self, where: fx.Node, what: str, error: Exception) -> None:
        """Warns that `what` will run in eager after `error`. Under a budget it raises instead."""
        if self.has_budget:
            raise BudgetError(
                f"{location_of(where)}: error: the budget cannot be kept,"
                f" because unmat failed on {what}: {_cause(error)}."
                " Without a budget it would run in eager PyTorch"
            ) from error
        self.warn(where, what, _cause(error))

    def warn(self, where: fx.Node, what: str, cause: str) -> None:
        if not self._has_warned:
            message = f"{what} is left to eager PyTorch, because unmat failed on it: {cause}"
            warn(where, message, FallbackWarning)
        self._has_warned = True
