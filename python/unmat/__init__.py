"""A compiler that streams tensor programs, so that large intermediates are never built."""

from typing import TYPE_CHECKING, Any

from ._arrays import load
from ._errors import (
    BudgetError,
    Error,
    FallbackWarning,
    IndexRangeError,
    InputError,
    OutOfMemoryError,
    ProgramError,
)

if TYPE_CHECKING:
    from ._torch.api import compile, explain, report

__version__ = "0.1.0"
__all__ = [
    "BudgetError",
    "Error",
    "FallbackWarning",
    "IndexRangeError",
    "InputError",
    "OutOfMemoryError",
    "ProgramError",
    "compile",
    "explain",
    "load",
    "report",
]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Imports PyTorch only for the functions that need it."""
        if name not in ("compile", "explain", "report"):
            raise AttributeError(f"module 'unmat' has no attribute {name!r}")
        try:
            from ._torch import api
        except ModuleNotFoundError as error:
            if error.name != "torch":
                raise
            raise ImportError(f"unmat.{name} needs PyTorch: pip install torch") from error
        return getattr(api, name)
