"""Writes one of Dynamo's graphs again, with no size or number that depends on data.

A selection by a mask stays in place while ops work row by row, until it is reduced or written back.
A number from `item`, or the length of a selection, stays a float64 tensor.
"""

from __future__ import annotations

import operator
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import fx
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._pytree import tree_leaves

from ...importer.sizes import SYMBOLIC_TYPES
from . import substitutes
from .masked_rows import (
    LOSSES,
    REDUCTIONS,
    SELECTIONS,
    MaskedRows,
    NotDenseError,
    count_in_bins,
    reduce,
    reduce_loss,
    select,
)
from .numbers import FUNCTIONS

#: Pointwise, though ATen has no such tag for them.
_POINTWISE = (
    "float double half bfloat16 int long bool to cuda type_as detach contiguous clone "
    "logsigmoid log_sigmoid softplus square clip"
).split()
#: These ops work row by row, if their result has as many rows as their operand.
_ROW_WISE = (*REDUCTIONS, "squeeze", "unsqueeze", "view", "reshape", "flatten")
#: These raise for an integer divisor of 0.
DIVISIONS = "floordiv ifloordiv mod imod floor_divide remainder fmod div divide".split()


@dataclass(frozen=True)
class _HostNumber:
    tensor: Any


def example(node: Any) -> Any:
    return node.meta.get("example_value") if isinstance(node, fx.Node) else node


def argument(node: fx.Node, place: int, name: str) -> Any:
    """PyTorch also takes NumPy's `axis` for `dim`."""
    if name == "dim" and "axis" in node.kwargs:
        name = "axis"
    return node.args[place] if place < len(node.args) else node.kwargs.get(name)


def holds_integers(node: Any) -> bool:
    fake = example(node)
    is_exact = isinstance(fake, torch.Tensor) and not (
        fake.is_floating_point() or fake.is_complex()
    )
    return is_exact and fake.dtype != torch.bool


def _is_unbacked(fake: Any) -> bool:
    if isinstance(fake, torch.Tensor):
        return not fake.is_nested and any(map(_is_unbacked, fake.shape))
    return isinstance(fake, SYMBOLIC_TYPES) and bool(free_unbacked_symbols(fake))


def depends_on_data(node: fx.Node) -> bool:
    """It does even if a later op, such as a `view`, has required one size of it."""
    is_unbacked = any(map(_is_unbacked, tree_leaves(example(node))))
    return is_unbacked or (name_of(node) != "item" and bool(node.meta.get("unbacked_bindings")))


def name_of(node: fx.Node) -> str:
    """The name of the method that `node` calls, or of its function if PyTorch or Python has it.

    It is empty for a custom op, and for a function of a package such as `torchvision`.
    """
    if node.op == "call_method":
        return str(node.target)
    module = str(getattr(node.target, "__module__", ""))
    package, *rest = module.split(".")
    is_custom_op = rest[:1] == ["_ops"] and rest[1:] not in ([], ["aten"])
    is_known = (package == "torch" and not is_custom_op) or module in (
        "_operator",
        substitutes.__name__,
    )
    return str(getattr(node.target, "__name__", "")) if is_known else ""


def _is_operator(node: fx.Node) -> bool:
    return getattr(node.target, "__module__", None) == "_operator"


def is_in_place(node: fx.Node) -> bool:
    name = name_of(node)
    if _is_operator(node):
        return name == "setitem" or (name[0] == "i" and hasattr(operator, f"__{name[1:]}__"))
    return name.endswith("_") or "out" in node.kwargs or bool(node.kwargs.get("inplace"))


def _is_pointwise(node: fx.Node) -> bool:
    name = name_of(node)
    if _is_operator(node):
        return not name.endswith(("item", "matmul"))
    op: Any = getattr(torch.ops.aten, name.rstrip("_"), None) if name else None
    overloads = [getattr(op, own) for own in op.overloads()] if hasattr(op, "overloads") else []
    return name in _POINTWISE or any(torch.Tag.pointwise in own.tags for own in overloads)


def _is_mask(node: Any) -> bool:
    fake = example(node)
    return isinstance(fake, torch.Tensor) and fake.dtype == torch.bool and fake.dim() > 0


def _has_rows(fake: Any, like: torch.Tensor) -> bool:
    if not isinstance(fake, torch.Tensor) or fake.dim() == 0:
        return False
    return str(fake.shape[0]) == str(like.shape[0]) and not any(map(_is_unbacked, fake.shape[1:]))


