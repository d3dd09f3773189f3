"""The core workloads: plain PyTorch as users write it, beside the rewrite an expert would make.

`WORKLOADS[name]()` returns a Workload. Sizes are chosen so that the plain form still fits in
24 GiB, which lets every peer run it. Where `train` is set, one step is forward plus backward.
`rows` is the extent that grows with the user's data.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import torch
import torch.utils.checkpoint
from torch import Tensor
from torch.nn import functional


@dataclass
class Workload:
    plain: Callable[..., Tensor]
    expert: Callable[..., Tensor]
    args: tuple[Tensor, ...]
    train: bool = False
    reference: Callable[..., Tensor] | None = None  # if the expert's form has no float64


Factory = TypeVar("Factory", bound=Callable[..., Workload])
WORKLOADS: dict[str, Callable[..., Workload]] = {}


def workload(make: Factory) -> Factory:
    WORKLOADS[make.__name__] = make
    return make


def by_rows(fn: Callable[..., Tensor], rows: int) -> Callable[..., Tensor]:
    """Run `fn` on slices of its first argument, the usual manual way to bound memory."""
    return lambda x, *rest: torch.cat([fn(part, *rest) for part in x.split(rows)])


def trained(work: Workload) -> Workload:
    args = tuple(a.requires_grad_() if a.is_floating_point() else a for a in work.args)
    return Workload(work.plain, work.expert, args, train=True)


@workload
def exp_matmul(rows: int = 16384) -> Workload:
    """Skinny products around a pointwise map. The full problem has rows = 1024**2."""

    def plain(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        return torch.exp(a @ b) @ c

    def expert(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        """Without gradients it reuses one tile, since fresh ones would triple its time."""
        if a.requires_grad:
            return by_rows(plain, 32)(a, b, c)
        out, tile = a.new_empty(len(a), c.shape[1]), a.new_empty(16, b.shape[1])
        for part, result in zip(a.split(16), out.split(16), strict=True):
            torch.mm(torch.mm(part, b, out=tile[: len(part)]).exp_(), c, out=result)
        return out

    args = torch.rand(rows, 5), torch.rand(5, 256**2), torch.rand(256**2, 2)
    return Workload(plain, expert, args)


@workload
def exp_matmul_train(rows: int = 8192) -> Workload:
    return trained(exp_matmul(rows))


@workload
def diag_scale(rows: int = 128) -> Workload:
    """Scale each embedding by a learned diagonal matrix, then score against z."""

    def plain(x: Tensor, w: Tensor, z: Tensor) -> Tensor:
        scale = torch.diag_embed(functional.linear(x, w))
        return torch.matmul(x.unsqueeze(-2), scale).squeeze(-2) @ z

    def expert(x: Tensor, w: Tensor, z: Tensor) -> Tensor:
        return (x * functional.linear(x, w)) @ z

    args = torch.randn(16, rows, 512), torch.randn(512, 512) / 23, torch.randn(16, 512, 128)
    return Workload(plain, expert, args)


@workload
def diag_scale_train(rows: int = 128) -> Workload:
    return trained(diag_scale(rows))


@workload
def tiny_bmm(rows: int = 1000) -> Workload:
    """Ten thousand 3x4 @ 4x5 products whose right side is broadcast over the first axis."""

    def expert(x: Tensor, y: Tensor) -> Tensor:
        return torch.einsum("abik,bkj->abij", x, y).contiguous()

    return Workload(torch.matmul, expert, (torch.rand(rows, 10, 3, 4), torch.rand(10, 4, 5)))


@workload
def left_broadcast(rows: int = 100) -> Workload:
    """One matrix applied from the left to a batch."""

    def expert(a: Tensor, b: Tensor) -> Tensor:
        return torch.einsum("ik,bkj->bij", a, b).contiguous()

    return Workload(torch.matmul, expert, (torch.randn(100, 100), torch.randn(rows, 100, 100)))


@workload
def shared_keys(rows: int = 8) -> Workload:
    """Attention scores where all 32 heads share one set of keys."""

    def plain(q: Tensor, k: Tensor) -> Tensor:
        return q @ k.transpose(-1, -2)

    def expert(q: Tensor, k: Tensor) -> Tensor:
        return (q.flatten(1, 2) @ k.squeeze(1).transpose(-1, -2)).unflatten(1, q.shape[1:3])

    args = torch.randn(rows, 32, 4, 128), torch.randn(rows, 1, 4096, 128)
    return Workload(plain, expert, args)


@workload
def bilinear(rows: int = 5000) -> Workload:
    """One bilinear form for each of 5000 pairs of vectors."""

    def plain(u: Tensor, w: Tensor, v: Tensor) -> Tensor:
        return u.matmul(w.matmul(v))

    def expert(u: Tensor, w: Tensor, v: Tensor) -> Tensor:
        return ((u.squeeze(1) @ w) * v.squeeze(2)).sum(-1)[:, None, None]

    args = torch.rand(rows, 1, 768), torch.rand(768, 768), torch.rand(rows, 768, 1)
    return Workload(plain, expert, args)


@workload
def chain(rows: int = 4096) -> Workload:
    """A low-rank product applied to a few vectors, written left to right."""

    def plain(u: Tensor, v: Tensor, w: Tensor, x: Tensor) -> Tensor:
        return u @ v @ w @ x

    def expert(u: Tensor, v: Tensor, w: Tensor, x: Tensor) -> Tensor:
        return u @ (v @ (w @ x))

    n = 4096
    args = torch.randn(rows, 64), torch.randn(64, n), torch.randn(n, n), torch.randn(n, 8)
    return Workload(plain, expert, args)


@workload
def tiled_weights(rows: int = 16384) -> Workload:
    """A block of rows tiled to the height of x, which no stride can express."""

    def plain(x: Tensor, block: Tensor) -> Tensor:
        return (x * torch.tile(block, (x.shape[0] // block.shape[0], 1))).sum(-1)

    def expert(x: Tensor, block: Tensor) -> Tensor:
        return (x.view(-1, *block.shape) * block).sum(-1).flatten()

    return Workload(plain, expert, (torch.randn(7 * rows, 512), torch.randn(7, 512)))


@workload
def repeated_encoding(rows: int = 2048) -> Workload:
    """Each sample's large encoding is repeated for its many small queries, then fed to an MLP."""

    def plain(enc: Tensor, queries: Tensor, w1: Tensor, w2: Tensor) -> Tensor:
        (b, n, _), e = queries.shape, enc.shape[1]
        repeated = enc[:, None, :].expand(b, n, e).reshape(b * n, e)
        joined = torch.cat([repeated, queries.reshape(b * n, -1)], dim=1)
        return torch.relu(joined @ w1) @ w2

    def expert(enc: Tensor, queries: Tensor, w1: Tensor, w2: Tensor) -> Tensor:
        e = enc.shape[1]
        hidden = (enc @ w1[:e])[:, None, :] + queries @ w1[e:]
        return (torch.relu(hidden) @ w2).flatten(0, 1)

    enc, queries = torch.randn(32, 4096), torch.randn(32, rows, 16)
    return Workload(plain, expert, (enc, queries, torch.randn(4112, 128) / 64, torch.randn(128, 4)))


