"""Products around which XLA would make copies, and the row sums of attention's gradient."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import unmat.jax
from comparing import assert_close, has_region, run_streamed, uniform

COPIED = {
    "inner_batch": (jnp.matmul, (3000, 7, 3, 4), (7, 4, 6)),
    "from_the_left": (jnp.matmul, (24, 40), (90, 40, 50)),
    "behind_a_squeeze": (lambda q, k: q @ k.mT, (3, 4, 2, 160), (3, 1, 700, 160)),
    "two_products": (lambda u, w, v: u @ (w @ v), (2000, 1, 96), (96, 96), (2000, 96, 1)),
}
IN_PLACE = {
    "plain": (jnp.matmul, (300, 400), (400, 300)),
    "right_transposed": (lambda a, b: a @ b.T, (300, 400), (300, 400)),
    "left_transposed": (lambda a, b: a.mT @ b, (2, 400, 300), (2, 400, 300)),
    "result_transposed": (lambda a, b: (a @ b).T, (300, 400), (400, 300)),
    "stacked_rows": (lambda a, b: a @ b.T, (3, 100, 400), (300, 400)),
}


@pytest.mark.parametrize("name", COPIED)
def test_a_region_spares_the_copies(name):
    function, *shapes = COPIED[name]
    arguments = uniform(*shapes)
    got = run_streamed(unmat.jax.jit(function), *arguments, limit=1 << 16)
    assert_close(got, jax.jit(function)(*arguments))

    def gradient(each):
        return jax.grad(lambda *x: jnp.square(each(*x)).sum(), range(len(shapes)))(*arguments)

    assert_close(gradient(unmat.jax.jit(function)), gradient(jax.jit(function)))


@pytest.mark.parametrize("name", IN_PLACE)
def test_xla_keeps_what_it_multiplies_in_place(name):
    function, *shapes = IN_PLACE[name]
    compiled = jax.jit(unmat.jax.jit(function)).lower(*uniform(*shapes)).compile()
    assert not has_region(compiled)
    assert compiled.memory_analysis().temp_size_in_bytes == 0


def test_a_product_is_given_in_both_orders():
    def both(a, b):
        product = jnp.tensordot(a, b, (1, 1))
        return product, product.transpose(1, 0, 2), jnp.sort(product.transpose(2, 0, 1))

    arguments = uniform((24, 40), (90, 40, 50))
    assert_close(unmat.jax.jit(both)(*arguments), jax.jit(both)(*arguments))


def attention_step(q, k, v, seed):
    result, pull_back = jax.vjp(lambda q, k, v: jax.nn.softmax(q @ k.mT) @ v, q, k, v)
    return result, *pull_back(seed)


def test_attention_takes_its_row_sums_from_its_result():
    arguments = uniform(*[(2, 1024, 16)] * 4)
    assert_close(unmat.jax.jit(attention_step)(*arguments), jax.jit(attention_step)(*arguments))
    shapes = [jax.ShapeDtypeStruct((8, 4096, 64), "float32")] * 4
    kernels = str(unmat.explain(attention_step, *shapes)).split("Kernels")[-1]
    assert len(re.findall(r"^  \d+\. ", kernels, re.MULTILINE)) == 2


@pytest.mark.parametrize("width", [5, 16, 64])
def test_one_hot_rows_have_no_gradient(width):
    """Each query is far closer to its own key than to any other."""
    keys, values, seed = (x - 0.5 for x in uniform((1024, 32), (1024, width), (1024, width)))
    keys /= jnp.linalg.norm(keys, axis=1, keepdims=True)
    _, of_queries, of_keys, _ = unmat.jax.jit(attention_step)(2000 * keys, keys, values, seed)
    np.testing.assert_array_equal(of_queries, 0)
    np.testing.assert_array_equal(of_keys, 0)


@pytest.mark.parametrize(
    ("left", "right"),
    [("bool", "float32"), ("int32", "float32"), ("bool", "int32"), ("float32", "complex64")],
)
def test_a_product_of_different_kinds_streams(left, right):
    def function(x, values):
        counts = jnp.floor(3 * jnp.abs(x[:, None] - x)).astype(left)
        return counts @ values, values.T @ counts

    x, parts = uniform((1500,), (1500, 2))
    values = (9 * parts).astype(right) * (1 + 2j if right == "complex64" else 1)
    got = run_streamed(unmat.jax.jit(function), x, values, limit=1500**2)
    assert_close(got, jax.jit(function)(x, values))
