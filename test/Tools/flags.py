# RUN: %pytest %s
"""The flags of unmat-run and unmat-compile."""

import platform
import re
from pathlib import Path

import pytest
from commands import EXP_MATMUL, check_exp_matmul, fail, save_exp_matmul_inputs, succeed

IS_X86 = platform.machine() == "x86_64"


def measure_workspace(inputs, *flags):
    printed = succeed("unmat-run", EXP_MATMUL, *inputs, "--repeat", 3, *flags)
    figures = re.fullmatch(r"compile_s [\d.]+ run_s [\d.]+ workspace_bytes (\d+)\n", printed)
    return int(figures[1])


@pytest.fixture(autouse=True)
def compile_once(tmp_path, monkeypatch):
    monkeypatch.setenv("UNMAT_CACHE_DIR", str(tmp_path / "cache"))


@pytest.mark.parametrize("rows, columns", [(3001, 1031), (3, 200_003)])
def test_bits_do_not_depend_on_threads(rows, columns):
    results = [
        check_exp_matmul(EXP_MATMUL, f"--threads={count}", rows=rows, columns=columns).tobytes()
        for count in (1, 2, 7)
    ]
    assert len(set(results)) == 1


@pytest.mark.parametrize("end", ["before", "after"])
def test_guard_pages(end):
    check_exp_matmul(EXP_MATMUL, f"--test-guard-pages={end}", rows=131, columns=1031)


def test_tight_budget_takes_fewer_threads():
    inputs, _ = save_exp_matmul_inputs(3001, 1031)
    budget = measure_workspace(inputs, "--threads=64") // 2
    assert 0 < measure_workspace(inputs, "--threads=64", f"--budget={budget}") <= budget


@pytest.mark.skipif(not IS_X86, reason="needs an x86-64 host")
def test_older_processor():
    check_exp_matmul(EXP_MATMUL, "--cpu=x86-64")


@pytest.mark.parametrize(
    "flag, message",
    [
        ("--threads=0", "--threads must be from 1 to 4096"),
        ("--threads=-1", "'-1' value invalid"),
        ("--repeat=0", "--repeat must be at least 1"),
        ("--budget=lots", "lots"),
        ("--budget=", "budget"),
        ("--cpu=z80", "unknown cpu 'z80'"),
        ("--cpu=neoverse-n1" if IS_X86 else "--cpu=x86-64", "this machine cannot run code for"),
        # Only AMD processors from before 2017 have XOP.
        ("--cpu=bdver4", "this machine cannot run code for 'bdver4': it lacks"),
        ("--print-after-all", "Unknown command line argument"),
    ],
)
def test_bad_flag(flag, message):
    inputs, _ = save_exp_matmul_inputs()
    assert message in fail("unmat-run", EXP_MATMUL, *inputs, "-o", "out.npy", flag)


@pytest.mark.parametrize(
    "cpu, instruction",
    [
        ("x86-64-v3", r"vfmadd\w+ps.*%ymm"),
        ("x86-64-v4", r"vfmadd\w+ps.*%zmm"),
        ("neoverse-n1", r"fmla\s+v\d+\.4s"),
    ],
)
def test_assembly_for_any_processor(cpu, instruction):
    assert re.search(instruction, succeed("unmat-compile", EXP_MATMUL, "--emit=asm", "--cpu", cpu))


def test_llvm_ir_for_given_shapes():
    command = ["unmat-compile", EXP_MATMUL, "--emit=llvm"]
    assert succeed(*command, "--shapes=2x5,5x3,3x2", "-o", "small.ll") == ""
    assert "@main_run(" in Path("small.ll").read_text()
    assert Path("small.ll").read_text() != succeed(*command)


@pytest.mark.parametrize(
    "shapes, message",
    [
        ("2x5,5x3", "@main takes 3 inputs, but was given 2"),
        ("2x5,5x?,3x2", "'5x?' is not a shape"),
        ("2x5,5x-3,3x2", "'5x-3' is not a shape"),
        ("2x6,5x3,3x2", "wrong shape: input 1"),
        ("2x5,5x30,31x2", "input 3 is tensor<31x2xf32>"),
    ],
)
def test_bad_shapes(shapes, message):
    assert message in fail("unmat-compile", EXP_MATMUL, "--emit=asm", f"--shapes={shapes}")


@pytest.mark.parametrize("tool", ["unmat-run", "unmat-compile"])
def test_manual_has_every_flag(tool):
    manual = (EXP_MATMUL.parents[1] / "programs.md").read_text()
    flags = re.findall(r"^  (--?[a-z-]+)", succeed(tool, "--help"), re.MULTILINE)
    assert "--budget" in flags
    assert [flag for flag in flags if f"`{flag}" not in manual] == []


def test_budget_is_held_against_the_true_sizes():
    inputs, _ = save_exp_matmul_inputs()
    assert measure_workspace(inputs, "--budget=4KiB") <= 4096
    message = fail("unmat-run", EXP_MATMUL, *inputs, "-o", "out.npy", "--budget=1")
    assert re.match(r".*exp_matmul.mlir:\d+:\d+: error: .*budget", message)
