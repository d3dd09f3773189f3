"""Derivatives of any order and in both modes, around a compiled function and inside it."""

import gc
import re
import weakref

import check_derivatives
import pytest
import torch
import torch.nn.functional as F
import unmat
from compiled import fresh_compiler, largest_allocation, line_of  # noqa: F401
from recording import recorded_plans
from torch import func, nn
from torch.autograd import forward_ad, grad
from torch.autograd.function import once_differentiable
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils.checkpoint import checkpoint
from unmat._torch.capture.data_dependent.rewriting import name_of
from unmat._torch.rewrites.decompositions.dropout import draw_seed, keep_mask

pytestmark = pytest.mark.filterwarnings("error:unmat")

N = 600
#: The bytes of one value with an element for each pair.
PAIRS = 8 * N * N


def points(count=N, width=3):
    return torch.rand(count, width, dtype=torch.float64, requires_grad=True)


def energy(x, y):
    return torch.exp(-((x[:, None] - y) ** 2).sum(-1)).sum(1)


def attention(q, k, v):
    return torch.softmax(q @ k.T / 4, -1) @ v


def tangent_of(fn, x, *rest):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(fn(forward_ad.make_dual(x, x.cos()), *rest)).tangent


def second(fn, x, *rest):
    """The gradients of a loss on both the result and its gradient."""
    result = fn(x, *rest)
    (slope,) = grad(result.square().sum(), x, create_graph=True)
    return grad(slope.square().sum() + result.sum(), [t for t in (x, *rest) if t.requires_grad])


def third(fn, x, y):
    result = fn(x, y)
    for _ in range(3):
        (result,) = grad(result.square().mean(), x, create_graph=True)
    return result


def forward_over_reverse(fn, x, y):
    return tangent_of(lambda x: grad(fn(x, y).square().sum(), x, create_graph=True)[0], x)


def dual_cotangent(fn, x, y):
    result = fn(x, y)
    return tangent_of(lambda cotangent: grad(result, x, cotangent)[0], result.detach())


def scaled(fn, x, y):
    """A function of three numbers, whose Jacobians are small."""
    return lambda scale: fn((x.detach() * scale)[1:], y.detach()).square().mean()


def scales(*batch):
    return torch.linspace(1, 2, 3 * max(batch, default=1), dtype=torch.float64).view(*batch, 3)


USES = {
    "second": second,
    "third": third,
    "dual": tangent_of,
    "dual_cotangent": dual_cotangent,
    "forward_over_reverse": forward_over_reverse,
    "reverse_over_forward": lambda fn, x, y: grad(tangent_of(fn, x, y).square().sum(), (x, y)),
    "func.grad": lambda *own: func.grad(scaled(*own))(scales()),
    "func.jvp": lambda *own: func.jvp(scaled(*own), (scales(),), (scales().sin(),)),
    "func.vmap": lambda *own: func.vmap(scaled(*own))(scales(2)),
    "func.jacrev": lambda *own: func.jacrev(scaled(*own))(scales()),
    "func.hessian": lambda *own: func.hessian(scaled(*own))(scales()),
    "func.jacfwd_twice": lambda *own: func.jacfwd(func.jacfwd(scaled(*own)))(scales()),
}


def agree(use, fn, *args, **options):
    compiled = unmat.compile(fn, **options)
    torch.testing.assert_close(use(compiled, *args), use(fn, *args))
    return lambda: use(compiled, *args)


@pytest.mark.parametrize("name", USES)
def test_a_derivative_around_the_function_streams(name):
    assert largest_allocation(agree(USES[name], energy, points(), points())) < PAIRS / 4


@pytest.mark.parametrize("name", ["second", "func.hessian"])
def test_a_derivative_inside_the_function_streams(name):
    def fn(x, y):
        return USES[name](energy, x, y)

    compiled, args = torch.compile(fn, backend="unmat", fullgraph=True), (points(), points())
    torch.testing.assert_close(compiled(*args), fn(*args))
    assert largest_allocation(lambda: compiled(*args)) < PAIRS / 4


