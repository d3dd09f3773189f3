"""Large values are streamed under JAX's transformations, on either side of `unmat.jax.jit`."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import unmat.jax
from comparing import assert_close, run_streamed, uniform
from jax import lax
from jax.sharding import PartitionSpec

ROWS, COLUMNS = 1200, 1000
#: A quarter of the matrix of pairs.
LIMIT = ROWS * COLUMNS


def operands():
    return uniform((ROWS, 5), (5, COLUMNS), (COLUMNS, 2))


def exp_matmul(a, b, c):
    return jnp.exp(a @ b) @ c


def total(function):
    return lambda *arguments: jnp.square(function(*arguments)).mean()


def gradient(function):
    return jax.grad(total(function), (0, 1, 2))


def tangent(function):
    return lambda *arguments: jax.jvp(function, arguments, arguments)


def repeated(loop):
    return lambda f: lambda a, b, c: loop(lambda v: f(a, b, v)[:COLUMNS] / 4000, c)


TRANSFORMS = {
    "jit": jax.jit,
    "grad": gradient,
    "value_and_grad": lambda f: jax.value_and_grad(total(f), 1),
    "jvp": tangent,
    "jvp_of_grad": lambda f: tangent(gradient(f)),
    "grad_of_grad": lambda f: gradient(lambda *x: gradient(f)(*x)[0]),
    "checkpoint": lambda f: gradient(jax.checkpoint(f)),
    "vmap": lambda f: lambda a, b, c: jax.vmap(f, (None, 2, None))(a, jnp.stack([b, -b], 2), c),
    "scan": repeated(lambda step, v: lax.scan(lambda x, _: (step(x), x.sum()), v, length=3)),
    "fori_loop": repeated(lambda step, v: lax.fori_loop(0, 3, lambda _, x: step(x), v)),
    "while_loop": repeated(
        lambda step, v: lax.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, step(s[1])), (0, v))
    ),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_either_side(name):
    transform, arguments = TRANSFORMS[name], operands()
    expected = jax.jit(transform(exp_matmul))(*arguments)
    for function in transform(unmat.jax.jit(exp_matmul)), unmat.jax.jit(transform(exp_matmul)):
        assert_close(run_streamed(function, *arguments, limit=LIMIT), expected)


def test_backward_keeps_only_small_values():
    arguments = operands()
    result, pull_back = jax.vjp(unmat.jax.jit(exp_matmul), *arguments)
    assert 0 < sum(leaf.nbytes for leaf in jax.tree.leaves(pull_back)) < LIMIT
    assert_close(pull_back(result), jax.vjp(exp_matmul, *arguments)[1](result))


def pairs(a, b, c):
    def kernel(x, y):
        return jnp.exp(-jnp.sum((x - y) ** 2))

    return jax.vmap(jax.vmap(kernel, (None, 1)), (0, None))(a, b).sum(1) * c[0, 0]


def scaling_in_scan(a, b, c):
    kernel = jnp.exp(-a @ b)
    return lax.scan(lambda v, _: (kernel.T @ (1 / (kernel @ v)), None), c, length=2)[0]


def branches(a, b, c):
    kernel = jnp.tanh(a @ b)
    return lax.cond(c.sum() > 0, lambda: kernel @ c, lambda: -kernel @ c**2)


def largest(a, b, c):
    """Its gradient compares a recomputed value with a maximum that forward took."""
    return jax.nn.relu(jnp.sin(a @ b) - c[:, 0]).max(1)


@jax.custom_jvp
def normalized(x):
    return x / x.sum(1, keepdims=True)


normalized.defjvps(lambda t, y, x: (t - y * t.sum(1, keepdims=True)) / x.sum(1, keepdims=True))


def largest_share(a, b, c):
    """The same, where a function with its own derivative gives that value."""
    return normalized(jnp.exp(a @ b) * c[:, 0]).max(1) * COLUMNS


def cross_entropy(a, b, c):
    labels = jnp.arange(ROWS) % COLUMNS
    return optax.softmax_cross_entropy_with_integer_labels(a @ b + c[:, 0], labels)


@jax.custom_vjp
def halves_gradient(x):
    return x


halves_gradient.defvjp(lambda x: (x, None), lambda _, cotangent: (cotangent / 2,))


def custom_rules(a, b, c):
    return jax.nn.softplus(halves_gradient(a @ b)) @ c


@pytest.mark.parametrize(
    "function",
    [pairs, scaling_in_scan, branches, largest, largest_share, cross_entropy, custom_rules],
)
def test_value_and_gradient(function):
    def both(f):
        return jax.value_and_grad(total(f), (0, 1, 2))

    arguments = operands()
    got = run_streamed(both(unmat.jax.jit(function)), *arguments, limit=LIMIT)
    assert_close(got, jax.jit(both(function))(*arguments))


def sinkhorn(a, b, c):
    """Each step has large values of its own, which JAX stacks for backward."""
    cost = jnp.square(a[:, None] - b.T).sum(-1)

    def step(g, _):
        f = -jax.nn.logsumexp(g - cost, 1)
        return -jax.nn.logsumexp(f[:, None] - cost, 0), None

    return lax.scan(step, c[:, 0], length=3)[0]


def max_plus(a, b, c):
    """Its gradient compares each step's large value with the maxima that forward stacked."""
    scores = jnp.sin(a @ b) / 3
    return lax.fori_loop(0, 3, lambda _, v: (scores * v).max(1)[:COLUMNS] + v, c[:, 0])


def reversed_with_checkpoint(a, b, c):
    kernel = jnp.exp(-a @ b)
    step = jax.checkpoint(lambda scale, v: (scale + 1, jnp.sin(kernel * v * scale).mean(0)))
    return lax.scan(step, 1.0, c.T, reverse=True)[1]


