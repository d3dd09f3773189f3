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
    assert sum(degree is not None for degree in degrees) > len(degrees) / 3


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
    rows = 2200  # A smaller matrix might be stored, and then has no series.
    inputs = torch.rand(rows, dimension), torch.rand(COLUMNS, dimension), torch.randn(COLUMNS, 2)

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


def direct_and_series(fn, *inputs):
    """Its results with a visit to every pair and with a series, and the degree of that."""
    results = []
    for mode in ("never", "always"):
        torch.compiler.reset()
        with mock.patch.object(options, "search", mode):
            results.append(unmat.compile(fn)(*inputs))
    return *results, take_degree()


def isolated(n, dimension):
    """A dense cloud, and a few points that are far from everything."""
    far = 2 + 1.37 * torch.arange(20.0)[:, None].expand(-1, dimension)
    return torch.cat([0.3 * torch.rand(n - 20, dimension), far])


#: Each gives terms, as rows x columns x results, and the size of the argument's parts.
TERMS = {
    "differences": lambda x, y, s: (
        (-squared(x, y) * s).exp()[..., None] * (x[:, None] - y),
        squared(x, y) * s,
    ),
    "squares": lambda x, y, s: (
        ((-squared(x, y) * s).exp() * squared(x, y))[..., None],
        squared(x, y) * s,
    ),
    "coordinates": lambda x, y, s: (
        ((x * s / 30) @ y.T).exp()[..., None] * y,
        (x * s / 30).abs() @ y.abs().T,
    ),
    "bandwidths": lambda x, y, s: (
        sum((-squared(x, y) * s / k).exp() for k in (1, 4, 16))[..., None],
        squared(x, y) * s,
    ),
}


@pytest.mark.parametrize("name", TERMS)
def test_terms_that_could_cancel_keep_their_own_bound(forced, name):
    compiled = unmat.compile(lambda x, y, s, w: (TERMS[name](x, y, s)[0] * w[:, None]).sum(1))
    limits, degrees = torch.finfo(torch.float32), []
    for seed, (cloud, points) in enumerate((POINTS | {"isolated": isolated}).items()):
        torch.manual_seed(seed)
        x = points(ROWS, 2)
        for weights, scale in zip(WEIGHTS.values(), (1, 40, 5, 5), strict=True):
            s, w = torch.tensor(float(scale)), weights(ROWS)
            got = compiled(x, x.clone(), s, w)
            degrees.append(take_degree())
            terms, size = TERMS[name](x.double(), x.double(), s.double())
            errors = limits.eps * terms.abs() * (30 + 4 * size[..., None]) + 1e4 * limits.tiny
            want, bound = terms.mT @ w.double(), errors.mT @ w.double().abs()
            fits = terms.abs().amax((1, 2)) < 1e20
            assert ((got - want).abs() <= bound)[fits].all(), (cloud, scale, degrees[-1])
    assert sum(degree is not None for degree in degrees) > len(degrees) / 3


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("dimension", [1, 2])
def test_each_wave_is_within_the_bound_of_the_direct_sum(forced, dimension, dtype):
    def waves(x, y, w):
        return (x @ y.T).cos() @ w, (x @ y.T).sin() @ w

    compiled, degrees = unmat.compile(waves), []
    for seed, (cloud, points) in enumerate(POINTS.items()):
        torch.manual_seed(seed)
        x, y = points(ROWS, dimension).to(dtype), points(COLUMNS, dimension).to(dtype)
        x[:3] *= torch.tensor([[0], [1e-20], [-1e-6]])
        w = torch.stack([weights(COLUMNS) for weights in WEIGHTS.values()], 1).to(dtype)
        for scale in (1e-4, 1, 20):
            got = compiled(x * scale, y, w)
            degrees.append(take_degree())
            wide = (x * scale).double(), y.double(), w.double()
            size = wide[0].abs() @ wide[1].abs().T
            for own, want, term in zip(got, waves(*wide), (1, size.clamp(max=1)), strict=True):
                bound = torch.finfo(dtype).eps * (30 * term + 4 * size) @ wide[2].abs()
                assert ((own - want).abs() <= bound + 1e-37).all(), (cloud, scale, degrees[-1])
    assert sum(degree is not None for degree in degrees) > len(degrees) / 3