def test_a_gradient_inside_has_derivatives_around():
    def forces(x, y):
        return grad(energy(x, y).sum(), x, create_graph=True)[0]

    args = points(20), points(20)
    agree(second, forces, *args)
    agree(tangent_of, forces, *args)


@pytest.mark.parametrize("name", ["second", "func.vmap", "func.hessian"])
def test_transforms_inside_and_around(name):
    def forces(x, y):
        return func.vmap(func.grad(lambda row: energy(row[None], y).sum()))(x)

    agree(USES[name], forces, points(7), points(7))


def test_a_graph_break_under_a_transform():
    def broken(x, y):
        near = energy(x, y)
        torch._dynamo.graph_break()
        return near * x.sum()

    def inside(x, y):
        return func.grad(lambda x: broken(x, y).sum())(x)

    x, y = points(7), points(7)
    agree(USES["func.grad"], broken, x, y)
    torch.testing.assert_close(unmat.compile(inside)(x, y), inside(x, y))


def overwrites_after_a_break(x, y):
    squares = ((x[:, None] - y) ** 2).sum(-1)
    torch._dynamo.graph_break()
    return squares.div_(-2).exp_().sum(1)


def overwrites_between_breaks(x, y):
    products, total = x @ y.T, torch.zeros(len(x), dtype=x.dtype)
    rows = products[1:]
    torch._dynamo.graph_break()
    total += rows.mul_(x[1:, :1]).sin().sum()
    torch._dynamo.graph_break()
    return products.square().mean(1) + total


@pytest.mark.parametrize("fn", [overwrites_after_a_break, overwrites_between_breaks])
def test_an_intermediate_is_overwritten_after_a_graph_break(fn):
    x, y = points(7), points(7)
    agree(second, fn, x, y)
    agree(third, fn, x, y)
    with pytest.warns(RuntimeWarning, match="runs in eager in forward mode") as caught:
        agree(USES["func.hessian"], fn, x, y)
    assert any("because it overwrites an input" in str(each.message) for each in caught)


def test_an_overwritten_input_is_copied_only_for_a_second_derivative():
    x = points(5)
    result = unmat.compile(lambda hidden: hidden.mul_(3).exp() + 1)(x * 2)

    def differentiate_twice():
        (slope,) = grad(result.sum(), x, create_graph=True)
        torch.testing.assert_close(slope, 6 * (result - 1))
        slope.sum().backward()

    with pytest.raises(RuntimeError, match="because it overwrites an input"):
        differentiate_twice()


@torch.library.custom_op("test_derivatives::nonzero", mutates_args=())
def namesake(x: torch.Tensor) -> torch.Tensor:
    return 2 * x


def test_a_custom_op_is_not_taken_for_its_namesake():
    graph, ops = torch.fx.Graph(), torch.ops
    targets = ops.test_derivatives.nonzero, ops.aten.nonzero, torch.nonzero
    assert [name_of(graph.call_function(op)) for op in targets] == ["", "nonzero", "nonzero"]


def test_second_order_attention_takes_linear_memory():
    tokens, compiled = 16384, unmat.compile(attention)
    q, k, v, direction = torch.randn(4, tokens, 16)

    def derivatives(fn, q, direction):
        q = q.clone().requires_grad_()
        (slope,) = grad(fn(q, k, v).square().sum(), q, create_graph=True)
        (product,) = grad(slope, q, direction)
        return product, func.jvp(lambda q: fn(q, k, v), (q.detach(),), (direction,))[1]

    # Each row of either result depends on one query, so eager needs only a few.
    got = [result[:64] for result in derivatives(compiled, q, direction)]
    torch.testing.assert_close(got, derivatives(attention, q[:64], direction[:64]))
    assert largest_allocation(lambda: derivatives(compiled, q, direction)) < 32 * q.nbytes


def test_a_region_inside_inductor_s_code_runs_in_an_open_dual_level():
    agree(tangent_of, energy, points().detach(), points().detach(), rest="inductor")


def test_a_function_that_asks_for_its_input_s_gradient():
    def residual(x, y):
        x = x.detach().requires_grad_()
        return grad(energy(x, y).sum(), x, create_graph=True)[0].square().sum()

    agree(lambda fn, x, y: grad(fn(x, y), y), residual, points(7), points(7))


