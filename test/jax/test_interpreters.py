"""`checkify`, `jet` and `sparsify` around `unmat.jax.jit`."""

import jax
import jax.numpy as jnp
import pytest
import unmat.jax
from comparing import assert_close, run_streamed, uniform
from jax.experimental import checkify, jet, sparse

N = 1500


def density(x):
    return jnp.exp(-((x[:, None] - x) ** 2)).mean(1)


def asserts(x):
    checkify.check(density(x).sum() < 0, "it is {sign}", sign=jnp.sign(x[0]))
    return x


@pytest.mark.parametrize(
    ("function", "errors"),
    [
        (asserts, checkify.user_checks),
        (lambda x: jnp.log(-density(x)), checkify.nan_checks),
        (lambda x: density(x)[x.argmax() + N], checkify.index_checks),
    ],
)
def test_checkify_finds_errors(function, errors):
    (x,) = uniform((N,))
    error, result = run_streamed(checkify.checkify(unmat.jax.jit(function), errors), x, limit=N * N)
    expected_error, expected = checkify.checkify(jax.jit(function), errors)(x)
    assert error.get() is not None and error.get() == expected_error.get()
    assert_close(result, expected)


def test_jet():
    def derivatives(jit):
        return lambda x, *series: jet.jet(jit(density), (x,), (series,))

    arguments = uniform(*[(N,)] * 4)
    got = run_streamed(derivatives(unmat.jax.jit), *arguments, limit=N * N)
    assert_close(got, derivatives(jax.jit)(*arguments))


def test_sparsify():
    def function(matrix, x):
        return matrix @ density(x), (2 * matrix).T

    dense, x = uniform((4, N), (N,))
    dense *= dense > 0.9
    compiled = sparse.sparsify(unmat.jax.jit(function))
    product, doubled = run_streamed(compiled, sparse.BCOO.fromdense(dense), x, limit=N * N)
    assert_close((product, doubled.todense()), function(dense, x))
