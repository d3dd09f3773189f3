# RUN: %pytest %s
"""The emulator runs right kernels as the PTX manual says, and fails each kind of broken one."""

import re

import numpy as np
import pytest
from commands import fail, run_program, save_inputs
from launches import EMULATED, write_launch, write_reversal

X = np.arange(64, dtype=np.float32) + 1
ORDERS = [f"--test-order={seed}" for seed in range(3)]


def run(program, *arrays, flags=()):
    return run_program(program, *save_inputs(*arrays), EMULATED, *flags)


def refuse(program, *arrays, flags=()):
    return fail("unmat-run", program, *save_inputs(*arrays), EMULATED, *flags, "-o", "out.npy")


def pointer(name, buffer, shape, element, index, space=""):
    """The address of an element of a global buffer, or of shared memory if `space` is <3>."""
    return f"""%{name}0 = builtin.unrealized_conversion_cast {buffer} : {shape} to !llvm.ptr{space}
        %{name}1 = arith.index_cast {index} : index to i64
        %{name} = llvm.getelementptr %{name}0[%{name}1]
            : (!llvm.ptr{space}, i64) -> !llvm.ptr{space}, {element}"""


@pytest.mark.parametrize("order", ORDERS)
def test_a_missing_barrier_fails_in_every_order(order):
    assert (run(write_reversal(), X, flags=[order]) == X[::-1]).all()
    broken = write_reversal(barrier="")
    assert "of shared memory, which thread" in refuse(broken, X, flags=[order])


def test_poison_and_orders_show_a_missing_barrier_by_themselves():
    broken = write_reversal(barrier="")
    poisoned = [np.isnan(run(broken, X, flags=[o, "--test-ignore-races"])) for o in ORDERS]
    assert [mask.sum() for mask in poisoned] == [32] * 3
    assert (poisoned[0] == ~poisoned[1]).all()


def test_a_warp_barrier_orders_only_its_warp():
    sync = "%all = arith.constant -1 : i32\n nvvm.bar.warp.sync %all : i32"
    assert "no barrier in between" in refuse(write_reversal(barrier=sync), X)
    within = f"""%v = memref.load %x0[%t] : memref<64xf32>
        memref.store %v, %s[%t] : SHARED
        {sync}
        %other = arith.xori %t, %c1 : index
        %w = memref.load %s[%other] : SHARED
        memref.store %w, %out[%t] : memref<64xf32>"""
    program = write_launch(within, ["64xf32"], "64xf32", shared="64xf32")
    assert (run(program, X) == X[np.arange(64) ^ 1]).all()


def test_races_are_told_apart_byte_by_byte():
    body = """%v = arith.index_cast %t : index to i8
        memref.store %v, %s[%t] : SHARED
        %w = LOAD
        memref.store %w, %out[%t] : memref<64xi8>"""
    own = body.replace("LOAD", "memref.load %s[%t] : SHARED")
    assert (run(write_launch(own, [], "64xi8", shared="64xi8")) == np.arange(64)).all()
    other = body.replace("LOAD", "memref.load %s[%c0] : SHARED")
    message = refuse(write_launch(other, [], "64xi8", shared="64xi8"))
    assert "thread 1 reads byte 0 of shared memory, which thread 0 wrote" in message


def write_count(offset):
    """Every thread of three blocks adds its number to one word, `offset` past the result's."""
    body = f"""%v = arith.index_cast %t : index to i32
        %start = builtin.unrealized_conversion_cast %out : memref<i32> to !llvm.ptr
        %word = llvm.getelementptr %start[{offset}] : (!llvm.ptr) -> !llvm.ptr, i32
        %old = llvm.atomicrmw add %word, %v syncscope("device") monotonic : !llvm.ptr, i32"""
    return write_launch(body, [], "i32", blocks=3)


def test_an_atomic_update_is_checked_as_a_store():
    # The result starts as poison, which is -1.
    assert run(write_count(0)) == 3 * sum(range(64)) - 1
    assert "writes 4 bytes outside every buffer" in refuse(write_count(1))


def write_exchange(first, second, **grid):
    """Threads do `first` and `second`, with `%own` and `%other` for a word of the result each."""
    body = f"""%own = arith.addi %t, %c0 : index
        %other = arith.xori %t, %c32 : index
        %one = arith.constant 1 : i32
        %number = arith.index_cast %b : index to i32
        {first}
        {second}"""
    return write_launch(body, [], "64xi32", **grid)


STORE = "memref.store %one, %out[%own] : memref<64xi32>"
INCREMENT = """%old = memref.load %out[%other] : memref<64xi32>
        %new = arith.addi %old, %one : i32
        memref.store %new, %out[%other] : memref<64xi32>"""