def test_a_gradient_inside_follows_an_input_that_comes_from_another():
    def slope(x, y):
        return grad((x * y).sum(), x, create_graph=True)[0]

    compiled, x, y = unmat.compile(slope), points(4), points(4)
    torch.testing.assert_close(compiled(x, y), y)
    torch.testing.assert_close(compiled(x, x.sin()), slope(x, x.sin()))


@pytest.mark.parametrize("use", [second, tangent_of])
def test_attention_keeps_a_budget_far_below_its_scores(use):
    agree(use, attention, *(points(2048, 8) for _ in range(3)), budget="8MiB")


def test_gradcheck_and_gradgradcheck():
    """In this program, an op outside the regions reads a tangent of zeros that has no memory."""
    plans = check_derivatives.check("one_hot_quantizer")
    assert plans and all(plan.regions for plan in plans)


def test_ties_and_kinks_follow_eager():
    def fn(x, y):
        gaps = x[:, None] - y
        return (gaps.abs().sum(-1).amin(1) + 1) * gaps.relu().square().sum(-1).amax(1)

    x, y = ((4 * points()).round().detach().requires_grad_() for _ in range(2))
    agree(second, fn, x, y)
    agree(tangent_of, fn, x, y)


def test_symbolic_sizes_and_floats():
    def fn(x, y, width):
        return energy(x * width, y) / len(y)

    compiled = torch.compile(fn, backend="unmat", dynamic=True)
    for step in range(3):
        args, width = (points(N + step), points(N + 9 + step)), 1.5 + step
        with recorded_plans() as plans:
            got = second(lambda x, y: compiled(x, y, width), *args)  # noqa: B023
        torch.testing.assert_close(got, second(lambda x, y: fn(x, y, width), *args))  # noqa: B023
    assert not plans


def test_results_that_are_views_numbers_or_without_gradients():
    def fn(x, y):
        whole = (x * y).sin()
        with torch.no_grad():
            scale = x.exp()
        return whole[:2], whole[1:].T, x[0], x.argmax(), (x * scale * x.detach()).sin(), len(x)

    def use(fn, x, y):
        def total(x, y):
            first, rest, row, _, other, count = fn(x * 2, y)
            return first.sum() * rest.sum() + row.sum() * other.mul_(count).sum()

        return second(total, x, y)

    agree(use, fn, points(5), points(5))


def test_writes_whose_results_are_unused():
    def fn(x, y):
        hidden = x - y
        hidden[0].mul_(3)
        row = hidden[1]
        row += y[2]
        F.leaky_relu(hidden, 0.5, True)
        return hidden.sin()

    agree(second, fn, points(5), points(5))


def test_a_deferred_tensor_is_not_built():
    def kernel(x, y):
        return torch.exp(-((x[:, None] - y) ** 2).sum(-1))

    def use(fn, x, y):
        return second(lambda x, y: fn(x, y).sum(1), x, y)

    assert largest_allocation(agree(use, kernel, points(2900, 1), points(2900, 1))) < 2900**2


def test_autocast_is_that_of_the_call():
    def use(fn, x, y):
        with torch.autocast("cpu"):
            result = fn(x, y)
        return grad(grad(result.sum(), x, create_graph=True)[0].square().sum(), y)

    x, y = (points(8).detach().float().requires_grad_() for _ in range(2))
    agree(use, lambda x, y: (x @ y.T).float().exp(), x, y)


def test_a_gradient_penalty_updates_batch_statistics_once():
    def use(wrap):
        torch.manual_seed(0)
        critic = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Tanh()).double()
        return second(wrap(critic), points(9)), critic.state_dict()

    torch.testing.assert_close(use(unmat.compile), use(lambda critic: critic))


def test_checkpoints_inside_and_around():
    def inside(x, y):
        return checkpoint(energy, x, y, use_reentrant=False)

    def around(fn, x, y):
        return second(lambda *own: checkpoint(fn, *own, use_reentrant=False), x, y)

    agree(around, inside, points(9), points(9))


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, cotangent):
        return 3 * ctx.saved_tensors[0] ** 2 * cotangent


