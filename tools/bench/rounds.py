"""Measures cells, and measures again those whose order a slow spell of the host could change."""

import sys
from collections.abc import Iterator
from dataclasses import replace

from catalog import Benchmark
from cell import Settings
from results import Cell, Row
from runner import measure

#: Each benchmark with its engines.
Plan = list[tuple[Benchmark, list[str]]]

#: An engine within this factor of the fastest one is a contender.
CLOSE = 2.0


def contenders(row: Row) -> list[str]:
    """The engines to measure again. There are none if unmat is far ahead or far behind."""
    times = {engine: cell.seconds for engine, cell in row.items() if cell.seconds}
    if "one_thread" in times:  # The ratio itself is the finding.
        return list(times)
    close = [engine for engine, seconds in times.items() if seconds <= CLOSE * min(times.values())]
    return close if "unmat" in close and len(close) > 1 else []


def merge(first: Cell, later: Cell) -> Cell:
    """The lower median, with the memory and the cold first call of `first`. A failure counts."""
    if not first.measurement or not later.measurement or later.failure:
        return later
    best = min(first.measurement, later.measurement, key=lambda measured: measured.seconds)
    return replace(
        first, measurement=replace(first.measurement, seconds=best.seconds, repeats=best.repeats)
    )


def one_round(plan: Plan, settings: Settings) -> Iterator[Cell]:
    for engine in dict.fromkeys(engine for _, engines in plan for engine in engines):
        its = [benchmark for benchmark, engines in plan if engine in engines]
        if len(its) > 1:  # Nothing else is printed until the series ends.
            print(f"Running {engine} on {its[0].series}", file=sys.stderr)
        for benchmark, outcome in zip(its, measure(engine, its, settings), strict=True):
            yield Cell.of(benchmark, engine, outcome)


def measure_in_rounds(plan: Plan, settings: Settings, rounds: int) -> Iterator[Cell]:
    """`plan` is one benchmark or one series. A cell comes again each time it is measured."""
    rows: dict[str, Row] = {benchmark.name: {} for benchmark, _ in plan}
    for _ in range(rounds):
        for cell in one_round(plan, settings):
            row = rows[cell.benchmark]
            row[cell.engine] = merge(row[cell.engine], cell) if cell.engine in row else cell
            yield row[cell.engine]
        plan = [(benchmark, contenders(rows[benchmark.name])) for benchmark, _ in plan]
