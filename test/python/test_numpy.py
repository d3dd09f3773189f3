"""NumPy functions, which Dynamo translates to PyTorch's ops."""

import itertools

import numpy as np
import pytest
import torch
import unmat
from compiled import fresh_compiler, largest_allocation  # noqa: F401
from numpy.lib.stride_tricks import sliding_window_view
from recording import recorded_plans

N = 1500


def distances(x, y):
    return ((x[:, None] - y[None]) ** 2).sum(-1)


def argsort(x, y):
    return np.argsort(distances(x, y), axis=1)[:, :5]


def sort(x, y):
    return np.sort(np.linalg.norm(x[:, None] - y, axis=-1), axis=1)[:, 1:6]


def argpartition(x, y):
    return np.sort(np.argpartition(distances(x, y), 5, axis=1)[:, :5], axis=1)


def partition(x, y):
    return np.partition(distances(x, y), 5, axis=1)[:, 5]


def add_at(x, y):
    squares, totals = distances(x, y), np.zeros(32)
    np.add.at(totals, (10 * squares).astype(np.int64), np.exp(-squares))
    return totals


def histogram(x, y):
    return np.histogram(np.sqrt(distances(x, y)), bins=32, range=(0.0, 2.0))[0]


def einsum(x, y):
    gaps = x[:, None] - y
    return np.einsum("ij,jk->ik", np.exp(-np.einsum("ijk,ijk->ij", gaps, gaps)), y)


def subtract_outer(x, y):
    return np.abs(np.subtract.outer(x[:, 0], y[:, 0])).mean(1)


def windows(x, y):
    return np.abs(sliding_window_view(x.ravel(), N) - y[:, 0]).sum(-1)


def argpartition_method(x, y):
    return distances(x, y).argpartition(range(5), axis=1)[:, :5]


def ufunc_reduce(x, y):
    return np.minimum.reduce(distances(x, y)) + np.logaddexp.reduce(-distances(x, y), axis=1)


def skipping_nans(x, y):
    squares = distances(x, x)
    squares = np.where(squares == 0, np.nan, squares)
    return np.nanmin(squares, axis=1) + np.nanmean(squares, axis=1)


def errstate(x, y):
    with np.errstate(divide="ignore"):
        potentials = 1 / np.sqrt(distances(x, x))
    potentials[np.isinf(potentials)] = 0
    return potentials.sum(1)


def upper_triangle(x, y):
    return np.sqrt(distances(x, x))[np.triu_indices(N, 1)].mean(keepdims=True)


IDIOMS = [
    argsort,
    sort,
    argpartition,
    partition,
    add_at,
    histogram,
    einsum,
    subtract_outer,
    windows,
    argpartition_method,
    ufunc_reduce,
    skipping_nans,
    errstate,
    upper_triangle,
]


@pytest.mark.parametrize("fn", IDIOMS)
def test_an_idiom_streams(fn):
    x, y = np.random.default_rng(0).random((2, N, 3))
    compiled = unmat.compile(fn)
    with recorded_plans() as plans:
        got, want = compiled(x, y), fn(x, y)
    assert type(got) is np.ndarray and got.dtype == want.dtype
    np.testing.assert_allclose(got, want, rtol=1e-10)
    assert len(plans) == 1 and plans[0].regions
    assert largest_allocation(lambda: compiled(x, y)) < N * N


def other_forms(x, labels):
    table = np.ones((4, 3), np.float32)
    np.subtract.at(table, labels, x)
    np.add.at(table, (labels, labels % 3), 1)
    np.add.at(x, labels.astype(np.uint8), 0.5)
    patches = sliding_window_view(x, (2, 2)).max((2, 3)), sliding_window_view(x, 4, axis=-2).sum(-1)
    products = np.multiply.outer(x, labels), np.greater.outer(labels, 1.5)
    return table, *patches, *products, np.partition(x, (2, 7), axis=None)[7]


def left_to_numpy(x, labels):
    np.add.at(x, (slice(None), labels % 3), 1)
    np.maximum.at(x, labels, 1.5)
    return x, np.partition(x, np.arange(2), axis=0)[:2]