class Softplus(torch.autograd.Function):
    """It saves its result, and an intermediate, which eager takes for a constant."""

    @staticmethod
    def forward(ctx, x, scale):
        result = F.softplus(x)
        ctx.save_for_backward(result, x.cos())
        ctx.scale = scale
        return result

    @staticmethod
    def backward(ctx, cotangent):
        result, constant = ctx.saved_tensors
        return -cotangent * torch.expm1(-result) + ctx.scale * constant * cotangent, None


class CubeOnce(Cube):
    backward = staticmethod(once_differentiable(Cube.backward))


class ClippedCube(Cube):
    @staticmethod
    def backward(ctx, cotangent):
        return 3 * ctx.saved_tensors[0] ** 2 * cotangent.clamp(-0.5, 0.5)


def hooked(x, hook):
    hidden = x.sin()
    hidden.register_hook(hook)
    return hidden.exp()


def branches(x, y):
    """The root is NaN where its branch is not taken."""
    return torch.cond(x.sum() > 0, lambda x, y: x.sqrt() * y, lambda x, y: (x * y).exp(), (x, y))


OWN_GRADIENTS = {
    "function": lambda x, y: Cube.apply(x * y).sin() + Cube.apply(x),
    "saved_result": lambda x, y: Softplus.apply(x * y, 0.25).sin(),
    "in_checkpoint": lambda x, y: checkpoint(lambda x: Cube.apply(x) * y, x, use_reentrant=False),
    "hook": lambda x, y: hooked(x, lambda gradient: gradient * y.detach()) * y,
    "hook_on_other": lambda x, y: hooked(y, lambda gradient: -2 * gradient) * x.sin(),
}


@pytest.mark.parametrize("use", [second, third])
@pytest.mark.parametrize("name", OWN_GRADIENTS)
def test_custom_functions_and_hooks(name, use):
    agree(use, OWN_GRADIENTS[name], points(5), points(5))


def test_a_custom_function_streams():
    def fn(x, y):
        return Cube.apply(x @ y.T).sum(1)

    assert largest_allocation(agree(second, fn, points(), points())) < PAIRS / 4


@pytest.mark.parametrize("use", [second, tangent_of])
def test_cond_has_the_derivatives_of_the_branch_that_is_taken(use):
    """Eager's `cond` drops terms of a second derivative, so `if` is the reference."""

    def plain(x, y):
        return x.sqrt() * y if x.sum() > 0 else (x * y).exp()

    compiled, y = unmat.compile(branches), points(5)
    for sign in (1, -1):
        x = (sign * points(5)).detach().requires_grad_()
        torch.testing.assert_close(use(compiled, x, y), use(plain, x, y))


def seeded(use):
    """It also gives the next random numbers, which no derivative may change."""

    def run(*args):
        torch.manual_seed(0)
        return use(*args), torch.rand(3)

    return run


def test_a_gradient_penalty_with_dropout():
    critic = nn.Sequential(
        *(nn.Conv2d(2, 4, 3), nn.Dropout2d(0.3), nn.LeakyReLU(), nn.Dropout(0.2), nn.Flatten()),
        *(nn.Linear(36, 8), nn.Tanh(), nn.AlphaDropout(0.2), nn.Linear(8, 1)),
    ).double()

    def penalty(fn, x):
        first, other = fn(x), fn(x.sin())
        (slope,) = grad(first.sum() + other.sum(), x, create_graph=True)
        return grad((slope.flatten(1).norm(dim=1) - 1).square().mean() + first.mean(), weights)

    weights, images = list(critic.parameters()), torch.rand(6, 2, 5, 5, dtype=torch.float64)
    agree(seeded(penalty), critic, images.requires_grad_())


NOISY = {
    "transposed": lambda x, y: F.dropout((x * y).T.sin()).exp(),
    "noise": lambda x, y: (x * torch.randn_like(y) + y * torch.empty_like(x).uniform_()).sin(),
    "attention": lambda x, y: F.scaled_dot_product_attention(x, y, y, dropout_p=0.3),
    "checkpoint": lambda x, y: checkpoint(drops, x, y, use_reentrant=False).exp(),
}


