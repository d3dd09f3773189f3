"""Replaces a row sum of a large gradient by a sum of small values.

If forward computes `O = A @ V`, backward computes `G = dO @ V.mT`, the gradient of `A`. Then `sum(A
* G, -1)` equals `sum(O * dO, -1)`, which needs no sweep over the large `A`. The gradient of
anything that normalises the rows of `A`, such as a softmax, has that sum.

Where a row of `A` is one-hot, its row of `O` is a row of `V`, and the sum must cancel that element
of `G` exactly. So the new sum is written as a matrix product, whose terms are added in the same
order as those of `G`.
"""

from __future__ import annotations

from typing import Any

from torch import fx

from ..graph import rewriting
from ..graph.marks import ADDED_READ, EXACT, is_large
from ..graph.nodes import aten, tensors

_PRODUCTS = (aten.mm.default, aten.bmm.default)
_TRANSPOSES = (aten.t.default, aten.transpose.int)
#: These keep each element at its place in row-major order, if they keep the number of elements.
_RESHAPES = (
    aten.view.default,
    aten._unsafe_view.default,
    aten.expand.default,
    aten.detach.default,
    aten.alias.default,
    aten.clone.default,
)


def _same(left: object, right: object) -> bool:
    return str(left) == str(right)  # Comparing symbolic sizes would add a guard.


def _before_reshapes(node: fx.Node) -> fx.Node:
    """The first node with the same rows as `node`, in the same order."""
    while node.target in _RESHAPES:
        source = node.all_input_nodes[0]
        own, other = tensors(node)[0], tensors(source)[0]
        if not (_same(own.numel(), other.numel()) and _same(own.shape[-1:], other.shape[-1:])):
            break
        node = source
    return node


def _transposed_operand(node: fx.Node) -> fx.Node | None:
    if node.target in _TRANSPOSES:
        rank = tensors(node)[0].dim()
        if sorted(axis % rank for axis in node.args[1:] or (0, 1)) == [rank - 2, rank - 1]:
            return node.all_input_nodes[0]
    return None


def _forward_product(weights: fx.Node, gradient: fx.Node) -> fx.Node | None:
    """The product `O = A @ V`, if `weights` is `A` and `gradient` is `G = dO @ V.mT`."""
    values = _transposed_operand(gradient.args[1]) if gradient.target in _PRODUCTS else None
    for product in values.users if values is not None else ():
        is_match = product.target is gradient.target and product.args[1] is values
        if is_match and _before_reshapes(product.args[0]) is weights and product < gradient:
            return product
    return None


def _row_products(left: fx.Node, right: fx.Node, before: fx.Node) -> fx.Node:
    def insert(target: Any, *args: Any) -> fx.Node:
        return rewriting.insert_call(before, before, target, *args)

    rows = [insert(aten.flatten.using_ints, x, 0, -2) for x in (left, right)]
    product = insert(aten.bmm.default, *map(insert, [aten.unsqueeze.default] * 2, rows, (1, 2)))
    product.meta.update({ADDED_READ: True, EXACT: True})
    return product


def _rewrite(total: fx.Node, terms: fx.Node) -> bool:
    if not all(isinstance(factor, fx.Node) for factor in terms.args):
        return False
    if not all(_same(factor.meta["val"].shape, terms.meta["val"].shape) for factor in terms.args):
        return False
    factors = [_before_reshapes(factor) for factor in terms.args]
    for weights, gradient in (factors, reversed(factors)):
        product = _forward_product(weights, gradient)
        if product is None or is_large(product):
            continue
        shape = [rewriting.size_argument(size, total) for size in tensors(total)[0].shape]
        if any(size is None for size in shape):
            continue
        short = _row_products(product, gradient.args[0], total)
        short = rewriting.insert_call(total, total, aten.view.default, short, shape)
        total.replace_all_uses_with(short)
        total.graph.erase_node(total)
        if not terms.users:
            terms.graph.erase_node(terms)
        return True
    return False


def shorten_row_sums(graph: fx.Graph) -> bool:
    """Returns whether anything changed."""
    has_changed = False
    for total in graph.find_nodes(op="call_function", target=aten.sum.dim_IntList):
        terms, axes = total.args[:2]
        rank = tensors(terms)[0].dim()
        is_row_sum = rank > 1 and [axis % rank for axis in axes or ()] == [rank - 1]
        if is_row_sum and terms.target is aten.mul.Tensor and is_large(terms) and not total.kwargs:
            has_changed |= _rewrite(total, terms)
    return has_changed
