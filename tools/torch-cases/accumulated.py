"""Programs in the format of field.py that scan or scatter a large value."""

import torch
import torch.nn.functional as F
from field import Case


def linear_attention(n):
    def fn(q, k, v):
        states = torch.einsum("bhtd,bhte->bhtde", k.exp(), v).cumsum(2)
        return (q.softmax(-1)[..., None] * states).sum(3)

    return fn, tuple(torch.randn(1, 2, n, 48) for _ in range(3))


def volume_rendering(n):
    def fn(rays, samples):
        alpha = (rays @ samples.T - 5).sigmoid()
        light = torch.cat([torch.ones_like(alpha[:, :1]), 1 - alpha], 1).cumprod(1)[:, :-1]
        return (alpha * light) @ samples

    return fn, (torch.randn(16 * n, 3), torch.randn(min(n, 512), 3))


def ranking_loss(n):
    def fn(x, y):
        scores = x @ y.T
        return (scores.flip(1).logcumsumexp(1).flip(1) - scores).mean(1)

    return fn, (torch.randn(n, 4), torch.randn(n + 3, 4))


def drawdown(n):
    def fn(x, y):
        prices = x @ y.T
        return (prices.cummax(1).values - prices).square().mean(1)

    return fn, (torch.randn(n, 4), torch.randn(n + 3, 4))


def stick_breaking(n):
    def fn(q, k, v):
        scores = q @ k.T
        later = F.logsigmoid(-scores).tril(-1).flip(1).cumsum(1).flip(1)
        return (scores + later).exp().tril(-1) @ v

    return fn, tuple(torch.randn(n, 8) / 2 for _ in range(3))


def earth_movers(n):
    def fn(a, b):
        return (a[:, None] - b).cumsum(-1).abs().sum(-1).amin(1)

    return fn, (torch.rand(n, 24), torch.rand(n + 1, 24))


def survival_curves(n):
    """The reader reduces the other axis, so every row's state is carried."""

    def fn(people, times):
        hazard = F.softplus(people @ times.T) / len(times)
        return (-hazard.cumsum(1)).exp().mean(0)

    return fn, (torch.randn(n, 5), torch.randn(n + 2, 5))


def normalised_distribution(n):
    def fn(x, grid):
        total = (-(x[:, None] - grid).square()).exp().cumsum(1)
        return (total / total[:, -1:] - 0.5).square().sum(1)

    return fn, (torch.randn(n), torch.randn(n + 1))


def integral_image(n):
    """Its gradient scans both axes both ways, which cannot stream."""

    def fn(x, y):
        return ((x @ y.T).sin().cumsum(0).cumsum(1) / len(x)).tanh().sum(1)

    return fn, (torch.randn(n, 3), torch.randn(n + 1, 3))


def product_of_kernels(n):
    """PyTorch writes the gradient of a product with two scans."""

    def fn(x, y):
        return (1 + (x @ y.T).tanh() / len(y)).prod(1)

    return fn, (torch.randn(n, 3), torch.randn(n + 1, 3))


def strongest_message(n):
    def fn(x, y, edges):
        messages = (x[edges[0]] - y[edges[1]]).tanh()
        targets = edges[0, :, None].expand_as(messages)
        return torch.zeros_like(x).scatter_reduce(0, targets, messages, "amax", include_self=False)

    return fn, (torch.randn(n, 64) / 2, torch.randn(n, 64) / 2, torch.randint(n, (2, 128 * n)))


def scores_by_class(n):
    def fn(x, y, labels):
        return x.new_zeros(len(x), 10).index_add(1, labels, (x @ y.T).sigmoid())

    return fn, (torch.randn(n, 4), torch.randn(n + 5, 4), torch.randint(10, (n + 5,)))


def pair_counts(n):
    """Many of these distances lie on the edge of a bin."""

    def fn(x, y):
        squares = (x[:, None] - y).square().sum(-1)
        shells = squares.long().clamp(max=9).flatten()
        return (
            torch.histc(squares, 50, 0, 4),
            torch.histogram(squares, 12, range=(1.0, 7.0), weight=squares / 64).hist,
            torch.bincount(shells, minlength=10),
        )

    return fn, tuple(torch.randint(-6, 7, (count, 2)) / 4 for count in (n, n + 1))


CASES = {
    make.__name__: Case(make, 30000, make not in (integral_image, pair_counts))
    for make in (
        linear_attention,
        volume_rendering,
        ranking_loss,
        drawdown,
        stick_breaking,
        earth_movers,
        survival_curves,
        normalised_distribution,
        integral_image,
        product_of_kernels,
        strongest_message,
        scores_by_class,
        pair_counts,
    )
}
