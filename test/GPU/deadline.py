# RUN: env PYTHONPATH=%root/tools/gpu-check %pytest %s
# REQUIRES: ci
"""gpu-check writes its report whatever becomes of its workers, and measures one at a time."""

import json
import sys
from pathlib import Path

import main
import process
import pytest

#: It passes each task, except that it hangs or dies at those that say so. It logs each timing.
WORKER = """
import json, sys, time
print(json.dumps({"machine": {}, "names": sys.argv[1].split()}), flush=True)
while name := sys.stdin.readline().strip():
    if "hangs" in name:
        time.sleep(600)
    if "dies" in name:
        sys.exit(1)
    if name.startswith("time/"):
        print("compiled", file=sys.stderr, flush=True)
        print(json.dumps({"verdict": "ready"}), flush=True)
        input()
        for event in "begins", "ends":
            print(event, file=sys.stderr, flush=True)
            time.sleep(0.05)
    print(json.dumps({"name": name, "verdict": "passes", "note": ""}), flush=True)
"""


@pytest.fixture
def run(monkeypatch, tmp_path):
    (tmp_path / "worker.py").write_text(WORKER)
    monkeypatch.setattr(process, "SCRIPT", tmp_path / "worker.py")

    def run(tasks, *flags):
        monkeypatch.setattr(sys, "argv", ["main.py", tasks, *flags])
        status = main.main()
        report = json.loads(Path("gpu-report/report.json").read_text())
        return status, [task["verdict"] for task in report["tasks"]]

    return run


def test_the_deadline_ends_a_task_and_lists_the_rest(run):
    assert run("first hangs last", "--minutes=0.05") == (0, ["passes", "not run", "not run"])
    assert "| last | not run | out of time |" in Path("gpu-report/report.md").read_text()


def test_a_new_worker_goes_on_after_a_death(run):
    assert run("dies last") == (1, ["FAILS", "passes"])


def test_a_peer_that_dies_or_hangs_is_no_failure(run, monkeypatch):
    monkeypatch.setattr(main, "TASK_SECONDS", 3)
    tasks = "time/dies/eager time/hangs/inductor last"
    assert run(tasks) == (0, ["skipped", "skipped", "passes"])


def test_a_timing_has_the_gpu_to_itself(run):
    assert run("time/a/unmat time/b/unmat time/c/unmat", "--jobs=2") == (0, ["passes"] * 3)
    events = "compiled compiled begins ends begins ends compiled begins ends"
    assert Path("gpu-report/worker.log").read_text().split() == events.split()
