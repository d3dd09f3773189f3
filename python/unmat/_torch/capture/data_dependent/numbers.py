"""Python's arithmetic on float64 tensors that stand for numbers, with Python's errors.

Tensors here are proxies, which record the ops on them in a new graph.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

_ZERO_DIVISOR = "division by zero"
_ZERO_BASE = "zero cannot be raised to a negative power"
_COMPLEX_POWER = "a negative number from item() cannot be raised to a fractional power"
_HUGE_POWER = "a power is too large for a float"
_NEGATIVE_ROOT = "math domain error"
_NAN_INTEGER = "cannot convert float NaN to integer"
_INFINITE_INTEGER = "cannot convert float infinity to integer"

_ERRORS: dict[str, type[Exception]] = {
    **dict.fromkeys((_ZERO_DIVISOR, _ZERO_BASE), ZeroDivisionError),
    **dict.fromkeys((_COMPLEX_POWER, _NEGATIVE_ROOT, _NAN_INTEGER), ValueError),
    **dict.fromkeys((_HUGE_POWER, _INFINITE_INTEGER), OverflowError),
}


def python_error(message: str) -> Exception | None:
    """The exception that a failed assertion stands for, if it is one of this file's."""
    return _ERRORS[message](message) if message in _ERRORS else None


def _refuse(is_wrong: Any, message: str) -> None:
    """Asserts on the CPU, since a failed assertion on a GPU would end its CUDA context.

    The copy waits for the GPU, as the `item` that it replaces would have.
    """
    torch._assert_async(is_wrong.logical_not().cpu(), message)


def _divisor(x: Any) -> Any:
    _refuse(x == 0, _ZERO_DIVISOR)
    return x


def _power(base: Any, exponent: Any) -> Any:
    power = base**exponent
    are_finite = base.isfinite() & exponent.isfinite()
    _refuse(are_finite & (base == 0) & (exponent < 0), _ZERO_BASE)
    _refuse(are_finite & power.isnan(), _COMPLEX_POWER)
    _refuse(are_finite & power.isinf(), _HUGE_POWER)
    return power


def _root(x: Any) -> Any:
    _refuse(x < 0, _NEGATIVE_ROOT)
    return x.sqrt()


def _integer(x: Any) -> Any:
    _refuse(x.isnan(), _NAN_INTEGER)
    _refuse(x.abs() == math.inf, _INFINITE_INTEGER)
    return x.trunc()


#: Replacements for the functions of numbers that tensors lack, or that behave differently on them.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "truediv": lambda x, y: x / _divisor(y),
    "floordiv": lambda x, y: x // _divisor(y),
    "mod": lambda x, y: x % _divisor(y),
    "pow": _power,
    "sym_float": torch.clone,
    "sym_int": _integer,
    # Python's `max` and `min` return the first operand if either is NaN.
    "sym_max": lambda x, y: torch.where(y > x, y, x),
    "sym_min": lambda x, y: torch.where(y < x, y, x),
    "_sym_sqrt": _root,
}
