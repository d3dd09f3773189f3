"""Takes over AOTAutograd's backward when that has to be differentiable, or gets dual cotangents.

Each call notes its inputs on the node that AOTAutograd adds to autograd's graph. No node is put
around that one, so results keep their aliasing, and an ordinary backward is as it was.
"""

from __future__ import annotations

import contextvars
import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch._C import _functorch
from torch.utils.weak import TensorWeakRef

from ..graph.nodes import location_of
from ..runtime.standing import stand_for
from .callers import expects_second_derivative
from .noise import States, set_states
from .programs import is_transformed
from .replay import Replay
from .transforms import End, replaced

#: More memory than this is not kept alive for a second derivative that may never be asked for.
_HELD_BYTES = 1 << 20
_SAMPLED_BYTES = 128
#: Whether the call is a derivative that will be differentiated. It then holds all its inputs.
_is_derivative = contextvars.ContextVar("is_derivative", default=False)


class _Origin(NamedTuple):
    """The result of a call that a piece of memory holds, as long as it has this version."""

    call: weakref.ref[_Call]
    position: int
    version: int
    sample: Tensor


_origins: weakref.WeakKeyDictionary[torch.UntypedStorage, _Origin] = weakref.WeakKeyDictionary()


def _origin_of(x: Tensor) -> _Origin | None:
    origin = _origins.get(x.untyped_storage())
    return origin if origin and origin.version == x._version else None