class _Rewriter:
    def __init__(self, graph: fx.Graph) -> None:
        self.graph = fx.Graph()
        self._tracer = fx.proxy.GraphAppendingTracer(self.graph)
        self._values: dict[fx.Node, Any] = {}
        #: Two nodes have equal keys if they compute the same function of the same, unchanged
        #: tensors.
        self._keys: dict[fx.Node, Hashable] = {}
        self._first: dict[str, fx.Node] = {}
        self._writes = 0
        for node in graph.nodes:
            before = next(iter(reversed(self.graph.nodes)), None)
            self._values[node] = self._rewrite(node)
            for added in reversed(self.graph.nodes):
                if added is before:
                    break
                added.meta.setdefault("stack_trace", node.meta.get("stack_trace") or "")
            self._note(node)

    def _note(self, node: fx.Node) -> None:
        self._keys[node] = node
        if is_in_place(node):
            self._writes += not isinstance(self._values[node], MaskedRows)
        elif _is_pointwise(node):
            operands = fx.map_arg((node.args, node.kwargs), self._keys.__getitem__)
            self._keys[node] = self._first.setdefault(
                repr((self._writes, node.target, operands)), node
            )

    def _rewrite(self, node: fx.Node) -> Any:
        reads = [self._values[read] for read in node.all_input_nodes]
        selections = [read for read in reads if isinstance(read, MaskedRows)]
        name, fake = name_of(node), example(node)
        if len({selection.key for selection in selections}) > 1:
            raise NotDenseError("two masks")
        if selections:
            return self._on_selection(node, selections[0])
        if any(isinstance(read, _HostNumber) for read in reads):
            return self._on_number(node)
        if not depends_on_data(node):
            copy = self.graph.node_copy(node, lambda read: self._values[read].node)
            if hasattr(node, "_dynamo_source"):
                copy._dynamo_source = node._dynamo_source
            return fx.Proxy(copy, self._tracer)
        if name == "item" and isinstance(fake, torch.SymFloat):
            return _HostNumber(reads[0].detach().reshape(()).to(torch.float64, copy=True))
        if name in ("getitem", "masked_select") and len(node.args) == 2 and _is_mask(node.args[1]):
            return self._select(node.args[0], node.args[1], name == "masked_select")
        raise NotDenseError(name)

    def _select(self, source: Any, mask: Any, broadcasts: bool = False) -> MaskedRows:
        x, chosen, rank = self._values[source], self._values[mask], example(mask).dim()
        key: Hashable = self._keys[mask], self._writes
        if example(mask).device != example(source).device:
            chosen = chosen.to(example(source).device)
        if broadcasts and str(example(source).shape) != str(example(mask).shape):
            both = torch.broadcast_tensors(x, chosen)
            x, chosen, rank = both[0], both[1], max(rank, example(source).dim())
            key = key, source
        # Copy the rows and the mask, since later ops may change them in place.
        rows, chosen = x.flatten(0, rank - 1).clone(), chosen.flatten().clone()
        fake = example(source)
        return MaskedRows(rows, chosen, key, fake.dtype, max(fake.dim() - rank, 0) + 1)

    def _call(self, node: fx.Node) -> Any:
        """Repeats `node`, with a tensor in place of each selection and each number from `item`."""
        is_integer_division = name_of(node).rstrip("_") in DIVISIONS and holds_integers(node)

        def as_tensor(read: fx.Node) -> Any:
            value = self._values[read]
            if isinstance(value, _HostNumber) and is_integer_division:
                return value.tensor.long()  # So that a length of 0 raises as a divisor.
            if isinstance(value, MaskedRows):
                is_class = name_of(node) in LOSSES and not value.dtype.is_floating_point
                return value.filled(0) if is_class else value.operand()
            return value.tensor if isinstance(value, _HostNumber) else value

        args, kwargs = fx.map_arg((node.args, node.kwargs), as_tensor)
        result = self._tracer.create_proxy(node.op, node.target, args, kwargs)
        return result.to(example(node).dtype) if isinstance(example(node), torch.Tensor) else result

    def _numbers(self, node: fx.Node) -> list[Any]:
        """The operands of `node`, each as a float64 tensor."""
        operands = fx.map_arg(node.args, self._values.__getitem__)
        model = next(x.tensor for x in operands if isinstance(x, _HostNumber))
        zero = torch.zeros_like(model, dtype=torch.float64)
        return [x.tensor.double() if isinstance(x, _HostNumber) else zero + x for x in operands]

    def _on_number(self, node: fx.Node) -> Any:
        if node.target is torch.ops.aten._assert_scalar.default:
            # Dynamo asserts bounds on each data-dependent length. Those hold anyway, and are
            # dropped.
            if node.args[0].target not in (operator.ge, operator.le):
                torch._assert_async(self._values[node.args[0]].tensor, node.args[1])
            return None
        if isinstance(example(node), SYMBOLIC_TYPES) and name_of(node) in FUNCTIONS:
            return _HostNumber(FUNCTIONS[name_of(node)](*self._numbers(node)))
        if isinstance(example(node), SYMBOLIC_TYPES) and _is_operator(node):
            return _HostNumber(self._call(node))
        if _is_pointwise(node) and not depends_on_data(node):
            return self._call(node)
        raise NotDenseError(name_of(node))

    def _on_selection(self, node: fx.Node, x: MaskedRows) -> Any:
        name, fake = name_of(node), example(node)
        source = next(read for read in node.all_input_nodes if self._values[read] is x)
        args, kwargs = fx.map_arg((node.args, node.kwargs), self._values.__getitem__)
        if node.target is torch.ops.aten.sym_size.int and args[1] == 0:
            return _HostNumber(x.count())
        if (
            name == "setitem"
            and args[2] is x
            and source is not node.args[0]
            and _is_mask(node.args[1])
        ):
            return self._write_back(node.args[0], node.args[1], x)
        if is_in_place(node) and (args[0] is not x or len(self._readers(source)) > 1):
            raise NotDenseError(name)
        if _has_rows(fake, example(source)) and (_is_pointwise(node) or self._is_row_wise(node)):
            if fake.device != example(source).device:
                x = replace(x, mask=x.mask.to(fake.device))
            return x.holding(self._call(node), fake)
        if (
            not isinstance(fake, torch.Tensor)
            or depends_on_data(node)
            or not args
            or args[0] is not x
        ):
            raise NotDenseError(name)
        if name in REDUCTIONS and len(node.all_input_nodes) == 1:
            return reduce(name, *args, **kwargs).to(fake.dtype)
        if name in SELECTIONS and not any(
            isinstance(q, _HostNumber | MaskedRows) for q in args[1:]
        ):
            return select(name, *args, **kwargs)
        if name == "histc" and len(node.all_input_nodes) == 1:
            return count_in_bins(*args, **kwargs)
        if name in LOSSES and len(args) == 2 and isinstance(args[1], MaskedRows):
            return reduce_loss(node.target, *args, **kwargs).to(fake.dtype)
        raise NotDenseError(name)

    @staticmethod
    def _readers(node: fx.Node) -> list[fx.Node]:
        """The ops that read `node`, or a selection whose memory `node` shares."""
        readers = [user for user in node.users if not isinstance(example(user), SYMBOLIC_TYPES)]
        first = example(node.args[0])
        is_alias = (
            isinstance(first, torch.Tensor)
            and first.untyped_storage() is example(node).untyped_storage()
        )
        return readers + (_Rewriter._readers(node.args[0])[1:] if is_alias else [])

    @staticmethod
    def _is_row_wise(node: fx.Node) -> bool:
        if name_of(node) in ("softmax", "log_softmax"):
            dim = argument(node, 1, "dim")
            return isinstance(dim, int) and dim % example(node).dim() != 0
        if name_of(node) in LOSSES:
            return True
        return name_of(node) in _ROW_WISE and len(node.all_input_nodes) == 1

    def _write_back(self, base: Any, mask: Any, x: MaskedRows) -> None:
        old = self._select(base, mask)
        if (old.key, old.rank, old.dtype) != (x.key, x.rank, x.dtype):
            raise NotDenseError("setitem")
        target = self._values[base]
        target.copy_(torch.where(x.row_mask(), x.rows, old.rows).reshape(target.shape))