ADD = f"""{pointer("word", "%out", "memref<64xi32>", "i32", "%other")}
        %before = llvm.atomicrmw add %word, %one syncscope("device") monotonic : !llvm.ptr, i32"""


@pytest.mark.parametrize("order", ORDERS)
def test_a_lost_update_of_global_memory_fails_though_the_result_is_right(order):
    program = write_exchange(INCREMENT, "", blocks=2)
    assert (run(program, flags=[order, "--test-ignore-races"]) == 1).all()
    assert re.search(
        r"global memory, which thread \d+ of block . wrote", refuse(program, flags=[order])
    )


@pytest.mark.parametrize("update", [INCREMENT, ADD], ids=["plain", "atomic"])
def test_a_barrier_orders_global_memory_only_within_its_block(update):
    ordered = f"gpu.barrier\n{update}"
    assert (run(write_exchange(STORE, ordered)) == 2).all()
    message = refuse(write_exchange(STORE, update))
    assert re.search(r"global memory, which thread \d+ .* with no barrier in between", message)
    assert " of block 0 " in refuse(write_exchange(STORE, ordered, blocks=2))


def test_blocks_race_across_the_launches_of_one_grid():
    # A launch has five blocks, so that the two which write are in different ones.
    ends = """%six = arith.constant 6 : index
        %rest = arith.remui %b, %six : index
        %is_end = arith.cmpi eq, %rest, %c0 : index"""
    same = f"scf.if %is_end {{ {STORE} }}"
    assert (run(write_exchange(ends, same, blocks=7)) == 1).all()
    message = refuse(write_exchange(ends, same.replace("%one", "%number"), blocks=7))
    assert "block 6, thread" in message and "of block 0 wrote" in message


BROKEN = {
    "writes byte 4 of shared memory, which thread 0 read": """
        %other = arith.xori %t, %c1 : index
        %v = memref.load %x0[%t] : memref<64xf32>
        memref.store %v, %s[%t] : SHARED
        gpu.barrier
        %w = memref.load %s[%other] : SHARED
        memref.store %w, %out[%t] : memref<64xf32>
        %first = arith.cmpi eq, %t, %c1 : index
        scf.if %first { memref.store %w, %s[%t] : SHARED }""",
    "thread 63 reads 4 bytes outside every buffer": """
        %next = arith.addi %t, %c1 : index
        %v = memref.load %x0[%next] : memref<64xf32>
        memref.store %v, %out[%t] : memref<64xf32>""",
    "writes 4 bytes outside every buffer that it may write": """
        %v = arith.constant 1.0 : f32
        memref.store %v, %x0[%t] : memref<64xf32>""",
    "writes 4 bytes at 1024 of the 1024 in shared memory": """
        %far = arith.muli %t, %c8 : index
        %v = memref.load %x0[%t] : memref<64xf32>
        memref.store %v, %s[%far] : SHARED""",
    "thread 1 uses an address that is not a multiple of 16": """
        %v = vector.load %x0[%t] {alignment = 16} : memref<64xf32>, vector<4xf32>
        vector.store %v, %out[%c0] : memref<64xf32>, vector<4xf32>""",
    "waits at shfl.sync.bfly.f32p for lanes that never come": """
        %v = memref.load %x0[%t] : memref<64xf32>
        %low = arith.cmpi ult, %t, %c8 : index
        %one = arith.constant 1 : i32
        %width = arith.constant 32 : i32
        scf.if %low {
          %w, %valid = gpu.shuffle xor %v, %one, %width : f32
          %kept = arith.select %valid, %w, %v : f32
          memref.store %kept, %out[%t] : memref<64xf32>
        }
        gpu.barrier""",
}


@pytest.mark.parametrize("message", BROKEN)
def test_broken_kernel(message):
    assert message in refuse(
        write_launch(BROKEN[message], ["64xf32"], "64xf32", shared="64xf32"), X
    )


def test_shuffles():
    lane = np.arange(64) % 32
    sources = {
        "xor": lane ^ 3,
        "up": np.where(lane >= 3, lane - 3, lane),
        "down": np.where(lane < 29, lane + 3, lane),
        "idx": lane * 0 + 3,
    }
    body = """%v = memref.load %x0[%t] : memref<64xf32>
        %three = arith.constant 3 : i32
        %width = arith.constant 32 : i32"""
    for row, mode in enumerate(sources):
        body += f"""
        %{mode}, %valid{row} = gpu.shuffle {mode} %v, %three, %width : f32
        memref.store %{mode}, %out[%c{row}, %t] : memref<4x64xf32>"""
    expected = [X[np.arange(64) - lane + source] for source in sources.values()]
    assert (run(write_launch(body, ["64xf32"], "4x64xf32"), X) == expected).all()


