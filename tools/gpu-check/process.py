"""The process in which tasks run. A fault on a GPU spoils it, so it can be replaced."""

from __future__ import annotations

import json
import os
import select
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

SCRIPT = Path(__file__).resolve().with_name("worker.py")
PACKAGES = Path(__file__).resolve().parents[2] / "python"


class LostError(Exception):
    """The process died or hung."""


class OutOfTimeError(Exception):
    """The whole run has reached its deadline."""


class Worker:
    def __init__(self, arguments: list[str], log: Path, deadline: float, patience: float) -> None:
        self.arguments, self.log, self.deadline, self.patience = arguments, log, deadline, patience
        self.process: subprocess.Popen[str] | None = None

    def start(self) -> Any:
        """Returns the machine's description and the names of the tasks."""
        paths = [str(PACKAGES), *filter(None, [os.environ.get("PYTHONPATH")])]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, str(SCRIPT), *self.arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
                text=True,
            )
        return self._receive()

    def stop(self) -> None:
        process, self.process = self.process, None
        if process is not None:
            with process:
                process.kill()

    def ask(self, name: str) -> Any:
        """Runs a task, or measures it if the last answer was that it is ready."""
        if time.monotonic() >= self.deadline:
            raise OutOfTimeError
        if self.process is None:
            self.start()
        assert self.process is not None and self.process.stdin is not None
        print(name, file=self.process.stdin, flush=True)
        answer = self._receive()
        if answer.pop("is_last", False):
            self.stop()
        return answer

    def _receive(self) -> Any:
        assert self.process is not None and self.process.stdout is not None
        answers = self.process.stdout
        remaining = max(self.deadline - time.monotonic(), 0)
        has_spoken = select.select([answers], [], [], min(remaining, self.patience))[0]
        if has_spoken and (line := answers.readline()):
            return json.loads(line)
        self.stop()
        if has_spoken:
            raise LostError("the process died; see worker.log")
        if remaining <= self.patience:
            raise OutOfTimeError
        raise LostError(f"no answer in {self.patience} s")
