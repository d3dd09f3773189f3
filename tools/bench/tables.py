"""The manual's tables, in Markdown, from a results file."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import report
from catalog_torch import (
    ALTERNATIVES,
    BESIDE_SPECIALISTS,
    CORE,
    DIRECT_STRIDE,
    SPECIALISTS,
    SWEEPS,
    WIDTHS,
)
from report import duration, markdown, size, time_or_failure, times
from results import Cell, Machine, Results, Row, fastest_peer, mean_speed, speed

Rows = dict[str, Row]
#: The heading of a column, and its text for a benchmark.
Columns = dict[str, Callable[[Row], str]]


def table(rows: Rows, columns: Columns) -> str:
    lines = [[f"`{name}`", *(text(row) for text in columns.values())] for name, row in rows.items()]
    return markdown(["Workload", *columns], lines)


def of(engine: str, text: Callable[[Cell], str]) -> Callable[[Row], str]:
    return lambda row: text(row[engine]) if engine in row else ""


def by_engine(rows: Rows, text: Callable[[Cell], str], suffix: str = "") -> Columns:
    known = "unmat", "direct", *ALTERNATIVES, "onednn", "numpy"
    engines = [e for e in known if any(e in row for row in rows.values())]
    return {engine + suffix: of(engine, text) for engine in engines}


def extra(cell: Cell) -> str:
    return size(cell.measurement.extra_bytes) if cell.measurement else ""


def peak_and_extra(cell: Cell) -> str:
    return f"{size(cell.measurement.peak_bytes)} ({extra(cell)})" if cell.measurement else ""


def speeds(rows: Rows, machine: Machine) -> str:
    summary: Columns = {
        "Speed": lambda row: times(speed(row)),
        "Limit": lambda row: (
            report.limit(row.get("direct") or row["unmat"], machine) if "unmat" in row else ""
        ),
    }
    return table(rows, by_engine(rows, time_or_failure) | summary)


def brief(rows: Rows, machine: Machine) -> Iterator[str]:
    yield report.verdict(rows)
    yield speeds(rows, machine)


def core(rows: Rows, machine: Machine) -> Iterator[str]:
    rows = {name: rows[name] for name in CORE if name in rows}
    yield report.verdict(rows)
    direct = {
        n: row | {"unmat": row["direct"]} if "direct" in row else row for n, row in rows.items()
    }
    if direct != rows:
        yield f"With `direct`, which visits every pair, the mean is {times(mean_speed(direct))}."
    yield speeds(rows, machine)
    yield "The peak memory of the process, and in brackets the extra memory of a call:"
    yield table(rows, by_engine(rows, peak_and_extra))
    yield f"The first call ({report.MARKS_LEGEND.rstrip('.')}):"
    yield table(rows, by_engine(rows, report.first_call))


def field(rows: Rows, machine: Machine) -> Iterator[str]:
    yield report.verdict(rows)
    columns: Columns = {"n": lambda row: str(next(iter(row.values())).point)}
    columns |= by_engine(rows, time_or_failure) | {"Speed": lambda row: times(speed(row))}
    yield table(rows, columns | by_engine(rows, extra, ", extra"))


def scaling(rows: Rows, machine: Machine) -> Iterator[str]:
    def gain(row: Row) -> str:
        one, many = (row[e].seconds if e in row else None for e in ("one_thread", "unmat"))
        return times(one / many) if one and many else ""

    columns = {
        "One thread": of("one_thread", time_or_failure),
        f"Threads: {machine.threads}": of("unmat", time_or_failure),
        "Gain": gain,
    }
    yield table(rows, columns)


def series_of(rows: Rows, series: str) -> dict[int, Row]:
    """The rows of one sweep, by their points in order."""
    points = {c.point: row for row in rows.values() for c in row.values() if c.series == series}
    return dict(sorted(points.items()))


def sweeps(rows: Rows, machine: Machine) -> Iterator[str]:
    def loss(row: Row) -> str | None:
        """By how much unmat is the slower, if it is."""
        own, best = row["unmat"], fastest_peer(row)
        if own.seconds is None:
            return time_or_failure(own)
        behind = own.seconds - best.seconds if best and best.seconds else 0
        return f"by {duration(behind)}, {report.against(row)}" if behind > 0 else None

    lines = []
    for series, (title, axis) in SWEEPS.items():
        points = {point: row for point, row in series_of(rows, series).items() if "unmat" in row}
        ratios = [value for value in map(speed, points.values()) if value]
        if not ratios:
            continue
        slower = [f"{point} ({loss(row)})" for point, row in points.items() if loss(row)]
        span = f"{title}, {axis} {min(points)} to {max(points)}"
        lines.append([span, times(min(ratios)), times(max(ratios)), ", ".join(slower) or "none"])
    yield markdown(["Sweep", "Least speed", "Greatest speed", "Slower at"], lines)


def specialists(rows: Rows, machine: Machine) -> Iterator[str]:
    def part(programs: dict[str, tuple[int, str]]) -> str:
        columns: Columns = {
            "n": lambda row: f"{next(iter(row.values())).point:,}",
            "unmat": of("unmat", time_or_failure),
            "Specialist": of("expert", time_or_failure),
            "Speed": lambda row: times(speed(row)),
            "Against": of("expert", lambda cell: programs[cell.benchmark][1]),
            "unmat, extra": of("unmat", extra),
        }
        return table({name: rows[name] for name in programs if name in rows}, columns)

    yield report.specialists_verdict(rows)
    yield part(SPECIALISTS)
    yield "The mean and the least leave these out:"
    yield part(BESIDE_SPECIALISTS)


def series(rows: Rows, machine: Machine) -> Iterator[str]:
    columns: Columns = {
        "Rows": lambda row: f"{next(iter(row.values())).point:,}",
        "unmat": of("unmat", time_or_failure),
        "Direct": of("direct", time_or_failure),
        "Speed": lambda row: times(speed(row)),
        "Error": of("unmat", lambda c: f"{c.measurement.error:.0e}" if c.measurement else ""),
        "unmat, extra": of("unmat", extra),
    }
    yield table({n: row for n, row in rows.items() if not n.startswith("gaussian")}, columns)

    def beside_direct(name: str, width: str) -> str:
        own = rows.get(f"{name}_{width}", {}).get("unmat")
        part = rows.get(f"{name}_slice", {}).get("direct")
        if not (own and own.seconds and part and part.seconds):
            return time_or_failure(own) if own else ""
        return f"{duration(own.seconds)}, {own.seconds / (part.seconds * DIRECT_STRIDE):.2%}"

    yield "A Gaussian kernel on a million points, with its share of the direct time:"
    lines = [[w, *(beside_direct(f"gaussian_{d}d", w) for d in (2, 3))] for w in WIDTHS]
    yield markdown(["Width", "Two dimensions", "Three dimensions"], lines)


def every_cell(rows: Rows, machine: Machine) -> Iterator[str]:
    lines = [report.table_line(row, engine, machine) for row in rows.values() for engine in row]
    yield "\n".join([report.heading(), *lines])


def setting(machine: Machine) -> str:
    versions = ", ".join(f"{name} {number}" for name, number in machine.versions.items() if number)
    return f"{report.hardware(machine)}. With {versions}."


def section(results: Results, group: str) -> str:
    layouts = {
        "core": core,
        "dense": brief,
        "heads": brief,
        "products": brief,
        "field": field,
        "scaling": scaling,
        "sweeps": sweeps,
        "specialists": specialists,
        "series": series,
    }
    rows = results.groups[group]
    dates = [cell.date for row in rows.values() for cell in row.values()]
    parts = [f"`./dev bench {group}`, from {min(dates)} to {max(dates)} UTC."]
    parts += layouts.get(group, every_cell)(rows, results.machine)
    return "\n\n".join(filter(None, parts))


def write(results: Results) -> str:
    sections = [f"### {group}\n\n{section(results, group)}" for group in results.groups]
    return "\n\n".join([setting(results.machine), *sections])


def fill(page: Path, group: str, text: str) -> None:
    """Writes `text` between `<!-- bench GROUP -->` and `<!-- end -->`, if the page has those."""
    before, opening = page.read_text(), f"<!-- bench {group} -->"
    filled = f"{opening}\n\n{text}\n\n<!-- end -->"
    after = re.sub(f"{opening}.*?<!-- end -->", lambda _: filled, before, flags=re.DOTALL)
    if after != before:
        page.write_text(after)


def update(results: Results, page: Path) -> None:
    for group in results.groups:
        fill(page, group, f"{setting(results.machine)}\n\n{section(results, group)}")