def _sample_of(x: Tensor) -> Tensor:
    """Bytes from all over the memory of `x`, which show most writes that leave its version alone.

    Writes through `.data`, NumPy or a collective are such. An odd step meets all parts of a number.
    """
    memory = x.untyped_storage()
    step = (memory.nbytes() // _SAMPLED_BYTES - 1) | 1
    view = torch.empty(0, dtype=torch.uint8, device=x.device)
    return view.set_(memory, 0, (_SAMPLED_BYTES,), (step,)).clone()


def _is_plain(x: Any) -> bool:
    return type(x) is Tensor and x.layout == torch.strided and not x.is_nested


def _place_of(x: Tensor) -> Tensor:
    """An alias of `x` that stays where `x` now is in autograd's graph, even if `x` is overwritten.

    After `x += f(x)`, `x` itself would hold the node that holds it, and neither would be freed.
    """
    if not _is_plain(x):
        return stand_for(x, x.detach)
    with torch.enable_grad():  # This op takes less time than a node written in Python.
        return torch.ops.aten._unsafe_view.default(x, x.shape)


def _hollow_place_of(x: Tensor) -> Tensor:
    """The same without the memory of `x`."""
    if not _is_plain(x):
        return stand_for(x, lambda: torch.empty(0))
    return stand_for(x, lambda: x.new_empty_strided(x.shape, [0] * x.dim()))


def _thawed(leaf: Tensor) -> Tensor:
    """An alias with the place that `leaf` had in autograd's graph before it was frozen."""
    leaf.requires_grad = True
    try:
        return stand_for(leaf, leaf.detach)
    finally:
        leaf.requires_grad = False


class _Borrowed:
    """Gives a tensor's values for as long as anything else, such as backward, keeps its memory."""

    def __init__(self, x: Tensor) -> None:
        self._memory = weakref.ref(x.untyped_storage())
        self._layout = x.storage_offset(), x.shape, x.stride()
        # It shares the version of `x`, and not its memory.
        self._shell = x.detach()
        self._shell.data = self._shell.new_empty(0)
        #: The earlier call that can compute the memory again, if there is one.
        self.origin = _origin_of(x)
        self._sample = _sample_of(x) if self.origin else None

    def is_as_given(self) -> bool:
        """Whether the memory still had the result of its origin when it was borrowed."""
        return self.origin is not None and torch.equal(self._sample, self.origin.sample)

    def in_memory(self, memory: torch.UntypedStorage) -> Tensor:
        x = self._shell.detach()
        x.data = x.new_empty(0).set_(memory, *self._layout)
        return x

    def __call__(self) -> Tensor | None:
        memory = self._memory()
        return None if memory is None else self.in_memory(memory)


def _is_worth_freeing(x: Any) -> bool:
    """Whether `x` keeps sizeable memory alive, and that memory is all that there is to it."""
    if not _is_plain(x) or (x.is_leaf and x.requires_grad):
        return False
    is_wrapper = _functorch.is_functorch_wrapped_tensor(x) or not torch._C._has_storage(x)
    if is_wrapper or x.untyped_storage().nbytes() <= _HELD_BYTES:
        return False
    is_lazy = x.is_conj() or x.is_neg() or x.is_quantized or x.is_inference()
    return not is_lazy and not is_transformed([x])


def _may_be_borrowed(x: Tensor) -> bool:
    """Only a compiled call can give its result again, so all else is held if it may be needed."""
    if not _is_worth_freeing(x) or _is_derivative.get():
        return False
    return _origin_of(x) is not None or not expects_second_derivative()


class _NoReplayError(Exception):
    """It says why a call cannot run again."""


class _Call:
    """What a backward needs to run the graph again."""

    def __init__(self, compiled: Callable[..., Any], replay: Replay, inputs: Sequence[Any]) -> None:
        self._compiled, self.replay = compiled, replay
        #: For each output of the node, the result that it is.
        self.ends: dict[int, End] = {}
        #: For each input that autograd has computed, a tensor that has its place in the graph.
        self.places: dict[int, Tensor] = {}
        #: The states of the generators before the call and after it, if it draws numbers.
        self.states: tuple[States, States] | None = None
        self._values = list(inputs)
        self._versions: dict[int, int] = {}
        # Hooks on saved tensors, such as a checkpoint's, are there to free the inputs.
        is_weak = bool(torch._C._autograd._top_saved_tensors_default_hooks(True))
        for position, x in enumerate(inputs):
            if not isinstance(x, Tensor):
                continue
            if position in replay.overwritten:
                self._keep_overwritten(position, x, is_weak=is_weak)
                continue
            is_borrowed = _is_worth_freeing(x) if is_weak else _may_be_borrowed(x)
            if not x.is_leaf:
                self.places[position] = (
                    _hollow_place_of(x) if is_weak or is_borrowed else _place_of(x)
                )
            if is_weak or is_borrowed:
                self._values[position] = _Borrowed(x) if is_borrowed else TensorWeakRef(x)
            elif not (x.is_leaf and (x.requires_grad or isinstance(x, nn.Parameter))):
                self._values[position] = x.detach()
            if not x.is_inference() and position not in replay.statistics:
                self._versions[position] = x._version

    def _keep_overwritten(self, position: int, x: Tensor, *, is_weak: bool) -> None:
        """A copy costs time and memory, so one is made only for a second derivative."""
        is_copied = _is_plain(x) and not is_weak and expects_second_derivative()
        self._values[position] = x.detach().clone() if is_copied else None
        if x.requires_grad:
            self.places[position] = _hollow_place_of(x)

    def values(self) -> list[Any]:
        """The inputs, but a computed one may be detached, and a freed one is None."""
        return [x() if isinstance(x, (TensorWeakRef, _Borrowed)) else x for x in self._values]

    def _freed(self) -> dict[int, _Call]:
        """For each input that has been freed, the call that gave it."""
        makers = {}
        for position, kept in enumerate(self._values):
            if isinstance(kept, (TensorWeakRef, _Borrowed)) and kept() is None:
                origin = kept.origin if isinstance(kept, _Borrowed) and kept.is_as_given() else None
                maker = origin.call() if origin else None
                if maker is None:
                    raise _NoReplayError(
                        "an input has been freed, and no compiled call can give it again."
                        " Keep a reference to it, outside any checkpoint"
                    )
                makers[position] = maker
        return makers

    def _recover_inputs(self) -> None:
        """Runs the calls that gave the freed inputs again, earliest first, and keeps those."""
        stack = [self]
        while stack:
            freed = stack[-1]._freed()
            if not freed:
                stack.pop()
                continue
            maker = next(iter(freed.values()))
            if maker._freed():
                stack.append(maker)
                continue
            results, values = maker._run_again(), stack[-1]._values
            for position in (position for position, call in freed.items() if call is maker):
                memory = results[values[position].origin.position].untyped_storage()
                values[position] = values[position].in_memory(memory)

    def _run_again(self) -> Sequence[Any]:
        """The same code on the same inputs and random state gives the same results."""
        values = self.arguments()[: len(self._values)]
        detached = [x.detach() if isinstance(x, Tensor) else x for x in values]
        inputs = self.replay.with_spare_overwritten(detached)
        now = self.replay.noise.states()
        try:
            set_states(self.states[0] if self.states else {})
            with self.replay.state.applied():
                return tuple(self._compiled(*self.replay.with_spare_statistics(inputs)))
        finally:
            set_states(now)

    def arguments(self) -> list[Any]:
        """Those of a second run: the inputs in their places, and then the draws.

        They share the versions of the caller's tensors, so autograd notices if one is overwritten
        between this derivative and the next.
        """
        if any(self._values[position] is None for position in self.replay.overwritten):
            raise _NoReplayError("it overwrites an input")
        self._recover_inputs()
        inputs, replay = self.values(), self.replay
        draws = replay.noise.repeat(*self.states, replay.symbols(inputs)) if self.states else []
        if draws is None:
            raise _NoReplayError("it draws random numbers that depend on data")
        if obstacle := replay.obstacle(inputs + draws):
            raise _NoReplayError(obstacle)
        if any(inputs[position]._version != old for position, old in self._versions.items()):
            raise _NoReplayError("an input has been overwritten since the call")
        for position, place in self.places.items():
            if not inputs[position].requires_grad:
                inputs[position] = stand_for(place, inputs[position].detach)
        for position in replay.variables:
            if not inputs[position].requires_grad:
                inputs[position] = _thawed(inputs[position])
        return inputs + draws

    def pull_back(self, node: Any, cotangents: Sequence[Any]) -> tuple[Tensor | None, ...]:
        """What `node` gives for `cotangents`, as the results of a differentiable program."""
        if is_transformed(cotangents) and self.replay.obstacle_to_transforms:
            raise _NoReplayError(self.replay.obstacle_to_transforms)
        arguments, count = self.arguments(), len(self._values)
        present = {number: x for number, x in enumerate(cotangents) if x is not None}
        if len(node.needs_input_grad) != count or not present.keys() <= self.ends.keys():
            raise _NoReplayError("its inputs or results share memory")
        given = {self.ends[number]: x for number, x in present.items()}
        wanted = _wanted(node, arguments[:count]) if given else []
        token = _is_derivative.set(True)
        try:
            gradients = self.replay.pull_back(arguments, wanted, given) if wanted else []
        finally:
            _is_derivative.reset(token)
        return tuple(replaced([None] * count, wanted, gradients))


class _Refusal(torch.autograd.Function):  # type: ignore[misc]
    """Passes a gradient on, and refuses to be differentiated with respect to any of `sources`."""

    @staticmethod
    def forward(ctx: Any, message: str, gradient: Tensor, *sources: Any) -> Tensor:
        ctx.message = message
        return gradient.detach()

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> Any:
        raise RuntimeError(ctx.message)


def _is_asked_for(edge: Any) -> bool:
    try:
        return bool(torch._C._will_engine_execute_node(edge))
    except RuntimeError:  # It refuses to answer for a leaf that `autograd.grad` was given.
        return True


def _wanted(node: Any, inputs: Sequence[Any]) -> list[int]:
    tensors = [position for position, x in enumerate(inputs) if isinstance(x, Tensor)]
    edges = zip(tensors, node.next_functions, strict=True)
    return [position for position, (edge, _) in edges if edge and _is_asked_for(edge)]


def _backward(stock: Callable[..., Any], node: Any, *arguments: Any) -> Any:
    call: _Call | None = getattr(node, "unmat_call", None)
    if not torch._C._autograd._get_current_graph_task_keep_graph():
        node.unmat_call = None
    # From PyTorch 2.13 on, the cotangents come in one list, which `stock` empties.
    is_boxed = len(arguments) == 1 and isinstance(arguments[0], list)
    cotangents = arguments[0] if is_boxed else arguments
    if call is None or not (torch.is_grad_enabled() or is_transformed(cotangents)):
        del call, cotangents
        return stock(node, *arguments)

    try:
        return call.pull_back(node, cotangents)
    except _NoReplayError as error:
        obstacle = str(error)
    if not torch.is_grad_enabled():
        return stock(node, *arguments)
    message = (
        f"{location_of(call.replay.where)}: error: unmat has no double backward for this graph,"
        f" because {obstacle}"
    )
    # Autograd would skip a refusal that does not lead to the tensors that it is asked about.
    sources = [
        *call.values(),
        *call.places.values(),
        *cotangents,
        torch.empty(0, requires_grad=True),
    ]
    gradients = stock(node, *arguments)
    return tuple(x if x is None else _Refusal.apply(message, x, *sources) for x in gradients)


def _find_node(tensors: Sequence[Any], new: range) -> Any:
    """AOTAutograd's node. Views of its outputs, and copies into inputs, may come after it.

    `new` has the numbers of the nodes that the call has made.
    """
    nodes = [x.grad_fn for x in tensors if isinstance(x, Tensor)]
    for node in nodes:
        if node is None or node._sequence_nr() not in new or hasattr(node, "unmat_call"):
            continue
        if hasattr(getattr(node, "_forward_cls", None), "_lazy_backward_info"):
            return node
        nodes += [edge for edge, _ in node.next_functions]
    return None


def _output_written_to(x: Tensor, node: Any) -> int | None:
    """Which output of `node` AOTAutograd has copied into the input `x`, or into the view `x`."""
    writer = (x._base if x._is_view() else x).grad_fn
    if writer is node:
        return None if x._is_view() else int(x.output_nr)
    edges = writer.next_functions if writer else ()
    return next((int(number) for edge, number in edges if edge is node), None)


def _take_over(function: Any) -> None:
    """`function` is the class that AOTAutograd has made for one graph."""
    if not hasattr(function, "unmat_stock"):
        function.unmat_stock = function.backward
        backward = functools.partial(_backward, function.backward)
        function.backward = staticmethod(torch.compiler.disable(backward))


def differentiable_again(compiled: Callable[..., Any], replay: Replay) -> Callable[..., Any]:
    """Wraps what AOTAutograd has made of a graph that needs gradients."""
    noise = replay.noise

    def run(*inputs: Any) -> Any:
        call, first = _Call(compiled, replay, inputs), torch.autograd._get_sequence_nr()
        before = noise.states() if noise.draws else None
        results = compiled(*inputs)
        if before is not None:
            call.states = before, noise.states()
        new = range(first, torch.autograd._get_sequence_nr())
        node = _find_node(results, new) or _find_node(inputs, new)
        if node is None:
            return results
        for position, x in enumerate(results):
            if isinstance(x, Tensor) and x.grad_fn is node:
                call.ends[x.output_nr] = End(position)
            elif isinstance(x, Tensor) and x._is_view() and x._base.grad_fn is node:
                call.ends.setdefault(x._base.output_nr, End(position, is_base=True))
            # A view of an input keeps the origin of that input.
            if _is_worth_freeing(x) and x.untyped_storage() not in _origins:
                origin = _Origin(weakref.ref(call), position, x._version, _sample_of(x))
                _origins[x.untyped_storage()] = origin
        for position, x in enumerate((inputs[n] for n in replay.overwritten), len(results)):
            if (number := _output_written_to(x, node)) is not None:
                call.ends[number] = End(position)
        _take_over(node._forward_cls)
        node.unmat_call = call
        return results

    return run
