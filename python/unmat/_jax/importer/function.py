"""Writes the text of a function, op by op."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..._text import Access, Block, SourceLine, list_names, list_types, tensor_text

_ELEMENTS = {
    "bool": "i1",
    **{f"{sign}int{bits}": f"i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    "bfloat16": "bf16",
    "complex64": "complex<f32>",
    "complex128": "complex<f64>",
}


class UnsupportedError(Exception):
    """The importer cannot express an equation so that it behaves as in XLA."""


def kind_of(dtype: Any) -> str:
    """NumPy's letter: b, i, u, f or c."""
    return "f" if dtype.name == "bfloat16" else str(dtype.kind)


def element_type(dtype: Any) -> str:
    return _ELEMENTS[dtype.name]


def part_of(dtype: Any) -> Any:
    """The dtype of each part of a complex number."""
    return np.finfo(dtype).dtype


def opaque_type(aval: Any) -> str:
    """A type with the size of `aval`, even if no region could hold that."""
    if not getattr(getattr(aval, "dtype", None), "itemsize", 0):
        return "none"
    return tensor_text(aval.shape, _ELEMENTS.get(aval.dtype.name, f"i{8 * aval.dtype.itemsize}"))


class Element(NamedTuple):
    """A scalar in the region of a map."""

    name: str
    dtype: Any

    @property
    def kind(self) -> str:
        return kind_of(self.dtype)

    @property
    def type(self) -> str:
        return element_type(self.dtype)


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    dtype: Any
    #: The value of a literal, which a map holds as a constant.
    number: Any = None

    @staticmethod
    def like(name: str, aval: Any) -> Tensor:
        if getattr(getattr(aval, "dtype", None), "name", None) not in _ELEMENTS or 0 in aval.shape:
            raise UnsupportedError(f"it has a value of type {aval}")
        return Tensor(name, tuple(aval.shape), aval.dtype)

    @property
    def axes(self) -> range:
        return range(len(self.shape))

    @property
    def kind(self) -> str:
        return kind_of(self.dtype)

    @property
    def type(self) -> str:
        return tensor_text(self.shape, element_type(self.dtype))


Read = tuple[Tensor, Access]


class Function(Block):
    def __init__(self) -> None:
        super().__init__()
        #: Whether another function also computes the current equation, and must get the same bits.
        self.is_repeated = False
        self._arguments: list[Tensor] = []

    def argument(self, aval: Any) -> Tensor:
        self._arguments.append(Tensor.like(f"%input{len(self._arguments)}", aval))
        return self._arguments[-1]

    def move_to(self, line: SourceLine, name: str) -> None:
        """Sets the location of the ops that follow, and what a plan calls their results."""
        self.location = f'loc("{name}"({line.as_mlir()}))'

    def text(self, results: Sequence[Tensor]) -> str:
        """All that follows the function's name."""
        signature = ", ".join(f"{each.name}: {each.type}" for each in self._arguments)
        types = list_types(results)
        end = f"  return {list_names(results)} : {types} {self.location}"
        return "\n".join([f"({signature}) -> ({types}) {{", *self.lines, end, "} " + self.location])

    def constant(self, number: Any, dtype: Any) -> Element:
        array, type = np.asarray(number).astype(dtype), element_type(dtype)
        if kind_of(dtype) == "c":
            real, imaginary = (self.constant(x, part_of(dtype)) for x in (array.real, array.imag))
            op = f"complex.create {real.name}, {imaginary.name} : {type}"
        elif kind_of(dtype) == "b":
            op = f"arith.constant {str(bool(array)).lower()}"
        elif kind_of(dtype) == "f":
            op = f"arith.constant {int(array.view(f'u{dtype.itemsize}')):#x} : {type}"
        else:
            op = f"arith.constant {int(array.view(f'i{dtype.itemsize}'))} : {type}"
        return Element(self.emit(op), dtype)

    def literal(self, number: Any, aval: Any) -> Tensor:
        if Tensor.like("", aval).shape:
            raise UnsupportedError("it has an array as a literal")
        return replace(self.map((), [], lambda: self.constant(number, aval.dtype)), number=number)

    def surface(self, op: str, operands: Sequence[Tensor], shape: Sequence[int]) -> Tensor:
        """An op whose one result has the elements of its first operand."""
        result = Tensor("", tuple(shape), operands[0].dtype)
        return replace(result, name=self.emit(f"{op} : ({list_types(operands)}) -> {result.type}"))

    def map(
        self,
        shape: Sequence[int],
        reads: Sequence[Read],
        body: Callable[..., Element],
        keyword: str = "",
    ) -> Tensor:
        """`body` gets an element of each read, and returns that of the result."""
        outer, self.lines = self.lines, []
        elements, arguments, inputs = [], [], []
        for tensor, access in reads:
            if tensor.number is not None:
                elements.append(self.constant(tensor.number, tensor.dtype))
                continue
            elements.append(Element(self.new_name(), tensor.dtype))
            arguments.append(elements[-1])
            inputs.append((tensor, access))
        element = body(*elements)
        result = Tensor("", tuple(shape), element.dtype)
        self.add(f"unmat.yield {element.name} : {element.type}")
        lines, self.lines = self.lines, outer
        name = self.emit_map(f"unmat.map {keyword}", shape, inputs, result.type, arguments, lines)
        return replace(result, name=name)

    def pin(self, tensor: Tensor) -> Tensor:
        """Says that the last bits of `tensor` decide something outside this function."""
        if tensor.kind not in "fc":
            return tensor
        return self.map(tensor.shape, [(tensor, tensor.axes)], lambda x: x, "pinned")

    def contract(
        self,
        combiner: str,
        extents: Sequence[int],
        reads: Sequence[Read],
        kept: Sequence[int],
        clause: str = "",
    ) -> list[Tensor]:
        """The values, and then their positions if the combiner gives any."""
        first, shape = reads[0][0], tuple(extents[index] for index in kept)
        results = [Tensor("", shape, first.dtype)]
        if combiner in ("argmax", "argmin", "largest"):
            results.append(Tensor("", shape, np.dtype("int64")))
        if first.kind == "u" and combiner not in ("sum", "product"):
            combiner = f"unsigned {combiner}"
        if self.is_repeated:
            combiner = f"repeated {combiner}"
        types = [result.type for result in results]
        names = self.emit_contract(combiner, extents, f" {clause}", reads, kept, types)
        return [replace(result, name=name) for result, name in zip(results, names, strict=True)]
