"""What a program asks of its data: a truth, a number, or how many elements a mask selects.

A call with data notes the answers. A call without data repeats those, assumes others, or stops.
"""

from __future__ import annotations

import collections
import os
import sys
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._guards import active_fake_mode
from torch._subclasses.fake_tensor import (
    DataDependentOutputException,
    DynamicOutputShapeException,
    FakeTensor,
    unset_fake_temporarily,
)
from torch.utils._pytree import tree_map_only

from ..deferred.calls import Layout
from ..importer import SourceLine
from .modes import Watcher, dense_tensors

aten = torch.ops.aten

#: A test is taken to fail this many times and then to hold, which ends a loop in either sense.
_REPEATS = 32
#: A line that asks more often than this is taken to be a loop that no assumption ends.
_MAX_ASKED = 1024
_NOT_THE_USERS = (
    os.path.dirname(torch.__file__) + os.sep,
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    "<eval_with_key>",
)
_NUMBERS = (aten._local_scalar_dense, aten.is_nonzero, aten.equal, aten.allclose)
_SELECTIONS = (aten.nonzero, aten.masked_select, aten._unique2, aten.unique_consecutive)

#: By the line and the op that asked, in order: a number, or the layouts of the op's results.
Answers = dict[tuple[SourceLine, Any], collections.deque[Any]]


class NeedsData(BaseException):
    """Ends a call without data. It is no `Exception`, so that the program does not catch it."""

    def __init__(self, line: SourceLine) -> None:
        self.line = line


def users_line(frames: Any) -> SourceLine:
    """The first of some frames and their line numbers that is neither PyTorch's nor unmat's."""
    lines = (SourceLine(frame.f_code.co_filename, number) for frame, number in frames)
    own = (line for line in lines if not line.file.startswith(_NOT_THE_USERS))
    return next(own, SourceLine("<graph>", 0))


def asking_line() -> SourceLine:
    return users_line(traceback.walk_stack(sys._getframe()))


def _is_mask(x: Any) -> bool:
    return isinstance(x, Tensor) and x.dtype in (torch.bool, torch.uint8)


def _asks(op: Any, args: Sequence[Any]) -> bool:
    if op is aten.index.Tensor:
        return any(map(_is_mask, args[1]))
    return op.overloadpacket in _NUMBERS or torch.Tag.dynamic_output_shape in op.tags


class Listener(Watcher):
    """Notes the answers in a call with data."""

    def __init__(self) -> None:
        super().__init__()
        self.answers: Answers = collections.defaultdict(collections.deque)

    def watch(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        result = op(*args, **kwargs)
        if _asks(op, args):
            self.answers[asking_line(), op].append(tree_map_only(Tensor, Layout.of, result))
        return result


class Guesser(Watcher):
    """Answers in a call without data."""

    def __init__(
        self,
        may_assume: bool,
        known: Answers | None = None,
        truths: Mapping[SourceLine, bool] | None = None,
    ) -> None:
        """`truths` has the lines whose tests always come out one way."""
        super().__init__()
        self._may_assume, self._truths = may_assume, truths or {}
        self._known = {key: collections.deque(each) for key, each in (known or {}).items()}
        self._asked = collections.Counter[SourceLine]()
        #: What it first assumed at each line, and the last test with its outcome.
        self.assumed: dict[SourceLine, str] = {}
        self.last_test: tuple[SourceLine, bool] | None = None

    def watch(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        operands = dense_tensors((args, kwargs))
        is_number = op.overloadpacket in _NUMBERS
        if is_number and not any(isinstance(x, FakeTensor) or x.is_meta for x in operands):
            with unset_fake_temporarily():  # Such as a buffer, which has its data.
                return op(*args, **kwargs)
        if not all(isinstance(x, FakeTensor) for x in operands):
            # PyTorch would carry out arithmetic on operands that are all real.
            mode = active_fake_mode()
            args, kwargs = tree_map_only(
                lambda x: any(x is operand for operand in operands) and not mode.is_our_fake(x),
                mode.from_tensor,
                (args, kwargs),
            )
        try:
            return op(*args, **kwargs)
        except (DataDependentOutputException, DynamicOutputShapeException):
            line = asking_line()
        if known := self._known.get((line, op)):
            return _remake(known.popleft())
        # unmat counts the elements of a deferred mask, in place of listing them.
        counts = self._known.get((line, aten._local_scalar_dense.default))
        if counts and op is aten.nonzero.default:
            return _positions(args[0], int(counts.popleft()))
        self._asked[line] += 1
        if not self._may_assume or self._asked[line] > _MAX_ASKED:
            raise NeedsData(line)
        return self._assume_number(op, args[0], line) if is_number else self._select(op, args, line)

    def _assume_number(self, op: Any, tensor: Tensor, line: SourceLine) -> Any:
        is_late = self._asked[line] > _REPEATS
        if op.overloadpacket is not aten._local_scalar_dense or tensor.dtype == torch.bool:
            truth = self._truths.get(line, is_late)
            self.last_test = line, truth
            self.assumed.setdefault(line, f"the test is {truth}")
            return truth
        self.assumed.setdefault(line, "the number is 1")
        return (float if tensor.is_floating_point() else int)(not is_late)

    def _select(self, op: Any, args: Sequence[Any], line: SourceLine) -> Any:
        """The results at their largest."""
        if op is not aten.index.Tensor and op.overloadpacket not in _SELECTIONS:
            raise NeedsData(line)
        self.assumed.setdefault(line, "every element is selected")
        first = args[0]
        if op is aten.index.Tensor:
            indices = [
                index
                for x in args[1]
                for index in (_positions(x, x.numel()).unbind(1) if _is_mask(x) else [x])
            ]
            return op(first, indices)
        if op.overloadpacket is aten.nonzero:
            return _positions(first, first.numel())
        if op.overloadpacket is aten.masked_select:
            return first.new_empty(torch.broadcast_shapes(first.shape, args[1].shape).numel())
        inverse = first.new_empty(first.shape, dtype=torch.int64)
        return first.new_empty(first.numel()), inverse, inverse.new_empty(first.numel())


def _positions(mask: Tensor, count: int) -> Tensor:
    return mask.new_empty((count, mask.dim()), dtype=torch.int64)


def _remake(answer: Any) -> Any:
    if isinstance(answer, Layout):
        return answer.empty()
    return type(answer)(map(_remake, answer)) if isinstance(answer, (tuple, list)) else answer
