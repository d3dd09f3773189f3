"""The benchmark's programs and its checks. Nothing here is timed or needs PyTorch."""

import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import main
import numpy as np
import pytest
import report
import rounds
import runner
import tables
import worker
from catalog import FIELD_CASES, HERE, mlir_benchmarks
from catalog_torch import torch_benchmarks
from cell import OUT_OF_MEMORY, OUT_OF_TIME, CellError, Measurement, Settings
from field_sizes import largest_size
from inputs import Inputs, distance
from results import Cell, Machine, Results, speed

BENCHMARKS = {benchmark.path: benchmark for benchmark in torch_benchmarks() + mlir_benchmarks()}


def test_every_program_is_valid():
    texts = dict.fromkeys(b.program_text() for b in BENCHMARKS.values() if b.program)
    command = ["unmat-opt", "--split-input-file", "--unmat-normalize", "-o", "/dev/null"]
    subprocess.run(command, input="\n// -----\n".join(texts), text=True, check=True)


def test_distance():
    want = np.array([1.0, 100.0])
    assert distance(np.array([1.5, 100.0]), want, cancels=False) == 0.5
    assert distance(np.array([1.5, 100.0]), want, cancels=True) == 0.005
    assert distance(np.array([np.nan, 100.0]), want, cancels=True) == np.inf
    assert distance(want[:, None], want, cancels=True) == np.inf
    assert distance(np.array([1, 2, 3, 4]), np.array([1, 2, 3, 5]), cancels=True) == 0.25


def results_of(cells):
    """`cells` has the seconds and the error, or else the failure, of each benchmark and engine."""
    machine = Machine("Test", "native", 2, {}, peak_flops=1e11, bandwidths=[(1, 1e11), (1e7, 1e10)])
    results = Results(machine)
    for (path, engine), value in cells.items():
        if isinstance(value, str):
            outcome = CellError(value)
        else:
            outcome = Measurement(value[0], 1, value[1], 1e-4, first_seconds=1)
        results.add(Cell.of(BENCHMARKS[path], engine, outcome))
    return results


def test_a_wrong_peer_does_not_set_the_pace():
    cells = {"unmat": (1, 0), "expert": (4, 0), "keops": (3, 0), "xla": (2, 0.1)}
    results = results_of({("algebra/chain", engine): value for engine, value in cells.items()})
    row = results.groups["algebra"]["chain"]
    assert [speed(row, engine) for engine in cells] == [3, 0.75, 1, None]
    assert "WRONG" in report.table_line(row, "xla", results.machine)


def test_tables_from_a_stored_file(tmp_path):
    stored = results_of(
        {
            ("core/chain", "unmat"): (1, 0),
            ("core/chain", "expert"): (8, 0),
            ("core/chain", "eager"): OUT_OF_MEMORY,
            ("core/bilinear", "unmat"): (2, 0),
            ("core/bilinear", "xla"): (1, 0),
            ("core/attention", "unmat"): (1, np.inf),
            ("core/attention", "xla"): (1, 0),
            ("scaling/chain", "unmat"): (2, 0),
            ("scaling/chain", "one_thread"): (3, 0),
            ("sweeps/top_k_1", "unmat"): (3, 0),
            ("sweeps/top_k_1", "keops"): (1, 0),
            ("sweeps/top_k_8", "unmat"): (1, 0),
            ("sweeps/top_k_8", "xla"): (5, 0),
        }
    )
    stored.save(tmp_path / "results.json")
    loaded = Results.load(tmp_path / "results.json")
    assert loaded == stored
    text = tables.write(loaded)
    assert "of 2 is 2.00×. unmat is slower on `bilinear` (0.50×)." in text
    assert "no comparison for `attention`" in text
    assert "| `chain` | 1.00 s | 8.00 s | out of memory |  | 8.00× |" in text
    assert "| `chain` | 3.00 s | 2.00 s | 1.50× |" in text
    assert "k 1 to 8 | 0.33× | 5.00× | 1 (by 2.00 s, keops) |" in text


def test_the_specialists_fill_their_place_in_the_page(tmp_path):
    seconds = {"hausdorff": 2, "chamfer_train": 8, "rank_correlation": 0.1, "window_mask": 50}
    cells = {(f"specialists/{name}", "expert"): (value, 0) for name, value in seconds.items()}
    cells |= {(f"specialists/{name}", "unmat"): (1, 0) for name in seconds}
    cells["specialists/narrow_density", "unmat"] = 1, np.inf
    cells["specialists/narrow_density", "expert"] = 100, 0
    page = tmp_path / "results.md"
    other = "\n<!-- bench core -->kept<!-- end -->\n"
    page.write_text(f"Before\n<!-- bench specialists -->\nstale\n<!-- end -->{other}")
    tables.update(results_of(cells), page)
    text = page.read_text()
    assert text.startswith("Before\n<!-- bench specialists -->\n\nTest, --cpu native")
    assert text.endswith(other) and "stale" not in text
    assert "of 2 is 4.00×, and the least is 2.00× (`hausdorff`)." in text
    assert "no comparison for `narrow_density`" in text
    assert "| `rank_correlation` | 150,000 | 1.00 s | 100 ms | 0.10× | SciPy's merge sort |" in text


def run_rounds(monkeypatch, script):
    """`script` has each engine's seconds and error in each round, and must be used up."""

    def measure(engine, benchmarks, settings):
        seconds, error = script[engine].pop(0)
        return [Measurement(seconds, 1, error, 1e-4, first_seconds=10 * seconds)]

    monkeypatch.setattr(rounds, "measure", measure)
    plan = [(BENCHMARKS["core/chain"], list(script))]
    row = {cell.engine: cell for cell in rounds.measure_in_rounds(plan, None, 3)}
    assert not any(script.values())
    return row