@workload
def gaussian_matvec(rows: int = 16000, columns: int = 16000) -> Workload:
    """A Gaussian kernel matrix over 3-D points, applied to one vector."""

    def plain(x: Tensor, y: Tensor, v: Tensor) -> Tensor:
        return torch.exp(-((x[:, None, :] - y[None, :, :]) ** 2).sum(-1)) @ v

    args = torch.randn(rows, 3), torch.randn(columns, 3), torch.randn(columns, 1)
    return Workload(plain, by_rows(plain, 64), args)


@workload
def nearest_centroid(rows: int = 50000) -> Workload:
    """The assignment step of k-means."""

    def plain(x: Tensor, centroids: Tensor) -> Tensor:
        return ((x[:, None, :] - centroids[None, :, :]) ** 2).sum(-1).argmin(1)

    return Workload(plain, by_rows(plain, 128), (torch.randn(rows, 16), torch.randn(1000, 16)))


@workload
def sinkhorn_step(rows: int = 16000) -> Workload:
    """One log-domain Sinkhorn update."""

    def plain(x: Tensor, y: Tensor, g: Tensor) -> Tensor:
        cost = ((x[:, None, :] - y[None, :, :]) ** 2).sum(-1)
        return -0.05 * torch.logsumexp((g[None, :] - cost) / 0.05, dim=1)

    args = torch.rand(rows, 3), torch.rand(16000, 3), torch.randn(16000) / 10
    return Workload(plain, by_rows(plain, 64), args)


@workload
def attention(rows: int = 4096, columns: int = 4096) -> Workload:
    """Dot-product attention as the textbook writes it."""

    def plain(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return torch.softmax(q @ k.transpose(-1, -2) / 8.0, dim=-1) @ v

    args = tuple(torch.randn(1, 8, tokens, 64) for tokens in (rows, columns, columns))
    return Workload(plain, functional.scaled_dot_product_attention, args)


@workload
def attention_train(rows: int = 4096) -> Workload:
    return trained(attention(rows))


@workload
def linear_cross_entropy_train(rows: int = 4096) -> Workload:
    """A language model's last layer and loss."""

    def plain(h: Tensor, w: Tensor, target: Tensor) -> Tensor:
        return functional.cross_entropy(h @ w.T, target)

    def part_loss(h: Tensor, w: Tensor, target: Tensor) -> Tensor:
        return functional.cross_entropy(h @ w.T, target, reduction="sum")

    def expert(h: Tensor, w: Tensor, target: Tensor) -> Tensor:
        parts = zip(h.split(256), target.split(256), strict=True)
        losses = [
            torch.utils.checkpoint.checkpoint(part_loss, x, w, t, use_reentrant=False)
            for x, t in parts
        ]
        return sum(losses) / len(target)

    args = torch.randn(rows, 256), torch.randn(32768, 256) / 16, torch.randint(32768, (rows,))
    return trained(Workload(plain, expert, args))
