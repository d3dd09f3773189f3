# RUN: %pytest %s
"""Programs with loops, at sizes that the reference cannot run: results, memory and Ctrl-C."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import EXAMPLES, call, succeed

CONJUGATE_GRADIENTS = EXAMPLES / "conjugate_gradients.mlir"
LOOPS = Path(__file__).parents[1] / "Integration/loops.mlir"
EMULATED = "--target=cuda-emulated"

INTERRUPTED_CALL = """
import os, signal, sys
import numpy as np
import unmat

class InterruptOnProgress:
    def write(self, text):
        if "step" in text:
            os.kill(os.getpid(), signal.SIGINT)
    def flush(self):
        pass

signal.signal(signal.SIGINT, signal.default_int_handler)
function = unmat.load(sys.argv[1], entry=sys.argv[2], threads=1, progress=True)
sys.stderr = InterruptOnProgress()
try:
    function(np.ones(4, "f4"))
except KeyboardInterrupt:
    sys.exit(0)
sys.exit(1)
"""

PROGRAMS = """
!tall = tensor<?x40xf32>
!matrix = tensor<?x?xf32>
!vector = tensor<?xf32>

func.func @count_maxima(%a: !tall, %b: !tall, %start: !vector) -> !vector {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %rows = tensor.dim %a, %c0 : !tall
  %columns = tensor.dim %b, %c0 : !tall
  %s = unmat.einsum "id,jd->ij" %a, %b : (!tall, !tall) -> !matrix
  %maxima = unmat.reduce max %s axes [0] : (!matrix) -> !vector
  %wide = unmat.broadcast %maxima to [%rows, %columns] : (!vector) -> !matrix
  %last = scf.for %step = %c0 to %c2 step %c1 iter_args(%v = %start) -> !vector {
    %is_top = arith.cmpf oeq, %s, %wide : !matrix
    %marks = arith.uitofp %is_top : tensor<?x?xi1> to !matrix
    %next = unmat.einsum "ij,j->j" %marks, %v : (!matrix, !vector) -> !vector
    scf.yield %next : !vector
  }
  return %last : !vector
}

func.func @endless(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %two = arith.constant 2.0 : f32
  %last = scf.while (%v = %x) : (tensor<4xf32>) -> tensor<4xf32> {
    %first = tensor.extract %v[%c0] : tensor<4xf32>
    %goes_on = arith.cmpf olt, %first, %two : f32
    scf.condition(%goes_on) %v : tensor<4xf32>
  } do {
  ^bb0(%v: tensor<4xf32>):
    %next = math.sin %v : tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  }
  return %last : tensor<4xf32>
}

func.func @endless_on_scalars(%x: tensor<4xf32>) -> tensor<i64> {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %two = arith.constant 2 : i64
  %last = scf.while (%i = %zero) : (i64) -> i64 {
    %goes_on = arith.cmpi ne, %i, %one : i64
    scf.condition(%goes_on) %i : i64
  } do {
  ^bb0(%i: i64):
    %next = arith.addi %i, %two : i64
    scf.yield %next : i64
  }
  %r = tensor.from_elements %last : tensor<i64>
  return %r : tensor<i64>
}

func.func @too_many_rows(%x: tensor<4xf32>) -> tensor<3x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  %empty = tensor.empty() : tensor<3x4xf32>
  %last:2 = scf.while (%i = %c0, %all = %empty)
      : (index, tensor<3x4xf32>) -> (index, tensor<3x4xf32>) {
    scf.condition(%true) %i, %all : index, tensor<3x4xf32>
  } do {
  ^bb0(%i: index, %all: tensor<3x4xf32>):
    %more = tensor.insert_slice %x into %all[%i, 0] [1, 4] [1, 1]
        : tensor<4xf32> into tensor<3x4xf32>
    %next = arith.addi %i, %c1 : index
    scf.yield %next, %more : index, tensor<3x4xf32>
  }
  return %last#1 : tensor<3x4xf32>
}

func.func @grows(%x: !vector) -> !vector {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.for %step = %c0 to %c1 step %c1 iter_args(%v = %x) -> !vector {
    %next = unmat.tile %v by [2] : (!vector) -> !vector
    scf.yield %next : !vector
  }
  return %last : !vector
}