@pytest.mark.parametrize("name", NOISY)
def test_random_numbers_are_those_of_the_call(name):
    agree(seeded(second), NOISY[name], points(5), points(5))


@pytest.mark.parametrize("rest", ["eager", "inductor"])
def test_an_unused_dropout_takes_no_mask(rest):
    def fn(x, y):
        F.dropout(y).exp()
        return F.dropout((x * y).exp())

    compiled, x, y = unmat.compile(fn, rest=rest), points(5), points(5)
    torch.manual_seed(0)
    mask = compiled(x, y) != 0
    expected = second(lambda x, y: (x * y).exp() * mask * 2, x, y)
    torch.testing.assert_close(seeded(second)(compiled, x, y)[0], expected)


def test_a_third_derivative_with_dropout():
    agree(seeded(third), NOISY["transposed"], points(5), points(5))


def test_dropout_of_symbolic_size():
    fn = NOISY["noise"]
    compiled = torch.compile(lambda x, y: F.dropout(fn(x, y)), backend="unmat", dynamic=True)
    for count in (5, 7):
        args = points(count), points(count)
        expected = seeded(second)(lambda x, y: F.dropout(fn(x, y)), *args)
        torch.testing.assert_close(seeded(second)(compiled, *args), expected)


@pytest.mark.parametrize("rest", ["eager", "inductor"])
def test_a_sizeable_dropout_keeps_its_mask(rest):
    """The mask need not be eager's, so it is read from the result."""
    x, y = points(300, 300), points(300, 300)
    compiled = unmat.compile(lambda x, y: F.dropout((x * y).exp(), 0.25), rest=rest)
    torch.manual_seed(0)
    mask = compiled(x, y) != 0
    expected = second(lambda x, y: (x * y).exp() * mask / 0.75, x, y)
    torch.testing.assert_close(seeded(second)(compiled, x, y)[0], expected)


def test_a_large_dropout_streams():
    def fn(x, y):
        return F.dropout((x @ y.T).exp(), 0.25) @ y

    compiled, x, y = unmat.compile(fn), points(), points()
    torch.manual_seed(0)
    mask = keep_mask(draw_seed(x.device), (N, N), 0.25)
    expected = second(lambda x, y: ((x @ y.T).exp() * mask / 0.75) @ y, x, y)
    torch.testing.assert_close(seeded(second)(compiled, x, y)[0], expected)
    assert largest_allocation(lambda: second(compiled, x, y)) < PAIRS / 16


@pytest.mark.parametrize("rest", ["eager", "inductor"])
def test_activations_that_were_freed_at_graph_breaks_are_computed_again(rest):
    memories, norm = [], nn.BatchNorm1d(64).double()

    @torch.compiler.disable
    def note(hidden):
        memories.append(weakref.ref(hidden.untyped_storage()))
        return hidden.view(-1, 8, 8)

    def fn(x, y):
        hidden = note(F.dropout(norm(x @ y), 0.25))
        hidden = note(hidden.tanh() + 1)
        return (hidden.exp() * 3).mean((1, 2))

    def use(fn, x, y):
        def checked(x, y):
            result = fn(x, y)
            assert memories[-1]() is None and memories[-2]() is None
            return result

        norm.reset_running_stats()
        return second(checked, x, y), norm.running_mean.clone()

    agree(seeded(use), fn, points(4096), points(3, 64), rest=rest, strict=True)


def drops(x, state):
    return F.dropout(x.sin() + state)


def samples(x, state):
    return x.sin() * torch.bernoulli(x.detach() * state)


def overwrites(x, state):
    return x.sin() * state.mul_(2)


def cubes(x, state):
    return Cube.apply(x) + state


def cubes_once(x, state):
    return CubeOnce.apply(x) + state


def clips(x, state):
    return ClippedCube.apply(x) + state


