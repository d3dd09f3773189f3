"""Loops whose step is compiled once, and the bodies of cond, while_loop, scan and map."""

import random
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
import unmat
from compiled import fresh_compiler, largest_allocation, line_of  # noqa: F401
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop
from torch.utils.checkpoint import checkpoint
from unmat._torch import options
from unmat._torch.deferred.tensor import is_deferred
from unmat._torch.loops import control, schedule, split, stakes
from unmat._torch.report import journal

N, STEPS = 600, 16
MATRIX_BYTES = 8 * N * N


def rand(*shape):
    return torch.rand(shape, dtype=torch.float64)


def run(fn, args, grad=True, before_backward=lambda args: None):
    """The results of `fn`, then its gradients, and last its arguments as it left them."""
    torch.manual_seed(1)
    leaves = [x.detach().requires_grad_(grad and x.is_floating_point()) for x in args]
    own = [x.clone() for x in leaves]
    results = fn(*own)
    results = list(results) if isinstance(results, (tuple, list)) else [results]
    before_backward(own)
    if live := [x for x in results if x.requires_grad]:
        wanted = [x for x in leaves if x.requires_grad]
        results += torch.autograd.grad(live, wanted, [torch.rand(x.shape).to(x) for x in live])
    return [*results, *own]


def check(fn, *args, is_cut=True, grad=True, dynamic=None, **given):
    compiled = torch.compile(fn, backend="unmat", dynamic=dynamic, options=given)
    with mock.patch.object(
        schedule.Schedule, "finish", autospec=True, side_effect=schedule.Schedule.finish
    ) as finish:
        got = run(compiled, args, grad)
    assert is_cut is None or finish.called == is_cut
    want = run(fn, args, grad)
    torch.testing.assert_close(got, want)
    assert [x.requires_grad for x in got] == [x.requires_grad for x in want]
    return compiled


@pytest.fixture
def segments(monkeypatch):
    """Makes backward recompute small loops too. It holds each function that is recomputed."""
    made, recomputed = [], schedule.recomputed
    monkeypatch.setattr(stakes, "SAVED_BYTES", -(2**40))
    for module in (schedule, control):
        monkeypatch.setattr(module, "recomputed", lambda f: made.append(f) or recomputed(f))
    return made


def kernel(x, y):
    return torch.exp(-((x[:, None] - y) ** 2).sum(-1))


def test_unequal_pieces_of_a_split():
    def fn(x, y, u):
        matrix, v = kernel(x, y), y[:, 0]
        for piece in torch.split(u, split_size_or_sections=[1, *[2] * 15, 1])[1:-1]:
            v = (matrix @ v / N).sin() + piece.sum()
        return v

    check(fn, rand(N, 2), rand(N, 2), rand(32, 16), is_cut=None, grad=False)


def sinkhorn(x, y, steps=STEPS):
    scores, v = -((x[:, None] - y) ** 2).sum(-1), y.new_zeros(len(y))
    for _ in range(steps):
        u = -(scores + v).logsumexp(1)
        v = -(scores + u[:, None]).logsumexp(0)
    return (scores + u[:, None] + v).exp() @ y


def test_a_longer_loop_takes_no_more_plans():
    x, y, counts = rand(N, 2), rand(N + 1, 2), []
    for steps in (STEPS, 3 * STEPS):
        torch.compiler.reset()
        compiled = check(lambda x, y, steps=steps: sinkhorn(x, y, steps), x, y)
        counts.append(sum(graph.regions for graph in journal.current().graphs))
    assert counts[0] == counts[1]
    assert largest_allocation(lambda: run(compiled, (x, y))) < MATRIX_BYTES / 8


def scan_operands(length=32):
    return rand(2, length, 256), rand(2, length, 256), -rand(256, 16), rand(2, length, 16)


def decays_and_terms(u, delta, a, c):
    decays = torch.exp(torch.einsum("bld,dn->bldn", delta, a))
    return decays, (delta * u).unsqueeze(-1) * c[:, :, None, :]


def indexed_scan(u, delta, a, c):
    decays, terms = decays_and_terms(u, delta, a, c)
    x, ys = torch.zeros_like(terms[:, 0]), []
    for t in range(u.shape[1]):
        x = decays[:, t] * x + terms[:, t]
        ys.append(torch.einsum("bdn,bn->bd", x, c[:, t]))
    return torch.stack(ys, 1)


def zipped_scan(u, delta, a, c):
    decays, terms = decays_and_terms(u, delta, a, c)
    x, ys = None, torch.zeros_like(u)
    for t, (decay, term) in enumerate(zip(decays.unbind(1), terms.transpose(0, 1), strict=True)):
        x = term if x is None else decay * x + term
        ys[:, t] = x.sum(-1)
    return ys, x


