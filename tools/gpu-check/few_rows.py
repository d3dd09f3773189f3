"""Long scans, top-k and scatters, which have no rows for threads to share."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from common import Measurement, Task, compare, compile_with_unmat, counted_regions, options, require
from timing import time_peer


class Case(NamedTuple):
    #: It takes the terms, and a position for each that is below an eighth of their number.
    function: Callable[[Any, Any], Any]
    #: Terms that are few, but enough for the parallel form, and those for a timing.
    small: int
    full: int = 1 << 24


def index_add(x: Any, positions: Any) -> Any:
    rows = x.view(-1, 16)
    return rows.new_zeros(len(x) // 8, 16).index_add(0, positions[: len(rows)], rows)


def scatter_max(x: Any, positions: Any) -> Any:
    return x.new_zeros(len(x) // 8).scatter_reduce(0, positions, x, "amax")


CASES = {
    "cumsum": Case(lambda x, _: x.cumsum(0), 640),
    "cummax": Case(lambda x, _: x.cummax(0).values, 641, 10**7 + 19),
    "logcumsumexp": Case(lambda x, _: x.logcumsumexp(0), 641, 10**7 + 19),
    "topk": Case(lambda x, _: (x * x).topk(100).values, 30011),
    "topk_of_a_tenth": Case(lambda x, _: x.topk(len(x) // 10).values, 1009, 1 << 20),
    "index_add": Case(index_add, 1 << 16),
    "scatter_max": Case(scatter_max, 1 << 16),
    "histc": Case(lambda x, _: x.detach().histc(64, -3, 3), 30011),
}


def make_inputs(count: int, device: torch.device) -> list[Any]:
    options.take_everything = True
    torch.manual_seed(0)
    with device:
        return [torch.randn(count), torch.randint(count // 8, (count,))]


def check(case: Case, device: torch.device) -> dict[str, Any]:
    inputs = make_inputs(case.small, device)
    has_gradients = case is not CASES["histc"]
    return {"note": compare(case.function, inputs, has_gradients)}


def time_case(case: Case, engine: str, device: torch.device) -> Measurement:
    inputs = make_inputs(case.small if device.type == "cpu" else case.full, device)
    if engine == "eager":
        return time_peer(lambda: case.function(*inputs), device)
    function = compile_with_unmat(case.function)
    with counted_regions() as calls:
        first, second = function(*inputs), function(*inputs)
    require(calls and first.equal(second), "the result differs between calls")
    return time_peer(lambda: function(*inputs), device)


def list_tasks() -> Iterator[tuple[str, Task]]:
    for name, case in CASES.items():
        yield f"few-rows/{name}", functools.partial(check, case)
        for engine in ("unmat", "eager"):
            yield f"time/few-rows/{name}/{engine}", functools.partial(time_case, case, engine)