def nested_loops(a, b, c):
    """The costs depend on the middle loop alone, so JAX stacks them before the outer one."""

    def middle(_, v):
        return lax.fori_loop(0, 2, lambda i, u: sinkhorn(a * i, b, u)[:, None] / 9 + c, v)

    return lax.fori_loop(0, 2, middle, c)


@pytest.mark.parametrize(
    "function", [scaling_in_scan, sinkhorn, max_plus, reversed_with_checkpoint, nested_loops]
)
def test_gradient_of_a_loop_inside(function):
    both, arguments = jax.value_and_grad(total(function), (0, 1, 2)), operands()
    got = run_streamed(unmat.jax.jit(both), *arguments, limit=LIMIT)
    assert_close(got, jax.jit(both)(*arguments))


def test_second_derivative_of_a_loop_inside():
    second, arguments = tangent(gradient(sinkhorn)), operands()
    expected = jax.jit(second)(*arguments)
    for function in unmat.jax.jit(second), tangent(unmat.jax.jit(gradient(sinkhorn))):
        assert_close(run_streamed(function, *arguments, limit=LIMIT), expected)


def test_a_stack_has_the_same_bits_in_every_scan():
    def count(a, b, c):
        stack = lax.map(lambda v: jnp.exp(a @ b) / 3 + v, c.T)
        least = lax.map(lambda scores: scores.min(1, keepdims=True), stack)
        return lax.map(lambda pair: (pair[0] == pair[1]).any(1).sum(), (stack, least))

    assert run_streamed(unmat.jax.jit(count), *operands(), limit=LIMIT).tolist() == [ROWS, ROWS]


@pytest.mark.parametrize("reads_total", [False, True])
def test_a_carried_sum(reads_total):
    """It can be taken after the loop only if no step reads it."""

    def function(a, b, c):
        def step(kernel, pair):
            kernel += jnp.sin(jnp.outer(*pair))
            return kernel, kernel.max() if reads_total else None

        kernel, maxima = lax.scan(step, a @ b, (a.T, b))
        return kernel @ c, maxima

    arguments, limit = operands(), np.inf if reads_total else LIMIT
    compiled = unmat.jax.jit(function).lower(*arguments).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < limit
    assert_close(compiled(*arguments), jax.jit(function)(*arguments))


def test_a_sum_stays_carried_if_its_stacks_would_be_larger():
    def function(a, b, c):
        def step(kernel, i):
            return kernel + jnp.outer(jnp.sin(a[:, 0] + i), jnp.cos(b[0] * i)), None

        return lax.scan(step, jnp.zeros((ROWS, COLUMNS)), jnp.arange(10_000.0))[0] @ c

    compiled = unmat.jax.jit(function).lower(*operands()).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 10_000 * (ROWS + COLUMNS) * 4 / 2


def count_of_minima(a, b, c):
    """Each step compares its own copy of the matrix with minima that were taken before the loop."""
    scores = jnp.exp(a @ b) / 3
    least = scores.min(1, keepdims=True)
    return lax.fori_loop(0, 2, lambda i, n: n + (scores + i == least).any(1).sum(), 0)


def test_loop_gets_the_same_bits():
    assert run_streamed(unmat.jax.jit(count_of_minima), *operands(), limit=LIMIT) == ROWS


def test_conjugate_gradients():
    def solve(a, b, c):
        kernel = jnp.exp(-jnp.square(a[:, None] - a).sum(-1))
        return jax.scipy.sparse.linalg.cg(lambda v: kernel @ v + 100 * v, a[:, 0], maxiter=5)[0]

    arguments = operands()
    got = run_streamed(unmat.jax.jit(solve), *arguments, limit=LIMIT)
    assert_close(got, jax.jit(solve)(*arguments))


def test_shard_map():
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("rows",))
    rows, whole = PartitionSpec("rows"), PartitionSpec()
    shard = functools.partial(
        jax.shard_map, mesh=mesh, in_specs=(rows, whole, whole), out_specs=rows
    )
    arguments = operands()
    expected = jax.jit(jax.value_and_grad(total(exp_matmul), (0, 1)))(*arguments)
    for function in shard(unmat.jax.jit(exp_matmul)), unmat.jax.jit(shard(exp_matmul)):
        assert len(jax.jit(function)(*arguments).addressable_shards) == 2
        both = jax.value_and_grad(total(function), (0, 1))
        assert_close(run_streamed(both, *arguments, limit=LIMIT / 2), expected)


def test_gradient_of_a_loop_in_each_shard():
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("rows",))
    rows, whole = PartitionSpec("rows"), PartitionSpec()

    @functools.partial(jax.shard_map, mesh=mesh, in_specs=(rows, whole, rows), out_specs=rows)
    def slopes(a, b, c):
        return gradient(sinkhorn)(a, b, c)[0]

    a, b, c = operands()
    arguments = a, b, jnp.concatenate([c, c / 2])
    got = run_streamed(unmat.jax.jit(slopes), *arguments, limit=LIMIT / 2)
    assert_close(got, jax.jit(slopes)(*arguments))


def test_optax_training():
    optimizer = optax.adam(0.1)

    def step(weights, state, a, c):
        loss, gradients = jax.value_and_grad(lambda b: cross_entropy(a, b, c).mean())(weights)
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(weights, updates), state, loss

    a, b, c = operands()
    state = optimizer.init(b)
    got = run_streamed(unmat.jax.jit(step), b, state, a, c, limit=LIMIT)
    assert_close(got[1:], jax.jit(step)(b, state, a, c)[1:])
    assert unmat.jax.jit(step)(*got[:2], a, c)[2] < got[2]
