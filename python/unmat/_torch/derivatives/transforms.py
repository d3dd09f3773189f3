"""The VJP, the JVP and the batched form of a function that gives a sequence of results.

Each is again such a function, and they compose in any order.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._functorch import eager_transforms
from torch.autograd import forward_ad

Function = Callable[..., Sequence[Any]]


class End(NamedTuple):
    """A result that has a cotangent, or the tensor that this result is a view of."""

    position: int
    is_base: bool = False

    def of(self, results: Sequence[Any]) -> Tensor:
        result = results[self.position]
        return result._base if self.is_base and result._is_view() else result


def replaced(items: Sequence[Any], positions: Sequence[int], new: Sequence[Any]) -> list[Any]:
    changes = dict(zip(positions, new, strict=True))
    return [changes.get(position, item) for position, item in enumerate(items)]


def tracked(function: Function, positions: Sequence[int], inputs: Sequence[Any]) -> Sequence[Any]:
    """Calls `function`, which may ask `autograd.grad` about its inputs at `positions`."""
    chosen = [inputs[position] for position in positions]

    def call(*own: Tensor) -> Any:
        return own, function(*replaced(inputs, positions, own))

    with torch.enable_grad():
        if torch._C._are_functorch_transforms_active():  # They forbid `requires_grad_`.
            return tuple(torch.func.vjp(call, *chosen, has_aux=True)[2])
        own = [x.view_as(x) if x.requires_grad else x.detach().requires_grad_() for x in chosen]
        return tuple(call(*own)[1])


def _shaped_as(end: Tensor, cotangent: Tensor) -> Tensor:
    """An op and its form may give one result as views of two bases that differ by a reshape."""
    return cotangent if cotangent.shape == end.shape else cotangent.reshape(end.shape)


def vjp(function: Function, wanted: Sequence[int], ends: Sequence[End]) -> Function:
    """From the inputs and a cotangent for each end, the gradients of the `wanted` inputs."""

    def pull_back(*arguments: Any) -> Sequence[Tensor]:
        inputs, cotangents = arguments[: -len(ends)], arguments[-len(ends) :]
        results, sources = function(*inputs), [inputs[position] for position in wanted]
        pairs = zip((end.of(results) for end in ends), cotangents, strict=True)
        live = [(end, _shaped_as(end, seed)) for end, seed in pairs if end.requires_grad]
        found = [None] * len(sources)
        if live:
            roots, seeds = zip(*live, strict=True)
            found = torch.autograd.grad(roots, sources, seeds, create_graph=True, allow_unused=True)
        return [
            torch.zeros_like(source) if gradient is None else gradient
            for source, gradient in zip(sources, found, strict=True)
        ]

    return lambda *arguments: tracked(pull_back, wanted, arguments)


@contextlib.contextmanager
def _in_open_dual_level() -> Iterator[None]:
    """`torch.func.jvp` opens a level unless it is nested, and PyTorch allows only one."""
    is_open = forward_ad._current_level >= 0
    eager_transforms.JVP_NESTING += is_open
    try:
        yield
    finally:
        eager_transforms.JVP_NESTING -= is_open


def jvp(function: Function, moving: Sequence[int], ends: Sequence[End]) -> Function:
    """From the inputs and a tangent for each that is `moving`, the tangents of the ends."""

    def push_forward(*arguments: Any) -> Sequence[Tensor]:
        inputs, tangents = arguments[: -len(moving)], arguments[-len(moving) :]

        def call(*own: Tensor) -> Sequence[Tensor]:
            results = function(*replaced(inputs, moving, own))
            return tuple(end.of(results) for end in ends)

        # A tangent is given the memory layout of its primal, which therefore must not overlap.
        primals = tuple(inputs[position].clone() for position in moving)
        with _in_open_dual_level():
            return tuple(torch.func.jvp(call, primals, tuple(x.clone() for x in tangents))[1])

    return push_forward


def batched(function: Function, axes: Sequence[int | None]) -> Function:
    """Each input has a batch along its axis, if it has one. Each result has the batch first."""
    return lambda *inputs: tuple(torch.vmap(function, tuple(axes))(*inputs))
