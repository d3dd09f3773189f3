"""Runs each task that its input names, and answers with a line of JSON."""

import gc
import json
import os
import re
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

import behaviour
import few_rows
import models
import precision
import report
import suites
import timing
import torch
import workloads
from common import SkippedError, Task, backend, options


def describe_machine(device: torch.device) -> dict[str, str]:
    name = "the emulator, at toy sizes: these times say nothing about a GPU"
    if device.type == "cuda":
        major, minor = torch.cuda.get_device_capability(device)
        name = f"{torch.cuda.get_device_name(device)}, sm_{major}{minor}"
    versions = {"PyTorch": torch.__version__, "unmat": sys.modules["unmat"].__version__}
    return {"Device": name, **versions}


def is_spoiled(device: torch.device) -> bool:
    try:
        torch.get_device_module(device).synchronize()
    except RuntimeError:
        return True
    return False


def run(name: str, task: Task, device: torch.device, wait: Callable[[], None]) -> report.Outcome:
    torch.compiler.reset()
    torch.manual_seed(0)
    options.take_everything = False
    try:
        result: Any = task(device)
        if callable(result):
            wait()
            result = result()
        return report.outcome(name, "passes", **(result or {}))
    except SkippedError as reason:
        return report.outcome(name, "skipped", str(reason))
    except Exception as error:
        print(f"{name}:\n{traceback.format_exc()}", file=sys.stderr, flush=True)
        note = f"{type(error).__name__}: {' '.join(str(error).split())}"[:500]
        return report.outcome(name, "skipped" if report.is_of_a_peer(name) else "FAILS", note)


def main(pattern: str, *flags: str) -> None:
    # Compilers and libraries print, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    options.emulate_cuda, timing.times_kernels = "emulated" in flags, "kernels" in flags
    if not options.emulate_cuda and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU; --emulated rehearses without one")
    if "unmat" not in torch.compiler.list_backends():  # The bundle is not installed.
        torch._dynamo.register_backend(backend, "unmat")
    device = torch.device("cpu") if options.emulate_cuda else torch.device("cuda", 0)
    groups = precision, behaviour, few_rows, workloads, models, suites
    tasks = {name: task for group in groups for name, task in group.list_tasks()}
    names = [name for name in tasks if re.search(pattern, name)]
    gc.freeze()  # Each reset of the compiler would otherwise search all of PyTorch for garbage.
    print(json.dumps({"machine": describe_machine(device), "names": names}), file=answers)

    def wait() -> None:
        torch.cuda.empty_cache()
        print(json.dumps({"verdict": report.READY}), file=answers)
        input()

    while name := sys.stdin.readline().strip():
        start = time.monotonic()
        outcome = run(name, tasks[name], device, wait)
        outcome["task_seconds"] = time.monotonic() - start
        if is_spoiled(device):
            outcome["is_last"] = True
        else:
            gc.collect()
            torch.cuda.empty_cache()
        print(json.dumps(outcome), file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
