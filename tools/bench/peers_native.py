"""What needs no framework: the hand-written kernel, NumPy's BLAS and the machine's limits."""

import ctypes
import os
import shlex
import tempfile

import numpy as np
from catalog import HERE, Benchmark
from cell import Call, Settings
from inputs import Array
from runner import run


def load_c(name: str, settings: Settings) -> ctypes.CDLL:
    compiler = shlex.split(os.environ.get("CC", "cc"))
    flags = ["-O3", f"-march={settings.cpu}", "-ffp-contract=fast", "-fopenmp", "-shared", "-fPIC"]
    with tempfile.TemporaryDirectory(dir=settings.folder) as folder:
        source, library = HERE / "native" / f"{name}.c", f"{folder}/{name}.so"
        run([*compiler, *flags, source, "-lm", "-o", library], os.environ, settings.timeout)
        return ctypes.CDLL(library)


def handwritten(benchmark: Benchmark, arguments: list[Array], settings: Settings) -> Call:
    library = load_c("exp_matmul_call", settings)
    rows = len(arguments[0])
    result = np.empty((rows, 2), np.float32)

    def call() -> list[Array]:
        pointers = [ctypes.c_void_p(array.ctypes.data) for array in (*arguments, result)]
        library.exp_matmul(ctypes.c_long(rows), *pointers)
        return [result]

    return call


def factors(benchmark: Benchmark, arguments: list[Array]) -> list[Array]:
    """Views of a plain product's arguments, transposed as its workload says."""
    a, b = arguments
    return {"matmul": [a, b], "matmul_nt": [a, b.T], "matmul_tn": [a.T, b]}[benchmark.workload]


def numpy_matmul(benchmark: Benchmark, arguments: list[Array], settings: Settings) -> Call:
    a, b = factors(benchmark, arguments)
    result = np.empty((len(a), b.shape[1]), a.dtype)
    return lambda: [np.matmul(a, b, out=result)]


def peak_flops(settings: Settings) -> float:
    function = load_c("fma_peak", settings).peak_flops
    function.restype = ctypes.c_double
    return float(function(settings.threads))


def bandwidths(settings: Settings) -> list[tuple[int, float]]:
    """The bytes that the threads read in a second, for working sets from 64 KiB to 512 MiB."""
    function = load_c("bandwidth", settings).read_bandwidth
    function.restype, function.argtypes = ctypes.c_double, [ctypes.c_int, ctypes.c_long]
    sizes = [2**power for power in range(16, 30) if 2**power <= max(settings.memory, 2**16)]
    return [(size, float(function(settings.threads, size))) for size in sizes]
