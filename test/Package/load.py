# RUN: %pytest %s
"""unmat.load on NumPy arrays: sources, types, strides and errors."""

import ctypes
import itertools
import json
import struct
import subprocess
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import unmat
from commands import EXP_MATMUL
from numpy.lib.stride_tricks import sliding_window_view

RANDOM = np.random.default_rng(0)
GATHER = """
func.func @main(%x: tensor<?xf32>, %at: tensor<?xi64>) -> tensor<?xf32> {
  %r = unmat.gather %x, %at axis 0 : (tensor<?xf32>, tensor<?xi64>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}"""
TILE = """
func.func @main(%x: tensor<2xf32>, %n: index) -> (tensor<?xf32>, tensor<f32>) {
  %r = unmat.tile %x by [%n] : (tensor<2xf32>) -> tensor<?xf32>
  %s = unmat.reduce sum %x : (tensor<2xf32>) -> tensor<f32>
  return %r, %s : tensor<?xf32>, tensor<f32>
}"""
SUM = """
func.func @main(%x: tensor<?x?xf64>) -> tensor<f64> {
  %r = unmat.reduce sum %x : (tensor<?x?xf64>) -> tensor<f64>
  return %r : tensor<f64>
}"""


def load_identity(tensor):
    return unmat.load(f"func.func @main(%x: {tensor}) -> {tensor} {{ return %x : {tensor} }}")


def make_inputs(rows=40, columns=50):
    return [RANDOM.random(s, dtype=np.float32) for s in [(rows, 5), (5, columns), (columns, 2)]]


def check_exp_matmul(function, a, b, c):
    np.testing.assert_allclose(function(a, b, c), np.exp(a.astype("f8") @ b) @ c, rtol=2e-6)


def transform_example(*flags):
    return subprocess.check_output(["unmat-opt", EXP_MATMUL, *flags])


def test_sources():
    bytecode = transform_example("--emit-bytecode")
    for source in (EXP_MATMUL, str(EXP_MATMUL), EXP_MATMUL.read_text(), bytecode):
        check_exp_matmul(unmat.load(source), *make_inputs())
    with pytest.raises(FileNotFoundError, match="missing.mlir"):
        unmat.load("missing.mlir")


def test_new_sizes_reuse_the_code(tmp_path, monkeypatch):
    monkeypatch.setenv("UNMAT_CACHE_DIR", str(tmp_path))
    function = unmat.load(EXP_MATMUL)
    for rows in (40, 77, 300):
        check_exp_matmul(function, *make_inputs(rows))
    entries = [path.read_bytes() for path in tmp_path.glob("objects/*")]
    assert sum(b"\x7fELF" in entry for entry in entries) == 1


def test_indices_and_several_results():
    tiled, total = unmat.load(TILE)(np.float32([1, 2]), np.int32(3))
    assert tiled.tolist() == [1, 2] * 3 and total.shape == () and total == 3
    assert load_identity("tensor<f32>")(np.float32(2)) == 2


@pytest.mark.parametrize(
    "element, dtype",
    [
        ("i1", "?"),
        ("i8", "u1"),
        ("i64", "q"),
        ("f16", "f2"),
        ("f64", ">f8"),
        ("complex<f32>", "c8"),
    ],
)
def test_element_types(element, dtype):
    values = np.arange(40).astype(dtype)[::-2]
    assert load_identity(f"tensor<?x{element}>")(values).tolist() == values.tolist()


def list_views(shape):
    """Arrays of `shape` with every kind of stride."""
    base = RANDOM.random([2 * size + 1 for size in shape], dtype=np.float32)
    first, second, third = shape
    corner = base[:first, :second, :third]
    for axes in itertools.permutations(range(3)):
        yield corner.transpose(axes).copy().transpose(np.argsort(axes))
    yield corner
    yield base[1::2, 1::2, 1::2]
    yield corner.copy()[::-1, :, ::-1]
    yield np.asfortranarray(base)[:first, -2::-2, 1 : third + 1]
    yield np.broadcast_to(corner[:, :1].copy(), shape)
    yield np.broadcast_to(corner[:1, ::-1], shape)
    yield np.broadcast_to(np.float32(7), shape)
    yield sliding_window_view(base[:first, 0, 0, None] + np.arange(99, dtype="f4"), third, 1)[
        :, :second
    ]


