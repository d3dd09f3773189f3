"""Decides which regions may round the factors of their float32 products to TF32.

PyTorch rounds only in matrix products and convolutions, each under a flag of its own. The compiler
sees nothing but sums of products, which it reorders, so one answer holds for a whole region: TF32
is used only if PyTorch would round every sum there that could reach tensor cores.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import fx

from ..graph.nodes import (
    aten,
    base_of,
    distinct_elements,
    elements,
    evaluate,
    is_pointwise,
    is_view,
    op_name,
    tensors,
)
from ..graph.rewriting import DECOMPOSED_FROM
from .answer import Region

#: Says whether PyTorch allows TF32 now, for one kind of op.
Flag = Callable[[], bool]


def _matmul_flag() -> bool:
    return bool(torch.backends.cuda.matmul.fp32_precision == "tf32")


def _convolution_flag() -> bool:
    cudnn = torch.backends.cudnn
    return bool(cudnn.enabled and cudnn.conv.fp32_precision == "tf32")


#: The flag for a matrix product, by the op whose decomposition made it. The key is None for a
#: product that the user wrote.
_FLAGS: dict[object, Flag] = {
    None: _matmul_flag,
    aten._cdist_forward.default: _matmul_flag,
    aten._euclidean_dist.default: _matmul_flag,
    aten.convolution.default: _convolution_flag,
    aten.convolution_backward.default: _convolution_flag,
}
_EXACT = "unmat_exact_product"
#: The types that the compiler sums in float32.
_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.complex64)


def _ops(names: str) -> set[str]:
    return {f"aten.{name}" for name in names.split()}


_MATMULS = _ops("mm bmm addmm baddbmm addbmm")
#: The algebra cannot multiply these out, so each is a single factor.
_OPAQUE = _ops(
    "exp exp2 expm1 log log2 log1p sqrt rsqrt reciprocal sin cos tanh sigmoid erf abs relu gelu "
    "silu softplus clamp clamp_min clamp_max amax amin max min topk"
)
_SQUARING = _ops("pow var var_mean std std_mean linalg_vector_norm")
_ADDING = _ops("add sub rsub cat stack index_add scatter_add index_put")
#: These are neither pointwise nor views, and yet hold no sum.
_MOVING = _ops("_to_copy cat stack repeat flip tril triu gather index index_select")


class _Terms(NamedTuple):
    """What the terms of a value look like, once it is multiplied out.

    Tensor cores need two factors that each lack an axis of the other. So a sum is safe from them if
    each term is a single factor, or has a factor with all the axes and no matrix product beside it.
    """

    #: Whether the value varies along all its axes.
    spans: bool
    #: Whether each term has a factor that varies along all the axes, and has no matrix product.
    is_whole: bool
    #: Whether a term holds a matrix product, which could be reordered with other factors.
    has_matmul: bool = False
    #: Whether a sum of the value could bring to tensor cores what PyTorch does not round.
    is_unsafe: bool = False


def _is_rounded(node: fx.Node) -> bool:
    return any(fake.dtype in _DTYPES for fake in tensors(node))


def _is_matmul(node: fx.Node) -> bool:
    return op_name(node) in _MATMULS and _is_rounded(node)


def _may_sum(node: fx.Node) -> bool:
    is_op = isinstance(node.target, torch._ops.OpOverload)
    holds_none = is_view(node) or is_pointwise(node) or op_name(node) in _MOVING
    return is_op and _is_rounded(node) and not holds_none and not _is_matmul(node)


def _operands(node: fx.Node) -> list[fx.Node]:
    """The tensors whose values `node` reads, less the scalars. One may come twice."""
    name, found = op_name(node), list[fx.Node]()
    if not name.endswith("_like") and not name.startswith(("aten.new_", "aten.fill", "aten.zero")):
        fx.map_arg((node.args, node.kwargs), found.append)
    return [read for read in found if elements(base_of(read)) > 1]


def _find_terms(node: fx.Node, known: dict[fx.Node, _Terms]) -> _Terms:
    name, operands = op_name(node), _operands(node)
    count = max(map(elements, (node, *operands)))
    widest = [read for read in operands if elements(read) == count]
    spans = all(known[read].spans for read in operands)
    if is_pointwise(node):
        spans = (spans and bool(operands)) or any(known[read].spans for read in widest)
    else:
        spans = spans and (bool(widest) or _is_matmul(node) or name == "aten.arange")
    if _is_matmul(node):
        addends = [known[read] for read in operands if read not in node.args[-2:]]
        return _Terms(spans, False, True, any(addend.is_unsafe for addend in addends))
    if name in _OPAQUE or all(fake.dtype == torch.bool for fake in tensors(node)):
        return _Terms(spans, spans)

    if not is_pointwise(node):  # Indices are no factors.
        operands = [read for read in operands if _is_rounded(read)]
    has_matmul = any(known[read].has_matmul for read in operands)
    are_whole = [known[read].is_whole and read in widest for read in operands]
    if name in _SQUARING or (len(operands) > 1 and name not in _ADDING):
        is_whole = any(are_whole) and not has_matmul
        is_unsafe = not is_whole
    else:
        is_whole = spans and all(are_whole)
        is_unsafe = any(known[read].is_unsafe for read in operands)
    # A vector that is picked or summed from a matrix product can only scale other factors, so it no
    # longer counts as a matrix product.
    ranks = [sum(evaluate(size) > 1 for size in fake.shape) for fake in tensors(node)]
    if max(ranks, default=0) < 2 and elements(node) < count and not is_view(node):
        return _Terms(spans, spans and not is_unsafe, False, is_unsafe)
    return _Terms(spans, is_whole, has_matmul, is_unsafe)


def _has_exact_sum(region: Region) -> bool:
    """Whether a sum that PyTorch keeps in float32 could reach tensor cores."""
    known = {}
    for node in region.inputs:
        spans = all(distinct_elements(fake) == elements(node) for fake in tensors(node))
        known[node] = _Terms(spans, spans)
    for node in region.nodes:
        known[node] = _find_terms(node, known)
        if known[node].is_unsafe and _may_sum(node):
            return True
    return False


def keep_exact(node: fx.Node) -> None:
    """If `node` is a matrix product, no region that holds it uses TF32."""
    node.meta[_EXACT] = True


def flags_of(region: Region) -> frozenset[Flag]:
    """The flags that must all be on for `region` to use TF32. There are none if it never does."""
    flags = set()
    for node in filter(_is_matmul, region.nodes):
        flag = _FLAGS.get(node.meta.get(DECOMPOSED_FROM))
        if flag is None or node.meta.get(_EXACT) or not flag():
            return frozenset()
        flags.add(flag)
    return frozenset(flags if flags and not _has_exact_sum(region) else ())


def are_on(flags: frozenset[Flag]) -> bool:
    return bool(flags) and all(flag() for flag in flags)


def agree_on_tf32(regions: Sequence[Region]) -> None:
    """Keeps a product exact in all regions if one does, so that all its copies have the same bits.

    A product has one name in forward and backward. The flags may change before backward compiles.
    """
    products = {region: list(filter(_is_matmul, region.nodes)) for region in regions}
    holders: dict[str, list[Region]] = {}
    for region, nodes in products.items():
        for node in nodes:
            holders.setdefault(node.name, []).append(region)
    exact = [region for region in regions if not flags_of(region)]
    for region in exact:
        for node in products.pop(region, ()):
            keep_exact(node)
            exact += holders.pop(node.name, ())
