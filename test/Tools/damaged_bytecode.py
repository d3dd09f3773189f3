# RUN: %pytest %s
"""Bytecode with changed bytes is read or refused, and never harms the process that reads it."""

import random
import signal
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import unmat
from commands import EXP_MATMUL, call, fail, run_program, succeed, write_program

STORED = Path(__file__).parents[1] / "Compatibility/Inputs/version-1.mlirbc"
DAMAGED = "error: cannot read the bytecode: it is damaged"


def write_bytecode(program, *flags):
    outcome = call("unmat-opt", program, "--emit-bytecode", *flags)
    assert outcome.returncode == 0, outcome.stderr
    return outcome.stdout


def change(bytecode, position, value):
    return bytecode[:position] + bytes([value]) + bytecode[position + 1 :]


def with_huge_count(bytecode):
    """The count of dialects follows the producer's name, and its section's number and length.

    A first byte of zero says that a number takes the next eight bytes.
    """
    return change(bytecode, bytecode.index(b"\0") + 3, 0)


@pytest.mark.parametrize(
    "tool", [["unmat-opt"], ["unmat-compile", "--emit=plan"], ["unmat-run", "-o", "out.npy"]]
)
def test_tools_name_the_file(tool):
    Path("bad.mlirbc").write_bytes(with_huge_count(write_bytecode(EXP_MATMUL)))
    assert fail(*tool, "bad.mlirbc") == f"bad.mlirbc: {DAMAGED}\n"


def test_changed_bytes(capfd):
    bytecode = STORED.read_bytes()
    generator = random.Random(0)
    outcomes = Counter()
    for position in generator.sample(range(4, len(bytecode)), 150):
        value = generator.choice([0, 0x80, 0xFF, bytecode[position] ^ 2, generator.randrange(256)])
        try:
            unmat.load(change(bytecode, position, value), entry="reductions")
            outcomes["read"] += 1
        except unmat.ProgramError as error:
            outcomes["stopped" if DAMAGED in str(error) else "refused"] += 1
    assert len(outcomes) == 3, outcomes
    assert capfd.readouterr() == ("", "")


def test_cut_short():
    bytecode = write_bytecode(EXP_MATMUL)
    for length in range(4, len(bytecode), 50):
        with pytest.raises(unmat.ProgramError, match="cannot read the bytecode"):
            unmat.load(bytecode[:length])


def test_deep_nesting():
    text = "module attributes {a.b = " + "[" * 300 + "]" * 300 + "} {}"
    bytecode = call("mlir-opt", write_program(text), "--emit-bytecode").stdout
    with pytest.raises(unmat.ProgramError, match="nests more than 256 levels"):
        unmat.load(bytecode)


def test_constants_keep_their_bits():
    bits = np.random.default_rng(0).integers(1 << 32, size=200, dtype=np.uint32)
    bits[:4] = 0x7FA00001, 0x80000000, 1, 0xFF800000
    for values in (bits[:20], bits):
        tensor = f"tensor<{len(values)}xf32>"
        program = write_program(f"""func.func @main() -> {tensor} {{
          %r = arith.constant dense<"0x{values.tobytes().hex()}"> : {tensor}
          return %r : {tensor}
        }}""")
        result = run_program("-", input=write_bytecode(program))
        assert result.tobytes() == values.tobytes()


def test_constant_that_many_ops_share():
    # Written out at each op, it would take a gigabyte.
    values = np.arange(1 << 15, dtype=np.int32)
    tensor = f"tensor<{len(values)}xi32>"
    constants = "".join(f"%c{number} = arith.constant #values\n" for number in range(4000))
    program = write_program(f"""#values = dense<"0x{values.tobytes().hex()}"> : {tensor}
      func.func @main() -> {tensor} {{ {constants} return %c7 : {tensor} }}""")
    np.testing.assert_array_equal(unmat.load(write_bytecode(program))(), values)


def test_all_that_a_file_holds_survives():
    program = write_program("""
      "other.op"() <{a = 1}> {b = dense_resource<blob> : tensor<2xi32>, c = dense<[1, 2, 3]> :
        tensor<3xi8>} : () -> () loc("name"("model.py":3:4))
      {-# dialect_resources: {builtin: {blob: "0x040000000100000002000000"}},
          external_resources: {tool: {setting: "kept"}} #-}""")
    flags = ["--allow-unregistered-dialect", "--mlir-print-debuginfo"]
    Path("whole.mlirbc").write_bytes(write_bytecode(program, *flags))
    expected = succeed("unmat-opt", program, *flags)
    assert all(part in expected for part in ("0x0400", "kept", "model.py"))
    # Flags that shorten text must not reach the text that the bytecode passes through.
    shortening = ["--mlir-elide-elementsattrs-if-larger=1", "--mlir-print-local-scope"]
    Path("again.mlirbc").write_bytes(write_bytecode("whole.mlirbc", *flags, *shortening))
    assert succeed("unmat-opt", "again.mlirbc", *flags) == expected


@pytest.mark.parametrize("ignored", [False, True])
def test_host_sees_no_child(ignored):
    bytecode, seen = write_bytecode(EXP_MATMUL), []
    handler = signal.SIG_IGN if ignored else lambda *_: seen.append("a signal")
    before = signal.signal(signal.SIGCHLD, handler)
    try:
        unmat.load(bytecode)
        with pytest.raises(unmat.ProgramError, match=DAMAGED):
            unmat.load(with_huge_count(bytecode))
    finally:
        signal.signal(signal.SIGCHLD, before)
    assert not seen


def test_other_threads_hold_locks():
    # With one arena, a copy of the process often starts while another thread has malloc's lock.
    Path("good.mlirbc").write_bytes(write_bytecode(EXP_MATMUL))
    script = """if True:
        import ctypes, threading, unmat
        def hold_lock():
            while True:
                ctypes.CDLL(None).malloc_trim(0)
        threading.Thread(target=hold_lock, daemon=True).start()
        for _ in range(10):
            unmat.load("good.mlirbc")
    """
    succeed("env", "MALLOC_ARENA_MAX=1", sys.executable, "-c", script)
