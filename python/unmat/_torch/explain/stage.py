"""Sees each compilation of a call that `unmat.explain` makes, and runs each region."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import fx

from ..._binding import Program
from ..compilation import Compilation
from ..deferred.calls import Layout
from ..importer import UnsupportedError, import_region
from ..options import Options
from ..partition import remedies
from ..partition.answer import Region
from ..partition.memory import live_bytes
from ..partition.programs import make_program, target_for_plans
from ..report.findings import stored_by
from ..report.journal import Journal
from ..runtime.cuda import device_of
from ..runtime.fallback import Fallback
from ..runtime.region import CompiledRegion, eager_module
from .meter import Meter


def program_of(region: Region, budget: int | None, strict: bool) -> Program:
    """Equal regions get the same object. It raises `UnsupportedError` if the region cannot run."""
    imported = import_region(region.nodes, region.inputs, region.outputs)
    device_of(region, imported.inputs)
    return make_program(imported, budget, strict, target_for_plans(region))


class _WatchedRegion(NamedTuple):
    """What `Linker` needs of a `CompiledRegion`."""

    inputs: Sequence[fx.Node]
    run: Callable[..., Any]


class Stage:
    def __init__(self, has_data: bool) -> None:
        self.meter, self.journal = Meter(), Journal()
        self.compilations: list[Compilation] = []
        self.has_data = has_data
        self._workspaces: dict[Program, int] = {}

    def note_compilation(self, compilation: Compilation) -> None:
        self.compilations.append(compilation)

    def count_selected(self, mask: Layout) -> int:
        """What `nonzero` would be taken to find in a mask that has no data."""
        with self.meter.paused():
            return len(mask.hollow().nonzero())

    def _workspace(self, program: Program) -> int:
        if program not in self._workspaces:
            plan = json.loads(program.explain(format="json"))
            self.journal.stored += stored_by(plan)
            threads = 0 if plan["cpu"].startswith("sm_") else torch.get_num_threads()
            sizes = plan["workspace"]
            self._workspaces[program] = sizes["shared_bytes"] + threads * sizes["scratch_bytes"]
        return self._workspaces[program]

    def make_region(self, region: Region, options: Options, fallback: Fallback) -> _WatchedRegion:
        """The meter gets a region's results and its workspace, and not the values inside it."""
        if self.has_data:
            compiled = CompiledRegion(region, options, fallback)
            inputs, run = compiled.inputs, compiled.run
        else:
            inputs, run = region.inputs, eager_module(region, region.inputs).forward
        try:
            workspace = self._workspace(program_of(region, options.budget, options.strict))
        except UnsupportedError:
            return _WatchedRegion(inputs, run)
        meter = self.meter

        def watched(*operands: Any) -> Any:
            with meter.paused():
                results = run(*operands)
            meter.add(results, operands, workspace)
            return results

        return _WatchedRegion(inputs, watched)

    def hidden_bytes(self) -> int:
        """The most that the body of a higher-order op holds, which the meter does not see."""
        plans = (plan for compilation in self.compilations for plan in compilation.plans)
        inside = ((p, [t for t in p.held if t.remedy == remedies.INSIDE]) for p in plans)
        return max((max(live_bytes(held, len(plan.steps))) for plan, held in inside), default=0)

    def close(self) -> None:
        """The caches of recipes outlast the call, and their keys lead here."""
        self.journal, self.compilations, self._workspaces = Journal(), [], {}


@dataclass(frozen=True)
class Staged(Options):
    """They equal no options of a real call, so the two share no site, recipe or compiled code."""

    stage: Stage | None = None

    @property
    def observer(self) -> Stage | None:
        return self.stage

    @staticmethod
    def of(given: Options, stage: Stage) -> Staged:
        return Staged(**vars(given), stage=stage)
