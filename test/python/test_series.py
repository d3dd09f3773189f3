"""A series is as accurate as the direct sum, for each result, or else is not taken."""

import math
import re
from unittest import mock

import pytest
import torch
import unmat
from compiled import fresh_compiler  # noqa: F401
from unmat._torch import options
from unmat._torch.report import journal

ROWS, COLUMNS = 1500, 2100


@pytest.fixture
def forced():
    """Takes a series wherever it is accurate, at any size."""
    with mock.patch.object(options, "search", "always"):
        yield


def take_degree():
    """The highest that a call has used since this was last asked, or None."""
    found = re.search(r"series of degree up to (\d+)", str(unmat.report()))
    journal.current().terms = type(journal.current().terms)()
    return int(found[1]) if found else None


def squared(x, y):
    return ((x[:, None] - y[None]) ** 2).sum(-1)


def with_outlier(x):
    return torch.cat([x[:-1], 300 * x[-1:]])


def clusters(n, dimension):
    return torch.rand(12, dimension)[torch.randint(12, (n,))] + 0.01 * torch.randn(n, dimension)


POINTS = {
    "uniform": torch.rand,
    "normal": lambda n, d: 0.3 * torch.randn(n, d),
    "offset": lambda n, d: torch.rand(n, d) + 3,
    "clusters": clusters,
    "outlier": lambda n, d: with_outlier(torch.rand(n, d)),
    "ties": lambda n, d: torch.randint(3, (n, d)) / 2,
    "one point": torch.ones,
}
WEIGHTS = {
    "mixed signs": torch.randn,
    "many magnitudes": lambda n: torch.randn(n) * 10 ** (24 * torch.rand(n) - 12),
    "one": lambda n: (torch.arange(n) == 77).float(),
    "none": torch.zeros,
}
#: Each gives the exponent, and the size of its parts, by which its rounding goes.
EXPONENTS = {
    "product": (5, lambda x, y, s: (x * s) @ y.T, lambda x, y, s: (x * s).abs() @ y.abs().T),
    "gaussian": (2, lambda x, y, s: -squared(x, y) * s, lambda x, y, s: squared(x, y) * s),
    "gaussian in space": (3, lambda x, y, s: -squared(x, y) * s, lambda x, y, s: squared(x, y) * s),
}
SCALES = {"product": (0.01, 1, -2), "gaussian": (0.1, 30, 3000), "gaussian in space": (1, 100)}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", EXPONENTS)
def test_each_sum_is_within_the_bound_of_the_direct_one(forced, name, dtype):
    dimension, exponent, size = EXPONENTS[name]
    compiled = unmat.compile(lambda x, y, s, w: exponent(x, y, s).exp() @ w)
    limits, degrees = torch.finfo(dtype), []
    for seed, (cloud, points) in enumerate(POINTS.items()):
        torch.manual_seed(seed)
        x, y = points(ROWS, dimension).to(dtype), points(COLUMNS, dimension).to(dtype)
        w = torch.stack([weights(COLUMNS) for weights in WEIGHTS.values()], 1).to(dtype)
        for scale in SCALES[name]:
            s = torch.tensor(scale, dtype=dtype)
            got = compiled(x, y, s, w)
            degrees.append(take_degree())
            wide = x.double(), y.double(), s.double()
            exponents = exponent(*wide)
            terms = exponents.exp()
            # Blocks of a direct sum are within about 30 epsilons, and so is float64's own.
            errors = limits.eps * terms * (30 + 4 * size(*wide)) + limits.tiny
            want, bound = terms @ w.double(), errors @ w.double().abs() + limits.tiny
            fits = exponents.amax(1) < math.log(limits.max) - 40
            assert ((got - want).abs() <= bound)[fits].all(), (cloud, scale, degrees[-1])
    assert sum(degree is not None for degree in degrees) > len(degrees) / 2