@pytest.mark.parametrize(
    ("fn", "reason"),
    [
        (samples, "random"),
        (overwrites, "overwrites"),
        (cubes_once, "once_differentiable"),
        (clips, "not linear"),
    ],
)
def test_a_graph_that_cannot_run_again_has_one_gradient(fn, reason):
    compiled, x = unmat.compile(fn), points(5)
    result = compiled(x, torch.ones(3))
    (slope,) = grad(result.sum(), x, create_graph=True)
    torch.testing.assert_close(slope, grad(result.sum(), x)[0])
    with pytest.raises(RuntimeError, match=f"{re.escape(line_of(fn, 'return'))}.*{reason}"):
        grad(slope.sum() + x.sum(), x)


@pytest.mark.parametrize("fn", [drops, cubes])
def test_a_dual_cotangent_needs_no_second_run(fn):
    agree(seeded(dual_cotangent), fn, points(5), torch.ones(3))


@pytest.mark.parametrize("fn", [drops, overwrites])
def test_a_graph_that_cannot_run_again_gets_eager_s_tangent(fn):
    def use(fn, x):
        torch.manual_seed(0)
        state = torch.ones(3)
        return tangent_of(fn, x, state), state

    with pytest.warns(RuntimeWarning, match="runs in eager in forward mode"):
        agree(use, fn, points(5))
    with pytest.raises(unmat.BudgetError, match="runs in eager in forward mode"):
        use(unmat.compile(fn, budget="1MiB"), points(5))


def test_an_input_that_is_overwritten_after_the_call_is_refused():
    x = points(5)
    hidden = x * 2
    result = unmat.compile(lambda hidden: hidden.exp())(hidden)
    hidden += result
    (slope,) = grad(result.sum(), x, create_graph=True)
    torch.testing.assert_close(slope, 2 * result)
    with pytest.raises(RuntimeError, match="overwritten since the call"):
        slope.sum().backward()


def test_an_input_that_is_overwritten_between_two_derivatives():
    def use(fn, x):
        hidden = x * 2
        (slope,) = grad(fn(hidden).sum(), x, create_graph=True)
        hidden += 1
        return grad(slope.square().sum(), x)

    agree(use, lambda hidden: hidden.exp(), points(5))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        use(unmat.compile(lambda hidden: hidden.sin()), points(5))


def test_an_input_that_a_checkpoint_has_freed_is_refused():
    compiled, x = unmat.compile(lambda hidden: hidden.exp() + 1), points(5)
    result = checkpoint(lambda x: compiled(x * 2), x, use_reentrant=False)
    (slope,) = grad(result.sum(), x, create_graph=True)
    torch.testing.assert_close(slope, 2 * (result - 1))
    with pytest.raises(RuntimeError, match="has been freed"):
        grad(slope.sum() + x.sum(), x)


def test_a_graph_is_retained_after_a_backward_that_freed_its_own():
    def use(fn, x):
        grad(fn(x).sum(), x)
        total = fn(x).sum()
        return grad(total, x, retain_graph=True), grad(total, x)

    agree(use, lambda x: (x @ x.T).tanh().softmax(-1)[:, 0], points(5), rest="eager")


@pytest.mark.parametrize("is_computed", [True, False])
def test_a_subclass_that_takes_in_the_result_is_freed(is_computed):
    weight = TwoTensor(torch.rand(3), torch.rand(3)).requires_grad_()
    hidden = weight * 2 if is_computed else weight.detach() * 2
    memory = weakref.ref(hidden.a.untyped_storage())
    hidden += unmat.compile(lambda hidden, weight: (hidden + weight).exp())(hidden, weight)
    del hidden
    gc.collect()
    assert memory() is None


def test_inputs_are_freed_by_backward_or_with_the_graph():
    compiled = unmat.compile(lambda hidden: hidden.exp())
    for calls_backward in (True, False):
        hidden = points(5) * 2
        result, memory = compiled(hidden), weakref.ref(hidden.untyped_storage())
        hidden += result
        del hidden
        if calls_backward:
            result.sum().backward()
        else:
            del result
        gc.collect()
        assert memory() is None


def test_a_function_that_reads_its_caller_s_tangent():
    def use(fn, x):
        with forward_ad.dual_level():
            return fn(forward_ad.make_dual(x, x.cos()))

    with pytest.warns(RuntimeWarning, match="its caller's tangents"):
        agree(use, lambda x: forward_ad.unpack_dual(x * x).tangent, points(5))


