"""Builds, tests, lints, demonstrates and benchmarks unmat. Each command installs what it needs."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from building import build
from checkout import BUILD, ROOT, TOOLCHAIN, DevError, Tally, announce
from gpu_bundle import check_gpu
from lint import run_linters
from packages import ensure_packages
from testing import run_tests
from wheels import build_wheel


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    """The command with its options, and the arguments that it passes on."""
    parser = argparse.ArgumentParser(prog="./dev", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("build", help="build the tools into build/bin")
    test = commands.add_parser("test", help="build, and run the tests")
    test.add_argument("filter", nargs="?", help="a regular expression for the tests' paths")
    test.add_argument("--full", action="store_true", help="run the long sweeps too")
    test.add_argument("--ci", action="store_true", help="run the slower tests and the linters too")
    commands.add_parser("lint", help="check the format, and run the linters")
    commands.add_parser("wheel", help="build the Python package into dist")
    commands.add_parser("demo", add_help=False, help="run the examples at full size")
    commands.add_parser("bench", add_help=False, help="measure unmat beside its peers")
    gpu = commands.add_parser("gpu-check", help="pack the checks and benchmarks for a GPU")
    gpu.add_argument("filter", nargs="?", default="", help="a regular expression for the tasks")
    gpu.add_argument("--emulated", action="store_true", help="rehearse the bundle on the CPU")
    options, rest = parser.parse_known_args()
    if rest and options.command not in ("demo", "bench"):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return options, rest


def conclude(tally: Tally) -> int:
    print(tally)
    return 1 if tally.failed else 0


def run_tool(python: Path | str, name: str, arguments: list[str]) -> int:
    path = os.pathsep.join([str(BUILD / "bin"), *os.get_exec_path()])
    script = ROOT / "tools" / name / "main.py"
    return subprocess.call([python, script, *arguments], env=os.environ | {"PATH": path})


def main() -> int:
    options, rest = parse_arguments()
    if options.command == "lint":
        return conclude(run_linters())
    if options.command == "wheel":
        print(build_wheel())
        return 0
    if options.command == "gpu-check":
        return check_gpu(options.emulated, options.filter)
    build()
    if options.command == "test":
        tally = run_tests(options.filter, options.ci, options.full)
        return conclude(tally + run_linters() if options.ci else tally)
    if options.command == "demo":
        return run_tool(ensure_packages("test"), "demo", rest)
    if options.command == "bench":
        # The peers take gigabytes, so they stay out of .venv.
        chosen = os.environ.get("UNMAT_BENCH_PYTHON")
        group = "whole" if any(name.startswith("whole") for name in rest) else "bench"
        return run_tool(chosen or ensure_packages(group, TOOLCHAIN / "bench"), "bench", rest)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (DevError, OSError) as error:
        announce(str(error))
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
