"""Short slices of sorts, and `approx_min_k` and `approx_max_k`, which become a top-k."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import unmat.jax
from comparing import assert_close, run_streamed, uniform
from jax import lax
from unmat._jax import options

N = 2000


def distances(x, y):
    return ((x[:, None] - y) ** 2).sum(-1)


SELECTIONS = {
    "argsort": lambda d: jnp.argsort(d, 1)[:, :8],
    "sort": lambda d: jnp.sort(d, 1)[:, 1:6:2],
    "both_ends": lambda d: (lambda ordered: ordered[:, -1] - ordered[:, 2])(jnp.sort(d, 1)),
    "last": lambda d: jnp.argsort(d, 1)[:, -7::3],
    "descending": lambda d: jnp.argsort(d, 1, descending=True)[:, :4],
    "columns": lambda d: jnp.argsort(d, 0)[:3, 1:],
    "payload": lambda d: [each[:, :3] for each in lax.sort_key_val(d, d * 2)],
}
APPROXIMATE = {
    "min": lambda d: lax.approx_min_k(d, 8),
    "max": lambda d: lax.approx_max_k(d, 3, reduction_dimension=0),
}


@pytest.mark.parametrize("name", SELECTIONS | APPROXIMATE)
def test_a_selection_streams(name):
    def function(x, y):
        return (SELECTIONS | APPROXIMATE)[name](distances(x, y))

    arguments = uniform((N, 3), (N // 2, 3))
    got = run_streamed(unmat.jax.jit(function), *arguments, limit=N * N // 2)
    assert_close(got, jax.jit(function)(*arguments))


@pytest.mark.parametrize("in_region", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int32", "uint8"])
def test_ties_zeros_and_nans_keep_their_order(dtype, in_region, monkeypatch):
    monkeypatch.setattr(options, "take_everything", in_region)
    if "int" in dtype:
        values = np.array([np.iinfo(dtype).min, 0, 1, 1, 7, np.iinfo(dtype).max], dtype)
    else:
        values = np.array([-np.nan, -np.inf, -0.0, 0.0, np.inf, np.nan]).astype(dtype)
    generator = np.random.default_rng(0)
    x = np.stack([generator.choice(values[row % 6 :][: 2 + row % 5], 40) for row in range(30)])

    def function(x):
        results = [select(x) for select in SELECTIONS.values()]
        return results, jnp.signbit(jnp.sort(x)[:, :9])

    assert_close(unmat.jax.jit(function)(x), jax.jit(function)(x))


def test_the_gradient_of_a_sum_over_neighbours():
    def loss(x, y):
        return ((y[jnp.argsort(distances(x, y), 1)[:, :4]] - x[:, None]) ** 2).sum()

    arguments = uniform((N, 3), (N // 2, 3))
    got = run_streamed(jax.grad(unmat.jax.jit(loss), (0, 1)), *arguments, limit=N * N // 2)
    assert_close(got, jax.jit(jax.grad(loss, (0, 1)))(*arguments))
