"""Workloads beyond the core set: other forms of its programs, plain products and field cases."""

import runpy
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from unittest import mock

import core
import smooth  # noqa: F401 (it registers its workloads)
import specialists  # noqa: F401 (it registers its workloads)
import torch
from catalog import FIELD_CASES
from core import WORKLOADS, Workload, by_rows, workload
from torch import Tensor
from torch.nn import functional

POINTWISE: dict[str, Callable[[Tensor], Tensor]] = {
    "exp": torch.exp,
    "tanh": torch.tanh,
    "chain": lambda s: torch.log1p(torch.exp(-s)) * torch.sqrt(s) + s,
}


def make(name: str, sizes: dict[str, int | str]) -> Workload:
    """The same inputs in every process."""
    torch.manual_seed(0)
    return WORKLOADS[name](**sizes)


@workload
def skinny(rows: int, inner: int, columns: int, outputs: int, middle: str) -> Workload:
    def plain(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        return POINTWISE[middle](a @ b) @ c

    args = torch.rand(rows, inner), torch.rand(inner, columns), torch.rand(columns, outputs)
    return Workload(plain, by_rows(plain, 32), args)


@workload
def three_products() -> Workload:
    def plain(a: Tensor, w: Tensor, b: Tensor, c: Tensor) -> Tensor:
        return torch.exp(torch.tanh(a @ w) @ b) @ c

    a, b, c = core.exp_matmul().args
    return Workload(plain, by_rows(plain, 32), (a, torch.rand(5, 5), b, c))


@workload
def matmul(rows: int, inner: int, columns: int) -> Workload:
    args = torch.randn(rows, inner), torch.randn(inner, columns)
    return Workload(torch.matmul, torch.matmul, args)


@workload
def matmul_nt(rows: int, inner: int, columns: int) -> Workload:
    args = torch.randn(rows, inner), torch.randn(columns, inner)
    return Workload(functional.linear, functional.linear, args)


@workload
def matmul_tn(rows: int, inner: int, columns: int) -> Workload:
    def plain(a: Tensor, b: Tensor) -> Tensor:
        return a.T @ b

    return Workload(plain, plain, (torch.randn(inner, rows), torch.randn(inner, columns)))


@workload
def gaussian_kernel(rows: int, columns: int, dimension: int = 3, outputs: int = 1) -> Workload:
    """The expert expands the square into a product, which is fast but can cancel."""

    def part(x: Tensor, y: Tensor, v: Tensor, y_norms: Tensor) -> Tensor:
        exponent = torch.addmm(y_norms, x, y.T, beta=-1, alpha=2)
        return exponent.sub_(x.square().sum(1, keepdim=True)).exp_() @ v

    def expert(x: Tensor, y: Tensor, v: Tensor) -> Tensor:
        return by_rows(part, max(32, 2**20 // len(y)))(x, y, v, y.square().sum(1))

    # At this scale the typical distance is the same in every dimension.
    x, y = (torch.randn(count, dimension) * dimension**-0.5 for count in (rows, columns))
    return Workload(core.gaussian_matvec(1, 1).plain, expert, (x, y, torch.randn(columns, outputs)))


@workload
def nearest_neighbours(rows: int, columns: int, k: int) -> Workload:
    def plain(x: Tensor, y: Tensor) -> Tensor:
        return ((x[:, None, :] - y[None, :, :]) ** 2).sum(-1).topk(k, largest=False).indices

    def part(x: Tensor, y: Tensor) -> Tensor:
        distances = torch.cdist(x, y, compute_mode="donot_use_mm_for_euclid_dist")
        return distances.topk(k, largest=False).indices

    return Workload(plain, by_rows(part, 128), (torch.randn(rows, 3), torch.randn(columns, 3)))


@workload
def field_case(case: str, n: int) -> Workload:
    """Nobody has rewritten these."""
    folder = str(FIELD_CASES[0].parent)
    with mock.patch.object(sys, "path", [folder, *sys.path]):  # The files import one another.
        files = [runpy.run_path(str(path))["CASES"] for path in FIELD_CASES]
    found = next(cases[case] for cases in files if case in cases)
    plain, args = found.make(n)
    return Workload(plain, plain, args, found.grad)


@workload
def gaussian_matvec_x10() -> Workload:
    return core.gaussian_matvec(160000, 160000)


@workload
def sinkhorn_step_x10() -> Workload:
    args = torch.rand(160000, 3), torch.rand(160000, 3), torch.randn(160000) / 10
    return replace(core.sinkhorn_step(), args=args)


@workload
def nearest_centroid_x10() -> Workload:
    return core.nearest_centroid(500000)


@workload
def attention_x10() -> Workload:
    return replace(core.attention(), args=tuple(torch.randn(1, 1, 40960, 64) for _ in range(3)))


@workload
def causal_attention() -> Workload:
    def plain(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        position = torch.arange(q.shape[-2])
        scores = q @ k.transpose(-1, -2) / 8.0
        masked = torch.where(position[None, :] <= position[:, None], scores, -torch.inf)
        return torch.softmax(masked, dim=-1) @ v

    expert = partial(functional.scaled_dot_product_attention, is_causal=True)
    return Workload(plain, expert, core.attention().args)


@workload
def fused_attention(tokens: int, head: int, mask: str) -> Workload:
    """The call that stock models make, on 512 features in all."""
    call = partial(functional.scaled_dot_product_attention, is_causal=mask == "causal")

    def plain(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return call(q, k, v)

    args = tuple(torch.randn(1, 512 // head, tokens, head) for _ in range(3))
    return Workload(plain, call, args)
