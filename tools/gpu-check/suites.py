"""The programs and checks of tools/torch-cases, with every tensor on the GPU."""

import contextlib
import functools
import importlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from common import SkippedError, Task, compare, counted_regions, options, require

#: The files of programs in the format of the field cases.
CASE_FILES = ("field", "indexed", "accumulated", "unseen")
HARD_SEEDS = RANDOM_SEEDS = range(60)
ABOUT_THE_HOST = "it is about the host's memory or threads"
#: The checks that mean nothing on a GPU, and why.
LEFT_OUT = {
    "buffer_reused_before_backward": "NumPy cannot write to a GPU",
    "unaligned_input_is_refused": ABOUT_THE_HOST,
    "input_ends_at_a_page_boundary": ABOUT_THE_HOST,
    "forked_loader_worker": ABOUT_THE_HOST,
    "memory_does_not_grow": ABOUT_THE_HOST,
    "process_state_is_untouched": ABOUT_THE_HOST,
    "thread_count_gives_the_same_bits": ABOUT_THE_HOST,
    "nan_index_is_accepted": "eager would end the process's use of the GPU",
    "index_out_of_range": "eager would end the process's use of the GPU",
}


def load(name: str) -> Any:
    return importlib.import_module(name)


@contextlib.contextmanager
def tensors_on(device: torch.device) -> Iterator[list[Any]]:
    """Random numbers are still drawn on the CPU, so that a failure can be repeated there."""

    def moved(draw: Callable[..., Any]) -> Callable[..., Any]:
        def draw_on_cpu(*arguments: Any, requires_grad: bool = False, **keywords: Any) -> Any:
            drawn = draw(*arguments, **keywords | {"device": "cpu"})
            return drawn.to(keywords.get("device", device)).requires_grad_(requires_grad)

        return draw_on_cpu

    names = "rand", "randn", "randint", "randperm"
    draws: dict[str, Any] = {name: moved(getattr(torch, name)) for name in names}
    with (
        mock.patch.multiple(torch, **draws),
        mock.patch.object(load("faults"), "R", draws["randn"]),
        counted_regions() as calls,
        device,
    ):
        warnings.simplefilter("error", load("unmat").FallbackWarning)
        yield calls


def run_check(check: Callable[[], None], device: torch.device) -> dict[str, Any]:
    if check.__name__ in LEFT_OUT:
        raise SkippedError(LEFT_OUT[check.__name__])
    with tensors_on(device) as calls:
        check()
    return {"note": f"{len(calls)} calls of regions"}


def check_case(case: Any, device: torch.device) -> dict[str, Any]:
    options.take_everything = True
    size = 19 if device.type == "cpu" else load("planned").small_size(case)
    with tensors_on(device):
        function, arguments = case.make(size)
        return {"note": compare(function, list(arguments), case.grad)}


def check_op(case: Callable[..., Any], device: torch.device) -> None:
    with tensors_on(device) as calls:
        load("check_ops").run_case(case)
    require(calls, "nothing ran through unmat")


def check_hard_program(seed: int, device: torch.device) -> None:
    with tensors_on(device):
        faults, _ = load("check_hard").find_faults(seed, with_gradients=True)
    require(not faults, "; ".join(faults))


def check_random_program(seed: int, device: torch.device) -> None:
    checks = load("check_random")
    with tensors_on(device):
        fault, _ = checks.find_fault(checks.generate(seed), checks.Settings.choose(seed))
    require(fault is None, fault)


def list_tasks() -> Iterator[tuple[str, Task]]:
    for name, check in load("faults").FAULTS.items():
        yield f"faults/{name}", functools.partial(run_check, check)
    for name, (_, _, check) in load("stress").CHECKS.items():
        yield f"stress/{name}", functools.partial(run_check, check)
    for file in CASE_FILES:
        for name, case in load(file).CASES.items():
            yield f"{file}/{name}", functools.partial(check_case, case)
    for names, case in load("every_op").CASES.items():
        yield f"ops/{names.split()[0]}", functools.partial(check_op, case)
    for seed in HARD_SEEDS:
        yield f"hard/{seed}", functools.partial(check_hard_program, seed)
    for seed in RANDOM_SEEDS:
        yield f"random/{seed}", functools.partial(check_random_program, seed)
