"""Makes the result of writing into a view dense.

Functionalisation turns `x[:, 1:] = y` into ops whose results keep the strides of the view, gaps and
all. A region gives only dense results, and eager would copy all of the memory that they span.
"""

from __future__ import annotations

from torch import fx

from ..graph import rewriting
from ..graph.nodes import aliases_of, are_strides_read, aten, is_dense, tensors

_KEEP_STRIDES = (
    aten.copy.default,
    aten.slice_scatter.default,
    aten.select_scatter.default,
    aten.diagonal_scatter.default,
)


def _are_strides_seen(node: fx.Node) -> bool:
    """Whether the caller or an op can observe the strides of `node`.

    A later write into `node` passes the strides on to its own result, so that is searched too.
    """
    found = [node]
    for result in found:
        users = [(alias, user) for alias in aliases_of(result) for user in alias.users]
        if are_strides_read(result) or any(user.op == "output" for _, user in users):
            return True
        found += [u for alias, u in users if u.target in _KEEP_STRIDES and u.args[0] is alias]
    return False


def make_view_writes_dense(graph: fx.Graph) -> None:
    for node in graph.nodes:
        if node.target not in _KEEP_STRIDES or all(map(is_dense, tensors(node))):
            continue
        if _are_strides_seen(node):
            continue
        if not is_dense(tensors(node.args[0])[0]):
            node.update_arg(0, rewriting.insert_call(node, node, aten.clone.default, node.args[0]))
        for alias in aliases_of(node):
            rewriting.refresh_value(alias)