def _signature(values: Any) -> list[Any]:
    leaves = tree_leaves(values)
    return [(str(x.shape), x.dtype) if isinstance(x, torch.Tensor) else str(x) for x in leaves]


def make_dense(module: fx.GraphModule) -> bool:
    """Changes `module` only if nothing that depends on data is left."""
    inputs = [example(node) for node in module.graph.find_nodes(op="placeholder")]
    results = fx.map_arg(module.graph.output_node().args[0], example)
    fakes = (example(node) for node in module.graph.nodes)
    mode = next(fake.fake_mode for fake in fakes if isinstance(fake, FakeTensor))
    try:
        graph = _Rewriter(module.graph).graph
        # Not every op that takes a number takes a tensor in its place.
        with mode, torch.no_grad():
            # A symbolic float comes as a tensor, and a copy of that would forget its symbol.
            inputs = [x.detach() if getattr(x, "requires_grad", False) else x for x in inputs]
            rerun = fx.Interpreter(module, garbage_collect_values=False, graph=graph)
            if _signature(rerun.run(*inputs)) != _signature(results):
                return False
    except (NotDenseError, RuntimeError, TypeError):
        return False
    for node, fake in rerun.env.items():
        if node.op != "placeholder":
            node.meta["example_value"] = fake
    module.graph = graph
    return True