@pytest.mark.parametrize("tensor, shape", [("?x?x?", (18, 19, 21)), ("3x?x2", (3, 1, 2))])
def test_strides(tensor, shape):
    identity = load_identity(f"tensor<{tensor}xf32>")
    for view in list_views(shape):
        np.testing.assert_array_equal(identity(view), view, strict=True)


def test_strides_of_several_inputs():
    a, b, c = make_inputs(80, 100)
    views = a[::-2], np.asfortranarray(b[:, :50]), np.broadcast_to(c[0], (50, 2))
    check_exp_matmul(unmat.load(EXP_MATMUL), *views)
    check_exp_matmul(unmat.load(transform_example("--unmat-stream")), *views)
    check_exp_matmul(unmat.load(transform_example("--unmat-to-linalg")), *views)
    check_exp_matmul(unmat.load(EXP_MATMUL), a[:0, ::-1], b, c)


def test_views_are_not_copied():
    total = unmat.load(SUM, budget="1MiB")
    square = np.ones((1000, 1000))
    views = [square.T, square[::-1, ::2], np.broadcast_to(square[0], (5000, 1000))]
    tracemalloc.start()
    sums = [total(view) for view in views]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sums == [view.size for view in views] and peak < 1 << 20


def test_unaligned_elements():
    records = np.zeros(20, dtype=[("tag", "u1"), ("value", "f4")])
    records["value"] = np.arange(20)
    assert load_identity("tensor<?xf32>")(records["value"]).tolist() == list(range(20))


class Foreign:
    """An array that speaks only the first version of DLPack."""

    def __init__(self, array, device=1):
        self.array, self.device = array, device

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self):
        return self.array.__dlpack__()


class Versioned(Foreign):
    """An array whose capsule has any name, and claims any version of DLPack."""

    def __init__(self, array, version, name=b"dltensor_versioned"):
        super().__init__(array)
        self.version, self.name = version, name

    def __dlpack__(self, max_version):
        api, address = ctypes.pythonapi, ctypes.c_void_p
        unwrap = ctypes.PYFUNCTYPE(address, ctypes.py_object, ctypes.c_char_p)
        wrap = ctypes.PYFUNCTYPE(ctypes.py_object, address, ctypes.c_char_p, address)
        self.plain = self.array.__dlpack__()
        tensor = unwrap(("PyCapsule_GetPointer", api))(self.plain, b"dltensor")
        header = struct.pack("II24x", *self.version)
        self.managed = ctypes.create_string_buffer(header + ctypes.string_at(tensor, 48))
        return wrap(("PyCapsule_New", api))(ctypes.addressof(self.managed), self.name, None)


def test_dlpack_of_a_later_minor_version():
    a, b, c = make_inputs()
    result = unmat.load(EXP_MATMUL)(Versioned(a, (1, 0)), Versioned(b, (1, 99)), c)
    np.testing.assert_allclose(result, np.exp(a.astype("f8") @ b) @ c, rtol=2e-6)


