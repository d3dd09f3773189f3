"""The README's charts of the core workloads and the specialists, and the plot of the sweeps."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
import report
from catalog_torch import BESIDE_SPECIALISTS, SPECIALISTS, SWEEPS
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter
from results import Machine, Results, Row, fastest_peer, mean_speed, speed
from tables import Rows, series_of

BLUE, RED, GREY, INK = "#1f6feb", "#cf222e", "#c3cad2", "#57606a"
#: The name, colour and marker of each peer.
PEER_STYLES = {
    "expert": ("expert's rewrite", "#d97706", "o"),
    "eager": ("eager", INK, "s"),
    "inductor": ("Inductor", "#8250df", "^"),
    "xla": ("XLA", "#1a7f37", "D"),
    "keops": ("KeOps", "#bf3989", "v"),
}
STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": INK,
    "legend.frameon": False,
    "svg.hashsalt": "unmat",  # The same results give the same file.
}


def draw_speeds(axes: Any, rows: Rows, peer_name: Callable[[Row], str]) -> None:
    speeds = [speed(row) for row in rows.values()]
    for place, (row, value) in enumerate(zip(rows.values(), speeds, strict=True)):
        if value is None:
            text = report.time_or_failure(row["unmat"]) if row["unmat"].failure else "no peer"
        else:
            axes.barh(place, value - 1, 0.68, left=1, color=BLUE if value >= 1 else RED)
            text = f"{report.times(value)}  {peer_name(row)}"
        end = max(value or 1, 1), place
        axes.annotate(text, end, (4, 0), textcoords="offset points", va="center", fontsize=8)
    low, high = min(1, *filter(None, speeds)), max(2, *filter(None, speeds))
    axes.set_xscale("log", base=2)
    axes.set_xlim(low / 1.05, high * (high / low) ** 0.45)  # The labels need room.
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}×"))
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.spines["left"].set_visible(False)


def draw_memory(axes: Any, rows: Rows) -> None:
    """unmat's bar is the narrower, so that either shows when it is the longer."""
    for engine, colour, height in (("eager", GREY, 0.68), ("unmat", BLUE, 0.34)):
        cells = [row.get(engine) for row in rows.values()]
        peaks = [c.measurement.peak_bytes if c and c.measurement else None for c in cells]
        lengths = [(peak or 0) / 1e9 for peak in peaks]
        axes.barh(range(len(rows)), lengths, height, color=colour, label=engine)
    for place, row in enumerate(rows.values()):
        if "eager" in row and row["eager"].ran_out:
            where = axes.get_yaxis_transform()
            text = f"eager: {row['eager'].failure}"
            axes.text(0.98, place, text, transform=where, ha="right", va="center", fontsize=8)
    axes.set_title("Peak memory of the process, GB")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.05), ncols=2)


def core_chart(rows: Rows, machine: Machine) -> Any:
    rows = {name: row for name, row in rows.items() if "unmat" in row}
    rows = dict(sorted(rows.items(), key=lambda item: speed(item[1]) or 0))
    figure = Figure(figsize=(8.6, 1.6 + 0.24 * len(rows)), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=(5, 3))
    draw_speeds(left, rows, lambda row: PEER_STYLES[report.against(row)][0])
    left.set_title("Speed against the fastest alternative")
    draw_memory(right, rows)
    left.set_yticks(range(len(rows)), list(rows))
    left.set_ylim(-0.6, len(rows) - 0.4)
    for axes in (left, right):
        axes.tick_params(axis="y", length=0)
    mean = report.times(mean_speed(rows))
    title = f"Plain PyTorch under unmat: {mean} the speed of the best alternative (geometric mean)"
    figure.suptitle(title, x=0.01, ha="left", weight="bold", fontsize=11)
    figure.supxlabel(report.hardware(machine), x=0.01, ha="left", fontsize=8, color=INK)
    return figure


