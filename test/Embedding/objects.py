# RUN: %pytest %s
"""unmat-compile --emit=object, and C programs that link what it writes."""

import platform
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from build_tree import BUILD, CACHE, ROOT
from commands import EXP_MATMUL, call, check_exp_matmul, fail, succeed, write_identity

ROWS = Path(__file__).parent / "Inputs/rows.mlir"
CALL_ROWS = ROWS.with_name("call_rows.c")
FLAGS = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-I.", f"-I{ROOT}/include"]
LIBRARIES = [f"-L{BUILD}/lib", "-lunmat-runtime", "-lstdc++", "-lm", "-pthread"]


def compile_object(program, output, *flags):
    succeed("unmat-compile", program, "--emit=object", "-o", output, *flags)


def link_command(*files):
    return [CACHE["CMAKE_C_COMPILER"], "-std=c99", *FLAGS, *files, *LIBRARIES, "-o", "app"]


def run_rows(*flags, program=ROWS):
    compile_object(program, "rows.o", *flags)
    succeed(*link_command(CALL_ROWS, "rows.o"))
    return dict(line.split(": ", 1) for line in succeed("./app").splitlines())


def test_results_and_refusals():
    name = 'a "b" ??) \\ {0} é.mlir'
    printed = run_rows(program=shutil.copy(ROWS, name))
    assert printed.pop("good") == printed.pop("after errors") == "5 6 1 2, 1, 531 642"
    assert {label: text.replace(name, "F") for label, text in printed.items()} == {
        "unprepared": "kind 1: F: error: the sizes of the results do not follow from those of "
        "the inputs; prepare the sizes after each change",
        "static": "kind 1: F: error: wrong size: input 1 must be [?, 2], but is [3, 3]",
        "negative": "kind 1: F: error: wrong size: input 1 must be [?, 2], but is [-3, 2]",
        "unequal": "kind 1: F:5:12: error: cannot multiply shapes [?] and [?, 2]: the summed "
        "extents ? and ? differ; the inputs' sizes are [3, 2], [2], [2], [], [4]",
        "count": "kind 1: F:4:12: error: the size ? is negative; the inputs' sizes are "
        "[3, 2], [-1], [2], [], [3]",
        "threads": "kind 1: unmat: error: the number of threads must be from 1 to 4096, but is -1",
        "no sizes": "kind 1: unmat: error: the address of the sizes is null",
        "no buffer": "kind 1: unmat: error: the address of input 1 is null",
        "no executor": "kind 1: unmat: error: the executor is null",
        "index": "kind 2: F:3:11: error: an index is out of range",
        "cancelled": "kind 5: F: error: the run was cancelled",
    }


def test_shapes_are_the_only_ones_accepted():
    printed = run_rows("--shapes=3x2,2,2,,3")
    assert printed["good"] == "5 6 1 2, 1, 531 642"
    assert printed["unequal"].endswith("input 5 must be [3], but is [4]")
    assert printed["count"].endswith("input 2 must be [2], but is [-1]")


def test_same_bits_as_the_jit():
    expected = check_exp_matmul(EXP_MATMUL)
    compile_object(EXP_MATMUL, "f.o", "--shapes=40x5,5x50,50x2")
    succeed(*link_command(ROWS.with_name("run_on_files.c"), "f.o"))
    inputs = b"".join(np.load(f"{name}.npy").tobytes() for name in "abc")
    assert call("./app", input=inputs).stdout == expected.tobytes()


def test_budget_is_checked_for_each_call():
    # Every row of the result reads all of the maxima, so they are stored.
    Path("maxima.mlir").write_text("""
      func.func @maxima(%x: tensor<?x900xf32>, %y: tensor<900xf32>) -> tensor<900x?xf32> {
        %maxima = unmat.reduce max %x axes [1] : (tensor<?x900xf32>) -> tensor<?xf32>
        %both = unmat.concat %maxima, %y axis 0 : (tensor<?xf32>, tensor<900xf32>) -> tensor<?xf32>
        %r = unmat.einsum "i,j" %y, %both : (tensor<900xf32>, tensor<?xf32>) -> tensor<900x?xf32>
        return %r : tensor<900x?xf32>
      }""")
    compile_object("maxima.mlir", "maxima.o", "--budget=1MiB")
    Path("app.c").write_text("""
      #include "maxima.h"
      int main(void) {
        maxima_sizes small = {.input1 = {64, 900}, .input2 = {900}}, large = small;
        large.input1[0] = 1 << 24;
        UnmatError error = maxima_prepare(&large);
        return !unmatErrorIsNull(maxima_prepare(&small)) || small.workspace_bytes > 1 << 20 ||
               unmatErrorIsNull(error) || unmatErrorGetKind(error) != UnmatErrorBudget;
      }\n""")
    succeed(*link_command("app.c", "maxima.o"))
    succeed("./app")


