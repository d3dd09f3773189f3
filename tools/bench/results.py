"""The results file: a machine, and the latest measurement of each cell on it."""

import importlib.metadata
import json
import math
import platform
import re
import statistics
from dataclasses import asdict, dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from catalog import Benchmark
from cell import OUT_OF_MEMORY, OUT_OF_TIME, CellError, Measurement, Settings
from engines import OWN_ENGINES


@dataclass
class Machine:
    processor: str
    cpu: str
    threads: int
    versions: dict[str, str | None]
    small: bool = False
    peak_flops: float = field(default=0, compare=False)
    #: Bytes read in a second, by the size of the working set.
    bandwidths: list[tuple[int, float]] = field(default_factory=list, compare=False)

    @staticmethod
    def describe(settings: Settings, small: bool) -> "Machine":
        """Virtual machines often give only a brand, so the family and model go beside it."""
        fields = dict(re.findall(r"^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M))
        processor = fields.get("model name", platform.machine())
        if "cpu family" in fields:
            processor += f" (family {fields['cpu family']}, model {fields['model']})"
        installed = {d.name.lower(): d.version for d in importlib.metadata.distributions()}
        packages = "numpy", "torch", "jax", "pykeops", "scipy", "faiss-cpu"
        versions = {name: installed.get(name) for name in packages}
        return Machine(processor, settings.cpu, settings.threads, versions, small)

    def raise_limits(self, peak_flops: float, bandwidths: list[tuple[int, float]]) -> None:
        """Noise only ever lowers a measured limit, so the greatest seen is kept."""
        self.peak_flops = max(self.peak_flops, peak_flops)
        rates = dict(self.bandwidths)
        rates |= {size: max(rate, rates.get(size, 0)) for size, rate in bandwidths if rate}
        self.bandwidths = sorted(rates.items())

    def share_of_limit(self, cell: "Cell") -> tuple[float, str] | None:
        """The least time that its arithmetic or its bytes allow, over its time, and which it is."""
        if not (cell.flops and cell.measurement and self.peak_flops):
            return None
        moved = cell.measurement.moved_bytes
        # From the last size that is not larger, so that the bound is never too slow.
        reached = [rate for size, rate in self.bandwidths if size <= moved]
        rate = reached[-1] if reached else self.bandwidths[0][1]
        least, kind = max((cell.flops / self.peak_flops, "FMA"), (moved / rate, "bandwidth"))
        return least / cell.measurement.seconds, kind


@dataclass
class Cell:
    group: str
    benchmark: str
    engine: str
    measurement: Measurement | None
    failure: str | None = None
    flops: int = 0
    pairs: int = 0
    series: str = ""
    point: int = 0
    date: str = ""

    @staticmethod
    def of(benchmark: Benchmark, engine: str, outcome: Measurement | CellError) -> "Cell":
        cell = Cell(benchmark.group, benchmark.name, engine, None)
        cell.flops, cell.pairs = benchmark.flops, benchmark.pairs
        cell.series, cell.point = benchmark.series, benchmark.point
        cell.date = datetime.now(timezone.utc).strftime("%Y-%m-%d %H:%M")
        if isinstance(outcome, CellError):
            cell.failure = str(outcome)
            return cell
        cell.measurement = outcome
        if outcome.error > outcome.tolerance:
            cell.failure = f"the error, {outcome.error:.1e}, is over {outcome.tolerance:.1e}"
        return cell

    @property
    def seconds(self) -> float | None:
        """The time, if the result was right."""
        return self.measurement.seconds if self.measurement and not self.failure else None

    @property
    def ran_out(self) -> bool:
        return self.failure in (OUT_OF_MEMORY, OUT_OF_TIME)


#: The cells of one benchmark, by engine.
Row = dict[str, Cell]


def fastest_peer(row: Row) -> Cell | None:
    """In the group `series`, unmat's only peer is its own direct kernel."""
    peers = [
        cell
        for cell in row.values()
        if cell.engine not in OWN_ENGINES or (cell.group, cell.engine) == ("series", "direct")
    ]
    right = [cell for cell in peers if cell.seconds]
    return min(right, key=lambda cell: cell.seconds or 0, default=None)


def speed(row: Row, engine: str = "unmat") -> float | None:
    """The fastest right peer's time over this engine's."""
    best, own = fastest_peer(row), row.get(engine)
    return best.seconds / own.seconds if best and best.seconds and own and own.seconds else None


def mean_speed(rows: dict[str, Row]) -> float | None:
    """The geometric mean, over the benchmarks where both unmat and a peer were right."""
    speeds = [value for value in map(speed, rows.values()) if value]
    return statistics.geometric_mean(speeds) if speeds else None


@dataclass
class Results:
    machine: Machine
    groups: dict[str, dict[str, Row]] = field(default_factory=dict)

    def add(self, cell: Cell) -> None:
        rows = self.groups.setdefault(cell.group, {})
        # Cells of another size are not to be compared with this one.
        size = cell.point, cell.flops, cell.pairs
        row = rows.get(cell.benchmark, {})
        kept = {engine: c for engine, c in row.items() if (c.point, c.flops, c.pairs) == size}
        rows[cell.benchmark] = kept | {cell.engine: cell}

    def save(self, path: Path) -> None:
        rows = [row for rows in self.groups.values() for row in rows.values()]
        cells: list[dict[str, Any]]
        cells = [asdict(c) | {"speed": speed(row, c.engine)} for row in rows for c in row.values()]
        for figures in (cell["measurement"] for cell in cells):
            if figures and math.isinf(figures["error"]):
                figures["error"] = None  # JSON has no infinity; `failure` says what happened.
        text = json.dumps({"machine": asdict(self.machine), "cells": cells}, indent=1)
        path.write_text(text + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        try:
            stored = json.loads(path.read_text())
            results = Results(Machine(**stored["machine"]))
            for fields in stored["cells"]:
                del fields["speed"]
                if figures := fields["measurement"]:
                    error = math.inf if figures["error"] is None else figures["error"]
                    fields["measurement"] = Measurement(**figures | {"error": error})
                results.add(Cell(**fields))
        except (ValueError, KeyError, TypeError) as error:
            raise CellError(f"{path} does not hold this benchmark's results: {error!r}") from None
        return results
