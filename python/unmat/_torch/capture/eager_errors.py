"""Adds checks to Dynamo's graph, so that it raises where eager PyTorch would.

AOTAutograd's tracing loses two kinds of error. It writes `one_hot` as a comparison, which accepts
any label. And it drops each op that no result needs, even one with an index out of range or an
integer divisor of zero.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch._C import _functorch
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._pytree import tree_leaves

from .data_dependent.rewriting import (
    DIVISIONS,
    argument,
    example,
    holds_integers,
    is_in_place,
    name_of,
)

#: These raise for an index that is out of range.
_INDEXING = (
    "getitem setitem embedding gather take take_along_dim index_select index_put index_add "
    "index_copy index_fill index_reduce scatter scatter_add scatter_reduce put "
    "nll_loss cross_entropy"
).split()


def _can_check(fake: Any) -> bool:
    """An assertion has no rule for a batch under `vmap`, nor for a subclass."""
    while isinstance(fake, Tensor) and _functorch.is_gradtrackingtensor(fake):
        fake = _functorch.get_unwrapped(fake)
    return isinstance(fake, FakeTensor) and fake.layout == torch.strided


def _insert_after(node: fx.Node, check: Callable[..., None], *args: Any) -> None:
    with node.graph.inserting_after(node):
        call = node.graph.call_function(check, args)
    call.meta["stack_trace"] = node.meta.get("stack_trace") or ""


def _check_labels(labels: Tensor, classes: int) -> None:
    are_valid = ((labels >= 0) & (labels < classes)).all()
    torch._assert_async(
        are_valid, "Class values must be non-negative and smaller than num_classes."
    )


def _check_one_hots(graph: fx.Graph) -> None:
    for node in graph.nodes:
        if name_of(node) != "one_hot" or not _can_check(example(node)):
            continue
        labels, classes = argument(node, 0, "input"), argument(node, 1, "num_classes")
        if labels is not None and classes not in (None, -1):
            _insert_after(node, _check_labels, labels, classes)


def _may_raise(node: fx.Node) -> bool:
    name = name_of(node).rstrip("_")
    if name in DIVISIONS:
        divisor = argument(node, 1, "other")
        return holds_integers(node) and (holds_integers(divisor) or divisor == 0)
    operands = node.args[:1] if name == "embedding" else node.args[1:]
    return name in _INDEXING and any(map(holds_integers, tree_leaves((operands, node.kwargs))))


def may_refuse_data(name: str, tensors: Sequence[Tensor]) -> bool:
    """Whether the ATen op `name` raises for some data in its operands `tensors`."""
    name = name.strip("_").removesuffix("_forward").removesuffix("_impl")
    if name in DIVISIONS:
        return all(map(holds_integers, tensors))
    return name in (*_INDEXING, "index") and any(map(holds_integers, tensors[1:]))


def _changed_by(node: fx.Node) -> list[fx.Node]:
    """The tensor that an op changes in place, and then each one that this is a view of."""
    chain = node.all_input_nodes[:1] if is_in_place(node) else []
    for part in chain:
        fake = example(part)
        if isinstance(fake, Tensor) and (fake._is_view() or is_in_place(part)):
            chain += part.all_input_nodes[:1]
    return chain


def _compute(unused: Tensor) -> None:
    torch._assert_async(unused.detach().count_nonzero() >= 0, "a count is negative")


def _keep_unused_ops_that_may_raise(graph: fx.Graph) -> None:
    """Makes an assertion read each unused op that may raise, so that tracing keeps the op.

    The search may take a needed op for an unused one. That costs time, but changes no result.
    """
    needed = set(graph.find_nodes(op="placeholder"))
    for node in reversed(graph.nodes):
        changed = _changed_by(node)
        has_effect = not needed.isdisjoint(changed) if changed else example(node) is None
        if node not in needed and not has_effect:
            result = changed[0] if changed else node
            if not _may_raise(node) or not _can_check(example(result)):
                continue
            _insert_after(node, _compute, result)
        needed.update(node.all_input_nodes, changed)


def keep_eager_errors(module: fx.GraphModule) -> None:
    for part in module.modules():
        if not isinstance(part, fx.GraphModule):
            continue
        count = len(part.graph.nodes)
        if part is module:
            _keep_unused_ops_that_may_raise(part.graph)
        _check_one_hots(part.graph)
        if len(part.graph.nodes) > count:
            part.recompile()
