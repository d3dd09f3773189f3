# RUN: %pytest %s
"""The tiles of an atomic scatter mean the same to upstream's tools as to the GPU back end."""

import sys
from pathlib import Path

import numpy as np
import pytest
from commands import fail, run_program, save_inputs, succeed, write_program
from launches import EMULATED

sys.path.insert(0, str(Path(__file__).parents[1] / "Conversion/Import/Inputs"))
import stock  # noqa: E402

TERMS, BINS, COLUMNS = 3000, 1500, 3
W, TO, RESULT = (f"tensor<{shape}xi64>" for shape in (f"{TERMS}x3", TERMS, f"{BINS}x3"))
SCATTER = f"""unmat.contract KIND (i: {BINS}, j: {TERMS}, c: {COLUMNS}) scatter(i)
      %w[j, c], %to[j] -> [i, c] : ({W}, {TO}) -> {RESULT}"""
PROGRAM = f"""func.func @main(%w: {W}, %to: {TO}) -> ({RESULT}, {RESULT}) {{
  %sums = {SCATTER.replace("KIND", "sum")}
  %peaks = {SCATTER.replace("KIND", "max")}
  return %sums, %peaks : {RESULT}, {RESULT}
}}"""


def make_case():
    generator = np.random.default_rng(0)
    w, to = generator.integers(-99, 99, (TERMS, COLUMNS)), generator.integers(BINS, size=TERMS)
    to[::2] = 7
    sums, peaks = (np.full((BINS, COLUMNS), start) for start in (0, np.iinfo(np.int64).min))
    np.add.at(sums, to, w)
    np.maximum.at(peaks, to, w)
    return [w, to], [sums, peaks]


def write_tiles():
    tiles = succeed("unmat-opt", write_program(PROGRAM), "--unmat-to-linalg=cpu=sm_90")
    assert "memref.atomic_rmw addi" in tiles and "memref.atomic_rmw maxs" in tiles
    return write_program(tiles, "tiles.mlir")


@pytest.mark.parametrize("passes", [[], ["--canonicalize", "--cse"]], ids=["as given", "cleaned"])
def test_upstream_computes_the_scatter(passes):
    inputs, wanted = make_case()
    text = succeed("mlir-opt", "--mlir-print-local-scope", write_tiles(), *passes)
    text = text.strip().removeprefix("module {").removesuffix("}")
    np.testing.assert_array_equal(
        stock.run(text, [("main", [W, TO], inputs, [RESULT] * 2)]), wanted
    )


def test_the_back_end_for_a_cpu_refuses_it():
    message = fail("unmat-opt", write_tiles(), "--unmat-bufferize", "--unmat-vectorize-tiles")
    assert "has an atomic update; expected tiles that were planned for a CPU" in message


def test_a_loop_of_the_program_may_hold_one():
    program = write_program(f"""func.func @main(%w: {W}, %to: {TO}, %start: {RESULT}) -> {RESULT} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %last = scf.for %step = %c0 to %c2 step %c1 iter_args(%total = %start) -> {RESULT} {{
        %sums = {SCATTER.replace("KIND", "sum")}
        %next = arith.addi %total, %sums : {RESULT}
        scf.yield %next : {RESULT}
      }}
      return %last : {RESULT}
    }}""")
    inputs, (sums, _) = make_case()
    assert (run_program(program, *save_inputs(*inputs, sums), EMULATED) == 3 * sums).all()
