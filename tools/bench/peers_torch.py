"""PyTorch: the plain form, the expert's rewrite, oneDNN, Inductor and unmat's backend."""

import importlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
import variants
from catalog import Benchmark
from cell import Call, Settings
from core import Workload
from inputs import Array, cotangent
from peers_native import factors
from torch import Tensor

Function = Callable[..., Any]  # It returns a tensor, or a tuple of them.


def step(function: Function, arguments: list[Tensor], train: bool) -> Call:
    """A call that returns the results and, in training, the gradients."""

    def forward() -> list[Tensor]:
        results = function(*arguments)
        tensors = list(results) if isinstance(results, tuple) else [results]
        for tensor in tensors:
            tensor.data_ptr()  # unmat would defer a large result, and the peers build theirs.
        return tensors

    if not train:
        return forward
    leaves = [a.requires_grad_() for a in arguments if a.is_floating_point()]
    cotangents: list[Tensor] = []

    def forward_and_backward() -> list[Tensor]:
        results = forward()
        live = [result for result in results if result.requires_grad]
        if not cotangents:
            cotangents.extend(torch.from_numpy(cotangent(r.shape)).to(r.dtype) for r in live)
        gradients = torch.autograd.grad(live, leaves, cotangents)
        return [*(result.detach() for result in results), *gradients]

    return forward_and_backward


def peer(choose: Callable[[Workload], Function]) -> Callable[..., Call]:
    """The peer that runs the function chosen from a benchmark's workload."""

    def make_call(benchmark: Benchmark, arguments: list[Array], settings: Settings) -> Call:
        torch.set_num_threads(settings.threads)
        with torch.device("meta"):  # Only the functions are needed; the data comes from files.
            work = variants.make(benchmark.workload, benchmark.sizes)
        return step(choose(work), [torch.from_numpy(a) for a in arguments], work.train)

    return make_call


def through_onednn(a: Tensor, b: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(a, b.T, None, "none", [], "")


def compile_afresh(function: Function, **options: Any) -> Function:
    """For these sizes alone, whatever the process has compiled before."""
    torch.compiler.reset()
    result: Function = torch.compile(function, dynamic=False, **options)
    return result


def through_unmat(work: Workload) -> Function:
    if "unmat" not in torch.compiler.list_backends():  # A checkout has no entry point.
        backend = importlib.import_module("unmat._torch.backend").backend
        torch._dynamo.register_backend(backend, name="unmat")
    return compile_afresh(work.plain, backend="unmat")


INDUCTOR_OPTIONS: dict[str, str | int | bool] = {
    "cpp.enable_unsafe_math_opt_flag": True,
    "cpp.enable_floating_point_contract_flag": "fast",
}

compiled = peer(through_unmat)
eager = peer(lambda work: work.plain)
expert = peer(lambda work: work.expert)
inductor = peer(lambda work: compile_afresh(work.plain, options=INDUCTOR_OPTIONS))


def onednn_matmul(benchmark: Benchmark, arguments: list[Array], settings: Settings) -> Call:
    return peer(lambda _: through_onednn)(benchmark, factors(benchmark, arguments), settings)


def direct(benchmark: Benchmark, arguments: list[Array], settings: Settings) -> Call:
    """unmat with no series and no search, so that it visits every pair."""
    vars(importlib.import_module("unmat._torch.options")).update(search="never")
    return compiled(benchmark, arguments, settings)


def one_thread(benchmark: Benchmark, arguments: list[Array], settings: Settings) -> Call:
    return compiled(benchmark, arguments, replace(settings, threads=1))