def scan_of_stacked_states(u, delta, a, c):
    decays, terms = decays_and_terms(u, delta, a, c)
    x, states = 0, []
    for t in range(u.shape[1]):
        x = decays[:, t] * x + terms[:, t]
        states.append(x)
    return (torch.stack(states, 1) @ c.unsqueeze(-1)).squeeze(3) + u


def gated_attention(u, delta, a, c):
    state, ys = u.new_zeros(2, 256, 64), []
    for t in range(u.shape[1]):
        state = delta[:, t, :, None] * state + u[:, t, :, None] * delta[:, t, None, :64]
        ys.append(state.sum(-1))
    return torch.stack(ys, 1) * a.mean() * c.mean()


def test_a_state_that_has_grown_is_kept_only_now_and_then(segments):
    operands, saved = scan_operands(36), []
    compiled = check(gated_attention, *operands)
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: saved.append(x.shape) or x, lambda x: x
    ):
        run(compiled, operands)
    assert 0 < saved.count((2, 256, 64)) <= 6


@pytest.mark.parametrize("fn", [indexed_scan, zipped_scan, scan_of_stacked_states])
def test_a_recurrence_builds_no_value_for_all_steps(fn, segments):
    operands = scan_operands()
    compiled = check(fn, *operands)
    assert segments
    assert largest_allocation(lambda: run(compiled, operands)) <= 4 * operands[0].nbytes


