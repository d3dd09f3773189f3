"""Times whole programs under unmat, eager and Inductor, and says which of them hold.

They have models and objects where the other benchmarks have arrays, so they have their own runner.
"""

import json
import runpy
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from typing import Any

from catalog import ROOT
from cell import Settings
from memory import with_growth
from results import Machine
from tables import setting

ENGINES = ("unmat", "eager", "inductor")
#: A program holds within these of the better peer, and with results this near to eager's.
TIME_RATIO, MEMORY_RATIO, SLACK_BYTES, TOLERANCE = 1.15, 1.1, 32 << 20, 5e-3
WARM_CALLS = 3
#: The file in which a run of all the programs leaves its table.
TABLE = "whole.md"
#: How many elements of each result are compared.
COMPARED = 4096


@dataclass(frozen=True)
class Run:
    first_seconds: float
    seconds: float
    extra_bytes: int
    results: list[list[float]]


def programs() -> dict[str, Any]:
    found: dict[str, Any] = runpy.run_path(str(ROOT / "tools/torch-cases/whole.py"))["PROGRAMS"]
    return found


def run_here(name: str, engine: str) -> Run:
    import torch  # noqa: PLC0415 (only a cell's process needs it)

    def compile(fn: Any) -> Any:
        from unmat._torch.backend import backend  # noqa: PLC0415 (a checkout has no entry point)

        return torch.compile(fn, backend=backend)

    torch.manual_seed(0)
    compilers = {"unmat": compile, "eager": lambda fn: fn, "inductor": torch.compile}
    step, times = programs()[name][0](compilers[engine]), []
    for _ in range(1 + WARM_CALLS):
        start = time.perf_counter()
        results, extra = with_growth(step)
        times.append(time.perf_counter() - start)
    values = [result.detach().double().flatten()[:COMPARED].tolist() for result in results]
    return Run(times[0], min(times[1:]), extra, values)


def run_apart(name: str, engine: str, settings: Settings) -> Run | str:
    """The run, or why there is none."""
    environment = settings.peer_environment()
    del environment["GLIBC_TUNABLES"]  # These programs run as their users would run them.
    environment["POT_BACKEND_DISABLE_JAX"] = "1"  # Dynamo fails on POT's probe of an installed JAX.
    command = [sys.executable, __file__, name, engine]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, env=environment, timeout=settings.timeout
        )
    except subprocess.TimeoutExpired:
        return "out of time"
    if done.returncode:
        return (done.stderr.strip().splitlines() or ["killed"])[-1]
    return Run(**json.loads(done.stdout.splitlines()[-1]))


def is_near(got: list[float], wanted: list[float]) -> bool:
    error = sum((a - b) ** 2 for a, b in zip(got, wanted, strict=False))
    return len(got) == len(wanted) and error <= TOLERANCE**2 * sum(b * b for b in wanted)


def judge(runs: dict[str, Run | str], share: float) -> str:
    own, eager = runs["unmat"], runs["eager"]
    if isinstance(own, str) or isinstance(eager, str):
        return f"fails: {own if isinstance(own, str) else eager}"
    if not all(is_near(*pair) for pair in zip(own.results, eager.results, strict=True)):
        return "fails: other results"
    peers = [run for run in runs.values() if isinstance(run, Run) and run is not own]
    leanest = MEMORY_RATIO * min(run.extra_bytes for run in peers)
    if own.extra_bytes > SLACK_BYTES + min(leanest, share * eager.extra_bytes):
        return "too much memory"
    return "too slow" if own.seconds > TIME_RATIO * min(run.seconds for run in peers) else "holds"


def describe(run: Run | str) -> str:
    if isinstance(run, str):
        return "fails"
    return f"{run.seconds:.2f} s, {run.extra_bytes / 1e6:.0f} MB, {run.first_seconds:.0f} s"


def run_all(names: list[str], settings: Settings) -> bool:
    """Prints a table. `names` are `whole` or `whole/NAME`. Returns whether no program fails."""
    known = programs()
    chosen = [name for name in known if "whole" in names or f"whole/{name}" in names]
    if unknown := set(names) - {"whole", *(f"whole/{name}" for name in known)}:
        sys.exit(f"error: {min(unknown)} is not in the group 'whole', which has {', '.join(known)}")
    lines = []

    def show(line: str) -> None:
        lines.append(line)
        print(line, flush=True)

    show(f"{setting(Machine.describe(settings, small=False))}\n")
    show("Each cell has the time, the extra memory and the first call.\n")
    show(f"| Program | {' | '.join(ENGINES)} | Verdict |\n|---|{'--:|' * len(ENGINES)}---|")
    verdicts = []
    for name in chosen:
        runs = {engine: run_apart(name, engine, settings) for engine in ENGINES}
        verdicts.append(judge(runs, known[name][1]))
        cells = " | ".join(map(describe, runs.values()))
        show(f"| `{name}` | {cells} | {verdicts[-1]} |")
    show(f"\n{verdicts.count('holds')} of {len(verdicts)} hold.")
    if len(chosen) == len(known):
        settings.folder.mkdir(parents=True, exist_ok=True)
        (settings.folder / TABLE).write_text("\n".join(lines))
    return not any(verdict.startswith("fails") for verdict in verdicts)


if __name__ == "__main__":
    print(json.dumps(asdict(run_here(*sys.argv[1:]))))