def specialists_chart(rows: Rows, machine: Machine) -> Any:
    """The programs that count are sorted by speed, above the rest."""
    programs = SPECIALISTS | BESIDE_SPECIALISTS
    rows = {name: row for name, row in rows.items() if {"unmat", "expert"} <= set(row)}
    counted = {name: row for name, row in rows.items() if name in SPECIALISTS}
    rest = [name for name in reversed(BESIDE_SPECIALISTS) if name in rows]
    names = rest + sorted(counted, key=lambda name: speed(rows[name]) or 0)
    figure = Figure(figsize=(8.6, 1.2 + 0.24 * len(names)), layout="constrained")
    axes = figure.subplots()
    ordered = {name: rows[name] for name in names}
    draw_speeds(axes, ordered, lambda row: programs[row["expert"].benchmark][1])
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(-0.6, len(names) - 0.4)
    axes.tick_params(axis="y", length=0)
    title = "Plain PyTorch under unmat: its speed against the specialist"
    if mean := mean_speed(counted):
        title += f", {report.times(mean)} in the geometric mean"
    if counted and rest:
        edge, where = len(rest) - 0.5, axes.get_yaxis_transform()
        axes.axhline(edge, color=GREY, linewidth=0.8)
        axes.text(1, edge - 0.2, "not in the mean", transform=where, ha="right", va="top", c=INK)
    figure.suptitle(title, x=0.01, ha="left", weight="bold", fontsize=11)
    figure.supxlabel(report.hardware(machine), x=0.01, ha="left", fontsize=8, color=INK)
    return figure


def draw_sweep(axes: Any, points: dict[int, Row]) -> None:
    nothing = float("nan")
    own = [row["unmat"].seconds if "unmat" in row else None for row in points.values()]
    axes.plot(list(points), [seconds or nothing for seconds in own], ".-", color=BLUE, zorder=3)
    best = [cell for cell in map(fastest_peer, points.values()) if cell]
    axes.plot([cell.point for cell in best], [cell.seconds for cell in best], color=GREY)
    for cell in best:
        _, colour, marker = PEER_STYLES[cell.engine]
        axes.plot(cell.point, cell.seconds, marker=marker, color=colour, markersize=4.5)
    axes.set(xscale="log", yscale="log")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: report.duration(value)))
    axes.minorticks_off()
    low, high = axes.get_ylim()
    if high < 100 * low:  # Under two decades would have too few labels.
        steps = [step * 10.0**power for power in range(-7, 4) for step in (1, 2, 5)]
        axes.set_yticks([step for step in steps if low <= step <= high])
    axes.grid(color="#eaeef2")


def sweeps_chart(rows: Rows, machine: Machine) -> Any:
    figure = Figure(figsize=(9.6, 5.8), layout="constrained")
    for axes, (series, (title, axis)) in zip(
        figure.subplots(2, 3).flat, SWEEPS.items(), strict=True
    ):
        axes.set(title=title, xlabel=axis)
        if points := series_of(rows, series):
            draw_sweep(axes, points)
        else:
            axes.set_visible(False)
    keys = [Line2D([], [], color=BLUE, marker=".", label="unmat")]
    keys.append(Line2D([], [], color=GREY, label="the fastest peer, which is:"))
    for name, colour, marker in PEER_STYLES.values():
        keys.append(Line2D([], [], color=colour, marker=marker, linestyle="", label=name))
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), columnspacing=1)
    caption = f"The time of a call. {report.hardware(machine)}"
    figure.supxlabel(caption, x=0.01, ha="left", fontsize=8, color=INK)
    return figure


def draw(results: Results, folder: Path, suffix: str) -> list[Path]:
    """Draws what the results allow, and returns the files."""
    written = []
    charts = {"core": core_chart, "sweeps": sweeps_chart, "specialists": specialists_chart}
    for group, chart in charts.items():
        rows = results.groups.get(group, {})
        if mean_speed(rows) is None:
            continue
        folder.mkdir(parents=True, exist_ok=True)
        written.append(folder / f"bench_{group}.{suffix}")
        with matplotlib.rc_context(STYLE):
            chart(rows, results.machine).savefig(written[-1], dpi=120, metadata={"Date": None})
    return written
