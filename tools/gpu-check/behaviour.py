"""How calls fit into PyTorch: streams, graphs, waiting, odd inputs and errors."""

from collections.abc import Iterator
from typing import Any

import torch
from common import (
    SkippedError,
    Task,
    compare,
    compile_with_unmat,
    counted_regions,
    options,
    require,
)


def exp_matmul(a: Any, b: Any, c: Any) -> Any:
    return (a @ b).exp() @ c


def make_inputs(device: torch.device) -> list[Any]:
    options.take_everything = True
    return [torch.rand(shape, device=device) for shape in ((301, 5), (5, 203), (203, 2))]


def warm_up(device: torch.device) -> tuple[Any, list[Any]]:
    if device.type != "cuda":
        raise SkippedError("it needs PyTorch's CUDA streams")
    function, inputs = compile_with_unmat(exp_matmul), make_inputs(device)
    with counted_regions() as calls:
        function(*inputs)
    require(calls, "nothing ran through unmat")
    torch.cuda.synchronize()
    return function, inputs


def repeats_its_bits(device: torch.device) -> None:
    options.take_everything = True
    x = torch.randn(3, 50001, device=device)
    function = compile_with_unmat(lambda x: (x * x).sin().sum(1))
    with counted_regions() as calls:
        first, *others = (function(x) for _ in range(3))
    require(calls and all(map(first.equal, others)), "a long sum differs between calls")


def takes_a_misaligned_view(device: torch.device) -> None:
    a, b, c = make_inputs(device)
    compare(exp_matmul, [a[1:], b, c], has_gradients=False)


def takes_a_scalar_from_the_cpu(device: torch.device) -> None:
    inputs = [*make_inputs(device), torch.tensor(1.5)]
    compare(lambda a, b, c, s: (a @ b / (s * s)).exp() @ c, inputs, has_gradients=False)


def raises_a_bad_index_at_the_next_call(device: torch.device) -> None:
    table, *_ = make_inputs(device)
    function = compile_with_unmat(lambda table, rows: table[rows].exp().sum(1))
    good, bad = (torch.tensor([0, row, 2], device=device) for row in (300, 1 << 40))
    with counted_regions():
        function(table, bad).cpu()
        try:
            function(table, good)
        except IndexError as error:
            require("out of range" in str(error), str(error))
        else:
            require(False, "nothing was raised")
        torch.testing.assert_close(function(table, good), table[good].exp().sum(1))


def runs_on_the_current_stream_without_waiting(device: torch.device) -> None:
    function, (a, b, c) = warm_up(device)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(1 << 30)
        # Any other stream would read `a` before it is changed.
        a.mul_(0.5)
        got = function(a, b, c)
        require(not torch.cuda.current_stream().query(), "the call waited for the stream")
    torch.cuda.synchronize()
    torch.testing.assert_close(got, exp_matmul(a, b, c), rtol=1e-4, atol=0)


def is_recorded_in_a_graph(device: torch.device) -> None:
    function, (a, b, c) = warm_up(device)
    graph = torch.cuda.CUDAGraph()
    with counted_regions() as calls, torch.cuda.graph(graph):
        got = function(a, b, c)
    a.mul_(0.5)
    graph.replay()
    require(calls, "the graph recorded eager PyTorch")
    torch.testing.assert_close(got, exp_matmul(a, b, c), rtol=1e-4, atol=0)


def leaves_a_plain_product_to_cublas(device: torch.device) -> None:
    options.take_everything = True
    side = 2049 if device.type == "cuda" else 57
    inputs = [torch.randn(shape, device=device) for shape in ((side, side), (2, side, side))]
    with counted_regions() as calls:
        compare(lambda a, b: a @ b.mT, inputs, has_gradients=False)
    require(device.type != "cuda" or calls[0].uses_cublas, "cuBLAS was not called")


def list_tasks() -> Iterator[tuple[str, Task]]:
    for task in (
        repeats_its_bits,
        takes_a_misaligned_view,
        takes_a_scalar_from_the_cpu,
        raises_a_bad_index_at_the_next_call,
        runs_on_the_current_stream_without_waiting,
        is_recorded_in_a_graph,
        leaves_a_plain_product_to_cublas,
    ):
        yield f"behaviour/{task.__name__}", task
