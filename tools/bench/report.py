"""How figures are written, and the table with a line for each cell."""

from catalog_torch import SPECIALISTS
from results import Cell, Machine, Row, fastest_peer, mean_speed, speed

COLUMNS = {
    "benchmark": 27,
    "engine": 11,
    "time": 13,
    "speed": 6,
    "rate": 29,
    "extra": 8,
    "peak": 8,
    "first call": 10,
    "error": 7,
    "notes": 5,
}
FIRST_CALL_MARKS = {"cold": "", "remembered": " †", "warm": " ‡"}
MARKS_LEGEND = "† from the run that filled the cache; ‡ with a warm cache."


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds >= 0.9995:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 0.9995e-3 else f"{seconds * 1e6:.3g} µs"


def size(count: int | None) -> str:
    if count is None:
        return ""
    if count >= 0.9995e9:
        return f"{count / 1e9:.1f} GB"
    return f"{count / 1e6:.3g} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.{2 if ratio < 10 else 1}f}×"


def time_or_failure(cell: Cell) -> str:
    if not cell.failure:
        return duration(cell.seconds)
    return cell.failure if cell.ran_out else "WRONG" if cell.measurement else "FAILED"


def first_call(cell: Cell) -> str:
    measured = cell.measurement
    if not measured:
        return ""
    return duration(measured.first_seconds) + FIRST_CALL_MARKS[measured.first_kind]


def limit(cell: Cell, machine: Machine) -> str:
    share = machine.share_of_limit(cell)
    return f"{share[0]:.0%} of {share[1]}" if share else ""


def rate(cell: Cell, machine: Machine) -> str:
    if not cell.seconds:
        return ""
    if cell.flops:
        return f"{cell.flops / cell.seconds / 1e9:.0f} GFLOP/s, {limit(cell, machine)}"
    return f"{cell.pairs / cell.seconds / 1e9:.3g} Gpairs/s" if cell.pairs else ""


def hardware(machine: Machine) -> str:
    parts = [machine.processor, f"--cpu {machine.cpu}"]
    parts.append(f"{machine.threads} thread{'s' * (machine.threads > 1)}")
    if machine.peak_flops:
        parts.append(f"FMA peak {machine.peak_flops / 1e9:.0f} GFLOP/s")
        parts.append(f"memory {machine.bandwidths[-1][1] / 1e9:.0f} GB/s")
    return ", ".join(parts + ["--small"] * machine.small)


def verdict(rows: dict[str, Row]) -> str:
    """unmat against the fastest alternative, over a group."""
    mean = mean_speed(rows)
    if mean is None:
        return ""
    speeds = {name: speed(row) for name, row in rows.items()}
    slower = [f"`{name}` ({times(value)})" for name, value in speeds.items() if value and value < 1]
    missing = [f"`{name}`" for name, value in speeds.items() if value is None]
    text = (
        f"Against the fastest alternative, the geometric mean of {len(rows) - len(missing)}"
        f" is {times(mean)}. unmat is slower on {', '.join(slower) or 'none'}."
    )
    return text + (f" There is no comparison for {', '.join(missing)}." if missing else "")


def specialists_verdict(rows: dict[str, Row]) -> str:
    """unmat against the specialists, over the programs that count."""
    counted = {name: rows[name] for name in SPECIALISTS if name in rows}
    speeds = {name: value for name, row in counted.items() if (value := speed(row))}
    if not speeds:
        return ""
    least = min(speeds, key=speeds.__getitem__)
    missing = [f"`{name}`" for name in counted if name not in speeds]
    text = (
        f"The geometric mean of {len(speeds)} is {times(mean_speed(counted))},"
        f" and the least is {times(speeds[least])} (`{least}`)."
    )
    return text + (f" There is no comparison for {', '.join(missing)}." if missing else "")


def against(row: Row) -> str:
    best = fastest_peer(row)
    return best.engine if best else ""


def line(cells: list[str]) -> str:
    cells = cells + [""] * (len(COLUMNS) - len(cells))
    padded = (cell.ljust(width) for cell, width in zip(cells, COLUMNS.values(), strict=True))
    return f"| {' | '.join(padded)} |"


def heading() -> str:
    return f"{line(list(COLUMNS))}\n{line(['-' * width for width in COLUMNS.values()])}"


def table_line(row: Row, engine: str, machine: Machine) -> str:
    cell = row[engine]
    cells = [cell.benchmark, engine, time_or_failure(cell)]
    if measured := cell.measurement:
        cells += [times(speed(row, engine)), rate(cell, machine), size(measured.extra_bytes)]
        cells += [size(measured.peak_bytes), first_call(cell), f"{measured.error:.1e}"]
        if measured.compile_seconds is None:
            cells.append(" ".join(measured.warning.split()).replace("|", r"\|")[:200])
        else:
            cached = duration(measured.cached_compile_seconds)
            cells.append(f"compiles in {duration(measured.compile_seconds)}, cached {cached}")
    return line(cells)


def markdown(header: list[str], lines: list[list[str]]) -> str:
    text = [f"| {' | '.join(cells)} |" for cells in [header, *lines]]
    return "\n".join([text[0], "|---" * len(header) + "|", *text[1:]])
