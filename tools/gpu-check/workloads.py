"""The values and the times of the benchmark's workloads, and the values of the field cases."""

import functools
import runpy
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import torch
from common import (
    CHECK,
    ROOT,
    SkippedError,
    Task,
    compare,
    compile_with_unmat,
    counted_regions,
    options,
    require,
)
from report import ENGINES, FOUNDING

CORE = runpy.run_path(str(ROOT / "tools/bench/core.py"))["WORKLOADS"]
FIELD = runpy.run_path(str(ROOT / "test/python/Inputs/field.py"))["CASES"]

#: The shapes of each workload's arguments at a size that the emulator can run, with ragged tiles.
SMALL = {
    "exp_matmul": "301x5 5x203 203x2",
    "diag_scale": "2x19x40 40x40 2x40x24",
    "tiny_bmm": "67x10x3x4 10x4x5",
    "left_broadcast": "37x37 5x37x37",
    "shared_keys": "2x6x4x32 2x1x131x32",
    "bilinear": "131x1x40 40x40 131x40x1",
    "chain": "67x24 24x131 131x131 131x8",
    "tiled_weights": "133x72 7x72",
    "repeated_encoding": "3x72 3x67x16 88x40 40x4",
    "gaussian_matvec": "301x3 203x3 203x1",
    "nearest_centroid": "301x16 67x16",
    "sinkhorn_step": "301x3 203x3 203",
    "attention": "1x2x131x64 1x2x150x64 1x2x150x64",
    "linear_cross_entropy": "67x40 203x40 67",
}
NARROW = {"attention_f16": torch.float16, "attention_bf16": torch.bfloat16}
#: What a timed result may differ by from the expert's, relative to its largest element.
TOLERANCES = {torch.float16: 2e-2, torch.bfloat16: 1e-1}
TIMED_SECONDS = 0.3


def make(name: str, device: torch.device, is_small: bool) -> Any:
    """`name` is a workload, or one of those in another type or size."""
    torch.manual_seed(0)
    base = "attention" if name in NARROW else name.removesuffix("_full")
    base = base if base in CORE else f"{base}_train"
    with device:
        if not is_small:
            work = CORE[base](1024**2) if name == FOUNDING else CORE[base]()
            arguments = [a.detach() for a in work.args]
        else:
            texts = SMALL[base.removesuffix("_train")].split()
            shapes = [list(map(int, text.split("x"))) for text in texts]
            work = CORE[base](301 if base != "repeated_encoding" else 67)
            parts = zip(work.args, shapes, strict=True)
            arguments = [a.detach()[tuple(map(slice, shape))].clone() for a, shape in parts]
            # The only integers are classes.
            arguments = [a if a.is_floating_point() else a % shapes[1][0] for a in arguments]
    return replace(work, args=[a.to(NARROW.get(name, a.dtype)) for a in arguments])


def check_workload(name: str, device: torch.device) -> dict[str, Any]:
    # At these sizes, much would be left to eager.
    options.take_everything = True
    work = make(name, device, is_small=True)
    return {"note": compare(work.plain, work.args, has_gradients=True)}


def check_field_case(name: str, device: torch.device) -> dict[str, Any]:
    options.take_everything = True
    torch.manual_seed(0)
    with device:
        function, arguments = FIELD[name].make(37 if device.type == "cpu" else 203)
    try:
        function(*arguments)
    except (RuntimeError, TypeError) as error:
        raise SkippedError(f"eager fails: {error}") from error
    return {"note": compare(function, list(arguments), FIELD[name].grad)}


def make_step(function: Callable[..., Any], work: Any) -> Callable[[], list[Any]]:
    """Draws no cotangent, so that only the workload is timed."""
    arguments = [a.requires_grad_(work.train and a.is_floating_point()) for a in work.args]
    leaves = [a for a in arguments if a.requires_grad]

    def step() -> list[Any]:
        result = function(*arguments)
        gradients = torch.autograd.grad(result, leaves, result.detach()) if leaves else ()
        return [result.detach(), *gradients]

    return step


def time_call(step: Callable[[], object], device: torch.device, repeats: int = 1) -> float:
    synchronize = torch.get_device_module(device).synchronize
    synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        step()
    synchronize()
    return (time.perf_counter() - start) / repeats


def measure(step: Callable[[], object], device: torch.device) -> dict[str, Any]:
    """The median of five batches of calls, and the most that a call allocates."""
    first = time_call(step, device)
    if device.type == "cpu":
        return {"first_seconds": first, "seconds": time_call(step, device), "peak_bytes": 0}
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    once = time_call(step, device)
    peak = torch.cuda.max_memory_allocated() - before
    repeats = max(int(TIMED_SECONDS / 5 / once), 1)
    times = [time_call(step, device, repeats) for _ in range(5 if once < 1 else 1)]
    return {"first_seconds": first, "seconds": statistics.median(times), "peak_bytes": peak}


def time_workload(name: str, engine: str, device: torch.device) -> dict[str, Any]:
    work = make(name, device, is_small=device.type == "cpu")
    expert = make_step(work.expert, work)
    if engine != "unmat":
        peers = {"eager": work.plain, "expert": work.expert}
        function = peers.get(engine) or torch.compile(work.plain, dynamic=False)
        try:
            return measure(make_step(function, work), device)
        except Exception as error:  # A peer that runs out of memory or lacks a compiler.
            raise SkippedError(f"{type(error).__name__}: {str(error)[:200]}") from error
    # At the rehearsal's sizes, much would be left to eager.
    options.take_everything = device.type == "cpu"
    step = make_step(compile_with_unmat(work.plain), work)
    with counted_regions():
        first = time_call(step, device)
    figures = measure(step, device) | {"first_seconds": first}
    with counted_regions() as calls:
        results = step()
    for position, (got, wanted) in enumerate(zip(results, expert(), strict=True)):
        distance = CHECK["distance"](got, CHECK["widen"](wanted))
        bound = TOLERANCES.get(got.dtype, 1e-3)
        require(distance <= bound, f"result {position} is {distance:.1e} from the expert's")
    return figures | {"note": f"{len(calls)} regions"}


def list_tasks() -> Iterator[tuple[str, Task]]:
    """The most telling come first, since time may run out."""
    missing = {name.removesuffix("_train") for name in CORE} - SMALL.keys()
    require(not missing, f"these workloads have no small size: {missing}")
    for name in (*SMALL, *NARROW):
        yield f"values/{name}", functools.partial(check_workload, name)
    for engine in ENGINES:
        for name in (FOUNDING, *CORE, *NARROW):
            yield f"time/{name}/{engine}", functools.partial(time_workload, name, engine)
    for name in FIELD:
        yield f"field/{name}", functools.partial(check_field_case, name)
