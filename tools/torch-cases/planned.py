"""Judges programs in the format of field.py without running them at their large size.

    python planned.py FILE [--values | --plan] [CASE...]

A program holds if its values and gradients pass check.py at one small size, and the peak memory of
its plan at the large size is within check.py's bound. The file's `MISSES` are spared the
second test, unless it is the only one.
"""

import argparse
import importlib
import json
import logging
import sys
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import check
import torch
import unmat
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from unmat._torch.explain.dry_run import trace_without_data
from unmat._torch.graph.nodes import (
    base_of,
    graph_outputs,
    is_view,
    location_of,
    op_name,
    stored_bytes,
    tensors,
)
from unmat._torch.importer import import_region
from unmat._torch.options import Options
from unmat._torch.partition.answer import Region
from unmat._torch.partition.programs import HOST, make_program

MB = check.MB
#: Each has scratch of its own.
THREADS = 8
#: Values are compared at the first of these sizes whose largest intermediate is worth streaming.
SIZES = (19, 37, 67, 131, 263, 523, 1051, 2099)
STREAMED_ELEMENTS = 1 << 18


@dataclass
class Peak:
    """Bytes beyond the arguments."""

    planned: int
    bound: int
    #: The largest thing in memory then.
    cause: str

    def __str__(self):
        cause = f": {self.cause}" if self.planned > self.bound else ""
        return f"{self.planned / MB:.0f} of {self.bound / MB:.0f} MB{cause}"


def plan_of(region, target=HOST):
    imported = import_region(region.nodes, region.inputs, region.outputs)
    return json.loads(make_program(imported, None, False, target).explain(format="json"))


def workspace(region):
    plan = plan_of(region)
    total = plan["workspace"]["shared_bytes"] + THREADS * plan["workspace"]["scratch_bytes"]
    stored = [w for kernel in plan["kernels"] for w in kernel["writes"] if not w["result"]]
    largest = max(stored, key=lambda write: write["bytes"], default=None)
    if largest is None:
        return total, "scratch"
    line = next((plan["tensors"][n]["line"] for n in [largest["tensor"]] if n is not None), "?")
    return total, f"line {line}: {largest['shape']} is stored, because {largest['reason']}"


def copies(node):
    """An eager kernel may copy an operand that is a broadcast or a window, unless it is a loop."""
    op = node.target
    if not isinstance(op, torch._ops.OpOverload) or is_view(node):
        return 0, ""
    if {torch.Tag.pointwise, torch.Tag.reduction} & set(op.tags) or op_name(node) in READS_IN_PLACE:
        return 0, ""
    grown = [
        fake.nbytes
        for read in node.all_input_nodes
        for fake in tensors(read)
        if fake.nbytes > stored_bytes(base_of(read))
    ]
    return sum(grown), f"{location_of(node)}: {op_name(node)} may copy a view"


READS_IN_PLACE = {f"aten.{name}" for name in "gather scatter scatter_add scatter_reduce".split()}


def peak_of(compilations):
    """What a graph saves or passes on is taken to stay until the end."""
    peak, kept, cause = 0, 0, ""
    for compilation in compilations:
        for plan in compilation.plans:
            for position, (step, live) in enumerate(
                zip(plan.steps, plan.live_bytes(), strict=True)
            ):
                own = workspace(step) if isinstance(step, Region) else copies(step)
                if kept + live + own[0] > peak:
                    peak = kept + live + own[0]
                    held = [t for t in plan.held if t.first <= position <= t.last]
                    held = [(stored_bytes(t.node), f"{location_of(t.node)}: {t}") for t in held]
                    cause = max([own, *held])[1]
        for forward in compilation.plans[:1]:
            last = len(forward.steps) - 1
            kept += sum(stored_bytes(t.node) for t in forward.held if t.last == last)
    return peak, cause


def plan_peak(case):
    """Raises `unmat.InputError` if the program's path depends on its data."""
    torch.manual_seed(0)
    torch.compiler.reset()
    fn, args = case.make(case.large)
    args = [a.requires_grad_(case.grad and a.is_floating_point()) for a in args]
    compilations = trace_without_data(fn, args, {}, Options(rest="eager"))
    outputs = graph_outputs(compilations[-1].plans[0].graph)[: compilations[-1]._results]
    results = {base_of(node) for node in outputs if isinstance(node, torch.fx.Node)}
    returned = sum(map(stored_bytes, results))
    gradients = sum(a.nbytes for a in args if a.requires_grad)
    intermediates, cause = peak_of(compilations)
    # With gradients, each result has a cotangent.
    planned = intermediates + returned * (1 + case.grad) + gradients
    return Peak(planned, 256 * MB + 3 * (sum(a.nbytes for a in args) + returned + gradients), cause)


class LargestTensor(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **(kwargs or {}))
        made = [t.numel() for t in tree_leaves(result) if isinstance(t, torch.Tensor)]
        self.elements = max([self.elements, *made])
        return result


def small_size(case):
    for size in SIZES:
        torch.manual_seed(size)
        fn, args = case.make(size)
        with LargestTensor() as largest:
            fn(*args)
        if largest.elements >= max(STREAMED_ELEMENTS, 8 * sum(a.numel() for a in args)):
            break
        if largest.elements >= 8 * STREAMED_ELEMENTS:
            break
    return size


def check_values(case):
    size = small_size(case)
    check.check_values(case, size, "unmat")
    return size


def judge(case, tests):
    """Whether `case` holds, and what was found."""
    holds, notes = True, []
    for test in tests:
        start = time.process_time()
        try:
            found = test(case)
            holds &= not isinstance(found, Peak) or found.planned <= found.bound
        except (Exception, SystemExit) as error:
            holds, found = False, f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
        notes.append(f"{test.__name__} ({time.process_time() - start:.1f} s) {found}")
    return holds, "; ".join(notes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--values", action="store_true", help="only compare values")
    parser.add_argument("--plan", action="store_true", help="only measure the plan")
    options = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", unmat.FallbackWarning)
    logging.disable()
    sys.path.append(str(options.file.parent))
    module = importlib.import_module(options.file.stem)
    cases = module.CASES
    names, failing = options.names or list(cases), []
    for name in names:
        is_miss = name in getattr(module, "MISSES", ()) and not options.plan
        tests = [plan_peak] * (not options.values and not is_miss) + [check_values] * (
            not options.plan
        )
        holds, notes = judge(cases[name], tests)
        print(f"{name:36}{'holds' if holds else 'FAILS'}  {notes}", flush=True)
        failing += [] if holds else [name]
    print(
        f"{len(names) - len(failing)} of {len(names)} hold; failing: {' '.join(failing) or 'none'}"
    )
    return bool(failing)


if __name__ == "__main__":
    sys.exit(main())