def test_close_cells_are_measured_again(monkeypatch):
    script = {"unmat": [(5, 0), (3, 0), (4, 0)], "xla": [(4, 0), (6, 0), (2, 0)], "eager": [(9, 0)]}
    row = run_rounds(monkeypatch, script)
    assert [cell.seconds for cell in row.values()] == [3, 2, 9]
    assert row["unmat"].measurement.first_seconds == 50
    run_rounds(monkeypatch, {"unmat": [(1, 0)], "xla": [(3, 0)], "eager": [(3, 0)]})


def test_a_wrong_round_is_not_hidden(monkeypatch):
    row = run_rounds(monkeypatch, {"unmat": [(1, 0), (1.5, 1)], "xla": [(1, 0), (1, 0)]})
    assert row["unmat"].failure


def test_cells_of_another_size_are_dropped():
    results = results_of({("field/knn_search", "eager"): (1, 0)})
    smaller = replace(BENCHMARKS["field/knn_search"], point=100)
    results.add(Cell.of(smaller, "unmat", Measurement(1, 1, 0, 1e-4, 1)))
    assert list(results.groups["field"]["knn_search"]) == ["unmat"]


def test_the_tighter_limit_counts():
    results = results_of({("core/attention_train", "unmat"): (2, 0)})
    cell = results.groups["core"]["attention_train"]["unmat"]
    seven_products = 7 * 2 * 8 * 4096**2 * 64
    assert results.machine.share_of_limit(cell) == (seven_products / 1e11 / 2, "FMA")
    cell.measurement.moved_bytes = 15e9
    assert results.machine.share_of_limit(cell) == (0.75, "bandwidth")


def test_the_catalog_has_every_workload_and_case():
    groups = Counter(benchmark.group for benchmark in BENCHMARKS.values())
    assert groups["core"] == (HERE / "core.py").read_text().count("@workload")
    assert groups["field"] == sum(path.read_text().count("@case") for path in FIELD_CASES)


@pytest.mark.parametrize("start", [16, 3000])
@pytest.mark.parametrize("power", [1, 2, 3])
def test_a_field_case_fills_the_limit(power, start):
    def bytes_at(n):
        return 10**6 + 1000 * n**power

    assert 0.85e9 <= bytes_at(largest_size(bytes_at, start, 10**9)) <= 1e9
    with pytest.raises(CellError, match="raise --field-memory"):
        largest_size(bytes_at, start, 1000)


def test_a_first_call_is_remembered(tmp_path):
    def first_call(seconds, was_cold):
        measured = Measurement(1, 1, 0, 1e-4, seconds)
        recalled = worker.recall_first_call(measured, tmp_path / "note", was_cold)
        return recalled.first_seconds, recalled.first_kind

    assert first_call(2, False) == (2, "warm")
    assert first_call(30, True) == (30, "cold")
    assert first_call(2, False) == (30, "remembered")


def test_a_process_that_fails_or_hangs_is_reported():
    with pytest.raises(CellError, match="no such luck"):
        runner.run([sys.executable, "-c", "raise SystemExit('no such luck')"], {}, 60)
    with pytest.raises(CellError, match=OUT_OF_TIME):
        runner.run([sys.executable, "-c", "import time; time.sleep(60)"], {}, 0.2)


def write_product(benchmark, settings):
    """The reference is twice the product."""
    a, b = np.random.default_rng(0).random((2, 9, 9), np.float32)
    rows = np.array([0, 8])
    settings.inputs(benchmark).write(benchmark, [a, b], [2.0 * (a @ b)[rows]], rows)


@pytest.mark.parametrize("engine", ["unmat", "numpy"])
def test_a_cell_checks_its_result(engine, tmp_path):
    (tmp_path / "bin").symlink_to(Path(shutil.which("unmat-run")).parent)
    settings = Settings(tmp_path, "native", threads=1, seconds=0, timeout=60)
    benchmark = BENCHMARKS["products/matmul_512"]
    write_product(benchmark, settings)
    [measured] = runner.measure(engine, [benchmark], settings)
    assert measured.error == pytest.approx(0.5, abs=1e-5)
    assert measured.peak_bytes > 0


def test_a_series_goes_on_after_a_cell_runs_out_of_memory(tmp_path):
    settings = Settings(tmp_path, "native", threads=1, seconds=0, timeout=60, memory=2**28)
    huge, small = BENCHMARKS["products/matmul_4096"], BENCHMARKS["products/matmul_512"]
    column = np.ones((2**23, 1), np.int8)
    settings.inputs(huge).write(huge, [column, column.reshape(1, -1)], [])
    write_product(small, settings)
    failure, measured = runner.measure("numpy", [huge, small], settings)
    assert str(failure) == OUT_OF_MEMORY
    assert measured.error == pytest.approx(0.5, abs=1e-5)


def test_each_result_has_its_own_tolerance(tmp_path):
    inputs, one = Inputs(tmp_path), np.ones(1)
    inputs.write(BENCHMARKS["field/knn_search"], [one], [one, one], tolerances=[1, 0.125])
    assert inputs.check([1.5 * one, 1.25 * one]) == (0.25, 0.125)


def test_names():
    def paths(*names):
        return [b.path for b in main.choose_benchmarks(names, list(BENCHMARKS.values()))]

    assert paths("chain", "algebra/chain", "chain") == ["core/chain", "algebra/chain"]
    assert paths("top_k")[-1] == "sweeps/top_k_128"


def test_an_unknown_name_is_refused():
    done = subprocess.run([sys.executable, HERE / "main.py", "nope"], capture_output=True)
    assert done.returncode == 1
    assert b"no benchmark or group is called 'nope'" in done.stderr