@pytest.mark.parametrize("fn", [other_forms, left_to_numpy])
def test_other_arguments(fn):
    x, labels = np.random.default_rng(0).random((9, 3)), np.arange(9) % 4
    compiled = torch.compile(fn, backend="unmat", fullgraph=fn is other_forms)
    mine, theirs = x.copy(), x.copy()
    torch.testing.assert_close(
        [np.asarray(result) for result in (*compiled(mine, labels), mine)],
        [np.asarray(result) for result in (*fn(theirs, labels), theirs)],
    )


def test_a_place_out_of_bounds_raises_numpy_s_error():
    with pytest.raises(ValueError, match="out of bounds"):
        unmat.compile(lambda x: np.argpartition(x, 5))(np.ones(5))


def negative_steps(x, labels):
    ends = None, -11, -3, 0, 4, 11
    return [x[start:stop:-2].copy() for start, stop in itertools.product(ends, ends)]


def negative_steps_among_other_indices(x, labels):
    cube = x.reshape(3, 3, -1)
    chosen = np.eye(3, dtype=bool)
    return (
        cube[..., ::-1].copy(),
        x[None, ::-1].copy(),
        cube[1, :0:-1].copy(),
        cube[labels % 3, ..., 1::-1],
        cube[chosen, ::-1],
    )


def triangles(x, labels):
    square = x @ x.T
    rows, columns = np.triu_indices(4, 1)
    return (
        square[np.tril_indices_from(square, -1)],
        square[np.triu_indices(4)],
        rows,
        columns,
        np.tri(3),
    )


def double_precision(x, labels):
    quotients = labels / 3, 1 / (labels + 1), np.divide(labels, 7), np.divide.outer(labels, 3)
    choices = np.where(x > 0.5, 0.1, 0.3), np.where(labels > 1, labels, 0.1)
    return *quotients, *choices, np.where(x > 0.5, x.astype(np.float32), 0.1), labels / len(x)


def integer_operands(x, labels):
    angles = np.arctan2(labels, 3), np.arctan2(x, 1), np.hypot(labels, labels[:, None])
    steps = np.heaviside(labels, 0.1), np.rint(labels), np.cumsum(labels.astype(np.int8) * 40)
    return *angles, *steps, np.logaddexp(labels, 1), np.cbrt(-x), np.cbrt(labels - 2)


def integer_samples(x, labels):
    return *np.histogram(labels, bins=4), np.cumsum(x > 0.5), (x > 0.1).cumprod(0)


def shapes(x, labels):
    quantiles = np.median(x), np.percentile(x, 30), np.median(x, 0), np.median(x, keepdims=True)
    return *quantiles, np.dot(x[None], x.T[None]), x.dot(x[0])


def nans(x, labels):
    x = np.where((x > 0.7) | (labels[:, None] == 0), np.nan, x)
    whole = np.nansum(x), np.nanmean(x.astype(np.float32), keepdims=True)[0] > 0.3
    return *whole, np.nanmax(x, 1), np.nanmin(x, axis=(0, 1)), np.nanmean(x, 1)


def reductions(x, labels):
    signs = np.logical_or.reduce(x > 0.5, axis=1), np.logical_and.reduce(labels)
    return (
        *signs,
        np.add.reduce(x > 0.5, None),
        np.multiply.reduce(x, keepdims=True),
        np.maximum.reduce(x, 1),
    )


def overwriting(x, labels):
    np.add.at(x, 8 - np.arange(9), x)
    x.partition(range(3), axis=1)
    x.flatten()[0] = 5
    return [x]


def reversals_that_may_be_copies(x, labels):
    before, last, first = x[::-1].copy(), labels[::-1][0], x[0, 0]
    x += x[::-1]
    x[:] = np.fliplr(x)
    falling = np.sort(x, axis=0)[::-1]
    falling[0] = 0
    return x, before, last, first, falling, np.rot90(x) * 2