PROGRAMS = {
    "founding": (lambda a, b, c: torch.exp(a @ b.T) @ c, 5),
    "mean shift": (lambda x, y, v: torch.softmax(-8 * squared(x, y), 1) @ (y * v[:, :1]), 2),
    "sinkhorn": (lambda x, y, v: torch.logsumexp((v[:, 0] - squared(x, y)) * 20, 1), 2),
    "attention": (lambda q, k, v: (q @ k.T / 2).softmax(-1) @ v, 4),
    "discrepancy": (lambda x, y, v: torch.exp(-squared(x, y) / v[0, 0].exp()).mean(), 3),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_values_and_gradients_are_as_near_as_the_direct_ones(name):
    fn, dimension = PROGRAMS[name]
    inputs = torch.rand(ROWS, dimension), torch.rand(COLUMNS, dimension), torch.randn(COLUMNS, 2)

    def run(fn, dtype):
        leaves = [x.to(dtype, copy=True).requires_grad_() for x in inputs]
        out = fn(*leaves)
        forward = take_degree()
        cotangent = torch.arange(out.numel()).view(out.shape).cos().to(dtype)
        return [out, *torch.autograd.grad(out, leaves, cotangent)], (forward, take_degree())

    want, _ = run(fn, torch.float64)
    errors = {}
    for mode in ("never", "always"):
        torch.compiler.reset()
        with mock.patch.object(options, "search", mode):
            got, degrees = run(unmat.compile(fn), torch.float32)
        errors[mode] = [(g - w).abs().max() / w.abs().max() for g, w in zip(got, want, strict=True)]
    assert degrees[0] is not None and (degrees[1] is not None or name == "discrepancy")
    for series, direct in zip(errors["always"], errors["never"], strict=True):
        assert series <= 4 * direct + 1e-6


def founding(a, b, c):
    return torch.exp(a @ b) @ c


def founding_inputs(rows=ROWS, columns=COLUMNS):
    return torch.rand(rows, 5), torch.rand(5, columns), torch.rand(columns, 2)


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, 1e4])
@pytest.mark.parametrize("place", range(3))
def test_what_is_not_finite_reaches_what_it_does_as_written(forced, place, value):
    inputs = founding_inputs()
    inputs[place][3, 1] = value
    got, want = unmat.compile(founding)(*inputs), founding(*inputs)
    torch.testing.assert_close(got, want, rtol=1e-5, atol=0, equal_nan=True)


def test_it_is_on_by_default_and_its_bits_do_not_depend_on_threads():
    def density(x, v):
        return torch.exp(-squared(x, x) * 40) @ v

    for fn, inputs in [
        (founding, founding_inputs(60_000, 50_000)),
        (density, (torch.rand(90_000, 2), torch.randn(90_000))),
    ]:
        assert "sums a series" in str(unmat.explain(fn, *inputs))
        results = []
        for threads in (1, 3):
            torch.set_num_threads(threads)
            results.append(unmat.compile(fn)(*inputs))
            assert take_degree() > 3
        assert torch.equal(*results)


@pytest.mark.parametrize("given", [{"strict": True}, {"budget": "1MiB"}])
def test_strict_and_a_small_budget_turn_it_off(given):
    inputs = founding_inputs(60_000, 50_000)
    assert "sums a series" not in str(unmat.explain(founding, *inputs, **given))


def test_wide_data_takes_the_direct_kernel():
    a, b, c = torch.randn(30_000, 5), torch.randn(5, 30_000), torch.randn(30_000, 2)
    got = unmat.compile(founding)(a, b, c)
    assert take_degree() is None
    want = founding(a[:50].double(), b.double(), c.double())
    assert (got[:50] - want).abs().max() < 1e-4 * want.abs().max()


def test_sizes_may_change_from_call_to_call():
    compiled = torch.compile(founding, backend="unmat", dynamic=True)
    for rows, columns, expands in [
        (60_000, 50_000, True),
        (700, 300, False),
        (70_001, 61_003, True),
    ]:
        a, b, c = founding_inputs(rows, columns)
        got = compiled(a, b, c)
        assert (take_degree() is not None) == expands
        torch.testing.assert_close(got[-50:], founding(a[-50:], b, c), rtol=1e-5, atol=0)
