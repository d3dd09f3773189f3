"""Asks the compiler which of two ways to cut a graph takes less work."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

from ..._errors import Error
from ..importer import UnsupportedError, import_region
from .programs import make_program, target_for_plans
from .schedule import Region

#: A cut is cheaper if it needs at most this share of the other cut's operations.
_MAX_SHARE = 0.9
#: Its workspace must also be no larger than the other cut's, or than this, which leaves room for a
#: loop over strips.
_FREE_WORKSPACE_BYTES = 32 << 20

#: Regions, each with the budget of its workspace.
Choice = Sequence[tuple[Region, int | None]]


class _Cost(NamedTuple):
    operations: int
    workspace_bytes: int


def _cost(choice: Choice) -> _Cost:
    operations = workspace = 0
    for region, budget in choice:
        imported = import_region(region.nodes, region.inputs, region.outputs)
        program = make_program(imported, budget, False, target_for_plans(region))
        plan = json.loads(program.explain(format="json"))
        operations += plan["after"]["operations"]
        workspace = max(workspace, plan["workspace"]["shared_bytes"])
    return _Cost(operations, workspace)


def _without(choice: Choice, other: Choice) -> Choice:
    """The regions of `choice` that `other` lacks. Those in both cost the same, and need no plan."""

    def names(region: Region) -> tuple[str, ...]:
        return tuple(node.name for node in (*region.nodes, *region.outputs))

    shared = {names(region) for region, _ in other}
    return [(region, budget) for region, budget in choice if names(region) not in shared]


def is_cheaper(choice: Choice, other: Choice) -> bool:
    try:
        first, second = _cost(_without(choice, other)), _cost(_without(other, choice))
    except (Error, UnsupportedError):
        return False  # If `other` is at fault, compiling it will say so.
    return first.operations <= _MAX_SHARE * second.operations and first.workspace_bytes <= max(
        second.workspace_bytes, _FREE_WORKSPACE_BYTES
    )