def test_dlpack():
    a, b, c = make_inputs()
    result = unmat.load(EXP_MATMUL)(Foreign(a[::2]), Foreign(np.asfortranarray(b)), Foreign(c))
    np.testing.assert_allclose(result, np.exp(a[::2].astype("f8") @ b) @ c, rtol=2e-6)


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda a, b, c: (a, b), "takes 3 inputs, but was given 2"),
        (lambda a, b, c: (a.astype("f8"), b, c), "wrong element type: input 1"),
        (lambda a, b, c: (a, b[0], c), "wrong rank: input 2"),
        (lambda a, b, c: (a, b[:4], c), "wrong shape: input 2"),
        (lambda a, b, c: (a, b, c[::2]), r"(?s)mlir:10:.*input 3 is tensor<25x2xf32>"),
        (lambda a, b, c: (a, b, c.tolist()), "input 3: a list is not a NumPy or DLPack array"),
        (lambda a, b, c: (a, b, c.astype(object)), "input 3: .* element type, object"),
        (lambda a, b, c: (a, b, np.ma.array(c)), "input 3: it is a masked array"),
        (lambda a, b, c: (Foreign(a, device=2), b, c), "input 1: it is not in the CPU's memory"),
        (lambda a, b, c: (Versioned(a, (2, 0)), b, c), "input 1: it uses DLPack 2, and unmat"),
        (lambda a, b, c: (Versioned(a, (1, 0), b"used_dltensor"), b, c), "input 1: .* no unused"),
    ],
)
def test_bad_inputs(change, message):
    with pytest.raises(unmat.InputError, match=message):
        unmat.load(EXP_MATMUL)(*change(*make_inputs()))


@pytest.mark.parametrize("count", [2.5, -1, 1 << 70, np.arange(2)])
def test_bad_indices(count):
    with pytest.raises(unmat.InputError):
        unmat.load(TILE)(np.float32([1, 2]), count)


@pytest.mark.parametrize(
    "option", [{"budget": "lots"}, {"cpu": "z80"}, {"strict": 2}, {"threads": 0}, {"progress": 1}]
)
def test_bad_options(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        unmat.load(EXP_MATMUL, **option)


def test_each_failure_has_its_class():
    with pytest.raises(unmat.ProgramError, match="<program>:1:"):
        unmat.load("func.func {")
    with pytest.raises(unmat.BudgetError, match="exp_matmul.mlir:"):
        unmat.load(EXP_MATMUL, budget=1)(*make_inputs())
    with pytest.raises(MemoryError, match="cannot allocate result 1"):
        unmat.load(TILE)(np.float32([1, 2]), 1 << 55)
    gather = unmat.load(GATHER)
    with pytest.raises(IndexError, match="<program>:3:.* out of range"):
        gather(np.float32([5, 6]), np.int64([0, 2]))
    assert gather(np.float32([5, 6]), np.int64([1, 0])).tolist() == [6, 5]


def test_workspace_that_cannot_be_allocated():
    stored = unmat.load("""
    func.func @main(%x: tensor<f32>, %n: index) -> tensor<f32> {
      %wide = unmat.stream tiles [64] -> tensor<?xf32> {
        %copies = unmat.map (i: %n) %x[] -> [i] : (tensor<f32>) -> tensor<?xf32> {
        ^bb0(%element: f32):
          unmat.yield %element : f32
        }
        unmat.yield %copies : tensor<?xf32>
      }
      %r = unmat.reduce sum %wide : (tensor<?xf32>) -> tensor<f32>
      return %r : tensor<f32>
    }""")
    with pytest.raises(unmat.OutOfMemoryError, match="cannot allocate a workspace"):
        stored(np.float32(2), 1 << 50)
    assert stored(np.float32(2), 100) == 200


def test_explain_takes_shapes_and_leaves_the_program_alone():
    function = unmat.load(EXP_MATMUL)
    assert "275 GB" in function.explain((1 << 20, 5), (5, 1 << 16), (1 << 16, 2))
    assert json.loads(function.explain(*make_inputs(), format="json"))["entry"] == "main"
    assert "<svg" in function.explain(format="svg")
    with pytest.raises(unmat.InputError, match="format"):
        function.explain(format="pdf")
    check_exp_matmul(function, *make_inputs())


def test_calls_from_several_threads():
    function = unmat.load(EXP_MATMUL, threads=2)
    cases = [make_inputs(500 + rows % 4, 300) for rows in range(40)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda inputs: check_exp_matmul(function, *inputs), cases))