def test_recomputing_steps_allows_what_eager_allows(segments):
    def fn(x, noise):
        k, v = kernel(x, x), x[:, 0]
        for _ in range(STEPS):
            v = (k @ (v + noise) / N + torch.rand_like(v)).sin()
        return v

    def overwrite(args):
        with torch.no_grad():
            args[1].zero_()

    args, compiled = (rand(N, 2), rand(N)), unmat.compile(fn, strict=True)
    torch.testing.assert_close(run(compiled, args, True, overwrite), run(fn, args, True, overwrite))
    assert segments
    x = args[0].requires_grad_()
    loss = compiled(x * 1, args[1].requires_grad_() * 1).sum()
    first, second = (torch.autograd.grad(loss, x, retain_graph=True) for _ in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def annealed(x, y):
    cost, v = torch.cdist(x, y) ** 2, y[:, 0]
    for step in range(STEPS):
        u = -(v - cost / (0.9**step)).logsumexp(1)
        v = -(u[:, None] - cost * (step + 1)).logsumexp(0) / (step + 2)
    return v


def bodies_moved_in_place(x, y):
    x, speed, path = x.clone(), torch.zeros_like(x), []
    for step in range(STEPS):
        speed += (kernel(x, y) @ y - x) / N
        x = x + speed / 10
        if step % 4 == 0:
            path.append(x)
    return torch.stack(path), speed[::2]


def loop_without_gradients(x, y):
    k, scale, v = kernel(x, y), (x - x).abs().sqrt().sum() + 1, y[:, 0]
    with torch.no_grad():
        for _ in range(STEPS):
            v = (k @ v).tanh() / scale
    return k @ v, v


def unread_in_the_last_step(x, y):
    k, v = kernel(x, y), y[:, 0]
    for _ in range(STEPS):
        v = k @ v / N
        change = (v - v).sqrt()
    return v, change.detach()


def two_loops_and_a_masked_value(x, y):
    k, v = kernel(x, y) * 2, y[:, 0]
    k[k > 1.5] = 0
    for _ in range(STEPS):
        v = F.normalize(k @ v, dim=0)
    before = v
    for _ in range(STEPS):
        v, before = (v @ k + before) / N, v
    return v


@pytest.mark.parametrize(
    "fn",
    [
        annealed,
        bodies_moved_in_place,
        loop_without_gradients,
        unread_in_the_last_step,
        two_loops_and_a_masked_value,
    ],
)
def test_loops_of_other_forms(fn):
    args = rand(N, 2), rand(N, 2)
    compiled = check(fn, *args)
    assert largest_allocation(lambda: run(compiled, args)) < MATRIX_BYTES / 8


def test_a_loop_may_overwrite_an_input_and_read_what_it_wrote():
    def fn(x, history):
        k = kernel(x, x)
        for t in range(1, STEPS + 1):
            history[t] = k @ history[t - 1] / N
        return history[3], history.sum()

    check(fn, rand(N, 2), rand(STEPS + 1, N), grad=False)


def test_a_source_that_the_loop_overwrites_keeps_its_old_value():
    def fn(x):
        k = kernel(x, x)
        for _ in range(STEPS):
            x += k @ x / N
        return x

    check(fn, rand(N, 2), grad=False, is_cut=None)


def test_autocast_inside_the_graph_holds_in_every_part():
    def fn(x, v):
        k = kernel(x, x)
        with torch.autocast("cpu", torch.bfloat16):
            for _ in range(STEPS):
                v = (k @ v).sign() @ x[:2].sign()
        return v, k @ x

    args = torch.rand(N, 2) + 1, torch.rand(N, 2).bfloat16()
    assert run(check(fn, *args, grad=False), args, False)[0].dtype == torch.bfloat16


def test_new_sizes_reuse_the_parts():
    def fn(x, y, scale):
        k, v = kernel(x, y), y[:, 0]
        for _ in range(STEPS):
            v = (k @ v).view(x.shape[0], 1).T @ k * scale / (len(x) * len(y))
            v = v[0]
        return v

    compiled = check(lambda x, y: fn(x, y, 0.5), rand(N, 2), rand(N + 7, 2), dynamic=True)
    args = rand(N + 50, 2), rand(N + 9, 2)
    with torch.compiler.set_stance("fail_on_recompile"):
        torch.testing.assert_close(run(compiled, args), run(lambda x, y: fn(x, y, 0.5), args))


def test_a_loop_takes_and_gives_deferred_values():
    def fn(k, x, v):
        for _ in range(STEPS):
            v = k @ v / 3000
        return kernel(x, x) * v

    x, v = torch.rand(3000, 1), torch.rand(3000)
    k = unmat.compile(kernel)(x, x)
    made = []
    assert largest_allocation(lambda: made.append(unmat.compile(fn)(k, x, v))) < 2**20
    assert is_deferred(k)
    assert is_deferred(made[0])
    assert len(journal.current().graphs) > 2
    x, v = x.double(), v.double()
    torch.testing.assert_close(made[0].sum(0), fn(kernel(x, x), x, v).sum(0).float())


def test_a_loop_streams_what_it_makes_of_a_stored_matrix(monkeypatch):
    def fn(cost, v):
        for _ in range(STEPS):
            v = -(v - cost).logsumexp(1)
        return v

    monkeypatch.setattr(stakes, "SAVED_BYTES", 0)
    args = rand(N, N), rand(N)
    compiled = check(fn, *args, grad=False)
    assert largest_allocation(lambda: compiled(*args)) < MATRIX_BYTES / 8


def test_a_budget_counts_what_all_steps_save():
    """The 32 states take 2 MiB, and so does each value that is made before the loop."""
    operands = scan_operands()
    compiled = check(indexed_scan, *operands, budget="3MiB")
    assert largest_allocation(lambda: run(compiled, operands)) < 2**20


def test_a_checkpoint_may_surround_the_first_call():
    args, compiled = (rand(N, 2), rand(N, 2)), unmat.compile(sinkhorn)
    got = run(lambda *args: checkpoint(compiled, *args, use_reentrant=False), args)
    torch.testing.assert_close(got, run(sinkhorn, args))


def test_steps_run_on_the_emulated_gpu():
    options.emulate_cuda = True
    check(indexed_scan, *scan_operands(), grad=False)


def test_an_error_names_the_line_in_the_loop():
    def fn(x, v, order):
        k = kernel(x, x)
        for t in range(STEPS):
            v = (k @ v)[order[t]] / N
        return v

    order = torch.randint(N, (STEPS, N))
    compiled = check(fn, rand(N, 2), rand(N), order, grad=False)
    order[9, 9] = N
    with pytest.raises(IndexError, match=line_of(fn, "order[t]")):
        run(compiled, (rand(N, 2), rand(N), order), grad=False)


def test_a_fault_leaves_the_graph_to_eager(monkeypatch):
    monkeypatch.setattr(split, "find_loops", mock.Mock(side_effect=ZeroDivisionError))
    with pytest.warns(unmat.FallbackWarning, match="ZeroDivisionError"):
        check(sinkhorn, rand(9, 2), rand(9, 2), is_cut=False)


def test_explain_shows_a_step_once():
    x = torch.empty(30000, 2, device="meta", requires_grad=True)
    explanation = unmat.explain(sinkhorn, x, x + 1)
    assert "Compiled: 3 graphs" in explanation.summary
    assert "Still built: nothing large" in explanation.summary


def layers(x, *weights):
    for weight in weights:
        x = (x @ x.T).softmax(-1) @ x @ weight
    return x


def recurrent_cell(x, weight):
    state = x[0]
    for row in x:
        state = (state @ weight + row).tanh()
    return state


def independent_terms(x):
    distances = torch.cdist(x, x)
    return sum((distances * -scale).exp().sum(1) for scale in range(1, STEPS + 1))


def large_state(x):
    k = kernel(x, x)
    for _ in range(8):
        k = k / k.sum(1, keepdim=True).T
    return k.sum(0)


@pytest.mark.parametrize(
    ("fn", "shapes"),
    [
        (layers, [(N, 4)] + [(4, 4)] * 9),
        (recurrent_cell, [(STEPS, 256, 256), (256, 256)]),
        (independent_terms, [(N, 2)]),
        (large_state, [(N, 2)]),
        (sinkhorn, [(20, 2), (20, 2)]),
    ],
)
def test_other_repetitions_stay_whole(fn, shapes):
    def backend(module, examples):
        found.append(split.split_at_loops(module, examples, options.Options(), None, None))
        return module.forward

    found = []
    torch.compile(fn, backend=backend)(*(rand(*shape).requires_grad_() for shape in shapes))
    assert found == [None]


def branch(x, v):
    k = kernel(x, x)
    return torch.cond(v.sum() > 0, lambda: k @ v, lambda: kernel(x, 2 * x).sum(0))


def solver(x, v):
    k = kernel(x, x)

    def step(count, w):
        return count + 1, w + (v - w - k @ w / N) / 2

    return while_loop(lambda count, w: count < v[0] * 9, step, (torch.tensor(0), v * 0))[1]


def scanned(x, v):
    rows = (x.T[:1, :9, None] * v[:, None, None] + v[:60]).sin().transpose(0, 1)
    return scan(lambda w, row: ((w + row.sum(1)) / 2, w.sum()), v, rows)


def mapped(x, v):
    return map_rows(lambda rows: (kernel(rows, x) @ v).sin(), x[None] + v[:3, None, None])


@pytest.mark.parametrize("fn", [branch, solver, scanned, mapped])
def test_a_higher_order_op_streams(fn, segments):
    x, v = rand(N, 2), rand(N) + 0.5
    compiled = check(fn, x, v)
    assert bool(segments) == (fn is not branch)
    assert largest_allocation(lambda: run(compiled, (x, v))) < MATRIX_BYTES / 8
    if fn is branch:
        torch.testing.assert_close(run(compiled, (x, -v)), run(fn, (x, -v)))
    if fn is solver:  # It takes no step. Eager's backward would take one.
        assert not any(map(torch.any, run(compiled, (x, -v))[:3]))


def test_a_branch_of_small_values_stays_whole():
    check(branch, rand(9, 2), rand(9), is_cut=False)


#: Each gives a value of the shape [length, rows, columns].
RECIPES = [
    lambda p, q: (p[:, :, None] * q[:, None]).sin(),
    lambda p, q: torch.einsum("tr,tc->ctr", p, q).permute(1, 2, 0) / 2,
    lambda p, q: (p.unsqueeze(2) @ q.unsqueeze(1)).softmax(-1),
    lambda p, q: (p.unsqueeze(2) - q[0]).softmax(0),
    lambda p, q: torch.outer(p.flatten(), q[1]).view(*p.shape, -1).cos(),
    lambda p, q: torch.where(p[..., None] > q[:, None], p[..., None].expand(-1, -1, 64), 0.5),
    lambda p, q: (p[:, :, None] + q[:, None]).flip(0).sigmoid(),
]
UPDATES = [
    lambda x, a, b, t: a * x + b,
    lambda x, a, b, t: (x / (t + 1) + a).tanh() * b,
    lambda x, a, b, t: (a - x).sin().add_(b),
    lambda x, a, b, t: a * x.mean(0) + b.detach(),
]
PICKS = [
    lambda value, t: value[t],
    lambda value, t: value[-1 - t, ...],
    lambda value, t: value.select(0, t),
    lambda value, t: value[t : t + 1].sum(0),
]


def random_loop(seed):
    draw = random.Random(seed)
    first, second, update = draw.choice(RECIPES), draw.choice(RECIPES), draw.choice(UPDATES)
    pick, length = draw.choice(PICKS), draw.choice([32, 35, 64])
    start, writes, every = (
        draw.randrange(3) * (length > 32),
        draw.random() < 0.4,
        draw.choice([1, 1, 2]),
    )

    def fn(p, q):
        a, b = first(p, q), second(q, p)
        x, ys, out = p[0, :, None] * q[0], [], torch.zeros_like(p)
        for t in range(start, length):
            x = update(x, pick(a, t), b[t], t)
            if writes:
                out[t] = x.sum(1)
            elif t % every == 0:
                ys.append(x @ q[t])
        return x, out if writes else torch.stack(ys)

    return fn, (rand(length, 64), rand(length, 64)), draw.random() < 0.75


def check_random_loop(seed):
    fn, args, grad = random_loop(seed)
    check(fn, *args, grad=grad, is_cut=None)


@pytest.mark.parametrize("seed", range(4, 8))
def test_random_loops(seed, request):
    if seed % 2:
        request.getfixturevalue("segments")
    check_random_loop(seed)