def test_objects_share_a_program_in_cxx():
    compile_object(write_identity("tensor<bf16>"), "first-one.o")
    compile_object(write_identity("tensor<?xcomplex<f64>>"), "b.o", "--name=second", "--header=c.h")
    Path("app.cpp").write_text("""
      #include "first-one.h"
      #include "c.h"
      int main() {
        first_one_sizes a{};
        second_sizes b{};
        b.input1[0] = 1;
        uint16_t x = 7, y = 0;
        double z[] = {1, 2}, w[2] = {};
        UnmatExecutor executor = unmatExecutorCreate(nullptr);
        return first_one_prepare(&a).ptr || first_one_run(executor, &a, &x, &y).ptr ||
               second_prepare(&b).ptr || second_run(executor, &b, z, w).ptr || y != 7 || w[1] != 2;
      }\n""")
    succeed(CACHE["CMAKE_CXX_COMPILER"], *FLAGS, "app.cpp", "first-one.o", "b.o", *LIBRARIES)
    succeed("./a.out")


def test_stale_header_does_not_link():
    compile_object(ROWS, "rows.o")
    compile_object(write_identity("tensor<2xf32>"), "rows.o", "--header=other.h", "--name=rows")
    assert re.search(rb"undefined.*rows_\w+_run", call(*link_command(CALL_ROWS, "rows.o")).stderr)


@pytest.mark.parametrize("cpu, machine", [("neoverse-n1", "AArch64"), ("znver4", "X86-64")])
def test_other_processor(cpu, machine):
    compile_object(write_identity("tensor<?xf32>"), "f.o", f"--cpu={cpu}")
    assert re.search(f"Machine:.*{machine}", succeed("llvm-readelf", "-h", "f.o"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs to link x86-64 code")
def test_processor_that_lacks_features():
    # No processor has both FMA4 and AVX-512.
    flags = Path("/proc/cpuinfo").read_text().split()
    cpu, feature = ("znver4", "avx512f") if "fma4" in flags else ("bdver4", "fma4")
    message = run_rows(f"--cpu={cpu}")["good"]
    assert f"this machine cannot run code for '{cpu}': it lacks" in message and feature in message


@pytest.mark.parametrize(
    "cpu, features",
    [("alderlake", "avx2 fma"), ("diamondrapids", "egpr ndd avx10.2"), ("neoverse-v2", "sve sve2")],
)
def test_header_names_implied_and_recent_features(cpu, features):
    compile_object(write_identity("tensor<?xf32>"), "f.o", f"--cpu={cpu}")
    required = re.search(f'"{cpu}", "(.*)"', Path("f.h").read_text())[1].split()
    assert set(features.split()) <= set(required)


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--emit=object"], "name the object file with -o"),
        (["--emit=object", "-o", "f.h"], "f.h"),
        (["--emit=object", "-o", "2f.o"], "'2f' cannot begin a name in C"),
        (["--emit=object", "-o", "f.o", "--name=a;b"], "'a;b' cannot begin a name in C"),
        (["--emit=object", "-o", "f.o", "--header=missing/f.h"], "missing/f.h"),
        (["--emit=object", "-o", "f.o", "--cpu=sm_80"], "for a GPU, emit ptx"),
        (["--emit=asm", "--name=f"], "--name: error: this flag needs --emit=object"),
    ],
)
def test_bad_flags(flags, message):
    assert message in fail("unmat-compile", EXP_MATMUL, *flags)
    assert not list(Path().iterdir())
