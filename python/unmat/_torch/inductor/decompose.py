"""Traces an ATen graph again with Inductor's decompositions, and hides what Inductor must not see.

Every value keeps the strides that eager gives it, so the views of the first trace stay valid.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, fx
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch._inductor import inductor_prims
from torch._inductor.cpu_vec_isa import pick_vec_isa
from torch._inductor.decomposition import select_decomp_table
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing, get_proxy_mode, make_fx
from torch.fx.experimental.symbolic_shapes import PropagateUnbackedSymInts
from torch.utils._pytree import tree_leaves, tree_map_only

from ..graph.marks import marks_of
from ..graph.nodes import (
    aten,
    base_of,
    evaluate,
    is_dense,
    is_pointwise,
    location_of,
    mutates,
    op_name,
    tensors,
)
from ..importer import is_backward
from ..partition.answer import Region
from ..partition.plan import SlabLoop, loop_of
from ..rewrites.decompositions import dropout
from ..rewrites.decompositions.support import has_many_elements
from ..runtime.linked_graph import with_lines
from ..runtime.linker import REGION
from ..runtime.region import eager_module
from . import refusals
from .steps import ORDERED_STEP, STEP, HiddenStep

#: The keys of `meta` that say where a node came from, and how PyTorch's cut must treat it.
_ORIGIN = (
    "stack_trace nn_module_stack source_fn_stack from_node original_aten seq_nr custom "
    "partitioner_tag recompute ac_graph_id has_backward_hook"
).split()
#: Inductor's vector code for these may round differently from its scalar code.
_MATH_FUNCTIONS = frozenset(
    getattr(aten, name)
    for name in (
        "exp exp2 expm1 log log2 log10 log1p pow rsqrt sigmoid erf erfc erfinv lgamma hypot "
        "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"
    ).split()
)
#: Eager's kernels for these are several times faster than scalar code.
_VECTOR_KERNELS = (
    aten.gelu.default,
    aten.silu.default,
    aten.mish.default,
    aten._softmax.default,
    aten._log_softmax.default,
    aten.native_layer_norm.default,
    aten.native_group_norm.default,
)
_MASKS = (aten.add, aten.masked_fill, aten.where)


def _stored(value: Tensor) -> Tensor:
    """Inductor computes such a value once, and none of its patterns matches across it."""
    stored: Tensor = inductor_prims.force_stride_order(value, value.stride())
    return stored


def _as_traced(value: Any, traced: Any) -> Any:
    if not isinstance(value, Tensor) or not isinstance(traced, Tensor) or not is_dense(traced):
        return value
    axes = zip(value.shape, value.stride(), traced.stride(), strict=True)
    if all(evaluate(size) < 2 or evaluate(own) == evaluate(other) for size, own, other in axes):
        return value
    order = sorted(range(value.dim()), key=lambda axis: -evaluate(traced.stride(axis)))
    dense = value.permute(order).clone(memory_format=torch.contiguous_format)
    return dense.permute([order.index(axis) for axis in range(value.dim())])


def _is_masked_softmax(node: fx.Node) -> bool:
    """Inductor would make fused attention of it, which gives 0 for a masked row, and not NaN."""
    if node.target is not aten._softmax.default:
        return False
    source = node.all_input_nodes[0]
    while len(source.all_input_nodes) == 1 and not is_pointwise(source):
        source = source.all_input_nodes[0]
    return getattr(source.target, "overloadpacket", None) in _MASKS


def _is_faster_in_eager(node: fx.Node) -> bool:
    """With some builds of PyTorch, Inductor cannot load vector code, and writes scalar loops.

    A graph with a backward is fused even so, since recomputing these ops saves its memory.
    """
    if node.target not in _VECTOR_KERNELS or "partitioner_tag" in node.meta:
        return False
    result = tensors(node)[0]
    return result.is_cpu and has_many_elements(result) and not pick_vec_isa()


def _rounds_its_number(node: fx.Node) -> bool:
    """In a pinned `x * 1.7` of a narrow float, Inductor may round 1.7 where eager does not."""
    if "pinned" not in marks_of(node) or not is_pointwise(node) or mutates(node):
        return False
    types = {fake.dtype for fake in tensors(node)} & {torch.float16, torch.bfloat16}
    numbers = [x for x in node.args if type(x) in (int, float)]
    with unset_fake_temporarily(), disable_proxy_modes_tracing():
        return any(torch.tensor(x, dtype=dtype).item() != x for x in numbers for dtype in types)


def _overwrites_whole_input(node: fx.Node) -> bool:
    """Inductor writes a part of an input in place, but only if nothing comes between the ops."""
    if node.target is not aten.copy_.default:
        return False
    source = op_name(base_of(node.all_input_nodes[-1]))
    return not any(word in source for word in ("scatter", "index_", "auto_functionalized"))


class _Retracer(PropagateUnbackedSymInts):  # type: ignore[misc]
    def __init__(self, module: fx.GraphModule, strict: bool, steps: list[HiddenStep]) -> None:
        super().__init__(module)
        self.extra_traceback = False
        self._strict, self._steps = strict, steps
        #: The zero that the check of each set of positions gave.
        self._checked: dict[tuple[Any, ...], Tensor] = {}
        #: For each half and device, a truth that is known only once the checks have passed.
        self._passed: dict[tuple[Any, ...], Tensor] = {}
        self._may_have_raised = self._is_pinned = False

    def decompositions(self) -> dict[Any, Callable[..., Any]]:
        """Inductor's table, in which a pinned op's math functions are also computed only once."""
        table = dict(select_decomp_table())

        def stored_if_pinned(op: Any, *args: Any, **kwargs: Any) -> Any:
            is_square = op is aten.pow.Tensor_Scalar and args[1] == 2
            if not self._is_pinned or is_square:
                return NotImplemented
            self._is_pinned = False
            result = op(*args, **kwargs)
            self._is_pinned = True
            return _stored(result)

        for packet in _MATH_FUNCTIONS:
            for op in (getattr(packet, name) for name in packet.overloads()):
                table.setdefault(op, functools.partial(stored_if_pinned, op))
        return table

    def _hide(self, function: Any, results: Any, inputs: Any, is_ordered: bool) -> list[Tensor]:
        self._steps.append(HiddenStep(function, results, is_ordered))
        return self._steps[-1].trace(*inputs)

    def _call_region(self, node: fx.Node) -> list[Tensor]:
        inputs = [self.env[read] for read in node.args]
        may_raise = any(map(refusals.needs_care, node.meta[REGION].nodes))
        self._may_have_raised |= may_raise
        return self._hide(node.target, node.meta["val"], inputs, is_ordered=may_raise)

    def _call_loop(self, node: fx.Node, loop: SlabLoop) -> list[Tensor]:
        reads = node.all_input_nodes

        def run(*inputs: Any) -> Any:
            return node.target(*fx.map_arg(node.args, dict(zip(reads, inputs, strict=True)).get))

        may_raise = any(map(refusals.needs_care, loop.nodes))
        self._may_have_raised |= may_raise
        return self._hide(run, node.meta["val"], [self.env[read] for read in reads], may_raise)

    def _write_after_checks(self, node: fx.Node) -> Any:
        """A call that raises must not have changed an input, so the write waits for the checks."""
        target, source = (self.env[read] for read in node.args[:2])
        key = (node.meta.get("partitioner_tag"), target.device)
        if key not in self._passed:
            give_true = functools.partial(refusals.give_true, target.device)
            like = target.new_empty((), dtype=torch.bool)
            (self._passed[key],) = self._hide(give_true, [like], (), is_ordered=True)
        return node.target(target, torch.where(self._passed[key], source.to(target), target))

    def _call_in_eager(self, node: fx.Node, is_ordered: bool) -> Any:
        reads, traced = node.all_input_nodes, node.meta.get("val")
        module = eager_module(Region([node], reads, [node]), reads)
        run = with_lines(module, module.forward)

        def give_tensors(*inputs: Any) -> list[Tensor]:
            return [x for x in tree_leaves(run(*inputs)) if isinstance(x, Tensor)]

        inputs = [self.env[read] for read in reads]
        results = iter(self._hide(give_tensors, tensors(node), inputs, is_ordered))
        return tree_map_only(Tensor, lambda _: next(results), traced)

    def _check(self, node: fx.Node, positions: refusals.Positions) -> Tensor:
        """The positions, as a value that cannot be read before they have been checked."""
        given, extent = self.env[positions.node], self.env[node.args[0]].shape[positions.axis]
        key = (positions.node, positions.wraps, positions.ignored, str(extent), is_backward(node))
        if key not in self._checked:
            used = given
            if positions.ignored is not None:
                used = given.masked_fill(given == positions.ignored, 0)
            check = functools.partial(refusals.check_range, location_of(node), positions.wraps)
            least, most = used.amin(), used.amax()
            (self._checked[key],) = self._hide(check, [least], (least, most, extent), True)
        return given + self._checked[key]

    def _call_checked(self, node: fx.Node, found: list[refusals.Positions]) -> Any:
        checked: dict[fx.Node, Tensor] = {}
        for positions in found:  # One tensor may index several axes.
            waiting = self._check(node, positions)
            checked[positions.node] = torch.maximum(checked.get(positions.node, waiting), waiting)
        first, others = self.env[node.args[0]], (node.args[1:], node.kwargs)
        args, kwargs = fx.map_arg(others, lambda read: checked.get(read, self.env[read]))
        return node.target(first, *args, **kwargs)

    def _is_hashed_dropout(self, node: fx.Node) -> bool:
        if node.target is not aten.native_dropout.default or self._strict:
            return False
        return dropout.may_be_hashed(*fx.map_arg(node.args, self.env.get))

    def _call_dropout(self, node: fx.Node) -> tuple[Tensor, Tensor]:
        """Only Inductor could draw its own numbers again, and a second derivative needs them."""
        x, p, _ = fx.map_arg(node.args, self.env.get)
        device, like = x.device, x.new_empty((), dtype=torch.int64)
        (seed,) = self._hide(lambda: [dropout.draw_seed(device)], [like], (), is_ordered=True)
        return dropout.dropped(x, p, dropout.keep_mask(seed, x.shape, p))

    def _call(self, node: fx.Node) -> Any:
        if REGION in node.meta:
            return self._call_region(node)
        if loop := loop_of(node):
            return self._call_loop(node, loop)
        self._may_have_raised |= refusals.needs_care(node)
        if self._may_have_raised and _overwrites_whole_input(node):
            return self._write_after_checks(node)
        if found := refusals.checkable_positions(node):
            return self._call_checked(node, found)
        if self._is_hashed_dropout(node):
            return self._call_dropout(node)
        if not mutates(node) and (refusals.needs_care(node) or refusals.draws_numbers(node)):
            return self._call_in_eager(node, is_ordered=True)
        if _is_faster_in_eager(node) or _rounds_its_number(node):
            return self._call_in_eager(node, is_ordered=False)
        result = super().run_node(node)
        return _stored(result) if _is_masked_softmax(node) else result

    def run_node(self, node: fx.Node) -> Any:
        if node.op != "call_function":
            return super().run_node(node)
        graph = get_proxy_mode().tracer.graph
        last = next(iter(reversed(graph.nodes)), None)
        self._is_pinned = "pinned" in marks_of(node)
        result = self._call(node)
        if isinstance(traced := node.meta.get("val"), (tuple, list)):
            result = [_as_traced(*pair) for pair in zip(result, traced, strict=True)]
        else:
            result = _as_traced(result, traced)
        for part in _nodes_after(graph, last):
            _copy_origin(node, part)
        return result


def _nodes_after(graph: fx.Graph, last: fx.Node | None) -> Iterator[fx.Node]:
    for node in reversed(graph.nodes):
        if node is last:
            return
        yield node


def _copy_origin(node: fx.Node, part: fx.Node) -> None:
    if not tensors(part):  # A size is recorded at its first use, and serves both halves.
        return
    part.meta.update({key: node.meta[key] for key in _ORIGIN if key in node.meta})
    if part.target in (STEP, ORDERED_STEP) and "partitioner_tag" in node.meta:
        # A step runs once, in its own half, whatever the cut would prefer.
        half = "backward" if node.meta["partitioner_tag"].endswith("backward") else "forward"
        part.meta["partitioner_tag"] = f"must_be_in_{half}"
    is_item = part.target is operator.getitem
    if (part.args[0].target if is_item else part.target) in (STEP, ORDERED_STEP):
        part.meta.pop("recompute", None)


def decompose(module: fx.GraphModule, strict: bool, steps: list[HiddenStep]) -> fx.GraphModule:
    """The graph for Inductor. The steps that it hides are added to `steps`, which keeps them."""
    inputs = module.graph.find_nodes(op="placeholder")
    # Tracing tells tensors apart by identity, and two nodes may share a fake value.
    fakes = [node.meta.get("val") for node in inputs]
    mode = detect_fake_mode([fake for node in module.graph.nodes for fake in tensors(node)])
    retracer = _Retracer(module, strict, steps)

    def run(*values: Any) -> tuple[Any, ...]:
        return tuple(tree_leaves(retracer.run(*values, enable_io_processing=False)))

    with mode, enable_python_dispatcher(), torch.no_grad(), torch._C._DisableAutocast():
        fakes = tree_map_only(Tensor, Tensor.detach, fakes)
        traced: fx.GraphModule = make_fx(run, retracer.decompositions())(*fakes)
    # PyTorch's cut tells inputs from cotangents by their names.
    graph = fx.Graph()
    twins = iter(inputs)
    copies: dict[fx.Node, fx.Node] = {}
    for node in traced.graph.nodes:
        if node.op == "placeholder":
            twin = next(twins)
            copies[node] = graph.placeholder(twin.target)
            copies[node].meta = twin.meta | node.meta
        else:
            copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output_node().meta.update(module.graph.output_node().meta)
    graph.eliminate_dead_code()
    result = fx.GraphModule(traced, graph)
    result.meta.update(module.meta)
    return result
