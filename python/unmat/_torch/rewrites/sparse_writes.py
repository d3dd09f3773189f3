"""A few writes into a large matrix of zeros, as in `adjacency[source, target] = 1`, become a sum.

A product with a sum of few terms needs no matrix. Writes differ from additions only where a
position repeats, so a sort of the positions finds those that a later write replaces.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor, fx

from ..graph import rewriting
from ..graph.nodes import MIN_ELEMENTS, aten, elements, evaluate, tensors

_ZEROS = (aten.zeros.default, aten.zeros_like.default, aten.new_zeros.default)
#: Sorting the positions pays if the matrix has at least this many elements for each write.
_MIN_SPARSITY = 16


def _add_last_writes(zeros: Tensor, writes: Sequence[Sequence[Tensor]]) -> Tensor:
    """Each write is a tensor of positions for each axis, and then the values."""
    columns = list(zip(*(torch.broadcast_tensors(*write) for write in writes), strict=True))
    *indices, values = (
        parts[0] if len(parts) == 1 else torch.cat([part.flatten() for part in parts])
        for parts in columns
    )
    addresses: Tensor = sum(
        (index.long() % zeros.shape[axis]) * math.prod(zeros.shape[axis + 1 :])
        for axis, index in enumerate(indices)
    )
    ordered, order = addresses.flatten().sort(stable=True)
    is_last = ordered != aten.constant_pad_nd(ordered[1:], [0, 1], -1)
    stays = is_last.scatter(0, order, is_last).view(values.shape)
    return aten.index_put(zeros, indices, values.masked_fill(~stays, 0), True)


def _is_sparse_write(node: fx.Node) -> bool:
    if node.target is not aten.index_put.default or any(node.args[3:]) or node.kwargs:
        return False
    _, indices, values = node.args[:3]
    if len(indices) != tensors(node)[0].dim() or None in indices:
        return False
    fakes = [tensors(index)[0] for index in indices]
    count = math.prod(torch.broadcast_shapes(*([*map(evaluate, fake.shape)] for fake in fakes)))
    return (
        all(fake.dtype in (torch.int32, torch.int64) for fake in fakes)
        and tensors(values)[0].dim() <= max(fake.dim() for fake in fakes)
        and tensors(values)[0].dtype == tensors(node)[0].dtype
        and count > 0
        and elements(node) >= max(MIN_ELEMENTS, _MIN_SPARSITY * count)
    )


def add_sparse_writes(graph: fx.Graph) -> None:
    for node in reversed(graph.find_nodes(op="call_function", target=aten.index_put.default)):
        writes: list[list[fx.Node]] = []
        base = node
        while node.users and _is_sparse_write(base):
            writes.insert(0, [*base.args[1], base.args[2]])
            base = base.args[0]
        if writes and base.target in _ZEROS:
            rewriting.replace_by_call(node, _add_last_writes, base, writes)
