"""Warnings that point at the user's line."""

from __future__ import annotations

import warnings

from torch import fx

from ..._errors import FallbackWarning
from ..importer import source_line


def warn(
    where: fx.Node | tuple[str, int], message: str, category: type[Warning] = RuntimeWarning
) -> None:
    file, line = (source_line(where) or ("<graph>", 0)) if isinstance(where, fx.Node) else where
    # Python's -W option cannot import unmat's warning class, but it can match this module name.
    module = "unmat.fallback" if category is FallbackWarning else "unmat"
    warnings.warn_explicit(f"unmat: {message}", category, file, line, module=module)
