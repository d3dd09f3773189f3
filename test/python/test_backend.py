"""What the backend takes, saves, refuses and says."""

import re
import runpy
import warnings
from xml.etree import ElementTree

import pytest
import torch
import torch.nn.functional as F
import torch.utils.checkpoint
import unmat
from compiled import fresh_compiler, largest_allocation, line_of  # noqa: F401
from recording import recorded_plans
from stress import agree, attend, kernel, rand, same_bits, xyv
from unmat import _executors
from unmat._torch.partition import memory

N, M = 600, 700
MATRIX_BYTES = 4 * N * M


def small(grad=False):
    return [t.requires_grad_(grad) for t in xyv(N, M)]


def test_training_neither_saves_nor_builds_the_matrix():
    f, args = torch.compile(attend, backend="unmat"), small(grad=True)
    agree(attend, *args, using=f)
    assert largest_allocation(lambda: attend(*args).sum().backward()) >= MATRIX_BYTES
    assert largest_allocation(lambda: f(*args).sum().backward()) < MATRIX_BYTES / 10


def test_backward_of_attention_reads_the_output_instead_of_summing_rows():
    def row_sums(**options):
        with recorded_plans() as plans:
            unmat.compile(attend, **options)(*small(grad=True)).sum().backward()
        sums = [n for n in plans[1].graph.nodes if n.target is torch.ops.aten.sum.dim_IntList]
        return [tuple(node.args[0].meta["val"].shape) for node in sums]

    assert row_sums() == []
    assert row_sums(strict=True) == [(N, M)]


def test_lone_ops_and_fat_layers_stay_in_eager():
    def fn(x, y, h, up, down):
        return x @ y.T, F.layer_norm(F.gelu(h @ up) @ down, (256,)).softmax(-1)

    with recorded_plans() as plans, torch.no_grad():
        unmat.compile(fn)(*small()[:2], rand(300, 256), rand(256, 1024), rand(1024, 256))
    assert not plans[0].regions
    assert torch.ops.aten._softmax.default in {node.target for node in plans[0].steps}


@pytest.mark.parametrize(("rows", "regions"), [(100, 0), (1100, 1)])
def test_a_pointwise_chain_is_fused_once_it_leaves_the_cache(rows, regions):
    with recorded_plans() as plans:
        agree(lambda x: x * (x * 1.7).sigmoid(), rand(rows, 1000), grad=False)
    assert len(plans[0].regions) == regions


def softmax_layer(x, y):
    return (x @ y.T / 8).softmax(-1) @ y


@pytest.mark.parametrize(
    ("fn", "shape", "regions"),
    [
        (softmax_layer, (40, 64), 1),
        (lambda x, y: (x[:, None] - y).square().sum(-1), (12, 3), 1),
        (softmax_layer, (8, 64), 0),  # too small
        (softmax_layer, (40, 256), 0),  # a costly product
        (lambda x, y: (x @ y.T).relu() @ y, (40, 64), 0),  # one pass
        (lambda x, y: (x @ y.T / 8).softmax(-1), (40, 64), 0),  # returned
    ],
)
def test_a_short_lived_value_is_fused_though_it_is_not_large(fn, shape, regions):
    with recorded_plans() as plans:
        agree(fn, rand(*shape), rand(*shape), grad=False)
    assert len(plans[0].regions) == regions


@pytest.mark.parametrize(("size", "is_as_written"), [(8, True), (1000, False)])
def test_a_small_graph_with_no_region_runs_as_written(size, is_as_written):
    def fn(x):
        (x[:, None] * x).sum()  # The ATen form has no dead code.
        return x.add_(1) @ x

    f, x = unmat.compile(fn), torch.zeros(size)
    assert f(x) == size
    with torch.profiler.profile() as profile:
        assert f(x) == 4 * size
    assert ("aten::matmul" in {event.name for event in profile.events()}) == is_as_written


