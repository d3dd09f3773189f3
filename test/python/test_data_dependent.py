"""Selections by a mask and numbers from `item`, which would break the graph."""

import math

import pytest
import torch
import torch.nn.functional as F
import unmat
from check import step
from compiled import fresh_compiler  # noqa: F401
from unmat._torch.capture.data_dependent import remove_data_dependence
from unmat._torch.capture.data_dependent.rewriting import argument


def graphs_of(fn, **options):
    """Checks `fn` with only this rewrite applied, and returns the graphs that were kept."""
    graphs = []

    def backend(module, _):
        remove_data_dependence(module)
        graphs.append(module)
        return module

    args = torch.randn(300, 3).double(), torch.randint(4, (300,)), torch.tensor(0.5).double()
    got = step(torch.compile(fn, backend=backend, **options), args, True)
    torch.testing.assert_close(got, step(fn, args, True))
    assert not torch._dynamo.config.capture_dynamic_output_shape_ops
    assert not torch._dynamo.config.capture_scalar_outputs
    return graphs


def reductions(x, labels, t):
    scores = x @ x.T
    positive = scores[scores > 0]
    # The elements that are left out have no logarithm, and no gradient.
    powers = positive.log() * t + positive**t
    return powers.mean(), powers.var(), positive.max(), positive.amin(0), powers.sum() / len(powers)


def rows(x, labels, t):
    logits = x @ x.T * t
    chosen = logits[labels > 0]
    losses = F.cross_entropy(chosen, labels[labels > 0]), F.mse_loss(chosen, -chosen.detach())
    return *losses, chosen.softmax(-1).mean(0), chosen.amax(1).norm()


def written_back(x, labels, t):
    scores, is_same = x @ x.T, labels[:, None] == labels
    scores[is_same] += t
    scores[~is_same] = scores[~is_same].tanh()
    return scores.sum(1), torch.masked_select(scores, labels > 1).sum()


def changed_later(x, labels, t):
    scores, is_same = (x @ x.T).detach(), labels[:, None] == labels
    before = scores[is_same]
    scores += 1
    is_same[:100] = False
    return before.mean(), scores[is_same].mean()


def numbers(x, labels, t):
    scores = x @ x.T
    width = math.sqrt(max(scores.max().item(), 2)) + 1
    return (scores / width * t).sum(0), (labels * width).double()


def divided_by_integers(x, labels, t):
    scores, counts = x @ x.T, labels[:, None] * labels
    chosen = counts[counts > 0]
    return (scores[counts > 0] * (t / chosen) * (7 % chosen)).sum()


def other_types(x, labels, t):
    scores = (x @ x.T).detach()
    # Their sum is beyond the largest float16.
    narrow = (scores * 2).half()[scores > 0]
    return narrow.mean(), narrow.var(), torch.complex(scores, scores**2)[scores > 0].var(), x * t


def number_changed_later(x, labels, t):
    scores = x @ x.T
    peak = scores.detach().max()
    width = peak.item()
    peak.mul_(2)
    return (scores / width * t).sum(0), peak


def bin_counts(x, labels, t):
    scores = (x @ x.T).detach()
    bins = scores.abs().long().flatten()
    weighted = torch.bincount(bins.clamp(max=4), scores.flatten(), minlength=5)
    return weighted * t, bins.bincount(minlength=3)[1:3], scores[scores > 1].histc(7, 0, 5), x * 2


@pytest.mark.parametrize(
    "fn",
    [
        *(bin_counts, reductions, rows, written_back, changed_later, numbers),
        *(divided_by_integers, other_types, number_changed_later),
    ],
)
def test_the_graph_stays_whole(fn):
    graphs = graphs_of(fn)
    if len(graphs) > 1 and torch.__version__ < (2, 13) and fn in (bin_counts, rows):
        pytest.xfail("this PyTorch cannot trace the function without a break")
    assert len(graphs) == 1


def returned(x, labels, t):
    scores = x @ x.T
    return scores[scores > t]


def two_masks(x, labels, t):
    scores, is_less = x @ x.T, labels[:, None] < labels
    return (scores[is_less] * scores[is_less.T].exp() * t).mean()


def changed_between(x, labels, t):
    scores, is_less = (x @ x.T).detach(), labels[:, None] < labels
    first = scores[is_less]
    is_less.copy_(is_less.T.clone())
    return (first * scores[is_less] * t).mean()


def changed_through_a_view(x, labels, t):
    scores = x @ x.T
    positive = scores[scores > 0]
    positive.view(-1, 1).mul_(t)
    return positive.mean()


def changed_and_written_back(x, labels, t):
    scores, is_same = x @ x.T * t, labels[:, None] == labels
    chosen = scores[is_same]
    chosen.mul_(2)
    scores[is_same] = chosen
    return scores.sum(1)


def along_the_rows(x, labels, t):
    scores = x @ x.T
    return (scores[scores > 0].softmax(0) * t).max()


def unbounded_bin_counts(x, labels, t):
    return torch.bincount((x @ x.T).abs().long().clamp(max=5).flatten(), minlength=5) * t


def test_a_bin_count_that_may_be_longer_breaks_the_graph():
    assert len(graphs_of(unbounded_bin_counts)) == 2


def branch(x, labels, t):
    scores = x @ x.T
    return scores.sum(0) * t if scores.mean().item() > 0 else scores.sum(1) - t


@pytest.mark.parametrize(
    "fn",
    [
        *(returned, two_masks, changed_between, changed_through_a_view),
        *(changed_and_written_back, along_the_rows, branch),
    ],
)
def test_other_uses_break_it_as_before(fn):
    results = graphs_of(fn)[0].graph.output_node().all_input_nodes
    assert any(node.meta["example_value"].shape == (300, 300) for node in results)


def test_a_full_graph_keeps_what_cannot_be_rewritten():
    assert len(graphs_of(returned, fullgraph=True)) == 1


def test_an_empty_selection_has_no_maximum():
    def fn(x):
        scores = x @ x.T
        return scores[scores > 1000].max()

    with pytest.raises(RuntimeError, match="empty selection"):
        torch.compile(fn, backend="unmat")(torch.rand(300, 3))


@pytest.mark.parametrize("keyword", ["dim", "axis"])
def test_an_axis_is_found_under_either_name(keyword):
    graph = torch.fx.Graph()
    node = graph.call_method("unbind", (graph.placeholder("x"),), {keyword: 1})
    assert argument(node, 1, "dim") == 1


@pytest.mark.filterwarnings("error::unmat.FallbackWarning")
def test_a_small_write_by_a_mask_that_pytorch_cannot_trace_is_no_fault():
    def fn(x, labels):
        scores, is_same = x @ x.T, labels[:, None] == labels
        scores[~is_same] -= x.mean()
        return scores[~is_same].std()

    inputs = [torch.randn(19, 8), torch.arange(19) % 5]
    got = step(torch.compile(fn, backend="unmat"), inputs, True)
    torch.testing.assert_close(got, step(fn, inputs, True))
    torch.compiler.reset()
    with pytest.raises(unmat.BudgetError, match="the budget cannot be kept"):
        step(unmat.compile(fn, budget="1MiB"), inputs, True)
