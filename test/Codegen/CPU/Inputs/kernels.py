"""Every path of the tile emitter against NumPy, with guard pages around all buffers.

Values are small integers, so that every order of summation gives the same answer.
"""

import itertools
import sys

import numpy as np
from tiles import ELEMENTS, Program, host_cpus

random = np.random.default_rng(1)


def values(*shape, dtype=np.float32):
    return random.integers(-8, 9, shape).astype(dtype)


def fma(element="f32"):
    return f"%r = math.fma %x0, %x1, %y0 : {element}\nlinalg.yield %r : {element}"


def products(p, m, k, n):
    a, b, c = values(m, k), values(k, n), values(m, n)
    p.tile("product", "ikj: ik kj -> ij", [a, b], [c], fma(), [c + a @ b])
    p.tile("filled product", "kij: ki kj -> ij", [a.T, b], [c * 0 + 2], fma(), [a @ b + 2])
    p.tile("dot products", "ijk: ik jk -> ij", [a, b.T], [c], fma(), [c + a @ b])
    rows, sums, terms = values(m, 2, 3, k), values(m, 2, n), values(3, k, n)
    want = sums + np.einsum("hilk,lkj->hij", rows, terms)
    p.tile("merged loops", "lkhij: hilk lkj -> hij", [rows, terms], [sums], fma(), [want])
    x = values(n, dtype=np.float64)
    wide = c.astype(np.float64)
    p.tile("lanes on rows", "ji: ij j -> i", [wide, x], [np.zeros(m)], fma("f64"), [wide @ x])


def transposes(p, m, k, n):
    for dtype in (np.float32, np.float64, np.bool_, np.float16, np.complex64):
        a, element = values(n, k, dtype=dtype), ELEMENTS[np.dtype(dtype).name]
        if dtype == np.complex64:
            a += 1j * values(n, k)
        blank = np.zeros((k, n), dtype)
        body = f"linalg.yield %x0 : {element}"
        p.tile(f"pack {element}", "kj: jk -> kj", [a], [blank], body, [a.T])
        p.tile(f"unpack {element}", "kj: kj -> jk", [a.T], [blank.T], body, [a])


def reductions(p, m, k, n):
    a = values(m, n)
    holed = np.where(random.random((m, n)) < 0.02, np.nan, a).astype(np.float32)
    low = np.full(m, -99, np.float32)
    cases = [
        ("maximumf", holed, low, np.maximum),
        ("minimumf", holed, -low, np.minimum),
        ("maxnumf", holed, low, np.fmax),
        ("mulf", np.where(a > 0, 1, -1).astype(np.float32), low, np.multiply),
        ("addi", a.astype(np.int8), low.astype(np.int8), np.add),
        ("minsi", a.astype(np.int64), values(m, dtype=np.int64), np.minimum),
        ("andi", a > -8, low < 0, np.logical_and),
    ]
    for op, x, start, combine in cases:
        element = ELEMENTS[x.dtype.name]
        body = f"%r = arith.{op} %y0, %x0 : {element}\nlinalg.yield %r : {element}"
        want = combine.reduce(np.column_stack([start, x]), axis=1, dtype=x.dtype)
        p.tile(f"{op} of lanes", "ij: ij -> i", [x], [start], body, [want])
        p.tile(f"{op} in lanes", "ji: ji -> i", [x.T], [start], body, [want])


def several_outputs(p, m, k, n):
    a = values(m, n)
    body = """%square = arith.mulf %x0, %x0 : f32
      %row = arith.addf %y1, %square : f32
      %column = arith.addf %square, %y2 : f32
      %all = arith.addf %y3, %square : f32
      linalg.yield %square, %row, %column, %all : f32, f32, f32, f32"""
    wants = [a * a, (a * a).sum(1), (a * a).sum(0), (a * a).sum()]
    starts = [np.zeros(np.shape(want), np.float32) for want in wants]
    p.tile("store and sum", "ij: ij -> ij i j .", [a], starts, body, wants)

    body = "%r = arith.addf %y1, %x0 : f32\nlinalg.yield %r, %r : f32, f32"
    wants = [a.cumsum(1), a.sum(1)]
    p.tile("scan along lanes", "ij: ij -> ij i", [a], starts[:2], body, wants)
    p.tile("scan in lanes", "ji: ij -> ij i", [a], starts[:2], body, wants)

    body = """%better = arith.cmpf ogt, %x0, %y0 : f32
      %j = linalg.index 0 : index
      %position = arith.index_cast %j : index to i64
      %best = arith.select %better, %x0, %y0 : f32
      %where = arith.select %better, %position, %y1 : i64
      linalg.yield %best, %where : f32, i64"""
    padded = np.vstack([a, np.full((1, n), -50, np.float32)])
    starts = [np.full(n, -99, np.float32), np.zeros(n, np.int64)]
    p.tile("argmax", "ji: ji -> i i", [padded], starts, body, [padded.max(0), padded.argmax(0)])

    body = """%high = arith.maximumf %y0, %y1 : f32
      %low = arith.minimumf %y0, %y1 : f32
      linalg.yield %high, %low : f32, f32"""
    best = np.full((3, n), -99, np.float32)
    left, want = a.copy(), best.copy()
    for j, r in itertools.product(range(m), range(3)):
        want[r], left[j] = np.maximum(want[r], left[j]), np.minimum(want[r], left[j])
    p.tile("insertion chain", "jri: -> ri ji", [], [best, a], body, [want, left])


