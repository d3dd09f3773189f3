"""Facts about what unmat has compiled. They are noted while compiling, and hold no tensor or graph.

Calls add nothing here. Only the counters of a `Site` change later, and they count anyway.
"""

from __future__ import annotations

import contextlib
import re
import threading
import types
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from torch._dynamo import eval_frame

from ..._executors import Terms, take_terms
from ..importer import SourceLine

if TYPE_CHECKING:
    from ..deferred.sites import Site


@dataclass(frozen=True)
class Value:
    line: SourceLine | None
    #: Such as `100x200 float32`.
    type: str
    bytes: int


@dataclass(frozen=True)
class Built:
    """A value that is whole in memory."""

    value: Value
    reason: str
    remedy: str


@dataclass(frozen=True)
class Graph:
    """One of Dynamo's graphs with its backward, or the recipe of a deferred value with a reader."""

    line: SourceLine | None
    regions: int
    uses_inductor: bool
    is_recipe: bool
    #: The most that its intermediates take at once, op by op and outside the regions.
    written_bytes: int
    planned_bytes: int
    #: The largest value as written that is in a region and never leaves it.
    streamed: Value | None
    built: tuple[Built, ...]


@dataclass(eq=False)
class Journal:
    graphs: list[Graph] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    #: What regions keep in their workspace, and what `explain` saw made outside any graph.
    stored: list[Built] = field(default_factory=list)
    #: What was left to eager PyTorch after a fault.
    fallbacks: dict[SourceLine, str] = field(default_factory=dict)
    #: The name of each function that Dynamo skips, and the cause.
    skipped: dict[SourceLine, tuple[str, str]] = field(default_factory=dict)
    terms: Terms = field(default_factory=Terms)

    def reset(self) -> None:
        take_terms(self.terms)
        self.terms = Terms()
        for facts in (self.graphs, self.sites, self.stored, self.fallbacks, self.skipped):
            facts.clear()


class _Diversion(threading.local):
    journal: Journal | None = None


_of_process, _diversion = Journal(), _Diversion()


def current() -> Journal:
    if _diversion.journal is not None:
        return _diversion.journal
    # `torch.compiler.reset()` resets each of these and then forgets it.
    eval_frame.cached_backends.setdefault(id(_of_process), _of_process)
    return _of_process


@contextlib.contextmanager
def diverted_to(journal: Journal) -> Iterator[None]:
    """Keeps what this thread compiles out of `unmat.report`."""
    before, _diversion.journal = _diversion.journal, journal
    try:
        yield
    finally:
        _diversion.journal = before


def note_skipped(code: types.CodeType, error: Exception) -> None:
    """Dynamo runs the frames of `code` in eager, because of `error`."""
    cause = getattr(error, "gb_type", None) or str(error).strip().partition("\n")[0]
    name = re.sub(r"^torch_dynamo_resume_in_(.*)_at_\d+$", r"\1", code.co_name)
    line = SourceLine(code.co_filename, code.co_firstlineno)
    current().skipped.setdefault(line, (name, cause))