def test_a_complex_fourier_sum_expands():
    def transform(k, t, c):
        return torch.exp(-2j * math.pi * (k[:, None] * t)) @ c

    k, t = torch.arange(-ROWS, ROWS) / 100, torch.rand(COLUMNS)
    c = torch.randn(COLUMNS, dtype=torch.complex64)
    direct, series, degree = direct_and_series(transform, k, t, c)
    want = transform(k.double(), t.double(), c.to(torch.complex128))
    assert degree is not None
    assert (series - want).abs().max() <= 2 * (direct - want).abs().max()


def test_a_masked_row_matches_the_exponents_of_backward():
    def attention(q, k, v, mask):
        return ((q @ k.T + mask[:, None]) / 3**0.5).softmax(-1) @ v

    def run(fn, *inputs):
        leaves = [x.clone().requires_grad_() for x in inputs]
        out = fn(*leaves)
        return out, *torch.autograd.grad(out.square().sum(), leaves[:3])

    mask = torch.zeros(ROWS)
    mask[:4] = torch.tensor([-3e8, -1e10, -1e20, -1e30])
    inputs = torch.rand(ROWS, 4), torch.rand(COLUMNS, 4), torch.rand(COLUMNS, 2), mask
    with mock.patch.object(options, "search", "always"):
        got = run(unmat.compile(attention), *inputs)
    torch.testing.assert_close(got, run(attention, *inputs))


def test_no_probability_under_a_root_exceeds_one(forced):
    def doubt(x, y):
        return (1 - torch.softmax(-10 * squared(x, y), 1)).sqrt().sum(1)

    x, y = torch.rand(ROWS, 2), torch.rand(COLUMNS, 2)
    x[:50] += 3
    y[0] = 2
    assert unmat.compile(doubt)(x, y).isfinite().all()


#: Each would lose its digits, were it multiplied out or narrowed.
FRAGILE = {
    "a squared residual": lambda x, y, w: ((x @ y.T).exp() * (x @ y.T - 2) ** 2).sum(1),
    "tiny doubles": lambda x, y, w: (x @ y.T).exp().double() @ (w.double() * 1e-50),
    "tinier doubles": lambda x, y, w: (x @ y.T * 20).double().exp() @ (w.double() * 1e-305),
    "a product of tiny doubles": lambda x, y, w: (
        (x @ y.T * 120).double().exp() * (w.double() * 1e-170) * (y[:, 0].double() * 1e-170)
    ).sum(1),
    "a high offset of no weight": lambda x, y, w: (
        (x.double() @ y.double().T + 250 * (w == w.max())).exp() @ (w * (w < w.max())).double()
    ),
    "a sine of equal offsets": lambda x, y, w: (
        ((x[:, 1:] * 0 + 1e7) - (y[:, 1] * 0 + 1e7) + x[:, :1] * y[:, 0] / 1e6).sin() @ w
    ),
    "opposite offsets": lambda x, y, w: (
        (((x[:, :1].double() + 1e6) + (w.double() - 1e6) - squared(x, y)) / 0.3).exp().sum(1)
    ),
}


@pytest.mark.parametrize("name", FRAGILE)
def test_a_fragile_sum_is_as_near_as_the_direct_one(name):
    inputs = 1 + torch.rand(ROWS, 2) / 1000, 1 + torch.rand(COLUMNS, 2) / 1000, torch.rand(COLUMNS)
    *results, _ = direct_and_series(FRAGILE[name], *inputs)
    want = FRAGILE[name](*(x.double() for x in inputs))
    direct, series = ((result / want - 1).abs().max() for result in results)
    assert series <= 4 * direct + 1e-15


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


@pytest.mark.parametrize("is_uniform", [True, False])
def test_a_mixture_expands_if_its_width_is_a_broadcast_scalar(is_uniform):
    def density(points, centres, width):
        return torch.distributions.Normal(centres, width).log_prob(points[:, None]).logsumexp(1)

    points, centres = torch.randn(2, 20_000)
    width = torch.tensor(0.5) if is_uniform else 0.5 + torch.rand(20_000)
    got = unmat.compile(density)(points.requires_grad_(), centres, width)
    assert (take_degree() is not None) == is_uniform
    (slope,) = torch.autograd.grad(got.sum(), points)
    assert (take_degree() is not None) == is_uniform
    few = points[:50].double()
    want = density(few, centres.double(), width.double())
    torch.testing.assert_close(got[:50], want.float())
    torch.testing.assert_close(slope[:50], torch.autograd.grad(want.sum(), few)[0].float())
