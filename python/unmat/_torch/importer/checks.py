"""Checks every position that the user's ops take, even if the compiler removes the op.

The compiler checks only the positions that a result depends on. No result depends on those of a
gather from a broadcast, or of a scatter that is summed. So the imported function also returns a
checksum, the count of the positions that are in range, which makes the compiler check them. Where
it can prove that they are, that count is a constant.
"""

from __future__ import annotations

import torch
from torch import fx
from torch.utils._pytree import tree_leaves

from ..._text import Block
from .builder import Builder
from .contractions import emit_contract
from .elements import element_type
from .locations import is_backward
from .lookups import Lookup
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


def _count_checked(base: Value, lookup: Lookup, axis: int) -> Value:
    # A position that may count from the end is in range if, moved up by the extent, it is below
    # twice the extent.
    builder, extent = base.builder, base.shape[axis]
    offset, limit = map(builder.index, (extent, 2 * extent) if lookup.wraps else (0, extent))

    def body(block: Block, elements: list[str]) -> str:
        given = block.emit(
            f"arith.index_cast {elements[0]} : {element_type(written.dtype)} to index"
        )
        moved = block.emit(f"arith.addi {given}, {offset} : index")
        checked = block.emit(f"unmat.checked_index {moved}, {limit}")
        is_inside = block.emit(f"arith.cmpi ult, {checked}, {limit} : index")
        return block.emit(f"arith.extui {is_inside} : i1 to i32")

    written = lookup.positions[axis]
    terms = emit_map(base.builder, written.shape, [(written, written.axes)], CHECKSUM_TYPE, body)
    if terms.rank == 0:
        return terms
    return emit_contract("sum", terms.shape, [(terms, terms.axes)], [])[0]


class IndexChecks:
    def __init__(self, builder: Builder) -> None:
        self.checksum: Value | None = None
        self._builder = builder

    def visit(self, node: fx.Node) -> None:
        """Adds the positions of `node`, which has just been lowered, to the checksum."""
        lookups, self._builder.lookups = self._builder.lookups, []
        if not lookups or _TRUSTED in node.meta or not index_arguments(node):
            return
        # If an op makes several look-ups, they all use the positions of the first.
        base, lookup = lookups[0]
        if 0 in lookup.shape:
            return
        for axis in lookup.positions:
            part = _count_checked(base, lookup, axis)
            self.checksum = part if self.checksum is None else self.checksum + part
