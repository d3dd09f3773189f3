"""Programs that skip terms give what a visit to every pair gives."""

import re
import types
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
import unmat
from compiled import fresh_compiler  # noqa: F401
from unmat._torch import options
from unmat._torch.report import journal

POINTS = 40_000


def squared(x, y):
    return ((x[:, None] - y[None]) ** 2).sum(-1)


def spoil(x):
    """One point in each thousand is not finite."""
    rows = torch.randperm(len(x))[: len(x) // 1000]
    values = torch.tensor([torch.nan, torch.inf, -torch.inf]).repeat(len(rows))
    return x.index_put((rows, rows % x.shape[1]), values[: len(rows)])


def outliers(x):
    return x * torch.where(torch.rand(len(x), 1) < 0.002, 1e15, 1.0)


CLOUDS = {
    "uniform": lambda n: torch.rand(n, 3),
    "duplicates": lambda n: torch.rand(n // 40, 3)[torch.randint(n // 40, (n,))],
    "grid": lambda n: torch.randint(32, (n, 3)) / 32,
    "line": lambda n: torch.rand(n, 1) * torch.tensor([1.0, -2.0, 0.0]),
    "heavy tails": lambda n: 0.05 * torch.randn(n, 3) / torch.randn(n, 3),
    "far outliers": lambda n: outliers(torch.rand(n, 3)),
    "offset": lambda n: torch.rand(n, 3) + 4096,
    "one point": lambda n: torch.ones(n, 3),
    "not finite": lambda n: spoil(torch.rand(n, 3)),
}


def wrapped(x, y):
    d = x[:, None] - y[None]
    return ((d - torch.round(d)) ** 2).sum(-1)


EXACT = {
    "nearest": lambda x, y: tuple(squared(x, y).min(1)),
    "five nearest": lambda x, y: tuple(torch.cdist(x, y, p=1).topk(5, largest=False)),
    "distances of five": lambda x, y: squared(x, y).topk(5, largest=False).values,
    "farthest": lambda x, y: (x[:, None] - y[None]).abs().amax(-1).argmax(0),
    "count": lambda x, y: (squared(x, y) <= 2**-8).sum(1),
    "periodic count": lambda x, y: (wrapped(x, y) < 2**-8).sum(),
    "any": lambda x, y: (squared(x, y) < 2**-12).any(0),
    "hausdorff": lambda x, y: squared(x, y).amin(1).max(),
    "dominated": lambda x, y: (x[:, None] < y[None]).all(-1).sum(1),
    "others": lambda x, y: (
        squared(x, x).masked_fill(torch.eye(len(x), dtype=torch.bool), torch.inf).argmin(1)
    ),
}
SUMS = {
    "narrow kernel": lambda x, y: torch.exp(-squared(x, y) * 2**12).sum(1),
    "compact kernel": lambda x, y: (F.relu(2**-6 - squared(x, y)) ** 2).sum(0),
    "soft minimum": lambda x, y: torch.logsumexp(-squared(x, y) * 2**12, 1).exp(),
    "at risk": lambda x, y: ((y[None, :, 0] >= x[:, None, 0]) * y[:, 1].abs()).sum(1),
}


def train_compiled_and_eager(attention, inputs, mask):
    results = []
    for fn in (unmat.compile(attention), attention):
        out = fn(*inputs, mask)
        results.append([out, *torch.autograd.grad(out.square().sum(), inputs)])
    return results


def skipped_share():
    """Of all calls since the compiler was reset."""
    found = re.search(r"Not computed: ([\d.]+)%", str(unmat.report()))
    return float(found[1]) / 100 if found else 0


def full_sweep(fn):
    """`fn` compiled with no search. It has code of its own, since Dynamo caches by that."""
    compiled = unmat.compile(types.FunctionType(fn.__code__.replace(), fn.__globals__))
    return mock.patch.object(options, "search", "never")(lambda *args: compiled(*args))


def each_cloud(fn, compare):
    searched, swept = unmat.compile(fn), full_sweep(fn)
    for number, (name, cloud) in enumerate(CLOUDS.items()):
        torch.manual_seed(number)
        # Every result would be NaN if the columns had one.
        x, y = cloud(POINTS), cloud(POINTS + 7)
        y = y.nan_to_num(0.5, torch.inf, -torch.inf) if number % 2 == 0 else y
        got = searched(x, y)
        if name == "uniform":
            assert skipped_share() > 0.7
        compare(got, swept(x, y), lambda text, name=name: f"{name}: {text}")
        threads = torch.get_num_threads()
        torch.set_num_threads(3)
        assert_same(searched(x, y), got)
        torch.set_num_threads(threads)


def assert_same(got, want, message=None):
    torch.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True, msg=message)


@pytest.mark.parametrize("name", EXACT)
def test_extremes_positions_and_counts_are_exact(name):
    each_cloud(EXACT[name], assert_same)


@pytest.mark.parametrize("name", SUMS)
def test_sums_differ_only_by_rounding(name):
    def compare(got, want, message):
        # The argument of an exponential of up to 87 is rounded too.
        torch.testing.assert_close(got, want, rtol=3e-5, atol=1e-36, equal_nan=True, msg=message)

    each_cloud(SUMS[name], compare)


def test_a_nan_in_one_column_reaches_every_row():
    x, y = torch.rand(2, POINTS, 3)
    y[1234, 1] = torch.nan
    values, positions = unmat.compile(EXACT["nearest"])(x, y)
    assert values.isnan().all() and (positions == 1234).all()


def test_a_hidden_infinity_still_gives_nan():
    x, y = torch.rand(2, POINTS, 3)
    y[77, 1] = torch.inf
    hidden = y[77, 0] < x[:, 0]
    sums = unmat.compile(SUMS["at risk"])(x, y)
    assert sums[hidden].isnan().all() and sums[~hidden].isinf().all()


def test_a_block_is_not_summed_in_an_order_that_underflows():
    def weighted(x, y, a, w):
        return (a[:, None] * w * w * (x[:, None] < y)).sum(1)

    x, y, a, w = torch.rand(4, POINTS) + 1
    inputs = x, y, -1e30 * a, 1e-25 * w
    got = unmat.compile(weighted, strict=True)(*inputs)
    want = weighted(*(t.double()[:50] if t is x or t.min() < 0 else t.double() for t in inputs))
    torch.testing.assert_close(got[:50].double(), want, rtol=1e-5, atol=0)


def test_backward_skips_the_same_terms():
    def energy(x, y):
        r2 = wrapped(x, y)
        return torch.where(r2 < 0.004, (1 - r2 / 0.004) ** 3, 0.0).sum()

    x, y = (torch.rand(POINTS, 3, requires_grad=True) for _ in range(2))
    got = torch.autograd.grad(unmat.compile(energy)(x, y), (x, y))
    assert skipped_share() > 0.9
    torch.compiler.reset()
    with mock.patch.object(options, "search", "never"):
        want = torch.autograd.grad(unmat.compile(energy)(x, y), (x, y))
    assert skipped_share() == 0
    torch.testing.assert_close(got, want, rtol=1e-5, atol=1e-3)


def test_a_kernel_that_skips_nothing_is_swept():
    def density(x):
        return torch.exp(-squared(x, x).sqrt()).sum(1)

    x = torch.rand(POINTS, 3)
    assert "searches" in str(unmat.explain(density, x))
    assert_same(unmat.compile(density)(x), full_sweep(density)(x))


def test_the_full_sweep_of_these_tests_skips_nothing():
    x, y = torch.rand(2, POINTS, 3)
    unmat.compile(EXACT["count"])(x, y)
    assert skipped_share() > 0.9
    journal.current().reset()
    full_sweep(EXACT["count"])(x, y)
    assert skipped_share() == 0


def test_small_problems_do_not_try():
    x, y = torch.rand(2, 1000, 3)
    assert "searches" not in str(unmat.explain(EXACT["nearest"], x, y))


def test_sizes_may_change_from_call_to_call():
    nearest = torch.compile(EXACT["nearest"], backend="unmat", dynamic=True)
    for rows, columns in [(30_000, 25_000), (5, 40_000), (26_001, 33_333), (3000, 2)]:
        x, y = torch.rand(rows, 3), torch.rand(columns, 3)
        assert_same(nearest(x, y)[1][-200:], squared(x[-200:], y).argmin(1))
    assert skipped_share() > 0.7


@pytest.mark.parametrize(("budget", "searches"), [("8MiB", True), ("256KiB", False)])
def test_a_search_stays_within_the_budget(budget, searches):
    x, y = torch.rand(2, POINTS, 3)
    got = unmat.compile(EXACT["count"], budget=budget)(x, y)
    assert (skipped_share() > 0.9) == searches
    assert_same(got[:300], EXACT["count"](x[:300], y))


@pytest.mark.parametrize("cloud", ["uniform", "grid", "not finite"])
def test_nonzero_skips_and_keeps_its_order(cloud):
    def near(x):
        return (squared(x, x) < 0.03**2).nonzero()

    x = CLOUDS[cloud](POINTS)
    got = unmat.compile(near)(x)
    assert skipped_share() > 0.9 and journal.current().terms.total == 2 * POINTS**2
    want = (squared(x[:2000], x) < 0.03**2).nonzero()
    assert_same(got[: len(want)], want)
    assert got[len(want), 0] >= 2000 and got.stride() == (1, len(got))


def attend(q, k, v, visible):
    return (q @ k.mT / 8).masked_fill(~visible, -torch.inf).softmax(-1) @ v


MASKS = {
    "documents": lambda ids, i: (ids[:, None] == ids[None]) & (i[:, None] >= i[None]),
    "padding": lambda ids, i: (ids < 2)[None],
    "lengths": lambda ids, i: i < ids[-4:, None, None] * 40,
    "window": lambda ids, i: (ids[:, None] - ids[None]).abs() <= 1,
}


@pytest.mark.parametrize("name", MASKS)
def test_a_mask_of_data_hides_tiles_of_attention(name):
    def attention(q, k, v, ids):
        return attend(q, k, v, MASKS[name](ids, torch.arange(len(ids))))

    ids = torch.arange(2048) // 150
    inputs = [torch.randn(4, 2048, 32, requires_grad=True) for _ in range(3)]
    results = train_compiled_and_eager(attention, inputs, ids)
    assert skipped_share() > 0.5
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


LOWEST = torch.finfo(torch.float32).min
FINITE_MASKS = {
    "filled": lambda scores, keep: scores.masked_fill(keep == 0, -1e9),
    "added": lambda scores, keep: scores + (1.0 - keep) * LOWEST,
    "small": lambda scores, keep: scores + (keep - 1.0) * 1e4,
}


@pytest.mark.parametrize("name", FINITE_MASKS)
def test_a_finite_mask_hides_tiles_but_not_rows_that_are_masked_whole(name):
    def attention(q, k, v, keep):
        return FINITE_MASKS[name](q @ k.mT / 8, keep[:, None]).softmax(-1) @ v

    keep = (torch.arange(2048) < torch.tensor([300, 1, 0, 200, 500, 100])[:, None]).float()
    inputs = [torch.randn(6, 2048, 32, requires_grad=True) for _ in range(3)]
    results = train_compiled_and_eager(attention, inputs, keep)
    assert skipped_share() > 0.6
    for got, want in zip(*results, strict=True):
        assert (got - want).abs().max() <= 1e-4 * want.abs().max()
