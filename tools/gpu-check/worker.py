"""Runs the tasks from a given one on, and prints a line of JSON for each."""

import json
import os
import re
import sys
import traceback

import behaviour
import few_rows
import precision
import report
import torch
import workloads
from common import SkippedError, Task, options


def describe_machine(device: torch.device) -> dict[str, str]:
    name = "the emulator, at toy sizes: these times say nothing about a GPU"
    if device.type == "cuda":
        major, minor = torch.cuda.get_device_capability(device)
        name = f"{torch.cuda.get_device_name(device)}, sm_{major}{minor}"
    versions = {"PyTorch": torch.__version__, "unmat": sys.modules["unmat"].__version__}
    return {"Device": name, **versions}


def run(name: str, task: Task, device: torch.device) -> report.Outcome:
    torch.compiler.reset()
    torch.manual_seed(0)
    options.take_everything = False
    try:
        torch.cuda.empty_cache()
        return report.outcome(name, "passes", **(task(device) or {}))
    except SkippedError as reason:
        return report.outcome(name, "skipped", str(reason))
    except Exception as error:
        print(f"{name}:\n{traceback.format_exc()}", file=sys.stderr, flush=True)
        return report.outcome(name, "FAILS", f"{type(error).__name__}: {error}"[:500])


def main(pattern: str, first: int, is_emulated: bool) -> None:
    # Compilers and libraries print, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    if not is_emulated and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU; --emulated rehearses without one")
    options.emulate_cuda = is_emulated
    device = torch.device("cpu") if is_emulated else torch.device("cuda", 0)
    groups = behaviour, precision, few_rows, workloads
    tasks = [task for group in groups for task in group.list_tasks()]
    tasks = [(name, task) for name, task in tasks if re.search(pattern, name)]
    opening = {"machine": describe_machine(device), "names": [name for name, _ in tasks]}
    print(json.dumps(opening), file=answers)
    for name, task in tasks[first:]:
        print(json.dumps(run(name, task, device)), file=answers)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3] == "1")
