"""The arguments of an imported function: arrays for its tensors, and its size symbols."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import torch
from torch import fx

from .builder import Builder
from .elements import tensor_type
from .layouts import Layout
from .locations import source_line
from .program import BufferArgument, IndexArgument, UnsupportedError
from .sizes import Hints, Shape, Size, is_static
from .values import Value


class Source(NamedTuple):
    """Where a size can be read when the function is called."""

    node: fx.Node
    part: Literal["value", "size", "stride"]
    axis: int = 0


class Signature:
    """The arrays come first. A size becomes an argument when the body first needs it."""

    def __init__(self, inputs: Sequence[fx.Node], graph: fx.Graph) -> None:
        self.builder = Builder(Hints(), self._find_size)
        self.inputs = list(inputs)
        self.arguments: list[BufferArgument | IndexArgument] = []
        self.declarations: list[str] = []
        self._graph = graph
        self._places = {node: place for place, node in enumerate(inputs)}
        self._layouts: dict[fx.Node, Layout] = {}
        self._arrays: dict[fx.Node, Value] = {}
        #: Where each symbolic size can be read. Made when the first one is needed.
        self._sources: dict[Size, Source] | None = None

    def declare_arrays(self, nodes: Sequence[fx.Node]) -> None:
        """Declares the inputs that `nodes` read, each at the line of its first reader."""
        for node in nodes:
            self.builder.move_to(source_line(node))
            for read in node.all_input_nodes:
                if read in self._places and isinstance(read.meta["val"], torch.Tensor):
                    self._array(read)

    def read(self, node: fx.Node) -> Value:
        """The tensor that an input holds."""
        value = self._layout(node).view_of(self._array(node))
        fake = node.meta["val"]
        value = value.conj() if fake.is_conj() else value
        return -value if fake.is_neg() else value

    def _layout(self, node: fx.Node) -> Layout:
        if node not in self._layouts:
            self._layouts[node] = Layout.of(node.meta["val"], self.builder.hints)
        return self._layouts[node]

    def _place(self, node: fx.Node) -> int:
        if node not in self._places:
            self._places[node] = len(self.inputs)
            self.inputs.append(node)
        return self._places[node]

    def _declare(self, argument: BufferArgument | IndexArgument, type: str, sizes: Shape) -> str:
        name = f"%arg{len(self.arguments)}"
        hint = ""
        if not all(map(is_static, sizes)):
            listed = ", ".join(str(max(self.builder.hints.of(size), 0)) for size in sizes)
            hint = f" {{unmat.size_hint = array<i64: {listed}>}}"
        self.arguments.append(argument)
        self.declarations.append(f"{name}: {type}{hint} {self.builder.location}")
        return name

    def _array(self, node: fx.Node) -> Value:
        if node not in self._arrays:
            layout, dtype = self._layout(node), node.meta["val"].dtype
            shape = layout.array_shape
            axes = layout.stored_axes if layout.is_dense else None
            argument = BufferArgument(self._place(node), axes)
            name = self._declare(argument, tensor_type(shape, dtype), shape)
            self._arrays[node] = Value(self.builder, name, dtype, shape)
        return self._arrays[node]

    def _sizes_in(self, node: fx.Node) -> Iterator[tuple[Size, Source]]:
        fake = node.meta.get("val")
        if isinstance(fake, torch.SymInt):
            yield self.builder.hints.convert(fake), Source(node, "value")
        elif isinstance(fake, torch.Tensor) and fake.layout == torch.strided:
            layout = self._layout(node)
            for axis in range(fake.dim()):
                yield layout.shape[axis], Source(node, "size", axis)
                yield layout.strides[axis], Source(node, "stride", axis)

    def _list_sources(self) -> dict[Size, Source]:
        def is_tensor(node: fx.Node) -> bool:
            return isinstance(node.meta.get("val"), torch.Tensor)

        # Prefer the extent of an input, since the compiler specialises on small extents. Among the
        # graph's other placeholders prefer an integer, which keeps no tensor alive.
        placeholders = sorted(self._graph.find_nodes(op="placeholder"), key=is_tensor)
        sources: dict[Size, Source] = {}
        for nodes in (sorted(self.inputs, key=is_tensor, reverse=True), placeholders):
            for parts in (("size", "value"), ("stride",)):
                for node in nodes:
                    try:
                        found = [pair for pair in self._sizes_in(node) if pair[1].part in parts]
                    except UnsupportedError:
                        continue  # No importable op has a size that depends on data.
                    for size, source in found:
                        sources.setdefault(size, source)
        return sources

    def _find_size(self, size: Size) -> str | None:
        if self._sources is None:
            self._sources = self._list_sources()
        # Compute a size from its symbols where possible, so that the compiler sees its factors.
        is_computable = not size.is_Symbol and size.free_symbols <= self._sources.keys()
        if is_computable or size not in self._sources:
            return None
        node, part, axis = self._sources[size]
        if part == "size" and node in self._arrays and self._layout(node).is_dense:
            array, stored = self._arrays[node], self._layout(node).stored_axes
            if axis in stored:
                position = self.builder.index(stored.index(axis))
                return self.builder.emit(f"tensor.dim {array.name}, {position} : {array.type}")
        return self._declare(IndexArgument(self._place(node), part, axis), "index", (size,))
