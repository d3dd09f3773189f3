"""Runs functions with upstream's mlir-opt and mlir-runner, by the pipeline of the manual."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[4]
MANUAL = (ROOT / "docs/embedding.md").read_text()
PIPELINE, TOSA_PIPELINE = re.findall(r"--pass-pipeline='(.*?)'", MANUAL, re.DOTALL)[:2]
DTYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "i32": np.int32,
    "i64": np.int64,
    "f32": np.float32,
    "f64": np.float64,
}


def call(*command, text=None):
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, (
        f"{command[0]} failed with {done.returncode}:\n{done.stderr[:3000]}"
    )
    return done.stdout


def split_type(kind):
    *shape, element = kind.removeprefix("tensor<").removesuffix(">").split("x")
    return shape, element


def join_type(shape, element):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def write_call(name, arguments, arrays, results):
    """A function that prints the bits of each result of @name on `arrays`."""
    lines = [f"func.func @print_{name}() {{"]
    for n, (kind, array) in enumerate(zip(arguments, arrays, strict=True)):
        exact = join_type(array.shape, split_type(kind)[1])
        values = (
            str(array.tolist()).lower() if array.dtype == bool else f'"0x{array.tobytes().hex()}"'
        )
        lines += [
            f"%given{n} = arith.constant dense<{values}> : {exact}",
            f"%copy{n} = bufferization.alloc_tensor() copy(%given{n}) : {exact}",
            f"%a{n} = tensor.cast %copy{n} : {exact} to {kind}",
        ]
    names = ", ".join(f"%a{n}" for n in range(len(arrays)))
    signature = f"({', '.join(arguments)}) -> ({', '.join(results)})"
    lines.append(f"%r:{len(results)} = call @{name}({names}) : {signature}")
    for n, kind in enumerate(results):
        shape, element = split_type(kind)
        value, bits = f"%r#{n}", join_type(shape, "i64")
        widen = "bitcast" if element[0] == "f" else "extui" if element == "i1" else "extsi"
        if element == "f32":
            lines.append(f"%wide{n} = arith.extf {value} : {kind} to {join_type(shape, 'f64')}")
            value, kind = f"%wide{n}", join_type(shape, "f64")
        if element != "i64":
            lines.append(f"%bits{n} = arith.{widen} {value} : {kind} to {bits}")
            value = f"%bits{n}"
        lines += [
            f"%any{n} = tensor.cast {value} : {bits} to tensor<*xi64>",
            f"call @printMemrefI64(%any{n}) : (tensor<*xi64>) -> ()",
        ]
    return "\n".join([*lines, "return\n}\n"])


def execute(text, entry="main"):
    """What a module of upstream dialects prints."""
    if "tosa." in text:
        text = call("mlir-opt", f"--pass-pipeline={TOSA_PIPELINE}", text=text)
    lowered = call("mlir-opt", f"--pass-pipeline={PIPELINE}", text=text)
    folder = Path(os.path.realpath(shutil.which("mlir-runner"))).parents[1] / "lib"
    libraries = [next(folder.glob(f"libmlir_{kind}runner_utils.so*")) for kind in ("", "c_")]
    flags = [f"--shared-libs={library}" for library in libraries]
    return call("mlir-runner", "-e", entry, "--entry-point-result=void", *flags, text=lowered)


def run(text, calls, optimise=False):
    """The results of each (name, argument types, arrays, result types), in one list."""
    text += '\nfunc.func private @printMemrefI64(tensor<*xi64> {bufferization.access = "read"})\n'
    text += "".join(write_call(*each) for each in calls)
    body = "".join(f"call @print_{each[0]}() : () -> ()\n" for each in calls)
    text += f"func.func @print_all() {{\n{body}return\n}}\n"
    if optimise:
        text = call("unmat-opt", "--unmat-to-linalg", text=text)
    printed = execute(text, "print_all").split("Unranked Memref")[1:]
    arrays = []
    for part, kind in zip(printed, [kind for each in calls for kind in each[3]], strict=True):
        header, data = part.split("data =")
        shape = re.findall(r"\d+", re.search(r"sizes = \[(.*?)\]", header)[1])
        bits = np.array(re.findall(r"-?\d+", data), np.int64).reshape([*map(int, shape)])
        element = split_type(kind)[1]
        arrays.append(
            (bits.view(np.float64) if element[0] == "f" else bits).astype(DTYPES[element])
        )
    return arrays


if __name__ == "__main__":
    print(execute(sys.stdin.read()))
