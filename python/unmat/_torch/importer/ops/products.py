"""Matrix and vector products."""

from __future__ import annotations

from typing import Any

from ..contractions import multiply
from ..movement import concat, narrow
from ..program import UnsupportedError
from ..registry import AtenCall, lowers
from ..values import Value, require_same_dtype
from .arithmetic import scaled


def _check(*operands: Value) -> None:
    require_same_dtype(operands)
    if operands[0].kind == "bool":
        raise UnsupportedError("eager does not multiply boolean matrices")


def _register_product(name: str, equation: str) -> None:
    @lowers(name)
    def product(call: AtenCall, lhs: Value, rhs: Value) -> Value:
        _check(lhs, rhs)
        return multiply(equation, lhs.conj() if name == "vdot" else lhs, rhs)


def _register_added_product(name: str, equation: str) -> None:
    @lowers(name)
    def added_product(call: AtenCall, base: Value, lhs: Value, rhs: Value, *factors: Any) -> Value:
        _check(base, lhs, rhs)
        beta, alpha = map(call.wide, factors)
        product = scaled(multiply(equation, call.wide(lhs), call.wide(rhs)), alpha)
        # With beta = 0, not even a NaN of the base counts.
        return product if beta.fill == 0 else product + scaled(call.wide(base), beta)


@lowers("linalg_cross")
def _cross(call: AtenCall, lhs: Value, rhs: Value, dim: int) -> Value:
    _check(lhs, rhs)
    axis = lhs.axis(dim)

    def rotated(x: Value, by: int) -> Value:
        return call.wide(concat([narrow(x, axis, by, 3 - by), narrow(x, axis, 0, by)], axis))

    return rotated(lhs, 1) * rotated(rhs, 2) - rotated(lhs, 2) * rotated(rhs, 1)


_register_product("mm", "ik,kj->ij")
_register_product("bmm", "bik,bkj->bij")
_register_product("mv", "ik,k->i")
_register_product("dot", "k,k->")
_register_product("vdot", "k,k->")
_register_added_product("addmm", "ik,kj->ij")
_register_added_product("baddbmm", "bik,bkj->bij")
_register_added_product("addbmm", "bik,bkj->ij")
_register_added_product("addmv", "ik,k->i")
_register_added_product("addr", "i,j->ij")
