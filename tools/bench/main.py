"""Times unmat beside its peers, and checks every result against float64."""

import argparse
import importlib
import importlib.util
import itertools
import math
import os
import signal
import sys
from pathlib import Path
from types import ModuleType

import field_sizes
import report
import tables
import whole
from catalog import FULL_ROWS, ROOT, Benchmark, mlir_benchmarks
from catalog_torch import CORE, torch_benchmarks
from cell import CellError, Settings
from engines import OWN_ENGINES, PEERS
from peers_native import bandwidths, peak_flops
from results import Cell, Machine, Results
from rounds import Plan, measure_in_rounds


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return int(text)


def amount(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return float(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="groups, sweeps or benchmarks (default: core)")
    add("--engine", action="append", choices=list(PEERS), help="run only this; repeatable")
    add("--cpu", default="native", choices=["native", "x86-64-v3"], help="the latter is AVX2")
    add("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="default: all cores")
    add("--rows", type=positive, default=FULL_ROWS, help="of exp_matmul_full (default: 1048576)")
    add("--small", action="store_true", help="tiny sizes through PyTorch, to try the harness")
    add("--seconds", type=amount, default=1, help="of timed runs in each cell (default: 1)")
    add("--rounds", type=positive, default=3, help="in which close cells are run (default: 3)")
    add("--timeout", type=amount, default=300, help="seconds for each cell (default: 300)")
    add("--memory", type=amount, help="GB that a call may allocate (default: 80%% of the machine)")
    add("--field-memory", type=amount, help="GB that size the field cases (default: 1)")
    add("--build", type=Path, default=ROOT / "build", help="the build folder")
    add("--json", type=Path, help="the results file (default: in BUILD/bench)")
    add = (
        parser.add_argument_group("instead of measuring")
        .add_mutually_exclusive_group()
        .add_argument
    )
    add("--list", action="store_true", help="show the benchmarks and their engines")
    page = ROOT / "docs/reference/results.md"
    tables_help = "print the results' tables, and fill the page's marked places with them"
    add("--tables", type=Path, nargs="?", const=page, metavar="PAGE", help=tables_help)
    images = ROOT / "docs/images"
    add("--charts", type=Path, nargs="?", const=images, metavar="FOLDER", help="draw the results")
    add("--tasks", action="store_true", help="print how many tasks the core workloads' plans have")
    parser.add_argument("--png", action="store_true", help="draw the charts as PNG, not SVG")
    return parser


def choose_benchmarks(names: list[str], benchmarks: list[Benchmark]) -> list[Benchmark]:
    """A name that several groups have means the first. `group/name` means any."""
    chosen: dict[str, Benchmark] = {}
    for name in names:
        found = [b for b in benchmarks if name in (b.group, b.series, b.path)]
        found = found or [b for b in benchmarks if b.name == name][:1]
        if not found:
            sys.exit(f"error: no benchmark or group is called '{name}'; --list shows them")
        chosen |= {benchmark.path: benchmark for benchmark in found}
    return list(chosen.values())


def choose_engines(benchmark: Benchmark, requested: list[str] | None) -> list[str]:
    engines = ["unmat", *benchmark.peers]
    if requested:
        engines += ["jax"] * ("xla" in benchmark.peers)  # It compiles the same functions.
        return [e for e in dict.fromkeys([*engines, *benchmark.on_request]) if e in requested]
    return [engine for engine in engines if engine == "unmat" or PEERS[engine].is_installed()]


def print_list(benchmarks: list[Benchmark]) -> None:
    for benchmark in benchmarks:
        extra = [f"[{engine}]" for engine in benchmark.on_request if engine not in benchmark.peers]
        print(f"{benchmark.group:12}{benchmark.name:28}", *choose_engines(benchmark, None), *extra)


def load(module: str, package: str) -> ModuleType:
    """A module that imports a large package, which most commands go without."""
    if not importlib.util.find_spec(package):
        sys.exit(f"error: this needs {package}, which {sys.executable} lacks")
    sys.path.insert(0, str(ROOT / "python"))  # Plans and one reference come from unmat itself.
    return importlib.import_module(module)


def prepare_inputs(benchmarks: list[Benchmark], settings: Settings) -> None:
    """Inputs are kept between runs, so PyTorch is imported only if some are missing."""
    for benchmark in benchmarks:
        if not settings.inputs(benchmark).is_current(benchmark):
            print(f"Making the inputs of {benchmark.name}", file=sys.stderr)
            load("prepare", "torch").prepare(benchmark, settings.inputs(benchmark))


def run_all(plan: Plan, settings: Settings, rounds: int, results: Results, output: Path) -> bool:
    """Prints rows as they finish, and keeps the file current. Returns whether all cells held."""
    machine = results.machine
    print(f"{report.hardware(machine)}\n\n{report.heading()}", flush=True)
    cells: list[Cell] = []
    for _, items in itertools.groupby(plan, lambda item: item[0].series or item[0].path):
        batch = list(items)
        for cell in measure_in_rounds(batch, settings, rounds):
            results.add(cell)
            results.save(output)
        for benchmark, engines in batch:
            row = results.groups[benchmark.group][benchmark.name]
            cells += [row[engine] for engine in engines]
            print(*(report.table_line(row, e, machine) for e in engines), sep="\n", flush=True)

    if any(cell.measurement and cell.measurement.first_kind != "cold" for cell in cells):
        print(f"\n{report.MARKS_LEGEND}")
    for group in dict.fromkeys(cell.group for cell in cells):
        rows = {c.benchmark: results.groups[group][c.benchmark] for c in cells if c.group == group}
        summarise = report.specialists_verdict if group == "specialists" else report.verdict
        if verdict := summarise(rows):
            print(f"\n{group}: {verdict}")
    # A peer that runs out of memory or time is a finding, not a fault.
    failed = [c for c in cells if c.failure and (c.engine in OWN_ENGINES or not c.ran_out)]
    for cell in failed:
        print(f"\n{cell.benchmark} on {cell.engine}: {cell.failure}", file=sys.stderr)
    return not failed


def make_settings(options: argparse.Namespace) -> Settings:
    cores = sorted(os.sched_getaffinity(0))
    if options.threads > len(cores):
        sys.exit(f"error: --threads is {options.threads}, but there are {len(cores)} cores")
    # XLA has no setting for its threads, and counts the cores that it may use.
    os.sched_setaffinity(0, cores[: options.threads])
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    memory = int(options.memory * 1e9 if options.memory else 0.8 * physical)
    build = options.build.resolve()
    return Settings(build, options.cpu, options.threads, options.seconds, options.timeout, memory)


def results_path(options: argparse.Namespace) -> Path:
    """Runs that cannot be compared get files of their own."""
    name = f"results-{options.cpu}-{options.threads}{'-small' * options.small}.json"
    path: Path = options.json or options.build / "bench" / name
    return path


def run(benchmarks: list[Benchmark], options: argparse.Namespace) -> bool:
    benchmarks = [
        benchmark for benchmark in benchmarks if choose_engines(benchmark, options.engine)
    ]
    if not benchmarks:
        sys.exit("error: none of these engines runs these benchmarks; --list shows which do")
    for name, peer in PEERS.items():
        if not options.engine and not peer.is_installed():
            print(f"Leaving out {name}: {peer.package} is not installed", file=sys.stderr)
    settings, output = make_settings(options), results_path(options)
    is_needed = any(b.program and "unmat" in choose_engines(b, options.engine) for b in benchmarks)
    if is_needed and not (settings.build / "bin/unmat-run").exists():
        sys.exit(f"error: there is no {settings.build}/bin/unmat-run; ./dev build makes it")
    settings.folder.mkdir(parents=True, exist_ok=True)
    machine = Machine.describe(settings, options.small)
    results = Results.load(output) if output.exists() else Results(machine)
    if results.machine != machine:
        sys.exit(f"error: {output} is from other hardware or settings; move it, or use --json")

    if any(benchmark.group == "field" for benchmark in benchmarks):
        limit = int(1e9 * (options.field_memory or (0.02 if options.small else 1)))
        benchmarks = [
            field_sizes.sized(b, limit, settings) if b.group == "field" else b for b in benchmarks
        ]
    prepare_inputs(benchmarks, settings)
    if any(benchmark.flops for benchmark in benchmarks):
        results.machine.raise_limits(peak_flops(settings), bandwidths(settings))
    plan = [(benchmark, choose_engines(benchmark, options.engine)) for benchmark in benchmarks]
    return run_all(plan, settings, options.rounds, results, output)


def main() -> None:
    options = make_parser().parse_args()
    if any(name.partition("/")[0] == "whole" for name in options.names):
        sys.exit(not whole.run_all(options.names, make_settings(options)))
    known = torch_benchmarks(options.small) + mlir_benchmarks(options.rows)
    benchmarks = choose_benchmarks(options.names or ["core"], known)
    if options.list:
        print_list(benchmarks if options.names else known)
    elif options.tasks:
        if others := [benchmark.name for benchmark in benchmarks if benchmark.name not in CORE]:
            sys.exit(f"error: --tasks is for the core workloads, and {others[0]} is not one")
        print(load("tasks", "torch").write([benchmark.name for benchmark in benchmarks]))
    elif options.tables:
        results = Results.load(results_path(options))
        print(tables.write(results))
        if not results.machine.small:
            tables.update(results, options.tables)
            if (table := options.build / "bench" / whole.TABLE).exists():
                tables.fill(options.tables, "whole", table.read_text())
    elif options.charts:
        results, suffix = Results.load(results_path(options)), "png" if options.png else "svg"
        written = load("charts", "matplotlib").draw(results, options.charts, suffix)
        if not written:
            sys.exit("error: the results have no charted benchmark with both unmat and a peer")
        print(*written, sep="\n")
    elif not run(benchmarks, options):
        sys.exit(1)


if __name__ == "__main__":
    # So that the cell's process ends too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except (CellError, OSError, ModuleNotFoundError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
