"""What `unmat.explain`, `unmat.report` and the warnings say, and that asking changes nothing."""

import gc
import inspect
import random
import re
import weakref

import pytest
import torch
import unmat
from torch import fx, nn
from torch.utils.checkpoint import checkpoint
from unmat._torch import compilation
from unmat._torch.importer import SourceLine
from unmat._torch.report import journal, summary

MIB = 1 << 20
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": MIB, "GiB": 1 << 30, "TiB": 1 << 40}
#: A square of this side has 64 MiB, and is large enough to be deferred.
N = 4096


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()


def meta(*shape, **keywords):
    return torch.empty(shape, device="meta", **keywords)


def line_of(fn, text):
    lines, first = inspect.getsourcelines(fn)
    number = first + next(n for n, line in enumerate(lines) if text in line)
    return summary.place(SourceLine(__file__, number))


def opening(fn, *args, **keywords):
    text = str(unmat.explain(fn, *args, **keywords)).partition("\n\n")[0]
    assert len(text.splitlines()) <= 12
    return text


def size_before(words, text):
    number, unit = re.search(rf"([\d.]+) (\w+) {words}", text).groups()
    return float(number) * UNITS[unit]


def pairwise(x):
    return (x[:, None] - x).abs().sum(1)


def broken(x):
    distances = (x[:, None] - x).abs()
    torch._dynamo.graph_break()
    return distances.sum(1)


def sorting(x):
    return (x[:, None] - x).flatten().sort().values.sum()


def converging(x):
    kernel = (x[:, None] - x).square().neg().exp()
    for _ in range(100):
        x = kernel @ x / len(x)
        if x.abs().max() < 1e-3:
            break
    return x


# The opening of explain


@pytest.mark.parametrize("fn", [pairwise, broken])
def test_the_peaks_of_a_value_that_could_never_be_built(fn):
    text = opening(fn, meta(1 << 20))
    assert size_before("as written", text) == 8 << 40  # The differences and their sizes
    assert 4 * MIB <= size_before("as planned", text) < 64 * MIB
    assert "Still built: nothing large" in text and "To change" not in text
    assert ("1 value, none of them built" in text) == (fn is broken)


@pytest.mark.parametrize("is_checkpointed", [False, True])
def test_the_peak_as_written_is_what_eager_allocates(is_checkpointed):
    def rows(x, weight):
        return (x @ weight).tanh().logsumexp(1)

    def loss(*args):
        return (
            checkpoint(rows, *args, use_reentrant=False) if is_checkpointed else rows(*args)
        ).sum()

    x, weight = torch.randn(1024, 8, requires_grad=True), torch.randn(8, 2048, requires_grad=True)
    text = opening(loss, x, weight)
    with torch.profiler.profile(profile_memory=True) as profile:
        torch.autograd.grad(loss(x, weight), (x, weight))
    events = [e for e in profile.profiler.kineto_results.events() if e.name() == "[memory]"]
    changes = torch.tensor([e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())])
    assert "forward and backward" in text
    assert size_before("as written", text) == pytest.approx(
        changes.cumsum(0).max().item(), rel=0.02
    )
    assert x.grad is None


def test_what_is_still_built_has_a_line_a_size_a_reason_and_a_remedy():
    text = opening(sorting, meta(N))
    assert re.search(
        rf"{line_of(sorting, 'sort()')}  64 MiB.*because aten.sort runs in eager", text
    )
    assert "To change: use topk" in text
    assert size_before("as planned", text) >= (64 + 64 + 128) * MIB


def test_a_deferred_value_that_a_reader_builds():
    def fn(x):
        distances = (x[:, None] - x).abs()
        return torch.compiler.disable(torch.linalg.det)(distances)

    text = opening(fn, meta(N, requires_grad=True))
    assert "1 value, 1 of them built" in text
    assert re.search(rf"{line_of(fn, 'abs')}  64 MiB .*because linalg_det needs it whole", text)
    assert size_before("as planned", text) >= 64 * MIB


def test_an_op_outside_the_graphs_is_listed():
    def fn(x):
        return torch.compiler.disable(lambda: (x[:, None] - x).sum())()

    assert re.search(r"64 MiB .*because aten.sub runs outside any graph", opening(fn, meta(N)))


def test_the_body_of_a_higher_order_op_counts():
    text = opening(branching_uncut, meta(N))
    assert size_before("as written", text) == size_before("as planned", text) == 128 * MIB
    text = opening(branching, meta(N))
    assert size_before("as written", text) == 128 * MIB
    assert size_before("as planned", text) < MIB


def test_a_deferred_result_gets_a_backward_in_neither_call():
    text = opening(lambda x: (x[:, None] - x).abs(), meta(N, requires_grad=True))
    assert size_before("as written", text) == 128 * MIB and "estimates for forward." in text


