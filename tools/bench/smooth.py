"""Sums of smooth kernels over all pairs, which unmat expands in a series where that pays."""

import math
from dataclasses import replace

import torch
from core import Workload, by_rows, exp_matmul, trained, workload
from specialists import squared
from torch import Tensor


@workload
def founding(n: int) -> Workload:
    return exp_matmul(n)


@workload
def founding_train(n: int) -> Workload:
    """Its gradients need every pair, which would take eager's float64 many minutes."""
    work = trained(exp_matmul(n))

    def every_pair(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        import unmat  # Only the process that makes the inputs needs it here.

        result: Tensor = unmat.compile(work.plain, strict=True)(a, b, c)
        return result

    return replace(work, reference=every_pair)


@workload
def gaussian_sum(n: int, columns: int, dimension: int, width: str) -> Workload:
    def plain(x: Tensor, y: Tensor, v: Tensor, scale: Tensor) -> Tensor:
        return torch.exp(-squared(x, y) / scale) @ v

    points = torch.rand(n, dimension), torch.rand(columns, dimension)
    scale = torch.tensor(2 * float(width) ** 2)
    return Workload(plain, by_rows(plain, 1), (*points, torch.rand(columns), scale))


@workload
def soft_minimum(n: int) -> Workload:
    """Half a step of Sinkhorn's iteration in the plane, at a blur of 0.2."""

    def plain(x: Tensor, y: Tensor, potential: Tensor) -> Tensor:
        return torch.logsumexp((potential - squared(x, y) / 2) / 0.04, 1)

    return Workload(plain, plain, (torch.rand(n, 2), torch.rand(n, 2), torch.rand(n) / 10))


@workload
def tiny_head(n: int) -> Workload:
    def plain(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return (q @ k.T / 2).softmax(-1) @ v

    return Workload(plain, plain, tuple(torch.rand(3, n, 4) * 2 - 1))


@workload
def fourier_sum(n: int) -> Workload:
    """Uneven frequencies of up to a hundred cycles, at uneven times."""

    def plain(frequencies: Tensor, times: Tensor, samples: Tensor) -> Tensor:
        phases = 2 * math.pi * frequencies[:, None] * times
        return torch.stack([phases.cos() @ samples, phases.sin() @ samples], 1)

    return Workload(plain, plain, (torch.rand(n) * 100, torch.rand(n), torch.randn(n)))


@workload
def wide_data(n: int, inner: int) -> Workload:
    """No series pays here, so the two engines differ by the cost of finding that out."""

    def plain(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        return torch.exp(a @ b) @ c

    return Workload(plain, plain, (torch.randn(n, inner), torch.randn(inner, n), torch.rand(n, 2)))
