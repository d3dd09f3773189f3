"""Writes the text of a function's body: ops, their locations, and arithmetic on sizes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

import sympy

from ..._text import Block, SourceLine
from .program import UnsupportedError
from .sizes import Hints, Size, is_static, simplified

_INDEX_OPS = {
    "Add": "arith.addi",
    "Mul": "arith.muli",
    "FloorDiv": "arith.floordivsi",
    "CleanDiv": "arith.floordivsi",
    "Max": "arith.maxsi",
    "Min": "arith.minsi",
}
_ROUNDED_DIVISIONS = {
    "CeilToInt": "arith.ceildivsi",
    "FloorToInt": "arith.floordivsi",
    "TruncToInt": "arith.divsi",
}


@functools.lru_cache(maxsize=1024)
def _as_product(size: sympy.Expr) -> sympy.Expr:
    """Undoes PyTorch's expansion of `a * (b + 1)`, so that the factors of a reshape line up."""
    if not size.is_Add:
        return size
    product = sympy.factor(size)
    coefficient = product.as_coeff_Mul()[0]
    return product if coefficient.is_Integer and coefficient > 0 else size


class Builder(Block):
    """The body of a function.

    `find_size` gives the `index` value of a size that the function is told, or else None.
    """

    def __init__(self, hints: Hints, find_size: Callable[[Size], str | None]) -> None:
        super().__init__(location="loc(unknown)")
        self.hints = hints
        #: The alias of each location that was used.
        self.aliases: dict[SourceLine, str] = {}
        #: The base and the `Lookup` of each gather and scatter since `IndexChecks` last looked.
        self.lookups: list[tuple[Any, Any]] = []
        #: Whether another block also computes the current op, and must get the same bits.
        self.is_repeated = False
        #: Where the op that is being lowered would run in eager.
        self.device_type = "cpu"
        self._find_size = find_size
        self._indices: dict[Size, str] = {}

    def move_to(self, line: SourceLine | None, name: str | None = None) -> None:
        """Sets the location of the ops that follow, and what a plan calls their results."""
        alias = self.aliases.setdefault(line, f"#line{len(self.aliases)}") if line else "unknown"
        self.location = f'loc("{name}"({alias}))' if name else f"loc({alias})"

    def index(self, size: Size) -> str:
        """The one `index` value for `size`."""
        size = simplified(size)
        if size not in self._indices:
            if is_static(size):
                self._indices[size] = self.emit(f"arith.constant {size} : index")
            else:
                self._indices[size] = self._find_size(size) or self._compute(_as_product(size))
        return self._indices[size]

    def _compute(self, size: sympy.Expr) -> str:
        function, arguments = type(size).__name__, size.args
        if function == "Pow" and size.exp.is_Integer and size.exp > 0:
            function, arguments = "Mul", [size.base] * int(size.exp)
        if function in _INDEX_OPS:
            return self._fold(_INDEX_OPS[function], map(self.index, arguments))
        if function in ("Mod", "PythonMod"):
            dividend, divisor = map(self.index, arguments)
            quotient = self._fold("arith.floordivsi", (dividend, divisor))
            return self._fold(
                "arith.subi", (dividend, self._fold("arith.muli", (quotient, divisor)))
            )
        if function in _ROUNDED_DIVISIONS and type(arguments[0]).__name__ == "IntTrueDiv":
            return self._fold(_ROUNDED_DIVISIONS[function], map(self.index, arguments[0].args))
        raise UnsupportedError(f"the size {size} cannot be computed from the inputs")

    def _fold(self, op: str, values: Iterable[str]) -> str:
        return functools.reduce(lambda lhs, rhs: self.emit(f"{op} {lhs}, {rhs} : index"), values)

    def extent(self, size: Size) -> str:
        """`size` where an op takes an integer or an `index` value."""
        size = simplified(size)
        return str(size) if is_static(size) else self.index(size)

    def extent_list(self, sizes: Iterable[Size]) -> str:
        return "[" + ", ".join(map(self.extent, sizes)) + "]"
