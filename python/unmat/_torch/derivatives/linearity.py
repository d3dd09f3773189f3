"""Whether one of Dynamo's graphs is linear in some of its inputs.

An op counts as linear only if it is listed here, since a wrong yes would give a wrong derivative.
"""

from __future__ import annotations

import operator
from collections.abc import Collection
from typing import Any

from torch import Tensor, fx
from torch.utils._pytree import tree_leaves

from ..capture.data_dependent.rewriting import argument, example, is_in_place, name_of
from .effects import memory_of

#: These add or join terms, which are at these positions or are named in `_TERM_NAMES`.
_JOINS = {
    **dict.fromkeys("add sub subtract rsub copy fill complex".split(), (0, 1)),
    **dict.fromkeys("cat concat concatenate stack hstack vstack".split(), (0,)),
    **dict.fromkeys("masked_fill masked_scatter setitem index_put".split(), (0, 2)),
    **dict.fromkeys("scatter scatter_add index_add index_copy index_fill pad".split(), (0, 3)),
    "where": (1, 2),
}
_TERM_NAMES = "input other tensors value values src source".split()
#: These are linear in any one operand.
_PRODUCTS = frozenset(
    "mul multiply matmul mm bmm mv dot inner outer einsum tensordot kron cross linalg_cross".split()
)
#: These are products, if they have no bias.
_LAYERS = frozenset(
    "linear conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d".split()
)
#: These are linear in their first operand, as are views, Fourier transforms and ATen's backwards.
_MAPS = frozenset(
    "div divide truediv true_divide neg negative pos zero sum mean cumsum sum_to_size trace"
    " clone contiguous reshape flatten unflatten repeat repeat_interleave tile flip roll"
    " getitem gather index_select take take_along_dim masked_select diag diag_embed tril triu"
    " fold unfold avg_pool1d avg_pool2d avg_pool3d interpolate conj_physical"
    " to type type_as reshape_as cpu cuda float double half bfloat16".split()
)
#: Only the shape and the type of the other operands matter.
_BY_EXAMPLE = frozenset("to type_as view_as reshape_as expand_as".split())
#: What is left of an empty tensor after the writes to it is never read.
_ZEROS = frozenset("zeros zeros_like new_zeros empty empty_like new_empty".split())
_CONSTANTS = frozenset("ones_like full_like rand_like randn_like new_ones new_full".split())


def _tensors_of(node: fx.Node) -> list[Tensor]:
    return [x for x in tree_leaves(example(node)) if isinstance(x, Tensor)]


def _stem(node: fx.Node) -> str:
    """The name that an op shares with its overloads and its forms in place."""
    name = name_of(node).partition(".")[0].strip("_")
    is_augmented = name.startswith("i") and getattr(operator, name, None) is node.target
    return name[1:] if is_augmented and is_in_place(node) else name


def _is_write(node: fx.Node) -> bool:
    return is_in_place(node) or "_." in name_of(node)  # An overload, such as `add_.Tensor`.


def _is_view(node: fx.Node) -> bool:
    return any(x._is_view() for x in _tensors_of(node))


def _shares_memory(node: fx.Node, other: fx.Node) -> bool:
    own, others = ({memory_of(x) for x in _tensors_of(each)} for each in (node, other))
    return bool(own) and own <= others


class _Walk:
    """Follows what each tensor holds. A view holds what its base does, so writes reach both."""

    def __init__(self, body: fx.GraphModule, variables: Collection[fx.Node]) -> None:
        self._body = body
        self._bases: dict[fx.Node, fx.Node] = {}
        self._linear, self._zeros = set(variables), set[fx.Node]()

    def _base(self, node: fx.Node) -> fx.Node:
        return self._bases.get(node, node)

    def _is_linear(self, x: Any) -> bool:
        return isinstance(x, fx.Node) and self._base(x) in self._linear

    def _is_term(self, x: Any) -> bool:
        """Whether `x` can be part of a linear result, which no constant but zero can."""
        if isinstance(x, fx.Node):
            return self._is_linear(x) or self._base(x) in self._zeros
        return x is None or x == 0

    def _keeps_linear(self, node: fx.Node) -> bool:
        name, operands = _stem(node), tree_leaves((node.args, node.kwargs))
        if name == "autograd_function_apply":
            forward = self._body.get_submodule(node.args[0].target)
            inputs = reversed(forward.graph.find_nodes(op="placeholder"))
            pairs = zip(inputs, reversed(node.args[2:]), strict=False)
            return is_linear(forward, [inner for inner, outer in pairs if self._is_linear(outer)])
        if node.kwargs.keys() & {"out", "reduce"} or node.kwargs.get("rounding_mode"):
            return False
        if name in _JOINS:
            places = (0, 2) if (name, node.op) == ("where", "call_method") else _JOINS[name]
            terms = [node.args[place] for place in places if place < len(node.args)]
            terms += [node.kwargs.get(each) for each in _TERM_NAMES]
            return all(map(self._is_term, tree_leaves(terms)))
        if name in _PRODUCTS or (name in _LAYERS and argument(node, 2, "bias") is None):
            return sum(map(self._is_linear, operands)) == 1
        is_map = name in _MAPS or name.startswith("fft_") or name.endswith("_backward")
        is_inexact = all(x.is_floating_point() or x.is_complex() for x in _tensors_of(node))
        reads_others = name not in _BY_EXAMPLE and any(map(self._is_linear, operands[1:]))
        return is_map and is_inexact and not reads_others

    def step(self, node: fx.Node) -> bool:
        """Notes what `node` gives or writes, and says whether all is still linear."""
        name, reads = _stem(node), node.all_input_nodes
        if node.op == "output":  # A forward gives its results, and then what it saves.
            given = node.args[0]
            is_forward = isinstance(given, tuple) and given and isinstance(given[0], (tuple, list))
            return all(map(self._is_term, tree_leaves(given[0] if is_forward else given)))
        is_write = bool(reads) and _is_write(node)
        if is_write:
            written = node.kwargs.get("out")
            self._bases[node] = self._base(written if isinstance(written, fx.Node) else reads[0])
        elif reads and _shares_memory(node, reads[0]):
            self._bases[node] = self._base(reads[0])
            return True
        if name in _ZEROS:
            self._zeros.add(node)
            return True
        values = [] if name in _CONSTANTS else reads[:1] if name in _BY_EXAMPLE else reads
        is_about_layout = not (is_write or _tensors_of(node) or name in ("item", "tolist"))
        if is_about_layout or not any(map(self._is_linear, values)):
            if is_write and name != "zero":
                self._zeros.discard(self._base(node))
            return True
        # A write through a view leaves the rest of its base as it was.
        leaves_constants = is_write and _is_view(reads[0]) and not self._is_term(reads[0])
        if leaves_constants or not self._keeps_linear(node):
            return False
        self._linear.add(self._base(node))
        return True


def is_linear(body: fx.GraphModule, variables: Collection[fx.Node]) -> bool:
    """Whether each result of `body` is known to be linear in its inputs `variables` together."""
    return all(map(_Walk(body, variables).step, body.graph.nodes))
