"""Gives a second run of a graph the random numbers of the first.

A call keeps only the state of the generator. From that, the random ops of the compiled forward are
repeated on their own, and their draws become further inputs of the second run, which is then pure.
The draw of a hashed dropout is its seed, so its mask streams in every derivative.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

from ..graph.nodes import Symbols, aten, tensors
from ..inductor.refusals import draws_numbers
from ..rewrites.decompositions import dropout

#: For each device, the state of its generator.
States = dict[torch.device, Tensor]

_SYMBOLIC = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}
#: What these draw depends on no tensor's values.
_BLIND_OPS = frozenset(
    "native_dropout rand randn randint randperm rand_like randn_like randint_like"
    " uniform normal exponential cauchy log_normal geometric bernoulli".split()
)


def _stem(op: Any) -> str:
    """The name that an op shares with its form in place."""
    return str(op.overloadpacket.__name__.removesuffix("_functional").rstrip("_"))


def _is_blind(node: fx.Node) -> bool:
    """`bernoulli(x)` and `normal(x, 1)` read `x`, where `x.bernoulli_(0.5)` takes only its form."""
    reads_first = node.target in (aten.bernoulli.default, aten.normal.Tensor_float)
    reads_others = any(tensors(read) for read in node.all_input_nodes if read is not node.args[0])
    has_generator = node.kwargs.get("generator") is not None
    return _stem(node.target) in _BLIND_OPS and not (reads_first or reads_others or has_generator)


def _made_real(fake: Any, symbols: Symbols) -> Any:
    """A tensor gets its layout and no values. A symbol that has no value raises `TypeError`."""
    if isinstance(fake, Tensor):
        shape, strides = ([_made_real(n, symbols) for n in x] for x in (fake.shape, fake.stride()))
        return torch.empty_strided(shape, strides, dtype=fake.dtype, device=fake.device)
    kind = _SYMBOLIC.get(type(fake))
    return kind(fake.node.expr.xreplace(symbols)) if kind else fake


def _generator(device: torch.device) -> torch.Generator | None:
    if device.type == "cuda" and not torch.cuda.is_current_stream_capturing():
        return torch.cuda.default_generators[device.index]
    return torch.default_generator if device.type == "cpu" else None


def set_states(states: States) -> None:
    for device, state in states.items():
        if generator := _generator(device):
            generator.set_state(state)


class _Draw(NamedTuple):
    op: Any
    #: The positional and the named arguments, with fake tensors and symbolic numbers.
    arguments: Any
    device: torch.device
    is_hashed: bool

    @staticmethod
    def of(node: fx.Node, hashes_sizeable: bool) -> _Draw:
        arguments = fx.map_arg((node.args, node.kwargs), lambda read: read.meta.get("val"))
        is_dropout = node.target is aten.native_dropout.default
        is_hashed = hashes_sizeable and is_dropout and dropout.may_be_hashed(*arguments[0])
        is_hashed = is_hashed or dropout.is_seed(node)
        return _Draw(node.target, arguments, tensors(node)[0].device, is_hashed)

    def repeat(self, symbols: Symbols) -> Tensor:
        if self.is_hashed:
            return dropout.draw_seed(self.device)
        args, kwargs = tree_map(lambda fake: _made_real(fake, symbols), self.arguments)
        drawn = self.op(*args, **kwargs)
        return drawn[1] if self.op is aten.native_dropout.default else drawn

    def mask(self, drawn: Tensor, shape: Sequence[int], p: float) -> Tensor:
        return dropout.keep_mask(drawn, shape, p) if self.is_hashed else drawn


class Noise:
    """The random ops of a compiled forward, in their order."""

    def __init__(self, forward: fx.Graph, hashes_sizeable: bool) -> None:
        """With `hashes_sizeable`, a dropout that is still whole in `forward` may yet be hashed."""
        nodes = list(filter(draws_numbers, forward.nodes))
        self.draws = [_Draw.of(node, hashes_sizeable) for node in nodes]
        self._is_blind = all(map(_is_blind, nodes))
        self._devices = {draw.device for draw in self.draws}

    def states(self) -> States:
        generators = ((device, _generator(device)) for device in self._devices)
        return {device: generator.get_state() for device, generator in generators if generator}

    def repeat(self, before: States, after: States, symbols: Symbols) -> list[Tensor] | None:
        """The draws of a call that took the generators from `before` to `after`, if they are known.

        If the generators end elsewhere, the call drew something more, as a branch may.
        """
        if not self._is_blind or before.keys() != self._devices:
            return None
        now = self.states()
        try:
            set_states(before)
            draws = [draw.repeat(symbols) for draw in self.draws]
            reached = self.states()
        except TypeError:  # A size or a parameter depends on data.
            return None
        finally:
            set_states(now)
        return draws if all(torch.equal(reached[key], after[key]) for key in after) else None


class Redrawing(TorchDispatchMode):  # type: ignore[misc]
    """Answers each random op with the next of `draws`, which `noise` has repeated."""

    supports_higher_order_operators = True

    def __init__(self, noise: Noise, draws: Sequence[Tensor]) -> None:
        super().__init__()
        #: The draws that no op has taken yet.
        self.left = list(zip(noise.draws, draws, strict=True))

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.Tag.nondeterministic_seeded not in getattr(op, "tags", ()):
            return op(*args, **(kwargs or {}))
        mismatch = f"its first run did not call {op} at this point"
        if not self.left:
            raise RuntimeError(mismatch)
        draw, values = self.left.pop(0)
        was_dropout = draw.is_hashed or _stem(draw.op) == "native_dropout"
        if was_dropout and op is aten.native_dropout.default:
            x, p, _ = args
            return dropout.dropped(x, p, draw.mask(values, x.shape, p))
        if was_dropout and op in (aten.bernoulli.p, aten.bernoulli_.float):  # Under `torch.func`.
            values = draw.mask(values, args[0].shape, 1 - args[1]).to(args[0].dtype)
        elif was_dropout or _stem(op) != _stem(draw.op):
            raise RuntimeError(mismatch)
        return args[0].copy_(values) if op._schema.is_mutable else values.clone()
