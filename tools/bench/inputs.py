"""Each benchmark's inputs and float64 reference on disk, and the check of a result against them."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from catalog import FIELD_CASES, HERE, Benchmark
from numpy.typing import NDArray

Array = NDArray[Any]
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Inputs:
    folder: Path

    @staticmethod
    def recipe(benchmark: Benchmark) -> str:
        """Changes whenever the files would."""
        sources = [HERE / f"{name}.py" for name in ("core", "variants", "prepare", "inputs")]
        sources += FIELD_CASES if benchmark.group == "field" else []
        sources += [HERE / "specialists.py"] if benchmark.group == "specialists" else []
        sources += [HERE / "smooth.py"] if benchmark.group == "series" else []
        digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
        return json.dumps([benchmark.workload, benchmark.sizes, benchmark.by_rows, digest])

    def is_current(self, benchmark: Benchmark) -> bool:
        stamp = self.folder / "recipe.json"
        return stamp.exists() and stamp.read_text() == self.recipe(benchmark)

    def write(
        self,
        benchmark: Benchmark,
        arguments: list[Array],
        wanted: list[Array],
        rows: Array | None = None,
        tolerances: list[float] | None = None,
    ) -> None:
        """`wanted` holds the results, or only the given rows of them. Results with `tolerances`
        of their own are compared relative to their largest elements."""
        self.folder.mkdir(parents=True, exist_ok=True)
        for stale in self.folder.iterdir():
            stale.unlink()
        for prefix, arrays in (("argument", arguments), ("wanted", wanted)):
            for index, array in enumerate(arrays):
                np.save(self.folder / f"{prefix}{index}.npy", array)
        for name, optional in (("rows", rows), ("tolerances", tolerances)):
            if optional is not None:
                np.save(self.folder / f"{name}.npy", optional)
        (self.folder / "recipe.json").write_text(self.recipe(benchmark))

    def paths(self, prefix: str) -> list[Path]:
        return sorted(self.folder.glob(f"{prefix}*.npy"))

    def check(self, results: list[Array]) -> tuple[float, float]:
        """The error and the tolerance of the result that fares worst. See `distance`."""
        if self.paths("rows"):
            rows = np.load(self.paths("rows")[0])
            results = [result[rows] for result in results]
        arguments = (np.load(path, mmap_mode="r") for path in self.paths("argument"))
        cancels = any(argument.min() < 0 for argument in arguments)
        tolerances = [TOLERANCE] * len(results)
        if self.paths("tolerances"):
            cancels, tolerances = True, np.load(self.paths("tolerances")[0]).tolist()
        wanted = map(np.load, self.paths("wanted"))
        errors = [distance(*pair, cancels) for pair in zip(results, wanted, strict=True)]
        return max(zip(errors, tolerances, strict=True), key=lambda pair: pair[0] / pair[1])


def cotangent(shape: tuple[int, ...]) -> Array:
    """What every engine's backward pass starts from. Ones would hide a misplaced element."""
    return np.asarray(np.random.default_rng(1).uniform(0.5, 1.5, shape), np.float32)


def distance(got: Array, want: Array, cancels: bool) -> float:
    """The share of indices that differ, or the worst relative error. Where sums can cancel, an
    error is relative to the largest element instead of its own."""
    if got.shape != want.shape:
        return np.inf
    if want.dtype.kind != "f":
        return float(np.mean(got != want))
    scale = np.maximum(np.abs(want).max() if cancels else np.abs(want), 1e-30)
    worst = float(np.max(np.abs(got - want) / scale))
    return np.inf if np.isnan(worst) else worst
