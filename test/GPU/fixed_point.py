# REQUIRES: ci
# RUN: %pytest %s
"""A scatter in fixed point is as good as a sum rounded once, at every magnitude."""

import math

import numpy as np
import pytest
from commands import run_program, save_inputs, succeed, write_program

BINS, TERMS = 20000, 60000
PROGRAM = f"""
func.func @main(%terms: tensor<{TERMS}xT>, %to: tensor<{TERMS}xi64>) -> tensor<{BINS}xT> {{
  %sums = unmat.contract sum (d: {BINS}, i: {TERMS}) scatter(d) %terms[i], %to[i] -> [d]
      : (tensor<{TERMS}xT>, tensor<{TERMS}xi64>) -> tensor<{BINS}xT>
  return %sums : tensor<{BINS}xT>
}}
"""


@pytest.mark.parametrize(("element", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_each_destination_has_a_scale_of_its_own(element, dtype):
    program = write_program(PROGRAM.replace("xT", f"x{element}"))
    assert ".add.u64" in succeed("unmat-compile", program, "--target=cuda", "--emit=ptx")
    generator, limits = np.random.default_rng(0), np.finfo(dtype)
    exponents = np.linspace(limits.minexp - limits.nmant, limits.maxexp - 4, BINS).astype(int)
    to = generator.permutation(TERMS) % BINS
    terms = np.ldexp(generator.uniform(-2, 2, TERMS), exponents[to]).astype(dtype)
    rows = np.argsort(to, kind="stable").reshape(BINS, -1)
    inf, nan, most = math.inf, math.nan, limits.max
    special = [[inf, 1, inf], [-inf, most, 1], [inf, -inf, 0], [inf, nan, 1], [most, most, 1]]
    terms[rows[:5]] = special
    terms[rows[5]] = [most, most, -most]

    sums = run_program(program, *save_inputs(terms, to), "--target=cuda-emulated")
    np.testing.assert_array_equal(sums[:6], [inf, -inf, nan, nan, inf, most])
    exact = np.array([math.fsum(row) for row in terms[rows[6:]].tolist()], dtype=dtype)
    np.testing.assert_array_max_ulp(sums[6:], exact, maxulp=1)
