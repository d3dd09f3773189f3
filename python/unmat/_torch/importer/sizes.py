"""Sizes: Python integers, or SymPy expressions in PyTorch's size symbols.

They are never `SymInt`s, because comparing two of those adds a guard to the compiled graph.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import sympy
import torch

from .program import UnsupportedError

Size = Any
Shape = tuple[Size, ...]

SYMBOLIC_TYPES = (torch.SymInt, torch.SymFloat, torch.SymBool)


def simplified(size: Size) -> Size:
    """An `int` if `size` is a constant integer."""
    return int(size) if isinstance(size, sympy.Integer) else size


def is_static(size: Size) -> bool:
    return isinstance(size, int)


def is_positive(size: Size) -> bool:
    """Whether `size` is positive for every value of its symbols."""
    return size > 0 if is_static(size) else bool(size.is_positive)


@functools.lru_cache(maxsize=4096)
def _normal_form(size: sympy.Expr) -> sympy.Expr:
    # PyTorch writes contiguous strides with Max(1, n), which matters only without elements.
    def is_clamp(part: Any) -> bool:
        return type(part).__name__ == "Max" and len(part.args) == 2 and part.args[0] == 1

    return sympy.expand(size.replace(is_clamp, lambda part: part.args[1]))


def are_equal_strides(left: Size, right: Size) -> bool:
    """Whether two strides are the same in every tensor that has elements."""
    return bool(left == right) or bool(
        _normal_form(sympy.sympify(left)) == _normal_form(sympy.sympify(right))
    )


class Hints:
    """The values that the size symbols had when the graph was traced.

    With `are_exact`, every size is converted to its traced value.
    """

    def __init__(self, *, are_exact: bool = False) -> None:
        self._are_exact = are_exact
        self._values: dict[sympy.Symbol, sympy.Integer] = {}

    def convert(self, number: Any) -> Size:
        """A number from the graph, with an expression in place of a symbolic one."""
        if not isinstance(number, SYMBOLIC_TYPES):
            return number
        if isinstance(number, torch.SymBool):
            raise UnsupportedError("it takes a symbolic boolean")
        expression = number.node.expr
        environment = number.node.shape_env
        for symbol in expression.free_symbols - self._values.keys():
            traced = getattr(environment, "backed_var_to_val", None)
            if traced is None:
                traced = environment.var_to_val
            if not symbol.is_integer or symbol not in traced:
                raise UnsupportedError("it takes a number that depends on data")
            self._values[symbol] = traced[symbol]
        if self._are_exact:
            expression = expression.xreplace(self._values)
        if isinstance(number, torch.SymFloat) and expression.is_Number:
            return float(expression)
        return simplified(expression)

    @property
    def has_symbols(self) -> bool:
        return bool(self._values)

    def convert_all(self, numbers: Iterable[Any]) -> Shape:
        return tuple(self.convert(number) for number in numbers)

    def of(self, size: Size) -> int:
        return size if is_static(size) else int(size.xreplace(self._values))

    def wrapped(self, position: Size, extent: Size) -> Size:
        """`position`, counted from the end if negative. Tracing put a guard on its sign."""
        return simplified(position + extent) if self.of(position) < 0 else position
