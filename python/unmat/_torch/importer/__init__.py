"""Turns functional ATen graphs into unmat IR. It holds no optimisation.

Every node needs its fake value in `meta["val"]`, as AOTAutograd leaves it.
"""

from ..._text import SourceLine
from .checks import index_arguments, trust_checked_positions, trust_positions
from .definitions import definition_of, has_failed, is_importable, why_not_importable
from .locations import is_backward, source_line
from .ops.reductions import is_top_k_short
from .ops.triangles import count_entries, triangle_indices
from .program import BufferArgument, ImportedProgram, IndexArgument, Result, UnsupportedError
from .region import PIN, import_region

__all__ = [
    "PIN",
    "BufferArgument",
    "ImportedProgram",
    "IndexArgument",
    "Result",
    "SourceLine",
    "UnsupportedError",
    "count_entries",
    "definition_of",
    "has_failed",
    "import_region",
    "index_arguments",
    "is_backward",
    "is_importable",
    "is_top_k_short",
    "source_line",
    "triangle_indices",
    "trust_checked_positions",
    "trust_positions",
    "why_not_importable",
]
