"""Finds the graphs in which it matters that a reversed array is a copy, where NumPy's is a view.

PyTorch has no negative strides. An array and its reversed copies form a *family*, which in NumPy is
one piece of memory. A write to one member leaves the others stale. The copies serve as long as no
stale member is read, and at most one member outlives the graph.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor, UntypedStorage, fx, strided
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._pytree import tree_leaves

from .data_dependent.rewriting import example

#: The key of `meta` for the memories that a node overwrites.
_WRITTEN = "unmat_written"
#: For the memory of each reversed copy in a trace, that of the first member of its family.
_originals: weakref.WeakKeyDictionary[UntypedStorage, UntypedStorage] = weakref.WeakKeyDictionary()


def _family_of(memory: UntypedStorage) -> UntypedStorage:
    return _originals.get(memory, memory)


def note_reversal(source: Tensor, copy: Tensor) -> None:
    if isinstance(source, FakeTensor) and copy.untyped_storage() is not source.untyped_storage():
        _originals[copy.untyped_storage()] = _family_of(source.untyped_storage())


def _fakes(nodes: Iterable[fx.Node]) -> list[Tensor]:
    values = tree_leaves([example(node) for node in nodes])
    return [x for x in values if isinstance(x, FakeTensor) and x.layout == strided]


def _memories(nodes: Iterable[fx.Node]) -> set[UntypedStorage]:
    return {fake.untyped_storage() for fake in _fakes(nodes)}


def noting_writes(node: fx.Node, run: Callable[[], Any]) -> Any:
    """`run` computes the example of `node`. A write before the first reversal needs no note."""
    if not _originals:
        return run()
    operands = [(x, x._version) for x in _fakes(node.all_input_nodes) if not x.is_inference()]
    result = run()
    node.meta[_WRITTEN] = {x.untyped_storage() for x, version in operands if x._version != version}
    return result


def find_lost_view(graph: fx.Graph) -> fx.Node | None:
    """A reversal for which a copy will not do, if there is one."""
    if not _originals:
        return None
    members: dict[UntypedStorage, set[UntypedStorage]] = {}
    reversals: dict[UntypedStorage, fx.Node] = {}
    stale: set[UntypedStorage] = set()
    lost: set[UntypedStorage] = set()
    for node in graph.nodes:
        lost.update(map(_family_of, stale & _memories(node.all_input_nodes)))
        for memory in node.meta.get(_WRITTEN, ()):
            stale |= members.get(_family_of(memory), set()) - {memory}
        for copy in filter(_originals.__contains__, _memories([node])):
            family = _family_of(copy)
            members.setdefault(family, {family}).add(copy)
            reversals.setdefault(family, node)
    lasting = _memories([*graph.find_nodes(op="placeholder"), *graph.output_node().all_input_nodes])
    for family, reversal in reversals.items():
        kept = members[family] & lasting
        if family in lost or len(kept) > 1 or kept & stale:
            return reversal
    return None