def test_a_long_grid_is_split_into_launches():
    body = """%id = arith.muli %b, %gx : index
        %sum = arith.addi %id, %t : index
        memref.store %sum, %out[%b, %t] : memref<23x40xindex>"""
    result = run(write_launch(body, [], "23x40xindex", threads=40, blocks=23))
    assert (result == 23 * np.arange(23)[:, None] + np.arange(40)).all()


def write_async_copy(after):
    """Each thread copies four floats, or zeros from thread 8 on, and reads its own back."""
    body = f"""%first = arith.muli %t, %c4 : index
        {pointer("from", "%x0", "memref<64xf32>", "f32", "%first")}
        {pointer("to", "%s", "SHARED", "f32", "%first", "<3>")}
        %global = llvm.addrspacecast %from : !llvm.ptr to !llvm.ptr<1>
        %low = arith.cmpi ult, %t, %c8 : index
        %size = arith.select %low, %c16, %c0 : index
        %size32 = arith.index_cast %size : index to i32
        nvvm.cp.async.shared.global %to, %global, 16, cache = cg, %size32
            : !llvm.ptr<3>, !llvm.ptr<1>, i32
        nvvm.cp.async.commit.group
        {after}
        %v = vector.load %s[%first] : SHARED, vector<4xf32>
        vector.store %v, %out[%first] : memref<64xf32>, vector<4xf32>"""
    return write_launch(body, ["64xf32"], "64xf32", threads=16, shared="64xf32")


def test_an_async_copy_lands_only_when_it_is_awaited():
    assert (run(write_async_copy("nvvm.cp.async.wait.group 0"), X) == X * (X <= 32)).all()
    assert np.isnan(run(write_async_copy("nvvm.cp.async.wait.group 1"), X)).all()


@pytest.mark.parametrize("layout", ["row", "col"])
def test_ldmatrix(layout):
    registers = "!llvm.struct<(i32, i32, i32, i32)>"
    body = f"""%row = arith.muli %t, %c8 : index
        %v = vector.load %x0[%row] : memref<256xi16>, vector<8xi16>
        vector.store %v, %s[%row] : SHARED, vector<8xi16>
        gpu.barrier
        {pointer("from", "%s", "SHARED", "i16", "%row", "<3>")}
        %all = nvvm.ldmatrix %from {{num = 4 : i32, layout = #nvvm.mma_layout<{layout}>,
            shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>,
            eltType = #nvvm.ld_st_matrix_elt_type<b16>}} : (!llvm.ptr<3>) -> {registers}"""
    for n in range(4):
        body += f"""
        %r{n} = llvm.extractvalue %all[{n}] : {registers}
        memref.store %r{n}, %out[%c{n}, %t] : memref<4x32xi32>"""
    matrices = np.arange(256, dtype=np.int16).reshape(4, 8, 8)
    program = write_launch(body, ["256xi16"], "4x32xi32", threads=32, shared="256xi16")
    # Read lane by lane, the fragments of a matrix are its elements in row-major order.
    result = run(program, matrices.ravel()).view(np.int16).reshape(4, 8, 8)
    assert (result == (matrices if layout == "row" else matrices.swapaxes(1, 2))).all()


def fragments(matrix, lane_strides, value_strides):
    """For each lane, its elements of `matrix`, by the strides of CUTLASS's `MMA_Traits`.

    Those count in column-major order, over the bits of a value's number and over the two parts of
    a lane's number. The emulator is written from the PTX manual's formulas instead.
    """
    lane, value = np.arange(32)[:, None], np.arange(2 ** len(value_strides))
    index = lane % 4 * lane_strides[0] + lane // 4 * lane_strides[1]
    index = index + sum((value >> bit & 1) * stride for bit, stride in enumerate(value_strides))
    return np.ascontiguousarray(matrix.ravel(order="F")[index])


NARROW = (16, ((32, 1), (16, 8, 128)), ((16, 1), (8, 64)))
PRODUCTS = {"f16": NARROW, "bf16": NARROW, "tf32": (8, ((16, 1), (8, 64)), ((8, 1), (32,)))}
ACCUMULATOR = ((32, 1), (16, 8))
ENCODINGS = {
    "f16": lambda x: x.astype(np.float16),
    "bf16": lambda x: (x.view(np.uint32) >> 16).astype(np.uint16),
    "tf32": lambda x: x.view(np.uint32) | 0x1FFF,
}