def test_a_sizeable_input_lives_only_as_long_as_in_eager():
    weight = torch.randn(1 << 18, dtype=torch.float64, requires_grad=True)

    def total_of(fn, keeps):
        x = weight * 2
        memory, kept = weakref.ref(x.untyped_storage()), x if keeps else None
        result = fn(x).sum()
        del x
        return result, memory() is None, kept

    def curvature(total):
        return grad(grad(total, weight, create_graph=True)[0].sum(), weight)

    def penalty(fn):
        (slope,) = grad(total_of(fn, False)[0], weight, create_graph=True)
        return grad(slope.sum(), weight)

    # Backward saves the operand of a sine, and only the result of an exponential.
    for fn, keeps in ((torch.sin, False), (torch.exp, True)):
        total, _, _kept = total_of(unmat.compile(lambda x, fn=fn: fn(x) * 3), keeps)
        torch.testing.assert_close(curvature(total), curvature(3 * fn(weight * 2).sum()))
    total, is_freed, _ = total_of(unmat.compile(lambda x: x.exp() * 3), False)
    assert is_freed
    with pytest.raises(RuntimeError, match="Keep a reference"):
        curvature(total)
    # Here a caller shows in time that the input will be needed.
    agree(penalty, lambda x: x.exp() * 3)


def curvature_of(total, x):
    """No caller of a compiled function shows that this will be asked for."""
    return grad(grad(total, x, create_graph=True)[0].sum(), x)


def test_a_sizeable_temporary_without_a_gradient_is_held_if_a_caller_shows_the_need():
    def use(fn, x):
        (slope,) = grad(fn(x, torch.ones_like(x)).sum(), x, create_graph=True)
        return grad(slope.sum(), x)

    agree(use, lambda x, shift: (x + shift).exp() * 2, points(1 << 16))


def test_an_input_counts_by_the_memory_that_it_keeps_alive():
    def use(fn, x):
        return curvature_of(fn((x * 2).expand(1 << 16, 3)).sum(), x)

    agree(use, lambda x: x.exp() * 2, points(1))
    hidden = points(1 << 16) * 2
    memory = weakref.ref(hidden.untyped_storage())
    result = unmat.compile(lambda row: row.exp() * 2)(hidden[0])
    del hidden
    assert memory() is None and result.requires_grad


def test_a_freed_input_that_was_written_through_data_is_not_computed_again():
    def total_of(fn, x):
        hidden = fn(x)
        hidden.data.round_()
        return fn(hidden).sum()

    def fn(x):
        return x.exp() * 0.5

    x = points(1 << 16)
    (slope,) = grad(total_of(unmat.compile(fn), x), x, create_graph=True)
    torch.testing.assert_close(slope, grad(total_of(fn, x), x)[0])
    with pytest.raises(RuntimeError, match="has been freed"):
        grad(slope.sum(), x)


def test_a_weight_that_is_frozen_only_while_the_gradient_is_taken():
    def use(fn, x, weight):
        total = fn(x, weight).sum()
        weight.requires_grad_(False)
        (slope,) = grad(total, x, create_graph=True)
        assert not weight.requires_grad
        return grad(slope.sum(), (x, weight.requires_grad_()))

    agree(use, lambda x, weight: (x * weight.exp()).sin(), points(5), points(5))


def test_a_custom_op_with_the_name_of_a_form_is_kept():
    def pull_back(ctx, cotangent):
        x, y = ctx.saved_tensors
        return cotangent @ y, cotangent.T @ x

    @torch.library.custom_op("derivatives::cdist", mutates_args=())
    def product(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return x @ y.T

    product.register_fake(lambda x, y: x @ y.T)
    product.register_autograd(
        pull_back, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs)
    )
    agree(second, lambda x, y: torch.ops.derivatives.cdist(x, y).sin(), points(5), points(5))


def test_a_gradient_inside_a_call_without_gradients():
    def fn(x):
        constant = x.sin()
        with torch.enable_grad():
            return grad((constant * x**3).sum(), x, create_graph=True)[0]

    agree(lambda fn, x: second(torch.no_grad()(fn), x), fn, points(5))


