"""Checks and times unmat on an NVIDIA GPU, and writes a report. It needs PyTorch and NumPy."""

from __future__ import annotations

import argparse
import itertools
import queue
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import report
from process import LostError, OutOfTimeError, Worker

#: A task that takes longer is taken to hang.
TASK_SECONDS = 120


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for the tasks")
    parser.add_argument("--emulated", action="store_true", help="rehearse on the CPU, at toy sizes")
    parser.add_argument("--jobs", type=int, default=1, help="processes that share the GPU")
    parser.add_argument("--kernels", action="store_true", help="also time each kernel")
    parser.add_argument("--minutes", type=float, default=60, help="stop after this long")
    parser.add_argument("--output", type=Path, default=Path("gpu-report"), help="a folder")
    return parser.parse_args()


class Session:
    """Checks run side by side. Timings are compiled side by side, and then measured alone."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        deadline = time.monotonic() + 60 * options.minutes
        patience = float("inf") if options.emulated else TASK_SECONDS
        flags = [flag for flag in ("emulated", "kernels") if getattr(options, flag)]
        log = options.output / "worker.log"
        log.write_text("")
        self.workers = [
            Worker([options.filter, *flags], log, deadline, patience) for _ in range(options.jobs)
        ]
        self.machine: dict[str, str] = {}
        self.names: list[str] = []
        self.outcomes: dict[str, report.Outcome] = {}
        self.writing = threading.Lock()

    def write(self) -> None:
        outcomes = [
            self.outcomes.get(name) or report.outcome(name, "not run", "out of time")
            for name in self.names
        ]
        report.write(self.options.output, self.machine, outcomes)

    def ask(self, worker: Worker, name: str) -> bool:
        """Returns True if the task now waits to be measured. Otherwise records its outcome."""
        try:
            outcome = worker.ask(name)
        except LostError as error:
            verdict = "skipped" if report.is_of_a_peer(name) else "FAILS"
            outcome = report.outcome(name, verdict, str(error))
        if outcome["verdict"] == report.READY:
            return True
        with self.writing:
            self.outcomes[name] = outcome
            print(f"{name:55}{outcome['verdict']:9}{outcome['note'][:100]}", flush=True)
            self.write()
        return False

    def run_checks(self, names: list[str], threads: ThreadPoolExecutor) -> None:
        idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in self.workers:
            idle.put(worker)

        def check(name: str) -> None:
            worker = idle.get()
            try:
                self.ask(worker, name)
            finally:
                idle.put(worker)

        list(threads.map(check, names))

    def run_timings(self, names: list[str], threads: ThreadPoolExecutor) -> None:
        for first in range(0, len(names), len(self.workers)):
            batch = names[first : first + len(self.workers)]
            are_ready = list(threads.map(self.ask, self.workers, batch))
            for worker, name in itertools.compress(
                zip(self.workers, batch, strict=False), are_ready
            ):
                self.ask(worker, name)

    def run(self) -> None:
        with ThreadPoolExecutor(len(self.workers)) as threads:
            try:
                opening, *_ = threads.map(Worker.start, self.workers)
                self.machine, self.names = opening["machine"], opening["names"]
                self.run_checks(list(itertools.filterfalse(report.is_timing, self.names)), threads)
                self.run_timings(list(filter(report.is_timing, self.names)), threads)
            except OutOfTimeError:
                pass
            except LostError as error:
                log = (self.options.output / "worker.log").read_text().strip()
                sys.exit(f"gpu-check cannot start: {log.splitlines()[-1] if log else error}")
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
                for worker in self.workers:
                    worker.stop()


def main() -> int:
    options = parse_arguments()
    options.output.mkdir(parents=True, exist_ok=True)
    session = Session(options)
    session.run()
    session.write()
    verdicts = [outcome["verdict"] for outcome in session.outcomes.values()]
    passed, failed = verdicts.count("passes"), verdicts.count("FAILS")
    others = len(session.names) - passed - failed
    print(f"The report is {options.output / 'report.md'}. {others} tasks were skipped or not run.")
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