def extracts(p, m, k, n):
    i, j = np.indices((m, n))
    blank = np.zeros((m, n), np.float32)
    indices = "%i = linalg.index 0 : index\n%j = linalg.index 1 : index\n"
    for step in (0, 1, 2, 3, -1):
        start = max(n - 1, 0) if step < 0 else 0
        x = values(m + max(abs(step) * (n - 1), 0))
        body = f"""{indices}%step = arith.constant {step} : index
          %start = arith.constant {start} : index
          %scaled = arith.muli %j, %step : index
          %row = arith.addi %start, %i : index
          %at = arith.addi %row, %scaled : index
          %r = tensor.extract {p.argument(x)}[%at] : {p.type(x)}
          linalg.yield %r : f32"""
        p.tile(f"window {step}", "ij: -> ij", [], [blank], body, [x[start + i + step * j]])

    table, picks = values(5, m), random.integers(0, 5, n).astype(np.int32)
    body = f"""{indices}%row = arith.index_cast %x0 : i32 to index
      %r = tensor.extract {p.argument(table)}[%row, %i] : {p.type(table)}
      linalg.yield %r : f32"""
    p.tile("gather", "ij: j -> ij", [picks], [blank], body, [table[picks].T])

    inner = values(max(m - 1, 0), max(n - 1, 0))
    body = f"""{indices}%one = arith.constant 1 : index
      %top = arith.constant 7.0 : f32
      %left = arith.constant 9.0 : f32
      %below = arith.cmpi sge, %i, %one : index
      %r = scf.if %below -> f32 {{
        %first = arith.cmpi slt, %j, %one : index
        %s = scf.if %first -> f32 {{
          scf.yield %left : f32
        }} else {{
          %row = arith.subi %i, %one : index
          %column = arith.subi %j, %one : index
          %v = tensor.extract {p.argument(inner)}[%row, %column] : {p.type(inner)}
          scf.yield %v : f32
        }}
        scf.yield %s : f32
      }} else {{
        scf.yield %top : f32
      }}
      linalg.yield %r : f32"""
    want = np.where(i == 0, 7, 9).astype(np.float32)
    want[1:, 1:] = inner
    p.tile("pad", "ij: -> ij", [], [blank], body, [want])

    rows = values(m // 2, n)
    body = f"""{indices}%half = arith.constant {m // 2} : index
      %inside = arith.cmpi ult, %i, %half : index
      %r = scf.if %inside -> f32 {{
        %v = tensor.extract {p.argument(rows)}[%i, %j] : {p.type(rows)}
        scf.yield %v : f32
      }} else {{
        scf.yield %y0 : f32
      }}
      linalg.yield %r : f32"""
    p.tile("pad rows", "ij: -> ij", [], [blank], body, [np.vstack([rows, blank[m // 2 :]])])


GROUPS = [products, transposes, reductions, several_outputs, extracts]
SIZES = [(17, 11, 91), (3, 5, 5), (7, 2, 16), (1, 1, 1), (4, 0, 3), (0, 3, 0), (33, 20, 163)]


def check(cpu, dynamic, sizes, side):
    program = Program(dynamic)
    for group in GROUPS:
        group(program, *sizes)
    program.check(f"--cpu={cpu}", f"--test-guard-pages={side}")


if __name__ == "__main__":
    cpus = host_cpus()
    if "--full" in sys.argv:
        runs = itertools.product(cpus, (False, True), SIZES, ("before", "after"))
    else:
        runs = [(cpu, True, SIZES[0], "after") for cpu in cpus[-2:]]
        runs += [(cpus[0], False, SIZES[1], "after"), (cpus[-1], False, SIZES[0], "before")]
        runs += [(cpus[-1], True, SIZES[4], "after")]
    for cpu, dynamic, sizes, side in runs:
        # Upstream allows no slice of a static extent of zero.
        check(cpu, dynamic or 0 in sizes, sizes, side)
