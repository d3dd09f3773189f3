"""Which ATen ops are linear in which operands.

Autograd's own formulas are all linear in the cotangent, but a user's backward, which may clip or
round it, need not be.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from torch import fx

from ..graph.nodes import aten, base_of, is_getitem, is_view

#: Each op is linear in the arguments at any one of these sets of positions, taken together.
_POSITIONS: dict[Any, Sequence[tuple[int, ...]]] = {
    getattr(aten, name): positions
    for names, positions in (
        ("mul mm bmm mv dot", [(0,), (1,)]),
        ("add sub", [(0, 1)]),
        ("where", [(1, 2)]),
        ("masked_fill", [(0, 2)]),
        ("index_put", [(0, 2)]),
        ("scatter scatter_add index_add", [(0, 3)]),
        ("_to_copy clone div neg sum mean flip tril triu gather index index_select", [(0,)]),
        ("diag_embed diagonal_backward select_backward slice_backward unfold_backward", [(0,)]),
        ("elu_backward gelu_backward hardtanh_backward leaky_relu_backward", [(0,)]),
        ("log_sigmoid_backward mish_backward native_dropout_backward sigmoid_backward", [(0,)]),
        ("silu_backward softplus_backward tanh_backward threshold_backward", [(0,)]),
    )
    for name in names.split()
}
_ZEROS = (aten.zeros, aten.zeros_like, aten.new_zeros)
#: The position of the number that each of these is filled with.
_FILLED = {aten.scalar_tensor: 0, aten.full: 1, aten.full_like: 1, aten.new_full: 2}


def _is_zero(argument: Any) -> bool:
    if not isinstance(argument, fx.Node):
        return bool(argument == 0)
    base = base_of(argument)
    op = getattr(base.target, "overloadpacket", None)
    return op in _ZEROS or (op in _FILLED and _is_zero(base.args[_FILLED[op]]))


def is_linear(node: fx.Node, operands: Collection[fx.Node]) -> bool:
    """Whether scaling all of `operands` by one number scales `node` by it."""
    if is_view(node) and not is_getitem(node):
        return node.all_input_nodes[0] in operands
    if node.kwargs.get("rounding_mode") or "reduce" in node.kwargs:
        return False
    scaled = {n for n, a in enumerate(node.args) if isinstance(a, fx.Node) and a in operands}
    return {node.args[n] for n in scaled} == set(operands) and any(
        scaled <= set(positions) and all(n in scaled or _is_zero(node.args[n]) for n in positions)
        for positions in _POSITIONS.get(getattr(node.target, "overloadpacket", None), [])
    )
