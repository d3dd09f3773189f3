"""Traces functions and runs their graphs through the importer alone, with no backend around it."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from commands import call
from torch import fx
from torch.fx.experimental.proxy_tensor import make_fx
from unmat._torch.importer import import_region
from unmat._torch.rewrites.decompositions import decomposition_table

TOLERANCES = {
    torch.float64: 1e-12,
    torch.float32: 1e-5,
    torch.float16: 2e-3,
    torch.bfloat16: 1.6e-2,
}


class RunError(Exception):
    pass


def trace(function, inputs, symbolic=False):
    mode = "symbolic" if symbolic else "fake"
    return make_fx(function, decomposition_table(), tracing_mode=mode)(*inputs)


def is_size(node):
    return isinstance(node.meta.get("val"), (torch.SymInt, torch.SymFloat, int, float))


def ops_behind(outputs):
    """The nodes that compute `outputs`, in order, without the arithmetic on sizes."""
    found, pending = set(), list(outputs)
    while pending:
        node = pending.pop()
        if node not in found and node.op == "call_function" and not is_size(node):
            found.add(node)
            pending += node.all_input_nodes
    return sorted(found)


def import_outputs(outputs):
    nodes = ops_behind(outputs)
    read = {source for node in nodes for source in node.all_input_nodes}
    return import_region(nodes, sorted(read.difference(nodes)), outputs)


def save(path, argument):
    if isinstance(argument, int):
        return np.save(path, np.int64(argument))
    if argument.dtype == torch.bfloat16:
        return np.save(path, argument.view(torch.int16).numpy().view("V2"))
    return np.save(path, argument.numpy())


def load(path):
    array = np.load(path)
    return torch.from_numpy(array.view(np.int16) if array.dtype.kind == "V" else array)


def run(program, values):
    """The outputs of an imported program, given the value of each of its inputs."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "program.mlir").write_text(program.text)
        command = ["unmat-run", folder / "program.mlir", "--threads=1"]
        for place, argument in enumerate(program.arguments):
            command.append(folder / f"in{place}.npy")
            save(command[-1], argument.bind(values))
        count = len(program.results) + len(program.checksums)
        paths = [folder / f"out{place}.npy" for place in range(count)]
        outcome = call(*command, *(word for path in paths for word in ("-o", path)))
        if outcome.returncode:
            raise RunError(outcome.stderr.decode(errors="replace"))
        return [
            result.finish(load(path)) for result, path in zip(program.results, paths, strict=False)
        ]


def input_values(module, program, inputs):
    """The values of the program's inputs when the graph is called on `inputs`."""
    known = dict(zip(module.graph.find_nodes(op="placeholder"), inputs, strict=True))

    def evaluate(node):
        if node.op == "get_attr":
            return getattr(module, node.target)
        if node in known:
            return known[node]
        return node.target(*fx.map_arg(node.args, evaluate), **fx.map_arg(node.kwargs, evaluate))

    return [evaluate(node) for node in program.inputs]


def assert_agrees(got, want, scale=1.0):
    """Equal, to a few roundings of each element's size plus `scale`, the size of what cancels."""
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    tolerance = TOLERANCES.get(want.dtype.to_real(), 0)
    torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance * scale, equal_nan=True)


def assert_same_strides(got, want):
    """But for those that address nothing."""
    moving = [axis for axis, size in enumerate(want.shape) if size > 1 and want.numel()]
    assert [got.stride(axis) for axis in moving] == [want.stride(axis) for axis in moving]
