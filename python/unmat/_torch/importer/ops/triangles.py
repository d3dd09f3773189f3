"""`triu_indices` and `tril_indices`, as functions of each entry's number."""

from __future__ import annotations

from typing import Any

import torch

from ..generated import iota
from ..program import UnsupportedError
from ..registry import AtenCall, lowers
from ..sizes import is_static
from ..values import Value, where

#: Up to this many entries, a square root in float64 finds the right row.
_MAX_ENTRIES = 1 << 48


def _lower_entry(number: Value, columns: int, offset: int) -> tuple[Value, Value]:
    """Row by row, the entries form a trapezoid, and then a rectangle."""
    first_row, first_length = max(-offset, 0), min(max(offset, 0) + 1, columns)
    # The trapezoid is a triangle without its tip.
    tip, triangle = ((side * (side + 1)) // 2 for side in (first_length - 1, columns))
    number = number + tip
    root = (number.to(torch.float64) * 8 + 1).apply("sqrt")
    row = ((root - 1) * 0.5).to(torch.int64)
    column = number - (row * (row + 1)).apply("shr", 1)
    rest = number - triangle
    row = where(rest < 0, row, rest.apply("quotient", columns) + columns)
    column = where(rest < 0, column, rest.apply("fmod", columns))
    return row + (first_row - first_length + 1), column


@lowers("tril_indices triu_indices")
def _triangle(call: AtenCall, rows: int, columns: int, offset: int, *_: Any) -> Value:
    count = call.shape[1]
    if not all(map(is_static, (rows, columns, offset))) or not 0 < count < _MAX_ENTRIES:
        raise UnsupportedError("its sizes are symbolic, or it is empty")
    number = iota(call.builder, count)
    if call.op is torch.ops.aten.tril_indices.default:
        row, column = _lower_entry(number, columns, offset)
    else:
        # Turned upside down, it is a lower triangle in reverse order.
        row, column = _lower_entry((count - 1) - number, columns, columns - rows - offset)
        row, column = (rows - 1) - row, (columns - 1) - column
    return where(iota(call.builder, 2, 1).eq(0), row, column)
