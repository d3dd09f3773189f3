"""Which upstream op computes a function on each kind of element."""

from __future__ import annotations

import torch

from .elements import Kind, element_type, kind_of, widened
from .program import UnsupportedError


def _named(dialect: str, names: str) -> dict[str, str]:
    """From words such as `exp`, and `abs=absf` for an op with another name than its function."""
    pairs = (word.split("=") for word in names.split())
    return {pair[0]: f"{dialect}.{pair[-1]}" for pair in pairs}


def _comparisons(op: str, predicates: str) -> dict[str, str]:
    pairs = zip(_COMPARISONS, predicates.split(), strict=True)
    return {function: f"{op} {predicate}," for function, predicate in pairs}


_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_BITWISE = _named("arith", "and=andi or=ori xor=xori")
_INTEGER = _BITWISE | _named("arith", "add=addi sub=subi mul=muli shl=shli")
_UNSIGNED_COMPARISONS = _comparisons("arith.cmpi", "eq ne ult ule ugt uge")

_OPS: dict[Kind, dict[str, str]] = {
    "bool": _BITWISE | _UNSIGNED_COMPARISONS | _named("arith", "add=ori mul=andi max=ori min=andi"),
    "unsigned": _INTEGER
    | _UNSIGNED_COMPARISONS
    | _named("arith", "max=maxui min=minui shr=shrui quotient=divui floordiv=divui fmod=remui"),
    "signed": _INTEGER
    | _comparisons("arith.cmpi", "eq ne slt sle sgt sge")
    | _named("arith", "max=maxsi min=minsi shr=shrsi quotient=divsi floordiv=floordivsi fmod=remsi")
    | _named("math", "abs=absi"),
    "float": _comparisons("arith.cmpf", "oeq une olt ole ogt oge")
    | _named("arith", "add=addf sub=subf mul=mulf div=divf neg=negf fmod=remf")
    | _named("arith", "max=maximumf min=minimumf")
    | _named("math", "abs=absf pow=powf round=roundeven copysign floor ceil trunc sqrt rsqrt")
    | _named("math", "exp exp2 expm1 log log2 log10 log1p erf erfc")
    | _named("math", "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh")
    | {"complex": "complex.create"},
    "complex": _named("complex", "add sub mul div neg conj eq ne=neq re im abs angle")
    | _named("complex", "exp log sqrt sin cos"),
}


def find_scalar_op(function: str, dtype: torch.dtype, arity: int) -> tuple[str, torch.dtype]:
    """The op's text, with `{0}`, `{1}` and so on for its operands, and the type of its result."""
    op = _OPS[kind_of(dtype)].get(function)
    if op is None:
        raise UnsupportedError(f"unmat has no {function} of {dtype}")
    result = dtype
    if function in _COMPARISONS:
        result = torch.bool
    elif function == "complex":
        result = dtype = dtype.to_complex()
    elif dtype.is_complex and function in ("re", "im", "abs", "angle"):
        result = dtype.to_real()
    operands = ", ".join(f"{{{place}}}" for place in range(arity))
    return f"{op} {operands} : {element_type(dtype)}", result


def conversion_steps(source: torch.dtype, target: torch.dtype) -> list[tuple[str, torch.dtype]]:
    """The ops that convert between real types, with the type after each.

    `target` is not bool, and is int32 or int64 if it is an integer from a float.
    """
    if element_type(source) == element_type(target):
        return []
    is_signed = kind_of(source) == "signed"
    grows = source == torch.bool or target.itemsize > source.itemsize
    # Eager reaches a narrow float by way of float32, and leaves it the same way.
    if torch.float32 not in (source, target) and (source, target) != (
        widened(source),
        widened(target),
    ):
        return conversion_steps(source, torch.float32) + conversion_steps(torch.float32, target)
    if source.is_floating_point and target.is_floating_point:
        return [("arith.extf" if grows else "arith.truncf", target)]
    if source.is_floating_point:
        return [("arith.fptosi", target)]
    if target.is_floating_point:
        return [("arith.sitofp" if is_signed else "arith.uitofp", target)]
    if grows:
        return [("arith.extsi" if is_signed else "arith.extui", target)]
    return [("arith.trunci", target)]