def unsigned_totals(x, labels):
    octets = (x * 255).astype(np.uint8)
    running = octets.cumsum(0), np.cumprod(octets[0]), np.trace(octets), np.add.reduce(octets)
    typed = octets.sum(1, np.int32), np.cumsum(octets, dtype=np.uint8), octets.sum(1).astype(float)
    return octets.sum(), np.prod(octets, axis=1), octets.sum(0)[1:] / 3, *running, *typed


def beyond_pytorch(x, labels):
    x[::-1, 0] = labels
    with np.errstate(divide="raise"):
        some = x.compress([True, False, True], axis=0)
    with np.errstate(all="ignore"):
        x = np.digitize(x, [0.5]) + x
    grids = np.logspace(0, 1, 4), np.geomspace(1, 9, 4), np.fft.fftfreq(5), np.fft.rfftfreq(5)
    return (
        x,
        some,
        *grids,
        np.reciprocal(labels + 1),
        np.einsum("ij->j", x > 0.5),
        np.subtract.reduce(x),
    )


@pytest.mark.filterwarnings("ignore:All-NaN slice", "ignore:Mean of empty slice")
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "fn",
    [
        negative_steps,
        negative_steps_among_other_indices,
        triangles,
        double_precision,
        integer_operands,
        integer_samples,
        shapes,
        nans,
        reductions,
        overwriting,
        reversals_that_may_be_copies,
        unsigned_totals,
        beyond_pytorch,
    ],
)
def test_results_are_numpy_s(fn, dynamic):
    x, labels = np.random.default_rng(0).random((9, 3)), np.arange(9) % 4
    compiled = torch.compile(
        fn, backend="unmat", dynamic=dynamic, fullgraph=fn is not beyond_pytorch
    )
    for got, want in zip(compiled(x.copy(), labels), fn(x.copy(), labels), strict=True):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        np.testing.assert_allclose(got, want, rtol=1e-12)


def sorts_backwards(x):
    x[::-1].sort(axis=0)


def fills_antidiagonal(x):
    np.fill_diagonal(np.fliplr(x), 0)


def adds_through_a_slice(x):
    x[:, 1::-1] += np.arange(2)


def writes_an_intermediate(x):
    doubled = 2 * x
    np.rot90(np.flip(doubled)).T[0] = 1
    return doubled.sum(1)


def reads_after_a_write(x):
    backwards = np.flipud(x)
    x[0] = 1
    return backwards + 1


def writes_after_a_break(x):
    doubled = 2 * x
    backwards = doubled[::-1]
    torch._dynamo.graph_break()
    backwards[0] = 1
    return doubled


def slices_by_the_method(x):
    x.__getitem__(slice(None, None, -1))[0] = 1


def halve(x):
    x /= 2


def passes_the_view_on(x):
    halve(x[:2])
    halve(x[:1:-1])


@pytest.mark.parametrize(
    "fn",
    [
        sorts_backwards,
        fills_antidiagonal,
        adds_through_a_slice,
        writes_an_intermediate,
        reads_after_a_write,
        writes_after_a_break,
        slices_by_the_method,
        passes_the_view_on,
    ],
)
def test_a_reversed_array_is_a_view(fn):
    mine = np.random.default_rng(0).random((4, 4))
    theirs, compiled = mine.copy(), unmat.compile(fn)
    with pytest.warns(RuntimeWarning, match="a reversed array must share") as caught:
        results = [compiled(mine), compiled(mine)]
    assert caught.pop(RuntimeWarning).filename == __file__
    np.testing.assert_equal([*results, mine], [fn(theirs), fn(theirs), theirs])


def test_the_caller_writes_through_a_reversed_result():
    x = np.zeros(3)
    with pytest.warns(RuntimeWarning, match="a reversed array must share"):
        unmat.compile(lambda x: x[::-1])(x)[0] = 1
    assert x.tolist() == [0, 0, 1]


def test_a_difference_of_unsigned_sums_wraps_around():
    def fn(x):
        return (x.sum(0) - x.sum(1)) // 2 + (x.sum() - 1)

    x = np.arange(9, dtype=np.uint8).reshape(3, 3)
    with pytest.warns(RuntimeWarning, match="cannot compute in uint64"):
        np.testing.assert_array_equal(unmat.compile(fn)(x), fn(x), strict=True)