@pytest.mark.parametrize("name", ["grad", "hessian"])
def test_a_gradient_inside_under_a_transform(name):
    def slope(x, y):
        return grad((x * y).sin().sum(), x, create_graph=True)[0]

    def use(fn, x):
        return getattr(func, name)(lambda x: fn(x, x.sin()).square().sum())(x)

    agree(use, slope, points(2).detach())


def distances(x, y):
    return (x[..., None, :] - y[..., None, :, :]).square().sum(-1).sqrt()


def heads(x, y):
    return torch.softmax(x @ y.mT / 2, -1) @ y


@pytest.mark.parametrize(
    ("op", "plain"),
    [(torch.cdist, distances), (lambda x, y: F.scaled_dot_product_attention(x, y, y), heads)],
)
def test_several_views_of_the_result_of_a_form(op, plain):
    def views_of(op):
        def fn(x, y):
            whole = op(x.view(2, 3, 4, 4), y.view(2, 3, 4, 4))
            return whole, whole[1], whole.mT[0]

        return fn

    def use(fn, *args):
        return second(lambda *own: sum(part.sin().sum() for part in fn(*own)), *args)

    args = points(24, 4), points(24, 4)
    torch.testing.assert_close(use(unmat.compile(views_of(op)), *args), use(views_of(plain), *args))


def with_backward(backward):
    """A function whose backward is `backward(cotangent, x)`."""

    class Sine(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.sin()

        @staticmethod
        def backward(ctx, cotangent):
            return backward(cotangent, *ctx.saved_tensors)

    return lambda x: Sine.apply(x * 2).exp()


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        ctx.save_for_backward(x, scale)
        return x * scale

    @staticmethod
    def backward(ctx, cotangent):
        x, scale = ctx.saved_tensors
        return cotangent * scale, cotangent * x


def written_in_parts(g, x, start=torch.zeros_like):
    result, mask = start(g), torch.zeros_like(x)
    mask[:, 1] = 1
    result[:2] = g[:2] * x[:2]
    result[2:] += g[2:] * mask[2:]
    return result


def scaled_in_part(g, x):
    result = x.cos()
    result[:2].mul_(g[:2])
    return result


def masked_copy(g, x):
    result = g.clone()
    result[x < 1] = 0
    result *= x.to(g)
    return result


LINEAR = {
    "centred": lambda g, x: (g - g.mean(1, keepdim=True)) / (1 + x) / g.shape[0],
    "selected": lambda g, x: torch.where(x > 1, g, 0) + g.masked_fill(x > 1, 0).double() * 2,
    "moved": lambda g, x: torch.cat([g[1:], g.new_zeros(1, 3)]) @ (x.T @ x) + g.flip(0),
    "aten": lambda g, x: torch.ops.aten.tanh_backward.default(g, x),
    "nested": lambda g, x: Scale.apply(g, x.cos()),
    "parts": written_in_parts,
    "masked": masked_copy,
}
NONLINEAR = {
    "square": lambda g, x: g * g,
    "divisor": lambda g, x: g / g.mean(),
    "filled": lambda g, x: g.masked_fill(x > 1, 1),
    "normalised": lambda g, x: F.layer_norm(g, (3,)),
    "truncated": lambda g, x: g.long().double(),
    "constant": lambda g, x: x.cos(),
    "nested": lambda g, x: Cube.apply(g),
    "parts": lambda g, x: written_in_parts(g, x, torch.ones_like),
    "view": scaled_in_part,
}


@pytest.mark.parametrize("name", LINEAR)
def test_a_linear_backward_has_eager_s_second_derivative(name):
    fn, x = with_backward(LINEAR[name]), points(5)
    compiled = torch.compile(fn, backend="unmat", fullgraph=True)
    torch.testing.assert_close(second(compiled, x), second(fn, x))


@pytest.mark.parametrize("name", NONLINEAR)
def test_a_backward_that_is_not_linear_is_refused(name):
    with pytest.raises(RuntimeError, match="not linear"):
        second(unmat.compile(with_backward(NONLINEAR[name])), points(5))
