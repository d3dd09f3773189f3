"""Writes the text of the dialect for both front ends. It needs neither PyTorch nor JAX."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

#: For each dimension of a tensor, the loop index that addresses it, or None if its extent is 1.
Access = Sequence[int | None]


class SourceLine(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def as_mlir(self) -> str:
        """What stands inside `loc(...)`."""
        escaped = "".join(
            chr(byte) if 0x20 <= byte < 0x7F and byte not in b'"\\' else f"\\{byte:02X}"
            for byte in self.file.encode(errors="backslashreplace")
        )
        return f'"{escaped}":{self.line}:0'


class Typed(Protocol):
    """A value in the text."""

    @property
    def name(self) -> str: ...

    @property
    def type(self) -> str: ...


class Named(NamedTuple):
    name: str
    type: str


def list_names(values: Iterable[Typed]) -> str:
    return ", ".join(value.name for value in values)


def list_types(values: Iterable[Typed]) -> str:
    return ", ".join(value.type for value in values)


def tensor_text(extents: Iterable[object], element: str) -> str:
    return f"tensor<{''.join(f'{extent}x' for extent in extents)}{element}>"


def _access_text(access: Access) -> str:
    return f"[{', '.join('()' if index is None else f'i{index}' for index in access)}]"


def _loops_text(extents: Iterable[object]) -> str:
    return f"({', '.join(f'i{index}: {extent}' for index, extent in enumerate(extents))})"


def _reads_text(reads: Iterable[tuple[Typed, Access]]) -> str:
    return ", ".join(f"{value.name}{_access_text(access)}" for value, access in reads)


class Block:
    """A list of ops. The blocks of one function draw their names from the same `numbers`."""

    def __init__(
        self, numbers: Iterator[int] | None = None, indent: str = "  ", location: str = ""
    ) -> None:
        self.lines: list[str] = []
        self.location = location
        self._numbers = numbers or itertools.count()
        self._indent = indent

    def new_name(self) -> str:
        return f"%{next(self._numbers)}"

    def new_block(self) -> Block:
        return Block(self._numbers, self._indent + "  ", self.location)

    def add(self, statement: str) -> None:
        self.lines.append(f"{self._indent}{statement} {self.location}")

    def emit(self, op: str, results: int = 1) -> str:
        """Adds an op, and returns the name of its result."""
        name = self.new_name()
        self.add(f"{name} = {op}" if results == 1 else f"{name}:{results} = {op}")
        return name

    def emit_map(
        self,
        op: str,
        extents: Sequence[object],
        reads: Sequence[tuple[Typed, Access]],
        result: str,
        arguments: Sequence[Typed],
        body: Sequence[str],
    ) -> str:
        """Adds a map with one loop index for each axis of the type `result`.

        `op` is its name with any keyword, and the lines of `body` read `arguments`.
        """
        declared = ", ".join(f"{each.name}: {each.type} {self.location}" for each in arguments)
        lines = [
            f"{op} {_loops_text(extents)}{' ' * bool(reads)}{_reads_text(reads)}"
            f" -> {_access_text(range(len(extents)))}"
            f" : ({list_types(value for value, _ in reads)}) -> {result} {{",
            *([f"{self._indent}^bb0({declared}):"] if arguments else []),
            *body,
            f"{self._indent}}}",
        ]
        return self.emit("\n".join(lines))

    def emit_contract(
        self,
        combiner: str,
        extents: Sequence[object],
        clause: str,
        reads: Sequence[tuple[Typed, Access]],
        kept: Access,
        results: Sequence[str],
    ) -> list[str]:
        """Adds a contraction whose results have these types, and returns their names.

        `clause` names any slot, scan or scatter, after a space.
        """
        name = self.emit(
            f"unmat.contract {combiner} {_loops_text(extents)}{clause} {_reads_text(reads)}"
            f" -> {', '.join([_access_text(kept)] * len(results))}"
            f" : ({list_types(value for value, _ in reads)}) -> ({', '.join(results)})",
            len(results),
        )
        return [name] if len(results) == 1 else [f"{name}#{n}" for n in range(len(results))]


class Definitions:
    """The functions that define the ops of a module's graphs. Equal ones are written once."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def name(self, definition: str) -> str:
        """`definition` is all that follows a function's name."""
        return f"@f{self._numbers.setdefault(definition, len(self._numbers))}"

    def module(self, graphs: Iterable[str]) -> str:
        functions = (f"func.func private @f{n}{text}" for text, n in self._numbers.items())
        return "\n".join([*functions, *graphs])


class GraphWriter:
    """An `unmat.graph`. The compiler's answer numbers its ops in the order that they were added."""

    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._lines: list[str] = []

    def add(
        self,
        label: str,
        definition: str | None,
        operands: Sequence[Typed],
        types: Sequence[str],
        traits: Sequence[str],
        marks: Sequence[str] = (),
        clauses: str = "",
    ) -> list[Named]:
        """Adds an `unmat.host` with at least one result. Each of `clauses` follows a space."""
        name = f"%{len(self._lines)}"
        symbol = f" {self._definitions.name(definition)}" if definition else ""
        self._lines.append(
            f'  {name}:{len(types)} = unmat.host "{label}"{symbol}({list_names(operands)})'
            + (f" is<{', '.join(traits)}>" if traits else "")
            + (f" marked<{', '.join(marks)}>" if marks else "")
            + f"{clauses} : ({list_types(operands)}) -> ({', '.join(types)})"
        )
        return [Named(f"{name}#{place}", type) for place, type in enumerate(types)]

    def text(self, keywords: str, results: int, outputs: Sequence[Typed]) -> str:
        """The first `results` of `outputs` are the function's results."""
        listed = f" {list_names(outputs)} : {list_types(outputs)}" if outputs else ""
        head = f"unmat.graph {keywords} results {results} {{"
        return "\n".join([head, *self._lines, f"  unmat.yield{listed}", "}"])
