"""Whether the code that calls a graph shows that it will ask for a second derivative.

Autograd says so only after forward, when an input may be gone. A wrong guess changes no value: it
holds an input for longer, or leaves a second derivative to raise its error.
"""

from __future__ import annotations

import sys
from types import CodeType, FrameType

#: They pass `create_graph` on in any backward, and a checkpoint runs a graph from there.
_AUTOGRAD_MODULES = ("torch._tensor", "torch.autograd")
_MOST_KNOWN = 4096
#: By identity, since hashing code reads all of it. An entry keeps its code, and so its key, alive.
_known: dict[int, tuple[bool, CodeType]] = {}


def _passes_create_graph(frame: FrameType) -> bool:
    """The names of a call's keyword arguments are a tuple among the constants of its code."""
    tuples = (names for names in frame.f_code.co_consts if type(names) is tuple)
    is_named = any("create_graph" in names for names in tuples)
    return is_named and frame.f_globals.get("__name__") not in _AUTOGRAD_MODULES


def expects_second_derivative() -> bool:
    """Whether a function that is now running passes `create_graph` in any of its calls."""
    if len(_known) > _MOST_KNOWN:
        _known.clear()
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        code = frame.f_code
        entry = _known.get(id(code))
        if entry is None:
            entry = _known[id(code)] = _passes_create_graph(frame), code
        if entry[0]:
            return True
        frame = frame.f_back
    return False
