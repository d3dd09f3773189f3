"""A quick share of the programs that scan or scatter a large value, and their bad input."""

import accumulated
import planned
import pytest
import torch
import unmat
from compiled import fresh_compiler, line_of  # noqa: F401
from recording import recorded_plans
from stress import agree, rand, same_bits
from unmat._torch import options

N, M = 600, 700


@pytest.mark.parametrize("name", ["linear_attention", "strongest_message", "pair_counts"])
def test_program(name):
    case = accumulated.CASES[name]
    peak = planned.plan_peak(case)
    assert peak.planned <= peak.bound, peak
    with recorded_plans() as plans:
        planned.check_values(case)
    assert plans and all(plan.regions for plan in plans)


def test_scans_that_run_both_ways_stream_along_a_dynamic_extent():
    def fn(x, y):
        return (x @ y.T).cumsum(1).flip(1).cummax(1).values.sum(1)

    f = torch.compile(fn, backend="unmat", dynamic=True, options={"budget": "256KiB"})
    agree(fn, rand(N, 4), rand(M, 4), using=f, grad=False)


def test_threads_do_not_change_a_bit():
    def fn(x, y):
        scores = (x @ y.T).cumsum(1)
        bins = scores.abs().long().clamp(max=15).flatten()
        return x.new_zeros(16).index_add(0, bins, scores.flatten())

    f, args, results = unmat.compile(fn), (rand(N, 4), rand(M, 4)), []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        results.append(f(*args))
    assert same_bits(*results)


def test_a_gradient_that_is_not_finite_stays_in_its_own_run_of_maxima():
    options.take_everything = True

    def gradient(x, incoming):
        return torch.zeros_like(x).scatter_add(0, x.cummax(0).indices, incoming)

    x, incoming = torch.tensor([1.0, 0, 2, 2, 1, 3]), torch.tensor([1, 2, 4, 8, torch.nan, 16])
    got = unmat.compile(gradient)(x, incoming)
    torch.testing.assert_close(got, gradient(x, incoming), rtol=0, atol=0, equal_nan=True)


def test_a_position_out_of_range_names_its_line():
    fn, (x, y, labels) = accumulated.scores_by_class(M)
    f = unmat.compile(fn)
    for wrong in (10, -1, 2**32):
        with pytest.raises(IndexError, match=line_of(fn, "index_add")):
            f(x, y, labels.index_fill(0, torch.tensor(M - 2), wrong))
    torch.testing.assert_close(f(x, y, labels), fn(x, y, labels), rtol=1e-4, atol=0)


def test_a_histogram_of_no_finite_range_names_its_line():
    def fn(x, y):
        return torch.histc(x @ y.T, 10)

    x, y = rand(N, 4), rand(M, 4)
    x[3, 1] = torch.nan
    with pytest.raises(IndexError, match=line_of(fn, "histc")):
        unmat.compile(fn)(x, y)
