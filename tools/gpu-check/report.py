"""The report, as Markdown and as JSON."""

import json
from pathlib import Path
from typing import Any

#: It has a name, a verdict and a note, and for a timing also the figures.
Outcome = dict[str, Any]
ENGINES = ("unmat", "eager", "expert", "inductor")
FOUNDING = "exp_matmul_full"
#: The verdict on a timing that is compiled, and waits for its turn on the GPU.
READY = "ready"


def outcome(name: str, verdict: str, note: str = "", **figures: Any) -> Outcome:
    return {"name": name, "verdict": verdict, "note": note, **figures}


def is_timing(task: str) -> bool:
    return task.startswith("time/")


def is_of_a_peer(task: str) -> bool:
    return is_timing(task) and not task.endswith("/unmat")


def table(rows: list[list[str]]) -> list[str]:
    rows = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    cells = ([" ".join(cell.replace("|", "\\|").split()) for cell in row] for row in rows)
    return ["", *(f"| {' | '.join(row)} |" for row in cells), ""]


def describe_timing(cell: Outcome | None) -> str:
    if cell is None or "seconds" not in cell:
        return cell["verdict"] if cell else ""
    return f"{cell['seconds'] * 1e3:.3f} ms, {cell['peak_bytes'] / 2**20:.0f} MiB"


def describe_timings(outcomes: list[Outcome]) -> list[str]:
    cells = {tuple(o["name"].split("/")[-2:]): o for o in outcomes if is_timing(o["name"])}
    seconds = {key: cell["seconds"] for key, cell in cells.items() if "seconds" in cell}
    rows = [["Workload", *ENGINES, "Inductor / unmat", "unmat's first call"]]
    ratios = {}
    for name in dict.fromkeys(name for name, _ in cells):
        if (name, "unmat") in seconds and (name, "inductor") in seconds:
            ratios[name] = seconds[name, "inductor"] / seconds[name, "unmat"]
        first = cells.get((name, "unmat"), {}).get("first_seconds")
        rows.append([name, *(describe_timing(cells.get((name, engine))) for engine in ENGINES)])
        rows[-1] += [
            f"{ratios[name]:.2f}" if name in ratios else "",
            f"{first:.1f} s" if first else "",
        ]
    slower = [name for name, ratio in ratios.items() if ratio < 1]
    lines = ["## Median times and peak memory", *table(rows)]
    lines.append(
        f"- Slower than Inductor, of {len(ratios)} compared: {', '.join(slower) or 'none'}."
    )
    return [*lines, ""]


def write(folder: Path, machine: dict[str, str], outcomes: list[Outcome]) -> None:
    everything = {"machine": machine, "tasks": outcomes}
    (folder / "report.json").write_text(json.dumps(everything, indent=1))
    lines = ["# unmat on a GPU", "", *(f"- {key}: {value}" for key, value in machine.items()), ""]
    lines += describe_timings(outcomes)
    failures_first = sorted(outcomes, key=lambda o: o["verdict"] != "FAILS")
    rows = [[o["name"], o["verdict"], o["note"]] for o in failures_first]
    lines += ["## Tasks", *table([["Task", "Verdict", "Note"], *rows])]
    (folder / "report.md").write_text("\n".join(lines))
