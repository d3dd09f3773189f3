"""The programs that the PyTorch backend makes of the benchmark's workloads, at full size."""

import runpy
from pathlib import Path

import torch
from unmat._torch.explain.dry_run import trace_without_data
from unmat._torch.importer import import_region
from unmat._torch.options import Options

WORKLOADS = runpy.run_path(str(Path(__file__).parents[4] / "tools/bench/core.py"))["WORKLOADS"]
DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
CASES = [(name, "f32") for name in WORKLOADS] + [
    ("attention", "f16"),
    ("attention_train", "bf16"),
    ("linear_cross_entropy_train", "bf16"),
]


def programs(name, element):
    """The text of each region, forward and then backward."""
    torch.compiler.reset()
    with torch.device("meta"):
        work = WORKLOADS[name]()
    args = tuple(
        x.detach().to(DTYPES[element]).requires_grad_(work.train) if x.is_floating_point() else x
        for x in work.args
    )
    for compilation in trace_without_data(work.plain, args, {}, Options.parse({})):
        for plan in compilation.plans:
            for region in plan.regions:
                yield import_region(region.nodes, region.inputs, region.outputs).text
