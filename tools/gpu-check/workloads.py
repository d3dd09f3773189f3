"""The values and the times of the benchmark's workloads, and the times of the field cases."""

import functools
import runpy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from common import ROOT, TORCH_CASES, Measurement, Task, compare, options, require
from report import ENGINES, FOUNDING
from timing import make_step, time_engine

BENCHMARK = runpy.run_path(str(ROOT / "tools/bench/core.py"))
CORE = BENCHMARK["WORKLOADS"]
FIELD = runpy.run_path(str(TORCH_CASES / "field.py"))["CASES"]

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
TOLERANCE = 1e-3
TOLERANCES = {torch.float16: 2e-2, torch.bfloat16: 1e-1}


def make(name: str, device: torch.device, is_small: bool) -> Any:
    """`name` is a workload, or one of those in another type or size."""
    torch.manual_seed(0)
    base = "attention" if name in NARROW else name.removesuffix("_full")
    base = base if base in CORE else f"{base}_train"
    with device:
        if not is_small:
            work = CORE[base](1024**2) if name == FOUNDING else CORE[base]()
            arguments = [a.detach() for a in work.args]
            if name == FOUNDING:  # Slices that suit a CPU's cache would leave a GPU idle.
                work = replace(work, expert=BENCHMARK["by_rows"](work.plain, 4096))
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


def time_workload(name: str, engine: str, device: torch.device) -> Measurement:
    work = make(name, device, is_small=device.type == "cpu")
    return time_engine(
        engine,
        lambda compiler: make_step(compiler(work.plain), work.args, work.train),
        device,
        TOLERANCES.get(work.args[0].dtype, TOLERANCE),
        make_step(work.expert, work.args, work.train),
    )


def time_field_case(name: str, engine: str, device: torch.device) -> Measurement:
    case = FIELD[name]
    with device:
        function, arguments = case.make(37 if device.type == "cpu" else case.large)
    return time_engine(
        engine,
        lambda compiler: make_step(compiler(function), arguments, case.grad),
        device,
        TOLERANCE,
    )


def list_tasks() -> Iterator[tuple[str, Task]]:
    """The most telling come first, since time may run out."""
    missing = {name.removesuffix("_train") for name in CORE} - SMALL.keys()
    require(not missing, f"these workloads have no small size: {missing}")
    for name in (*SMALL, *NARROW):
        yield f"values/{name}", functools.partial(check_workload, name)
    for engine in ENGINES:
        for name in (FOUNDING, *CORE, *NARROW):
            if name != FOUNDING or engine in ("unmat", "expert"):
                yield f"time/core/{name}/{engine}", functools.partial(time_workload, name, engine)
    for engine in ("unmat", "eager", "inductor"):
        for name in FIELD:
            yield f"time/field/{name}/{engine}", functools.partial(time_field_case, name, engine)
