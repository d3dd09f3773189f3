"""Checks and times unmat on an NVIDIA GPU, and writes a report. It needs PyTorch and NumPy."""

from __future__ import annotations

import argparse
import json
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import report

HERE = Path(__file__).resolve().parent
#: A task that takes longer is taken to hang.
TASK_SECONDS = 90


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for the tasks")
    parser.add_argument("--emulated", action="store_true", help="rehearse on the CPU, at toy sizes")
    parser.add_argument("--minutes", type=float, default=9.5, help="stop after this long")
    parser.add_argument("--output", type=Path, default=Path("gpu-report"), help="a folder")
    return parser.parse_args()


def relay(lines: Iterable[str], messages: queue.SimpleQueue[Any]) -> None:
    for line in lines:
        messages.put(json.loads(line))
    messages.put(None)


class Session:
    """A fault on a GPU spoils its process, so a new worker takes up the tasks after each."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.deadline = time.monotonic() + 60 * options.minutes
        self.machine: dict[str, str] = {}
        self.names: list[str] = []
        self.outcomes: list[report.Outcome] = []

    def record(self, outcome: report.Outcome) -> None:
        self.outcomes.append(outcome)
        print(f"{outcome['name']:55}{outcome['verdict']:9}{outcome['note'][:100]}", flush=True)
        self.write()

    def write(self) -> None:
        waiting = self.names[len(self.outcomes) :]
        rest = [report.outcome(name, "not run", "out of time") for name in waiting]
        report.write(self.options.output, self.machine, self.outcomes + rest)

    def follow(self, messages: queue.SimpleQueue[Any]) -> None:
        """Records what one worker says, until it ends or is too slow."""
        is_ready = False
        while not is_ready or len(self.outcomes) < len(self.names):
            remaining = self.deadline - time.monotonic()
            patience = remaining if self.options.emulated else min(remaining, TASK_SECONDS)
            try:
                message = messages.get(timeout=max(patience, 0))
                cause = "the process died; see worker.log"
            except queue.Empty:
                if patience == remaining:
                    return
                message, cause = None, f"no answer in {TASK_SECONDS} s"
            if message is None and not is_ready:
                log = (self.options.output / "worker.log").read_text().strip()
                sys.exit(f"gpu-check cannot start: {log.splitlines()[-1] if log else cause}")
            if message is None:
                name = self.names[len(self.outcomes)]
                verdict = "skipped" if report.is_of_a_peer(name) else "FAILS"
                return self.record(report.outcome(name, verdict, cause))
            if not is_ready:
                is_ready, self.machine, self.names = True, message["machine"], message["names"]
                continue
            self.record(message)
            if message["verdict"] == "FAILS" and not self.options.emulated:
                return

    def run_worker(self) -> None:
        arguments = [self.options.filter, str(len(self.outcomes)), str(int(self.options.emulated))]
        environment = os.environ | {"PYTHONPATH": str(HERE.parents[1] / "python")}
        with (self.options.output / "worker.log").open("a") as log:
            command = [sys.executable, str(HERE / "worker.py"), *arguments]
            worker = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, env=environment, text=True
            )
        messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=relay, args=(worker.stdout, messages), daemon=True).start()
        try:
            self.follow(messages)
        finally:
            worker.kill()
            worker.wait()


def main() -> int:
    session = Session(parse_arguments())
    folder = session.options.output
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "worker.log").write_text("")
    session.run_worker()
    while len(session.outcomes) < len(session.names) and time.monotonic() < session.deadline:
        session.run_worker()
    session.write()
    verdicts = [outcome["verdict"] for outcome in session.outcomes]
    passed, failed = verdicts.count("passes"), verdicts.count("FAILS")
    others = len(session.names) - passed - failed
    print(f"The report is {folder / 'report.md'}. {others} tasks were skipped or not run.")
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
