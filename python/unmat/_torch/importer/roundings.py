"""What an op does with the last bits of floats, read off the text of its lowering."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from torch import fx

from .builder import Builder

#: The pin that a node's results get, `"pinned"` or `"repeated"`, as a key of its `meta`.
PIN = "unmat_pin"

_NAME = re.compile(r"%\w+")
_SUM = re.compile(r"unmat\.(contract|scan) (sum|product|shifted_sum|logsumexp) .*f(16|32|64)>")
_ARITHMETIC = re.compile(r"arith\.(add|sub|mul|div)f")
_FUNCTION = re.compile(r"math\.(?!abs)|complex\.(?!re|im|create|constant)")
_TRANSCENDENTAL = re.compile(r"math\.(?!abs|fma|sqrt|powf|fpowi|clampf)")
_CANCELLING = re.compile(r"arith\.(add|sub)f")


@dataclass(frozen=True)
class Roundings:
    #: The operands at whose last bits its results may jump.
    decided: frozenset[fx.Node]
    #: The operands that lead to a root, a logarithm, a divisor or a kink without cancelling.
    singular: frozenset[fx.Node]
    #: Whether it adds or multiplies floats in an order that is left open.
    has_sum: bool
    #: Whether eager may give other bits. One step of plain arithmetic is the same everywhere.
    may_differ: bool

    @staticmethod
    def of(builder: Builder, operands: Mapping[str, fx.Node]) -> Roundings:
        """`builder` holds one op alone, and `operands` has the names of what it reads."""
        names = {name.partition("#")[0] for name in builder.decided}
        singular = {name.partition("#")[0] for name in builder.singular}
        for line in reversed(builder.lines):
            own, *reads = _NAME.findall(line) or [""]
            if own in singular and not _SUM.search(line) and not _TRANSCENDENTAL.search(line):
                cancels = _CANCELLING.search(line) and "arith.constant" not in line
                (names if cancels else singular).update(reads)
            if own in names:
                names.update(reads)
        text = "\n".join(builder.lines)
        has_sum = bool(_SUM.search(text))
        return Roundings(
            frozenset(node for name, node in operands.items() if name in names),
            frozenset(node for name, node in operands.items() if name in singular),
            has_sum,
            has_sum or len(_ARITHMETIC.findall(text)) > 1 or bool(_FUNCTION.search(text)),
        )