def run_mma(element, a, b, c):
    """The fragments of `a @ b.T + c`."""
    depth, a_layout, b_layout = PRODUCTS[element]
    words = [
        ENCODINGS[element](fragments(a, *a_layout)),
        ENCODINGS[element](fragments(b, *b_layout)),
    ]
    register = "vector<2xf16>" if element == "f16" else "i32"
    results = "!llvm.struct<(f32, f32, f32, f32)>"
    body = ""
    for name, source, count in [("fa", 0, 4), ("fb", 1, 2)]:
        for n in range(count):
            body += f"""
        %{name}w{n} = memref.load %x{source}[%t, %c{n}] : memref<32x{count}xi32>
        %{name}{n} = llvm.bitcast %{name}w{n} : i32 to {register}"""
    for n in range(4):
        body += f"\n %fc{n} = memref.load %x2[%t, %c{n}] : memref<32x4xf32>"
    body += f"""
        %d = nvvm.mma.sync A[%fa0, %fa1, %fa2, %fa3] B[%fb0, %fb1] C[%fc0, %fc1, %fc2, %fc3]
            {{layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>,
             multiplicandAPtxType = #nvvm.mma_type<{element}>,
             multiplicandBPtxType = #nvvm.mma_type<{element}>,
             shape = #nvvm.shape<m = 16, n = 8, k = {depth}>}}
            : ({register}, {register}, f32) -> {results}"""
    for n in range(4):
        body += f"""
        %d{n} = llvm.extractvalue %d[{n}] : {results}
        memref.store %d{n}, %out[%t, %c{n}] : memref<32x4xf32>"""
    program = write_launch(body, ["32x4xi32", "32x2xi32", "32x4xf32"], "32x4xf32", threads=32)
    return run(program, *(w.view(np.int32) for w in words), fragments(c, *ACCUMULATOR))


@pytest.mark.parametrize("element", PRODUCTS)
def test_mma_has_the_layouts_of_cutlass(element):
    depth, generator = PRODUCTS[element][0], np.random.default_rng(0)
    shapes = [(16, depth), (8, depth), (16, 8)]
    a, b, c = (generator.integers(-9, 9, shape).astype(np.float32) for shape in shapes)
    assert (run_mma(element, a, b, c) == fragments(a @ b.T + c, *ACCUMULATOR)).all()


@pytest.mark.parametrize("element", PRODUCTS)
def test_mma_truncates(element):
    depth = PRODUCTS[element][0]
    half = depth // 2
    # An f32 from 2^24 on is even. Each case is a start, some terms by position, and their sum.
    top = 2.0**24
    cases = [
        (top, dict.fromkeys(range(depth), 0.75), top),  # A term is cut off at a unit of 1.
        (top, {0: 1, 1: 1}, top + 2),  # That is one bit more than the result has.
        (top, {0: 1, half: 1}, top),  # Each half of the terms gives an f32 of its own.
        (top, {0: 3}, top + 2),  # That f32 is rounded towards zero,
        (-top, {0: -3}, -top - 2),  # and not downwards.
        (top, {0: -0.75}, top),
        (1, {0: np.inf}, np.inf),
        (np.inf, {half: -np.inf}, np.nan),
    ]
    a, c, sums = (np.zeros((16, columns), np.float32) for columns in (depth, 8, 8))
    for row, (start, terms, total) in enumerate(cases):
        a[row, list(terms)], c[row], sums[row] = list(terms.values()), start, total
    got = run_mma(element, a, np.ones((8, depth), np.float32), c)
    np.testing.assert_array_equal(got, fragments(sums, *ACCUMULATOR))


def test_an_mma_between_two_guards_is_not_copied_into_their_branches():
    results = "!llvm.struct<(f32, f32, f32, f32)>"
    body = f"""%zero = arith.constant 0.0 : f32
        %ones = arith.constant 0x3F803F80 : i32
        %is_low = arith.cmpi ult, %t, %c16 : index
        memref.store %zero, %out[%t] : memref<32xf32>
        %sum = scf.if %is_low -> f32 {{
          %v = memref.load %x0[%t] : memref<16xf32>
          scf.yield %v : f32
        }} else {{
          scf.yield %zero : f32
        }}
        %d = nvvm.mma.sync A[%ones, %ones, %ones, %ones] B[%ones, %ones] C[%sum, %sum, %sum, %sum]
            {{layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>,
             multiplicandAPtxType = #nvvm.mma_type<bf16>,
             multiplicandBPtxType = #nvvm.mma_type<bf16>,
             shape = #nvvm.shape<m = 16, n = 8, k = 16>}} : (i32, i32, f32) -> {results}
        scf.if %is_low {{
          %first = llvm.extractvalue %d[0] : {results}
          memref.store %first, %out[%t] : memref<32xf32>
        }}"""
    result = run(write_launch(body, ["16xf32"], "32xf32", threads=32), X[:16])
    assert result.tolist() == [*(X[:16] + 16), *[0] * 16]
