"""Checks every position that the user's ops take, even if the compiler removes the op.

The compiler checks only the positions that a result depends on. No result depends on those of a
gather from a broadcast, or of a scatter that is summed. So the imported function also returns a
checksum of all positions, which makes the compiler check them.
"""

from __future__ import annotations

import torch
from torch import fx
from torch.utils._pytree import tree_leaves

from .bounds import bounds_of
from .builder import Block, Builder
from .contractions import emit_contract
from .locations import is_backward
from .lookups import Lookup
from .sizes import is_static
from .values import Value, emit_map

CHECKSUM_TYPE = torch.int32
_TRUSTED = "unmat_trusted_positions"
#: What ATen calls an argument that holds positions.
_POSITIONS = ("index", "indices", "target")


def index_arguments(node: fx.Node) -> list[fx.Node]:
    """The tensors of positions that an ATen op takes."""
    slots = node.target._schema.arguments
    given = dict(zip((slot.name for slot in slots), node.args, strict=False), **node.kwargs)
    leaves = tree_leaves([given.get(name) for name in _POSITIONS])
    return [leaf for leaf in leaves if isinstance(leaf, fx.Node)]


def trust_positions(node: fx.Node) -> None:
    """Leaves the positions of `node` out of the checksum. Those that are used are still checked."""
    node.meta[_TRUSTED] = True


def _comes_from_forward(node: fx.Node) -> bool:
    while is_backward(node) and getattr(node.target, "is_view", False):
        node = node.all_input_nodes[0]
    return not is_backward(node)


def trust_checked_positions(backward: fx.Graph) -> None:
    """Leaves out of backward's checksum the positions that forward has already checked."""
    for node in backward.nodes:
        is_op = isinstance(node.target, torch._ops.OpOverload)
        if is_op and all(map(_comes_from_forward, index_arguments(node))):
            trust_positions(node)


def _sum_of_checked(base: Value, lookup: Lookup, axis: int) -> Value:
    def body(block: Block, elements: list[str]) -> str:
        position = lookup.check(base, axis, block, elements[0])
        return block.emit(f"arith.index_cast {position} : index to i32")

    written = lookup.positions[axis]
    terms = emit_map(base.builder, written.shape, [(written, written.axes)], CHECKSUM_TYPE, body)
    if terms.rank == 0:
        return terms
    return emit_contract("sum", terms.shape, [(terms, terms.axes)], [])[0]


def _cannot_fail(indices: list[fx.Node], base: Value, lookup: Lookup) -> bool:
    if len(indices) != len(lookup.positions):
        return False
    for index, axis in zip(indices, lookup.positions, strict=True):
        (low, high), extent = bounds_of(index), base.shape[axis]
        if not is_static(extent) or low < (-extent if lookup.wraps else 0) or high >= extent:
            return False
    return True


class IndexChecks:
    def __init__(self, builder: Builder) -> None:
        self.checksum: Value | None = None
        self._builder = builder

    def visit(self, node: fx.Node) -> None:
        """Adds the positions of `node`, which has just been lowered, to the checksum."""
        lookups, self._builder.lookups = self._builder.lookups, []
        indices = index_arguments(node) if lookups and _TRUSTED not in node.meta else []
        if not indices:
            return
        # If an op makes several look-ups, they all use the positions of the first.
        base, lookup = lookups[0]
        if 0 in lookup.shape or _cannot_fail(indices, base, lookup):
            return
        for axis in lookup.positions:
            part = _sum_of_checked(base, lookup, axis)
            self.checksum = part if self.checksum is None else self.checksum + part
