# RUN: %pytest %s
"""The progress bar and Ctrl-C, on a run that would take many minutes."""

import os
import pty
import re
import select
import signal
import subprocess
from pathlib import Path

import pytest
from commands import EXP_MATMUL, save_exp_matmul_inputs

# Far more than is promised, so that a busy machine passes, and far less than the run takes.
PATIENCE_SECONDS = 20
CLEAR_LINE = b"\r\x1b[K"


@pytest.fixture
def start_long_run():
    inputs, _ = save_exp_matmul_inputs(2**21, 2**21)
    Path("out.npy").write_text("precious")
    command = ["unmat-run", EXP_MATMUL, *inputs, "-o", "out.npy", "--threads=2", "--strict"]
    processes = []

    def start(stderr):
        processes.append(subprocess.Popen(command, stderr=stderr))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
    for name in inputs:
        os.remove(name)


def read_until(terminal, pattern):
    shown = b""
    while not re.search(pattern, shown):
        assert select.select([terminal], [], [], PATIENCE_SECONDS)[0], shown
        shown += os.read(terminal, 4096)


def interrupt(process):
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE_SECONDS) == -signal.SIGINT
    assert Path("out.npy").read_text() == "precious"
    assert sorted(os.listdir()) == ["a.npy", "b.npy", "c.npy", "out.npy"]


def test_terminal_shows_a_bar_and_loses_it_on_ctrl_c(start_long_run):
    terminal, device = pty.openpty()
    process = start_long_run(device)
    read_until(terminal, rb"step \d+ \[[#.]{30}\] +\d+% [\d.]+ s")
    interrupt(process)
    read_until(terminal, re.escape(CLEAR_LINE) + rb"\Z")


def test_pipe_gets_no_bar(start_long_run):
    process = start_long_run(subprocess.PIPE)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(1.5)
    interrupt(process)
    assert process.stderr.read() == b""
