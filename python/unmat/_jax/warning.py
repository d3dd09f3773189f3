"""Warnings that point at the user's line."""

from __future__ import annotations

import warnings

from jax.extend.core import ClosedJaxpr

from .._errors import FallbackWarning
from .._text import SourceLine
from .jaxprs import source_line


def warn(where: SourceLine, message: str, category: type[Warning] = RuntimeWarning) -> None:
    # Python's -W option cannot import unmat's warning class, but it can match this module name.
    module = "unmat.fallback" if category is FallbackWarning else "unmat"
    warnings.warn_explicit(f"unmat: {message}", category, *where, module=module)


def warn_of_fallback(closed: ClosedJaxpr, reason: str) -> None:
    eqns = closed.jaxpr.eqns
    where = source_line(eqns[0]) if eqns else SourceLine("<jaxpr>", 0)
    warn(where, f"this function runs as under jax.jit, because {reason}", FallbackWarning)


def warn_of_fault(closed: ClosedJaxpr, error: Exception) -> None:
    warn_of_fallback(closed, f"of a fault in unmat: {error!r}")