func.func @unknown_shape(%x: !vector) -> !vector {
  %false = arith.constant false
  %last = scf.while () : () -> !vector {
    %twice = unmat.tile %x by [2] : (!vector) -> !vector
    scf.condition(%false) %twice : !vector
  } do {
  ^bb0(%twice: !vector):
    scf.yield
  }
  return %last : !vector
}
"""


@pytest.fixture
def programs():
    Path("programs.mlir").write_text(PROGRAMS)
    return "programs.mlir"


def spell_command(program, arrays, *flags):
    names = [f"in{position}.npy" for position in range(len(arrays))]
    for name, array in zip(names, arrays, strict=True):
        np.save(name, np.asarray(array, "f4"))
    return ["unmat-run", str(program), *names, "-o", "out.npy", *flags]


def run(program, arrays, *flags):
    """The result, and the bytes of the workspace."""
    outcome = call(*spell_command(program, arrays, "--repeat=1", *flags))
    printed = (outcome.stdout + outcome.stderr).decode()
    assert outcome.returncode == 0, printed
    return np.load("out.npy"), int(re.search(r"workspace_bytes (\d+)", printed)[1])


@pytest.mark.parametrize(
    ("count", "flags", "most_bytes"),
    [
        (150, [EMULATED, "--budget=32KiB"], 32 << 10),
        # The matrix would take 400 MB. A series takes 6.5 MB, and 1 MiB for each thread.
        (10_000, ["--threads=2"], 9 << 20),
        (10_000, ["--threads=2", "--strict"], 1 << 20),
    ],
)
def test_conjugate_gradients(count, flags, most_bytes):
    random = np.random.default_rng(0)
    points = (random.random((count, 3)) * count ** (1 / 3) * 2).astype("f4")
    b = random.standard_normal(count).astype("f4")
    x, workspace = run(CONJUGATE_GRADIENTS, [points, b], *flags)
    rows = random.choice(count, 30, replace=False)
    kernel = np.exp(-((points[rows, None].astype("f8") - points) ** 2).sum(-1))
    # The loop stops at a residual of 1e-5 of `b`, and its own figure drifts by rounding.
    assert np.linalg.norm(kernel @ x + x[rows] - b[rows]) < 2e-5 * np.linalg.norm(b)
    assert workspace <= most_bytes


def test_the_reference_runs_conjugate_gradients():
    random = np.random.default_rng(0)
    points, b = 5 * random.random((30, 3)), random.standard_normal(30)
    succeed(*spell_command(CONJUGATE_GRADIENTS, [points, b], "--reference"))
    kernel = np.exp(-((points[:, None] - points) ** 2).sum(-1))
    x = np.load("out.npy")
    assert np.linalg.norm(kernel @ x + x - b) < 2e-5 * np.linalg.norm(b)


def test_a_recurrence_stores_one_step():
    random = np.random.default_rng(0)
    steps, width = 4000, 1000
    rates, poles, gates = (
        random.random(shape, "f4") + 0.5 for shape in [(steps, width), (width, 2), (steps, 2)]
    )
    rows, workspace = run(LOOPS, [rates, poles, gates], "--entry=recurrence", "--threads=2")
    state = np.zeros((width, 2))
    for rate, gate, row in zip(rates[..., None].astype("f8"), gates, rows, strict=True):
        state = np.cos(rate * poles) * state + rate * gate
        np.testing.assert_allclose(row, state.sum(1), rtol=1e-4)
    # All the decays would take 32 MB, and a copy of the result 16 MB.
    assert workspace < 1 << 17


@pytest.mark.parametrize(("count", "flags"), [(700, []), (200, [EMULATED])])
def test_a_copy_in_a_loop_has_the_same_bits(programs, count, flags):
    a, b = np.random.default_rng(0).standard_normal((2, count, 40))
    inputs = [a, b, np.ones(count)]
    counts, workspace = run(programs, inputs, "--entry=count_maxima", "--budget=128KiB", *flags)
    assert set(counts) == {1}
    assert workspace < 4 * count * count


@pytest.mark.parametrize("entry", ["endless", "endless_on_scalars"])
def test_ctrl_c_ends_an_endless_loop(programs, entry):
    # The exception comes only once the compiled code has returned.
    succeed(sys.executable, "-c", INTERRUPTED_CALL, programs, entry)


@pytest.mark.parametrize(
    ("entry", "flags", "complaint"),
    [
        ("too_many_rows", ["--test-guard-pages=after"], "does not fit an extent of 3"),
        ("too_many_rows", [EMULATED], "does not fit an extent of 3"),
        ("grows", [], "a loop must not change the shape of a tensor that it carries"),
        ("unknown_shape", [], "only if each tensor that its condition passes on has a static"),
    ],
)
def test_errors_name_the_place(programs, entry, flags, complaint):
    outcome = call(*spell_command(programs, [np.ones(4)], f"--entry={entry}", *flags))
    assert outcome.returncode == 1
    assert re.match(rf"programs.mlir:\d+:\d+: error: .*{complaint}", outcome.stderr.decode())