def test_layers_are_folded_and_small_values_left_out():
    def layers(x, scale):
        for _ in range(3):
            x = (x @ x.mT * scale.cumsum(0)).softmax(-1) @ x
            x = torch.fft.fft(x).real.contiguous()
        return x

    plan = unmat.explain(layers, meta(8 * N, 8), meta(8 * N))
    text = str(plan)
    assert "Forward: 3 regions" in text and re.search(r"Forward, region \d x [23]\n", text)
    assert len(plan.pictures) == text.count("Plan of @main") < 3
    assert not re.search(r"^  aten\.\w+: .* [kK]?B$|takes [\d.]+ (Ki)?B", text, re.MULTILINE)


def test_the_steps_of_a_loop_are_folded_in_a_region_s_plan():
    def fn(x):
        distances = x[:, None] - x
        for _ in range(5):
            distances = distances.sin()
        return distances.sum(1)

    assert re.findall(r"aten.sin: .*", str(unmat.explain(fn, meta(N)))) == [
        "aten.sin: 4096x4096xf32, 67.1 MB x 5"
    ]


def test_a_notebook_gets_the_opening_as_text():
    scope = {}
    exec(compile("def fn(x): return (x[:, None] - x).sort().values[0]", "<b>", "exec"), scope)
    page = unmat.explain(scope["fn"], meta(N))._repr_html_()
    assert page.startswith("<pre>Peak memory") and "&lt;b&gt;:1" in page and "<b>" not in page


def test_a_compiled_function_inside_is_explained_too():
    inner = unmat.compile(broken)
    text = opening(lambda x: inner(x) + 1, meta(1 << 20))
    assert size_before("as written", text) == 8 << 40 and size_before("as planned", text) < 64 * MIB
    assert "compiled nothing" in str(unmat.report())


# Sizes and branches that depend on data


def test_real_tensors_answer_a_skipped_frame_s_questions():
    text = opening(converging, torch.rand(N))
    assert f"The function ran, because {line_of(converging, 'if x')} needs values" in text
    assert "Skipped by Dynamo" in text and "converging" in text and "Assumed" not in text
    assert size_before("as written", text) >= 128 * MIB > 16 * size_before("as planned", text)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_call_as_written_takes_the_sizes_of_the_real_one(mode):
    def fn(x):
        chosen = x[x > 0]
        return (chosen[:, None] * chosen).sum().item()

    x = torch.cat([torch.ones(1024), -torch.ones(3000)])
    with mode():
        real, text = opening(fn, x), opening(fn, meta(2048))
    assert size_before("as written", real) == pytest.approx(4 * MIB, rel=0.03)
    assert "at least" not in real
    assert size_before("as written", text) == pytest.approx(16 * MIB, rel=0.03)
    assert f"{line_of(fn, 'x > 0')}  every element is selected" in text


def test_meta_tensors_get_assumed_branches_that_end_a_loop(monkeypatch):
    def fn(x):
        assert torch.compiler.disable(lambda: bool((x == x).all()))()
        return converging(x)

    # A search would add its sorted copies of the points.
    monkeypatch.setattr("unmat._torch.options.search", "never")
    text = opening(fn, meta(1 << 20))
    assert "Assumed, for lack of data" in text and "the test is True, and 1 more" in text
    assert "only as far" not in text and "The function ran" not in text
    assert size_before("as planned", text) < 64 * MIB


def test_meta_tensors_are_explained_as_far_as_they_go():
    def fn(x):
        sums = pairwise(x)
        return torch.compiler.disable(lambda: sums.numpy().sum())()

    text = opening(fn, meta(1 << 20))
    assert f"only as far as {line_of(fn, 'numpy')}" in text and "1 region" in text


@pytest.mark.parametrize("make", [meta, torch.ones])
def test_the_function_s_own_error_is_raised(make):
    def fn(x):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        unmat.explain(fn, make(3))


@pytest.mark.parametrize("needs_values", [False, True])
def test_explain_leaves_everything_as_it_was(needs_values):
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout())
    x = torch.randn(16, 4)
    model[0].bias.grad = torch.ones(8)
    pending = (model[0].weight * model[0].weight).sum()

    def step(x):
        model.cache = x.mul_(2) + random.random()
        loss = model(x).square().mean()
        loss.backward()
        with torch.no_grad():
            model[0].weight.sub_(model[0].weight.grad)
        return loss if needs_values and loss > 0 else -loss

    def state():
        values = [x, model[0].bias.grad, torch.get_rng_state(), *model.state_dict().values()]
        return [value.clone() for value in values], random.getstate()

    before = state()
    assert ("The function ran" in opening(step, x)) == needs_values
    after = state()
    assert all(map(torch.equal, before[0], after[0])) and before[1] == after[1]
    assert model[0].weight.grad is None and not hasattr(model, "cache")
    pending.backward()


