# REQUIRES: cuda-headers
# RUN: env MOCK_FOLDER=%build/mock-cuda %pytest %s
"""`unmat-run --target=cuda`, on the stand-in for the driver and cuBLAS that Mock holds."""

import os
from pathlib import Path

import numpy as np
import pytest
from commands import (
    EXP_MATMUL,
    check_exp_matmul,
    fail,
    run_program,
    save_exp_matmul_inputs,
    save_inputs,
    succeed,
    write_identity,
    write_program,
)
from launches import write_launch, write_reversal

CUDA = "--target=cuda"
X = np.arange(64, dtype=np.float32)


@pytest.fixture(autouse=True)
def mock(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", os.environ["MOCK_FOLDER"])
    monkeypatch.setenv("MOCK_CUDA_LOG", "log")

    def configure(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"MOCK_CUDA_{name.upper()}", str(value))

    return configure


def read_log(word):
    return [line.split() for line in Path("log").read_text().splitlines() if line.startswith(word)]


def refuse(program, *arguments):
    return fail("unmat-run", program, *arguments, CUDA, "-o", "out.npy")


def test_a_program_waits_only_at_its_end():
    check_exp_matmul(EXP_MATMUL, CUDA)
    assert read_log("load") == ["load .version 7.8 .target sm_90".split()]
    assert read_log("wait") == ["wait with 0 ahead".split()]


@pytest.mark.parametrize(("capability", "target"), [(86, "sm_86"), (120, "sm_90"), (135, "sm_90")])
def test_the_code_suits_the_gpu(mock, capability, target):
    mock(capability=capability)
    assert (run_program(write_identity("tensor<?xf32>"), *save_inputs(X), CUDA) == X).all()
    assert read_log("load")[0][-1] == target


@pytest.mark.parametrize(
    ("settings", "flags", "message"),
    [
        ({"version": 11040}, [], "the NVIDIA driver is for CUDA 11.4, and unmat needs 11.8 or"),
        ({"devices": 0}, [], "the NVIDIA driver finds no GPU"),
        ({"devices": 2}, ["--gpu=2"], "there is no GPU 2: the driver finds 2"),
        ({"capability": 75}, [], "Mock GPU 0 is sm_75, and unmat needs sm_80 or newer"),
        ({"capability": 86}, ["--arch=sm_90"], "is sm_86, and cannot run code for sm_90"),
        ({"memory": 300}, [], "cannot allocate 256 B on Mock GPU 0 for result 1: the GPU has too"),
        ({"refuses_ptx": 1}, [], "(CUDA_ERROR_INVALID_PTX): line 1 is amiss"),
    ],
)
def test_refusal(mock, settings, flags, message):
    mock(**settings)
    assert message in refuse(write_identity("tensor<?xf32>"), *save_inputs(X), *flags)


def test_a_fault_in_a_kernel_is_reported():
    message = refuse(write_reversal(barrier=""), *save_inputs(X))
    assert "program.mlir: error: cannot finish the kernels" in message


def test_much_shared_memory_is_asked_for(mock):
    program = write_reversal(shared_bytes=100 << 10)
    assert (run_program(program, *save_inputs(X), CUDA) == X[::-1]).all()
    mock(shared=99 << 10)
    assert "cannot give a block 102400 bytes of shared memory" in refuse(program, "a.npy")


def test_a_grid_stays_within_the_limit(mock):
    mock(grid=10)
    body = "memref.store %b, %out[%b] : memref<23xindex>"
    result = run_program(write_launch(body, [], "23xindex", threads=1, blocks=23), CUDA)
    assert (result == np.arange(23)).all()
    assert [line[1] for line in read_log("launch")] == ["10", "10", "3"]


def test_a_grid_may_have_more_blocks_than_32_bits_count(mock):
    mock(executes=0)
    body = "memref.store %b, %out[] : memref<index>"
    run_program(write_launch(body, [], "index", threads=1, blocks=2**33 + 5), CUDA)
    counts = [int(line[1]) for line in read_log("launch")]
    assert sum(counts) == 2**33 + 5 and max(counts) < 2**31


def test_long_work_is_split_and_paced(mock):
    mock(executes=0)
    inputs, _ = save_exp_matmul_inputs(1024**2, 256**2)
    run_program(EXP_MATMUL, *inputs, CUDA)
    # About 10^12 instructions, where the one multiprocessor runs 2 * 10^10 in a tenth of a second.
    launches = len(read_log("launch"))
    assert 20 < launches < 200
    ahead = [int(line[2]) for line in read_log("wait")]
    assert set(ahead[:-1]) == {8} and len(ahead) > launches - 12


def test_constants_are_on_the_device():
    program = write_program("""func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
      %c = arith.constant dense<[1.0, 2.0, 4.0]> : tensor<3xf32>
      %r = arith.mulf %x, %c : tensor<3xf32>
      return %r : tensor<3xf32>
    }""")
    assert run_program(program, *save_inputs(X[1:4]), CUDA).tolist() == [1, 4, 12]


def run_product(subscripts, shapes, *flags, element="f32", target="sm_90+cublas"):
    """The plan is for the default sizes, so the product counts as large."""
    parts = subscripts.replace("->", ",").split(",")
    types = [f"tensor<{'?x' * len(part)}{element}>" for part in parts]
    write_program(f"""func.func @main(%a: {types[0]}, %b: {types[1]}) -> {types[2]} {{
      %r = unmat.einsum "{subscripts}" %a, %b : ({types[0]}, {types[1]}) -> {types[2]}
      return %r : {types[2]}
    }}""")
    passes = ["--unmat-normalize", "--unmat-legalize-types", f"--unmat-stream=cpu={target}"]
    plan = write_program(succeed("unmat-opt", "program.mlir", *passes), "plan.mlir")
    generator = np.random.default_rng(0)
    arrays = [generator.integers(-4, 5, shape).astype(f"float{element[1:]}") for shape in shapes]
    result = run_program(plan, *save_inputs(*arrays), CUDA, *flags)
    assert (result == np.einsum(subscripts, *arrays)).all()
    return [" ".join(line[1:]) for line in read_log("gemm")]


@pytest.mark.parametrize(
    ("subscripts", "shapes", "element", "call"),
    [
        ("ik,kj->ij", [(3, 4), (4, 5)], "f16", "1 strides 0 0"),
        ("ki,jk->ij", [(4, 3), (5, 4)], "f64", "1 strides 0 0"),
        ("bik,bjk->bij", [(2, 3, 4), (2, 5, 4)], "f32", "2 strides 20 12"),
        ("ki,bkj->bij", [(4, 3), (2, 4, 5)], "f32", "2 strides 20 0"),
    ],
)
def test_cublas(subscripts, shapes, element, call):
    assert run_product(subscripts, shapes, element=element) == [call]


def test_cublas_rounds_only_where_allowed():
    assert run_product("ik,kj->ij", [(3, 4), (4, 5)], "--tf32") == ["1 strides 0 0 tf32"]


def test_an_empty_sum_needs_no_cublas():
    assert run_product("ik,kj->ij", [(3, 0), (0, 5)]) == []


def test_without_cublas_the_own_kernel_runs():
    assert run_product("ik,kj->ij", [(3, 4), (4, 5)], "--cublas=false", target="sm_90") == []
    assert read_log("launch")
