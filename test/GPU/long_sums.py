# RUN: %pytest %s
"""Tensor cores truncate, and yet a long sum is accurate, with the same bits in any tiles."""

import numpy as np
import pytest
from commands import save_inputs, succeed, write_program
from launches import EMULATED

FLAGS = {"f16": [], "f32": ["--tf32"]}


def write_streams(element, rows, columns, terms, tilings):
    """One product for each of `tilings`. Its result is an f32, to show every bit of the sum."""
    a, b = f"tensor<{rows}x{terms}x{element}>", f"tensor<{terms}x{columns}x{element}>"
    x, y = (kind.replace(element, "f32") for kind in (a, b))
    widen = "arith.extf %e : f16 to f32" if element == "f16" else "arith.negf %e : f32"
    region = f"{{ ^bb0(%e: {element}):\n %w = {widen}\n unmat.yield %w : f32 }}"
    result, count = f"tensor<{rows}x{columns}xf32>", len(tilings)
    body = "".join(
        f"""%r{n} = unmat.stream tiles {tiles} lanes 1 ordered [2] -> {result} {{
          %x = unmat.map (i: {rows}, k: {terms}) %a[i, k] -> [i, k] : ({a}) -> {x} {region}
          %y = unmat.map (k: {terms}, j: {columns}) %b[k, j] -> [k, j] : ({b}) -> {y} {region}
          %c = unmat.contract sum (i: {rows}, j: {columns}, k: {terms})
              %x[i, k], %y[k, j] -> [i, j] : ({x}, {y}) -> {result}
          unmat.yield %c : {result}
        }}
        """
        for n, tiles in enumerate(tilings)
    )
    names, types = ", ".join(f"%r{n}" for n in range(count)), ", ".join([result] * count)
    return write_program(f"""func.func @main(%a: {a}, %b: {b}) -> ({types}) {{
      {body} return {names} : {types}
    }}""")


def multiply(element, rows, columns, terms, tilings):
    """Checks each product. The factors are positive, and exact in f16 and in TF32."""
    generator, dtype = np.random.default_rng(0), {"f16": np.float16, "f32": np.float32}[element]
    shapes = [(rows, terms), (terms, columns)]
    a, b = (generator.uniform(0.5, 1, shape).astype(np.float16).astype(dtype) for shape in shapes)
    program, flags = write_streams(element, rows, columns, terms, tilings), FLAGS[element]
    assert "mma.sync" in succeed("unmat-compile", program, "--target=cuda", "--emit=ptx", *flags)
    names = [f"{n}.npy" for n in range(len(tilings))]
    outputs = [part for name in names for part in ("-o", name)]
    succeed("unmat-run", program, *save_inputs(a, b), EMULATED, *flags, *outputs)
    products = list(map(np.load, names))
    for product in products:
        np.testing.assert_allclose(product, a.astype(np.float64) @ b, rtol=3e-6)
    return products


@pytest.mark.parametrize("element", FLAGS)
def test_a_long_sum_has_no_bias(element):
    # If it stayed in the accumulator of the tensor cores, it would be 4e-4 too low.
    multiply(element, 16, 8, 1 << 15, [[16, 8, 256]])


@pytest.mark.parametrize(
    ("element", "terms", "least"), [("f16", 1100, 64), ("f32", 1037, 64), ("f16", 200, 16)]
)
def test_the_tiles_do_not_change_the_bits(element, terms, least):
    # The last has too few terms, so the planner never gives it to a sum that is recomputed.
    tilings = [[16, 8, least], [32, 16, 128], [16, 8, terms], [16, 8, least // 4]]
    first, *others = multiply(element, 17, 9, terms, tilings)
    assert [(other == first).all() for other in others] == [True, True, False]