def test_explain_spends_no_compilations_and_teaches_no_habit():
    def inner(x):
        distances = (x[:, None] - x).abs()
        torch._dynamo.graph_break()
        return distances

    def reading(x):
        return [inner(x).numpy()[0, 1] for _ in range(3)]

    with torch._dynamo.config.patch(recompile_limit=2, fail_on_recompile_limit_hit=True):
        unmat.explain(reading, torch.rand(N))
        for size in (5, 6, 7):
            unmat.explain(lambda x: inner(x).sum(), torch.rand(size))
        assert "compiled nothing" in str(unmat.report())
        assert type(unmat.compile(inner)(torch.rand(N))) is not torch.Tensor


def test_a_deferred_argument_stays_deferred():
    x = torch.rand(N)
    distances = unmat.compile(lambda x: (x[:, None] - x).abs())(x)
    for fn in (lambda d: d.sum(1), lambda d: d.numpy().sum()):
        opening(fn, distances)
    assert type(distances) is not torch.Tensor
    assert "1 value, none of them built" in str(unmat.report())


# The report


def test_the_report_says_what_was_gained_and_what_was_not():
    for fn in (broken, sorting):
        unmat.compile(fn)(torch.rand(N if fn is broken else 2048))
    text = str(unmat.report())
    assert len(text.splitlines()) <= 12
    assert "3 graphs" in text and "the rest runs in eager PyTorch" in text
    assert size_before("of the", text) >= 127 * MIB
    assert "1 value, none of them built later; the largest is 64 MiB at" in text
    assert f"{line_of(sorting, 'sort()')}  32 MiB" in text and "To change: use topk" in text


def test_the_report_counts_values_that_are_built_later():
    f = unmat.compile(lambda x: (x[:, None] - x).abs())
    x = torch.rand(N)
    f(x), f(x).numpy(), f(x)
    text = str(unmat.report())
    assert "3 values, 1 of them built later" in text and "because numpy needs it whole" in text


def test_the_report_names_a_result_that_is_built():
    unmat.compile(lambda x: x[:, None] - x)(torch.rand(1024))
    text = str(unmat.report())
    assert "Kept out of memory: nothing" in text
    assert "4 MiB (1024x1024 float32), because the function returns it" in text


def test_the_report_names_skipped_frames_and_fallbacks(monkeypatch):
    unmat.compile(converging)(torch.rand(8))
    monkeypatch.setattr(compilation, "settle", lambda *_: 1 / 0)
    with pytest.warns(unmat.FallbackWarning):
        unmat.compile(pairwise)(torch.rand(8))
    text = str(unmat.report())
    assert f"Skipped by Dynamo: converging at {line_of(converging, 'def')} (" in text
    assert re.search(rf"Fallback: \S*{line_of(pairwise, 'abs')} .*ZeroDivisionError", text)


def test_a_reset_clears_the_report_each_time():
    f = unmat.compile(pairwise)
    for _ in range(2):
        f(torch.rand(8))
        report = unmat.report()
        torch.compiler.reset()
        assert "1 graph" in str(report) and "compiled nothing" in str(unmat.report())


def test_calls_add_nothing_to_the_report_and_it_holds_no_tensor_or_graph(monkeypatch):
    f, x = unmat.compile(broken), torch.rand(N, requires_grad=True)
    f(x).sum().backward()
    facts = [journal.current()]
    monkeypatch.setattr(journal, "current", lambda: pytest.fail("a call used the journal"))
    f(x).sum().backward()
    seen = set()
    for fact in facts:
        assert not isinstance(fact, (torch.Tensor, fx.Node, fx.Graph, nn.Module))
        if id(fact) not in seen and not isinstance(fact, type):
            seen.add(id(fact))
            facts += gc.get_referents(fact)
    assert any(isinstance(fact, journal.Graph) for fact in facts)


def test_explain_keeps_no_input_alive():
    x = torch.rand(N)
    alive = weakref.ref(x.untyped_storage())
    plan = unmat.explain(converging, x)
    del x
    gc.collect()
    assert alive() is None and "ran" in plan.summary


# Remedies


def solving(x):
    return torch.linalg.solve((x[:, None] - x).abs(), x)


def transforming(x):
    return torch.fft.rfft2((x[:, None] - x).abs()).abs().sum()


def branching(x):
    return torch.cond(x.sum() > 0, pairwise, torch.sin, (x,))


def branching_uncut(x):
    """A graph with `as_strided` is not cut, so the branches are left to PyTorch."""
    return branching(x.as_strided(x.shape, x.stride()))


@pytest.mark.parametrize(
    ("fn", "remedy"),
    [
        (sorting, "use topk"),
        (solving, "conjugate gradients"),
        (transforming, "a few rows at a time"),
        (branching_uncut, "out of that op's body"),
    ],
)
def test_a_budget_error_names_a_remedy(fn, remedy):
    with pytest.raises(unmat.BudgetError, match=f"To change that, .*{remedy}"):
        unmat.compile(fn, budget="1MiB")(torch.rand(1024))


def test_a_warning_names_a_remedy():
    with pytest.warns(RuntimeWarning, match="256 MiB.*To change that, use topk"):
        unmat.compile(sorting)(meta(2 * N))
