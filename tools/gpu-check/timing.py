"""Times a step through unmat or a peer, and checks what unmat's step gives."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from common import CHECK, Measurement, compile_with_unmat, counted_regions, options, require

TimedStep = Callable[[], Sequence[Any]]
TIMED_SECONDS = 0.1
BATCHES = 5
#: Whether PyTorch's profiler lists the kernels of each step. It slows later launches a little.
times_kernels = False


def make_step(function: Callable[..., Any], arguments: Sequence[Any], trains: bool) -> TimedStep:
    """Each result is its own cotangent, so that only the function is timed."""
    arguments = [a.detach().requires_grad_(trains and a.is_floating_point()) for a in arguments]
    leaves = [a for a in arguments if a.requires_grad]

    def step() -> list[Any]:
        results = function(*arguments)
        results = results if isinstance(results, tuple) else (results,)
        if live := [result for result in results if result.requires_grad]:
            cotangents = [result.detach() for result in live]
            results += torch.autograd.grad(live, leaves, cotangents, materialize_grads=True)
        return [result.detach() for result in results]

    return step


def time_call(step: TimedStep, device: torch.device, repeats: int = 1) -> float:
    synchronize = torch.get_device_module(device).synchronize
    synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        step()
    synchronize()
    return (time.perf_counter() - start) / repeats


def list_kernels(step: TimedStep) -> list[tuple[str, float]]:
    """The name and the seconds of each kernel, in order."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        step()
        torch.cuda.synchronize()
    events = [event for event in profile.events() if event.device_type.name == "CUDA"]
    return [(event.name[:80], event.device_time * 1e-6) for event in events]


def measure(step: TimedStep, device: torch.device) -> dict[str, Any]:
    """The median of several batches of calls, and the most that a call allocates."""
    once = time_call(step, device)
    if device.type == "cpu":
        return {"seconds": once, "peak_bytes": 0}
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    once = time_call(step, device)
    figures = {"peak_bytes": torch.cuda.max_memory_allocated() - before}
    repeats = max(int(TIMED_SECONDS / BATCHES / once), 1)
    batches = BATCHES if once < TIMED_SECONDS else 0
    times = [time_call(step, device, repeats) for _ in range(batches)]
    figures["seconds"] = statistics.median(times or [once])
    return figures | ({"kernels": list_kernels(step)} if times_kernels else {})


def time_peer(step: TimedStep, device: torch.device, compiles: bool = False) -> Measurement:
    if compiles:
        step()
    return lambda: measure(step, device)


def time_unmat(
    make: Callable[[Callable[..., Any]], TimedStep],
    reference: TimedStep,
    tolerance: float,
    device: torch.device,
) -> Measurement:
    """`make` takes a compiler. Results must be within `tolerance` of their largest element."""
    # At the rehearsal's sizes, much would be left to eager.
    options.take_everything = device.type == "cpu"
    step = make(compile_with_unmat)
    with counted_regions():
        first = time_call(step, device)

    def finish() -> dict[str, Any]:
        figures = measure(step, device) | {"first_seconds": first}
        with counted_regions() as calls:
            results = step()
        for position, (got, wanted) in enumerate(zip(results, reference(), strict=True)):
            distance = CHECK["distance"](got, CHECK["widen"](wanted))
            note = f"result {position} is {distance:.1e} from the reference"
            require(distance <= tolerance, f"{note}, in {figures['seconds'] * 1e3:.3f} ms")
        return figures | {"note": f"{len(calls)} regions"}

    return finish


def time_engine(
    engine: str,
    make: Callable[[Callable[..., Any]], TimedStep],
    device: torch.device,
    tolerance: float,
    expert: TimedStep | None = None,
) -> Measurement:
    """unmat is checked against the expert's step, or else eager's."""
    eager = make(lambda function: function)
    if engine == "unmat":
        return time_unmat(make, expert or eager, tolerance, device)
    if engine == "inductor":
        return time_peer(make(lambda f: torch.compile(f, dynamic=False)), device, compiles=True)
    return time_peer(expert if engine == "expert" and expert else eager, device)
