"""The distances of `pdist` stay in a square where only their reductions matter."""

import math

import pytest
import torch
from compiled import fresh_compiler, largest_allocation  # noqa: F401
from recording import recorded_plans
from stress import agree, compiled, rand, whole
from unmat._torch.graph.nodes import tensors

POINTS = 601
PAIRS = POINTS * (POINTS - 1) // 2


def is_packed(fn, *args, **options):
    """Whether a plan has a vector of the pairs, once the values are checked."""
    with recorded_plans() as plans:
        agree(fn, *args, **options)
    nodes = [node for plan in plans for node in plan.graph.nodes]
    assert nodes
    return any(fake.shape == (PAIRS,) for node in nodes for fake in tensors(node))


def variogram(x, z):
    distances, squares = torch.pdist(x), torch.pdist(z[:, None]) ** 2
    is_near = distances < distances.max() / 3
    return torch.where(is_near, squares, 0).sum() / is_near.sum(), (distances * is_near).mean()


def test_two_sets_of_pairs_with_ties_and_repeated_points():
    args = whole(POINTS, 2, limit=9), rand(POINTS)
    assert not is_packed(variogram, *args)
    step = compiled(variogram)
    leaves = [arg.requires_grad_() for arg in args]
    assert largest_allocation(lambda: sum(step(*leaves)).backward()) < PAIRS / 4


@pytest.mark.parametrize("p", [0, 0.5, 1, 2, 3, math.inf])
def test_each_norm(p):
    assert not is_packed(
        lambda x: (-torch.pdist(x, p)).exp().mean(), whole(POINTS, 3, limit=40) / 8
    )


def test_the_diagonal_never_counts():
    def fn(x):
        d = torch.pdist(x)
        totals = (1 / d).sum(0, keepdim=True), d.log().mean(), (-d).logsumexp(0)
        return *totals, d.min(), (-d).amax(0), (d == 0).any(), (d > 0).all()

    assert not is_packed(fn, rand(POINTS, 3, dtype=torch.float64))


def test_a_histogram():
    assert not is_packed(lambda x: torch.pdist(x).histc(16, 0, 8), whole(POINTS, 2), grad=False)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("odd", [math.inf, math.nan])
def test_a_point_that_is_not_finite(p, odd):
    x = rand(POINTS, 3)
    x[17, 1] = odd
    assert not is_packed(lambda x: torch.pdist(x, p).sum(), x)


@pytest.mark.parametrize(
    "use",
    [
        lambda d: (d.sum(), d),
        lambda d: d.argmax(),
        lambda d: d.max(0).indices,
        lambda d: d[::2].sum(),
        lambda d: (d * torch.arange(PAIRS)).mean(),
        lambda d: d.histc(16),
        lambda d: (100 // (d * 1000).ceil().long()).sum(),
    ],
    ids=["returned", "argmax", "max", "slice", "weights", "range of the data", "integer division"],
)
def test_pairs_stay_packed(use):
    x = torch.stack([torch.arange(POINTS) / 1024, whole(POINTS) / 64], 1)
    assert is_packed(lambda x: use(torch.pdist(x)), x, grad=False)


def test_any_number_of_points():
    step = compiled(variogram, dynamic=True)
    for count in (POINTS, 700):
        args = whole(count, 2, limit=9), rand(count)
        agree(variogram, *args, using=step)
    leaves = [arg.requires_grad_() for arg in args]
    assert largest_allocation(lambda: sum(step(*leaves)).backward()) < PAIRS / 4
