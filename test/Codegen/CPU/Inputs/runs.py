"""Whole runs: the bits of sums, loop fission, failed checks and the workspace."""

import re
import subprocess
import tempfile

import numpy as np
from tiles import Program, host_cpus, run

random = np.random.default_rng(2)
FMA = "%r = math.fma %x0, %x1, %y0 : f32\nlinalg.yield %r : f32"


def floats(*shape):
    return random.standard_normal(shape).astype(np.float32)


def sums_have_the_same_bits_in_any_tile():
    a, b, c = floats(13, 300), floats(300, 70), floats(13, 70)
    results = []
    for dynamic in (False, True):
        p = Program(dynamic)
        p.tile("whole", "ikj: ik kj -> ij", [a, b], [c], FMA, [None])
        p.tile("turned", "kji: ik kj -> ij", [a, b], [c], FMA, [None])
        p.tile("corner", "ikj: ik kj -> ij", [a[:2], b[:, :3]], [c[:2, :3]], FMA, [None])
        p.tile("from zero", "ikj: ik kj -> ij", [a, b], [np.zeros_like(c)], FMA, [None])
        whole, turned, corner, alone = p.run()
        np.testing.assert_allclose(whole, c + a.astype(np.float64) @ b, atol=1e-4)
        np.testing.assert_array_equal(corner, whole[:2, :3])
        results += [whole, turned, c + alone]
    for result in results:
        np.testing.assert_array_equal(result, results[0])


def split_loops_pass_their_values_on():
    body = """%d = arith.subf %x0, %x1 : f32
      %square = arith.mulf %d, %d : f32
      %scaled = math.fma %square, %x0, %x1 : f32
      %shifted = arith.addf %scaled, %d : f32
      %t = math.tanh %shifted : f32
      %e = math.exp %t : f32
      %r = math.fma %e, %d, %y0 : f32
      linalg.yield %r : f32"""
    x, y = floats(75), floats(2101)
    d = x.astype(np.float64)[:, None] - y
    want = (np.exp(np.tanh(d * d * x[:, None] + y + d)) * d).sum(1)
    for cpu in host_cpus()[-2:]:
        p = Program(dynamic=True)
        for loops in ("ji", "ij"):
            p.tile(loops, f"{loops}: i j -> i", [x, y], [np.zeros_like(x)], body, [want], 1e-3)
        p.check(f"--cpu={cpu}", "--test-guard-pages=after")


def long_chains_interleave():
    x, y = floats(12, 83), floats(37, 12)
    body, total = "", "%x0"
    for k in range(12):
        body += f"%d{k} = arith.subf %x{k}, %x{12 + k} : f32\n"
        body += f"%s{k} = math.fma %d{k}, %d{k}, {total} : f32\n"
        total = f"%s{k}"
    body += f"%r = arith.minimumf %y0, {total} : f32\nlinalg.yield %r : f32"
    want = (x[0] + ((x.astype(np.float64) - y[:, :, None]) ** 2).sum(1)).min(0)
    p = Program(dynamic=True)
    spec = f"ji: {'i ' * 12} {'j ' * 12} -> i"
    p.tile("distances", spec, [*x, *y.T], [np.full(83, 999, np.float32)], body, [want], 1e-5)
    p.check("--test-guard-pages=after")


def stack_copies_are_whole():
    a, b = floats(19, 301), floats(19, 200)
    p = Program(dynamic=False)
    zeros = np.zeros((301, 200), np.float32)
    p.tile("copied", "kij: ki kj -> ij", [a, b], [zeros], FMA, [a.astype(np.float64).T @ b], 1e-5)
    for cpu in host_cpus():
        p.check(f"--cpu={cpu}", "--test-guard-pages=after")


def only_active_lanes_fail_checks():
    body = """%zero = arith.constant 0.0 : f32
      %positive = arith.cmpf ogt, %x0, %zero : f32
      cf.assert %positive, "not positive"
      linalg.yield %x0 : f32"""
    x = np.ones(21, np.float32)
    p = Program(dynamic=True)
    p.tile("check", "i: i -> i", [x], [np.zeros_like(x)], body, [x])
    p.check()
    x[20] = 0
    message = p.run()
    assert re.match(r"status 1: .*tiles.mlir:\d+:\d+:.* not positive", message), message


def shared_bytes(text, inputs):
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{index}.npy" for index in range(len(inputs))]
        for path, array in zip(paths, inputs, strict=True):
            np.save(path, array)
        command = ["unmat-run", "-", *paths, "--repeat=1"]
        printed = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    return int(printed.stdout.split()[-1])


def workspace_is_the_peak_of_live_buffers():
    """Each value is made from the first elements of a few earlier ones, and has its own size."""
    sizes = random.integers(1, 300, 24).tolist()
    sources = [sorted({int(random.integers(max(0, k - 6), k)), k - 1}) for k in range(1, 24)]
    lines = ["%zero = arith.constant 0 : index"]
    wants = [np.arange(sizes[0])]
    for k, (first, *_, second) in enumerate((pair * 2 for pair in sources), start=1):
        i = np.arange(sizes[k])
        wants.append(wants[first][i % sizes[first]] + wants[second][i % sizes[second]] + i)
        lines.append(f"""%empty{k} = tensor.empty(%n{k}) : !t
          %v{k} = scf.forall (%i) in (%n{k}) shared_outs(%out = %empty{k}) -> !t {{
            %at = arith.remui %i, %n{first} : index
            %x = tensor.extract %v{first}[%at] : !t
            %other = arith.remui %i, %n{second} : index
            %y = tensor.extract %v{second}[%other] : !t
            %position = arith.index_cast %i : index to i64
            %sum = arith.addi %x, %y : i64
            %value = arith.addi %sum, %position : i64
            %slot = tensor.extract_slice %out[%i] [1] [1] : !t to !one
            %filled = linalg.fill ins(%value : i64) outs(%slot : !one) -> !one
            scf.forall.in_parallel {{
              tensor.parallel_insert_slice %filled into %out[%i] [1] [1] : !one into !t
            }}
          }}""")
    extents = ", ".join(f"%n{k}: index" for k in range(24))
    text = "!t = tensor<?xi64>\n!one = tensor<1xi64>\n"
    text += f"func.func @main(%v0: !t, {extents}) -> !t {{\n" + "\n".join(lines)
    text += "\nreturn %v23 : !t\n}"
    inputs = [wants[0], *map(np.int64, sizes)]
    np.testing.assert_array_equal(run(text, inputs, 1, "--test-guard-pages=after")[0], wants[-1])

    last_use = {source: k for k, pair in enumerate(sources, start=1) for source in pair}
    live = [
        sum(-(-sizes[k] // 8) * 64 for k in range(1, 23) if k <= step <= last_use[k])
        for step in range(24)
    ]
    assert shared_bytes(text, inputs) == max(live)

    for size in (2**61, -1):
        inputs[5] = np.int64(size)
        assert "the size of this value overflows" in run(text, inputs, 1)


sums_have_the_same_bits_in_any_tile()
split_loops_pass_their_values_on()
long_chains_interleave()
stack_copies_are_whole()
only_active_lanes_fail_checks()
workspace_is_the_peak_of_live_buffers()
