"""What the tasks share. The bundle has the checkout's layout, so both find the same files."""

import contextlib
import importlib
import runpy
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch

ROOT = Path(__file__).resolve().parents[2]
TORCH_CASES = ROOT / "tools/torch-cases"
sys.path.append(str(TORCH_CASES))
CHECK = runpy.run_path(str(TORCH_CASES / "check.py"))
cuda = importlib.import_module("unmat._torch.runtime.cuda")
options: Any = importlib.import_module("unmat._torch.options")
backend = importlib.import_module("unmat._torch.backend").backend

#: The second half of a timing, which has the GPU to itself.
Measurement = Callable[[], dict[str, Any]]
#: It is given the device, and returns a note with any figures, or a measurement that gives them.
Task = Callable[[torch.device], dict[str, Any] | Measurement | None]


class SkippedError(Exception):
    """The task cannot run here, for this reason."""


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)


def compile_with_unmat(function: Callable[..., Any]) -> Any:
    return torch.compile(function, backend=backend, dynamic=False)


@contextlib.contextmanager
def counted_regions() -> Iterator[list[Any]]:
    """Lists the calls that reach the GPU, and fails if any region falls back to PyTorch."""
    calls: list[object] = []
    run = cuda.Gpu.run

    def counting(gpu: object, call: object, *rest: object) -> None:
        calls.append(call)
        run(gpu, call, *rest)

    with mock.patch.object(cuda.Gpu, "run", counting), warnings.catch_warnings():
        warnings.filterwarnings("error", message="unmat: .*eager PyTorch")
        yield calls


def compare(function: Callable[..., Any], arguments: list[Any], has_gradients: bool) -> str:
    """Requires results and gradients about as close to float64 as eager's are."""
    step, distance = CHECK["step"], CHECK["distance"]
    with counted_regions() as calls:
        got = step(compile_with_unmat(function), arguments, has_gradients)
    require(calls, "nothing ran through unmat")
    plain = step(function, arguments, has_gradients)
    exact = step(function, list(map(CHECK["widen"], arguments)), has_gradients)
    worst = 0.0
    for position, (ours, eager, truth) in enumerate(zip(got, plain, exact, strict=True)):
        like = (ours.shape, ours.dtype, ours.device) == (eager.shape, eager.dtype, eager.device)
        require(like, f"result {position} is {ours.dtype} {ours.shape} on {ours.device}")
        error = distance(ours, truth)
        bound = max(CHECK["TOLERANCE"], 4 * distance(eager, truth))
        require(error <= bound, f"result {position} is off by {error:.1e}, over {bound:.1e}")
        worst = max(worst, error)
    return f"error {worst:.1e} in {len(got)} results, from {len(calls)} regions"