@pytest.mark.parametrize(("budget", "is_whole"), [(None, True), ("1MiB", False)])
def test_attention_with_wide_heads_is_opened_only_for_its_mask(budget, is_whole):
    def fn(q, k, v):
        position = torch.arange(N, dtype=q.dtype)
        return F.scaled_dot_product_attention(q, k, v, (position - position[:, None]) / N)

    with recorded_plans() as plans:
        agree(fn, *(rand(1, 2, N, N // 4) for _ in "qkv"), using=unmat.compile(fn, budget=budget))
    whole = [any("flash_attention" in str(n.target) for n in plan.graph.nodes) for plan in plans]
    assert whole == [is_whole] * 2


def test_streaming_goes_on_at_both_sides_of_an_eager_op():
    def fn(x, y, v):
        weights = (x @ y.T).tanh()
        return weights.T @ torch.linalg.qr(weights @ v).Q

    f, args = unmat.compile(fn), small()
    with recorded_plans() as plans:
        agree(fn, *args, using=f, grad=False)
    assert len(plans[0].regions) == 2
    assert largest_allocation(lambda: f(*args)) < MATRIX_BYTES / 10


def test_a_small_view_does_not_keep_the_matrix():
    def fn(x, y):
        return (x @ y.T).exp().diagonal()

    f, args = unmat.compile(fn), small()[:2]
    agree(fn, *args, using=f, grad=False)
    assert largest_allocation(lambda: f(*args)) < MATRIX_BYTES / 10


def test_backward_reads_an_input_as_it_was_before_forward_changed_it():
    def fn(x, y, v):
        out = (x[:, None, 0] - y[None, :, 0]).tanh() @ v
        y.mul_(2)
        return out

    x, y, v = small()
    grads = [
        torch.autograd.grad(f(x.requires_grad_(), y.clone(), v).sum(), x)[0]
        for f in (unmat.compile(fn), fn)
    ]
    torch.testing.assert_close(*grads, rtol=1e-4, atol=1e-4)


def test_an_output_that_only_unmat_saves_may_be_changed_in_place():
    grads = []
    for f in (unmat.compile(attend), attend):
        torch.manual_seed(1)
        args = small(grad=True)
        grads.append(torch.autograd.grad(f(*args).mul_(3).square().sum(), args))
    torch.testing.assert_close(*grads, rtol=1e-4, atol=1e-4)


def test_random_draws_keep_their_order_and_are_not_repeated():
    def fn(x, y, v):
        out = kernel(x + torch.rand_like(x), y, v)
        return torch.rand_like(out) * out + torch.rand(())

    runs = []
    for f in (unmat.compile(fn), fn):
        torch.manual_seed(1)
        args = small(grad=True)
        out = f(*args)
        runs.append([out, *torch.autograd.grad(out.sum(), args), torch.rand(3)])
    torch.testing.assert_close(*runs, rtol=1e-4, atol=1e-4)


def test_dropout_follows_the_seed_and_is_eager_s_under_strict():
    def fn(x, y, v):
        return F.dropout(x @ y.T, 0.5) @ v

    def seeded(f):
        torch.manual_seed(3)
        return f(*args)

    args, f = small(grad=True), unmat.compile(fn)
    assert same_bits(seeded(f), seeded(f))
    assert largest_allocation(lambda: f(*args).sum().backward()) < MATRIX_BYTES / 10
    strict = seeded(unmat.compile(fn, strict=True))
    torch.testing.assert_close(strict, seeded(fn), rtol=1e-4, atol=1e-4)


def test_checkpointed_values_are_not_saved():
    def fn(x, y, v):
        block = torch.utils.checkpoint.checkpoint
        return block(lambda x: attend(x.sin().cos().sin(), y, v), x, use_reentrant=False)

    with recorded_plans() as plans:
        agree(fn, *small())
    assert not [t for t in plans[0].saved if t.node.meta["val"].shape == (N, 12)]


def test_modules_and_vmap_stream():
    layer = torch.nn.Bilinear(64, 64, 64)
    x, y = rand(300, 64), rand(300, 64)
    torch.testing.assert_close(unmat.compile(layer)(x, y), layer(x, y), rtol=1e-4, atol=1e-4)

    @unmat.compile(budget="1MiB")
    def forms(u, w, v):
        return torch.vmap(lambda u, v: u @ w @ v)(u, v)

    w = rand(64, 64)
    torch.testing.assert_close(forms(x, w, y), (x @ w * y).sum(1), rtol=1e-4, atol=1e-4)


def test_layer_norm_of_a_large_value():
    def fn(ids, table, weight, bias):
        return F.layer_norm(F.embedding(ids, table), (64,), weight, bias).tanh().sum(1)

    with recorded_plans() as plans:
        agree(fn, torch.randint(100, (32, 128)), rand(100, 64), rand(64), rand(64))
    assert not any("layer_norm" in str(node.target) for p in plans for node in p.graph.nodes)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_grid_sample_of_a_large_value_in_16_bits(dtype):
    """The planes are small, since eager's 16-bit offsets overflow in a large one."""

    def fn(x, y, grid):
        return F.grid_sample((x[:, None] * y).view(1, N, 25, 28), grid, align_corners=False)

    args = rand(N, dtype=dtype), rand(M, dtype=dtype), rand(1, 3, 3, 2, dtype=dtype)
    with recorded_plans() as plans:
        agree(fn, *args)
    assert all(t.node.meta["val"].numel() < N * M for plan in plans for t in plan.held)


def test_new_sizes_compile_again_only_when_a_value_becomes_large():
    f = torch.compile(kernel, backend="unmat", dynamic=True)
    with recorded_plans() as plans:
        for n, m in ((4, 6), (40, 50), (3000, 2000), (2500, 4000), (4, 6)):
            args = xyv(n, m)
            torch.testing.assert_close(f(*args), kernel(*args), rtol=1e-3, atol=1e-3)
    assert [len(plan.regions) for plan in plans] == [0, 1]


def test_an_eager_op_may_give_other_strides_than_it_was_traced_with():
    @torch.library.custom_op("unmat_test::by_columns", mutates_args=())
    def by_columns(t: torch.Tensor) -> torch.Tensor:
        return t.T.contiguous().T

    by_columns.register_fake(torch.empty_like)
    x, y, v = small()
    got = unmat.compile(lambda x, y, v: kernel(by_columns(x), y, v))(x, y, v)
    torch.testing.assert_close(got, kernel(x, y, v), rtol=1e-4, atol=1e-4)


def test_a_cotangent_may_be_lazily_conjugated_negated_or_zero():
    def fn(a, b):
        return (a[:, None] * b).exp().sum(1)

    a, b, grad = (torch.randn(size, dtype=torch.cfloat) / 3 for size in (N, M, N))
    outs = [f(a.requires_grad_(), b) for f in (unmat.compile(fn), fn)]
    zeros = torch._efficientzerotensor(N, dtype=torch.cfloat)
    for lazy in (grad, grad.conj(), torch._neg_view(grad), zeros):
        got, want = (
            torch.autograd.grad(out, a, lazy, retain_graph=True)[0].clone() for out in outs
        )
        torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-3)


def test_a_bias_is_added_in_the_region():
    layer, x = torch.nn.Bilinear(64, 64, 64).requires_grad_(False), torch.empty(1 << 20, 64)
    assert "Intermediates outside regions: 0 B" in str(unmat.explain(layer, x, x))


def test_progress(monkeypatch):
    monkeypatch.setattr(_executors, "_TICK_SECONDS", 0.001)
    monkeypatch.setattr(_executors, "_QUIET_SECONDS", 0)
    shares = []
    unmat.compile(kernel, progress=lambda _, share: shares.append(share))(*xyv(8000, 8000))
    assert shares and all(0 <= share <= 1 for share in shares)


def test_meta_tensors_and_other_types_run_in_eager():
    out = unmat.compile(attend)(*(t.to("meta") for t in small()))
    assert out.is_meta and out.shape == (N, 5)

    def fn(x, y, v):
        return (x @ y.T).to(torch.float8_e4m3fn).to(v.dtype) @ v

    agree(fn, *(t.round() for t in small()), grad=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"buget": "1MiB"}, "unknown option 'buget'"),
        ({"budget": "lots"}, "the budget 'lots' is not a size"),
        ({"budget": -1}, "the budget -1 is not a size"),
        ({"budget": True}, "the budget True is not a size"),
        ({"budget": 0.5}, "the budget 0.5 is not a size"),
        ({"progress": "yes"}, "'progress' must be True, False or a function"),
        ({"strict": "no"}, "'strict' must be True or False"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(unmat.InputError, match=message):
        torch.compile(kernel, backend="unmat", options=options)(*small())


def sorts(x, y):
    scores = x @ y.T
    return scores.flatten().sort().values.diff().amax()


def breaks(x, y):
    scores = x @ y.T
    torch._dynamo.graph_break()
    return scores.sum(0)


def counts(x, y):
    """A loop that carries a Python integer is left to PyTorch."""

    def step(n, total):
        return n + 1, total + (x @ y.t()).sum(0)

    return torch.while_loop(lambda n, total: n < 2, step, (0, y.sum(1)))[1]


@pytest.mark.parametrize(
    ("fn", "reason"),
    [
        (sorts, "aten.sort runs in eager"),
        (breaks, f"crosses a graph break at {line_of(breaks, 'graph_break')}"),
        (counts, "inside while_loop"),
    ],
)
def test_a_matrix_that_stays_is_a_warning_or_over_budget(fn, reason, monkeypatch):
    monkeypatch.setattr(memory, "HUGE_BYTES", MATRIX_BYTES)
    with pytest.warns(RuntimeWarning) as caught:
        unmat.compile(fn)(*small()[:2])
    first = next(w for w in caught if "600x700 float32 result of aten.mm" in str(w.message))
    assert f"{first.filename}:{first.lineno}" == line_of(fn, "x @ y.")
    assert reason in str(first.message)
    with pytest.raises(unmat.BudgetError, match=rf"{re.escape(__file__)}:\d+: error: .*{reason}"):
        unmat.compile(fn, budget="1MiB")(*small()[:2])


def test_a_budget_makes_backward_recompute_what_it_would_save():
    def fn(x, w):
        return ((x * w).sin().exp() + 1).log().sum(0)

    args = rand(4000, 100).requires_grad_(), rand(100).requires_grad_()
    with recorded_plans() as plans:
        agree(fn, *args, using=unmat.compile(fn, budget="256KiB"))
    assert not plans[0].saved
    with pytest.raises(unmat.BudgetError, match=re.escape(line_of(kernel, "tanh"))):
        unmat.compile(kernel, budget=0)(*small())


def test_a_budget_holds_when_sizes_grow():
    f = torch.compile(sorts, backend="unmat", dynamic=True, options={"budget": "1MiB"})
    f(*xyv(20, 30)[:2])
    with pytest.raises(unmat.BudgetError):
        f(*small()[:2])


def test_errors_name_the_line_and_leave_the_function_usable():
    def fn(x, y, labels):
        return F.cross_entropy(x @ y.T, labels)

    f, (x, y, _), labels = unmat.compile(fn), small(), torch.randint(M, (N,))
    with pytest.raises(IndexError, match=re.escape(line_of(fn, "cross_entropy"))):
        f(x, y, labels + M)
    torch.testing.assert_close(f(x, y, labels), fn(x, y, labels))

    x.untyped_storage().resize_(0)
    with pytest.raises(unmat.InputError, match="storage has been freed"):
        f(x, y, labels)

    def in_eager(y, labels):
        return y[labels]

    with pytest.raises(IndexError, match=re.escape(line_of(in_eager, "y[labels]"))):
        unmat.compile(in_eager)(y, labels + M)

    def outer(x):
        return (x[:, None, None] * x[:, None] * x).exp()

    with pytest.raises(MemoryError, match=re.escape(line_of(outer, "exp"))):
        unmat.compile(outer)(torch.zeros(1 << 17)).numpy()


def test_explain_needs_no_data():
    def fn(a, b, c):
        weights = torch.exp(a @ b)  # <b>
        return weights @ c

    shapes = (1 << 30, 5), (5, 1 << 20), (1 << 20, 2)
    plan = unmat.explain(fn, *(torch.empty(s, device="meta", requires_grad=True) for s in shapes))
    text = str(plan)
    assert "Forward: 1 region" in text and "Backward: 1 region" in text
    assert f"{line_of(fn, 'torch.exp')}  weights = torch.exp(a @ b)" in text
    assert "streamed" in text
    assert [ElementTree.fromstring(svg).tag[-3:] for svg in plan.pictures] == ["svg", "svg"]
    assert "&lt;b&gt;" in plan._repr_html_() and "# <b>" not in plan._repr_html_()


def test_explain_mixes_meta_tensors_with_the_function_s_own():
    x, keys = torch.empty(1 << 20, 8, device="meta"), torch.empty(1 << 20, 8, device="meta")
    with torch.device("meta"):
        layer = torch.nn.Bilinear(8, 8, 8)
    for fn, args in (
        (lambda x: (x @ x.T + torch.eye(len(x))).exp().sum(1), [x]),
        (lambda x: (x @ keys.T).exp().sum(1), [x]),
        (layer, [x, x]),
    ):
        assert "Forward: 1 region" in str(unmat.explain(fn, *args))
    assert layer.weight.is_meta


def test_explain_names_the_ops_and_keeps_a_compiled_function_s_options(tmp_path):
    script = tmp_path / "not_importable.py"
    script.write_text("import torch\ndef fn(x, y): return torch.exp(x @ y.T).sum(1)")
    scope = runpy.run_path(str(script))
    text = str(unmat.explain(unmat.compile(scope["fn"], budget=1e6), *small()[:2]))
    assert "budget" in text and "aten.exp: 600x700xf32" in text
    assert "view" not in text


def test_explain_changes_nothing():
    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout())
    x = torch.randn(16, 4)
    state = torch.get_rng_state()
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        assert "in eager: aten.addmm" in str(unmat.explain(model, x))
    assert model[1].num_batches_tracked == 0 and not model[1].running_mean.any()
    assert torch.equal(state, torch.get_rng_state())
    assert "Graph 2" in str(unmat.explain(breaks, *small()[:2]))
    assert "The function ran" in str(unmat.explain(lambda x: x + 1 if x.sum() > 0 else x, x))


def masked_attention(x):
    positions = torch.arange(x.shape[1])
    scores = x @ x.mT + torch.where(positions[:, None] >= positions, 0.0, -1e9)
    return (scores.softmax(-1) @ x).sum()


def test_a_budget_takes_small_inputs_of_symbolic_size():
    f = torch.compile(masked_attention, backend="unmat", dynamic=True, options={"budget": "16MiB"})
    for shape in ((2, 16, 8), (3, 24, 8), (3, 3000, 8)):
        x = torch.randn(shape)
        torch.testing.assert_close(f(x), masked_attention(x), rtol=1e-4, atol=1e-3)


def test_a_budget_takes_a_range_that_the_user_gave():
    x = torch.randn(2, 16, 8)
    torch._dynamo.mark_dynamic(x, 1, min=2, max=64)
    f = unmat.compile(masked_attention, budget="16MiB")
    torch.testing.assert_close(f(x), masked_attention(x), rtol=1e-4, atol=1e-3)


def test_a_refusal_of_large_sizes_does_not_hold_for_small_ones():
    def fn(x):
        return (x[:, None] - x).flatten().sort().values.diff().amax()

    f = torch.compile(fn, backend="unmat", dynamic=True, options={"budget": "1MiB"})
    with pytest.raises(unmat.BudgetError):
        f(torch.randn(1000))
    x = torch.randn(20)
    torch.testing.assert_close(f(x), fn(x))


def test_explain_names_the_line_that_needs_data():
    def fn(x):
        return x.nonzero().unique().sum()

    line = line_of(fn, "nonzero").rpartition("/")[2]
    assert f"{line} needs values" in str(unmat.explain(fn, torch.randn(9)))
