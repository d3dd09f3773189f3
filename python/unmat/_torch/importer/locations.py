"""Where a node came from: the line of the user's Python, and the half of a joint graph."""

from __future__ import annotations

import functools
import itertools
import os
import re

import torch
from torch import fx

from ..._text import SourceLine

_FRAME = re.compile(r'^\s*File "(.*)", line (\d+)', re.MULTILINE)
_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
#: Bounds the search from a node without a stack trace.
_MAX_NEIGHBOURS = 16


@functools.lru_cache(maxsize=1024)
def innermost_user_line(stack_trace: str) -> SourceLine | None:
    frames = [SourceLine(file, int(line)) for file, line in _FRAME.findall(stack_trace)]
    frames = [frame for frame in frames if not frame.file.startswith(_OWN_FOLDER)]
    own = [frame for frame in frames if not frame.file.startswith(_TORCH_FOLDER)]
    return next(reversed(own or frames), None)


def source_line(node: fx.Node) -> SourceLine | None:
    """The innermost frame outside PyTorch.

    Autograd gives a backward node the trace of its forward node. A node that PyTorch added, such
    as a sum of gradients, has none and takes the line of its nearest neighbour.
    """
    queue = [node]
    for current in itertools.islice(queue, _MAX_NEIGHBOURS):
        if line := innermost_user_line(current.meta.get("stack_trace") or ""):
            return line
        neighbours = [*current.all_input_nodes, *current.users][:_MAX_NEIGHBOURS]
        queue += [near for near in neighbours if near.op == "call_function" and near not in queue]
    return None


def is_backward(node: fx.Node) -> bool:
    """Whether autograd made `node`. A node of forward that backward recomputes does not count."""
    return bool(node.meta.get("partitioner_tag") == "is_backward")
