"""The plain forms in JAX, compiled by XLA or by `unmat.jax.jit`."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from catalog import Benchmark
from cell import Call, Settings
from inputs import Array, cotangent


def distances(x: jax.Array, y: jax.Array) -> jax.Array:
    return ((x[:, None, :] - y[None, :, :]) ** 2).sum(-1)


def matmul(a: jax.Array, b: jax.Array) -> jax.Array:
    return a @ b


def matmul_nt(a: jax.Array, b: jax.Array) -> jax.Array:
    return a @ b.T


def matmul_tn(a: jax.Array, b: jax.Array) -> jax.Array:
    return a.T @ b


def gaussian_matvec(x: jax.Array, y: jax.Array, v: jax.Array) -> jax.Array:
    return jnp.exp(-distances(x, y)) @ v


def sinkhorn_step(x: jax.Array, y: jax.Array, g: jax.Array) -> jax.Array:
    return -0.05 * jax.nn.logsumexp((g[None, :] - distances(x, y)) / 0.05, axis=1)


def nearest_centroid(x: jax.Array, centroids: jax.Array) -> jax.Array:
    return distances(x, centroids).argmin(1)


def nearest_neighbours(x: jax.Array, y: jax.Array, k: int) -> jax.Array:
    return jax.lax.top_k(-distances(x, y), k)[1]


def exp_matmul(a: jax.Array, b: jax.Array, c: jax.Array) -> jax.Array:
    return jnp.exp(a @ b) @ c


def diag_scale(x: jax.Array, w: jax.Array, z: jax.Array) -> jax.Array:
    scale = jnp.vectorize(jnp.diag, signature="(n)->(n,n)")(x @ w.T)
    return (x[..., None, :] @ scale).squeeze(-2) @ z


def shared_keys(q: jax.Array, k: jax.Array) -> jax.Array:
    return q @ k.mT


def bilinear(u: jax.Array, w: jax.Array, v: jax.Array) -> jax.Array:
    return u @ (w @ v)


def chain(u: jax.Array, v: jax.Array, w: jax.Array, x: jax.Array) -> jax.Array:
    return u @ v @ w @ x


def tiled_weights(x: jax.Array, block: jax.Array) -> jax.Array:
    return (x * jnp.tile(block, (len(x) // len(block), 1))).sum(-1)


def repeated_encoding(
    enc: jax.Array, queries: jax.Array, w1: jax.Array, w2: jax.Array
) -> jax.Array:
    b, n, _ = queries.shape
    joined = jnp.concatenate([jnp.repeat(enc, n, axis=0), queries.reshape(b * n, -1)], axis=1)
    return jax.nn.relu(joined @ w1) @ w2


def attention(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    return jax.nn.softmax(q @ k.mT / 8.0) @ v


def linear_cross_entropy(h: jax.Array, w: jax.Array, target: jax.Array) -> jax.Array:
    logits = h @ w.T
    chosen = jnp.take_along_axis(logits, target[:, None], axis=1)[:, 0]
    return (jax.nn.logsumexp(logits, axis=1) - chosen).mean()


tiny_bmm = left_broadcast = matmul
gaussian_kernel = gaussian_matvec


def compiled_by(jit: Callable[..., Any], benchmark: Benchmark, arguments: list[Array]) -> Call:
    function = globals()[benchmark.workload.removesuffix("_train")]
    if "k" in benchmark.sizes:
        function = partial(function, k=benchmark.sizes["k"])
    arrays = [jax.device_put(argument) for argument in arguments]
    if not benchmark.workload.endswith("_train"):
        forward = jit(function)
        return lambda: [forward(*arrays).block_until_ready()]

    # One program holds both passes, so XLA may share what it likes between them.
    def both(leaves: list[jax.Array], indices: list[jax.Array], seed: jax.Array) -> list[jax.Array]:
        result, pull_back = jax.vjp(lambda *floats: function(*floats, *indices), *leaves)
        return [result, *pull_back(seed)]

    step = jit(both)
    leaves = [array for array in arrays if array.dtype.kind == "f"]
    seed = jax.device_put(cotangent(jax.eval_shape(function, *arrays).shape))
    return lambda: jax.block_until_ready(step(leaves, arrays[len(leaves) :], seed))


def xla(benchmark: Benchmark, arguments: list[Array], settings: Settings) -> Call:
    return compiled_by(jax.jit, benchmark, arguments)


def streamed(benchmark: Benchmark, arguments: list[Array], settings: Settings) -> Call:
    return compiled_by(importlib.import_module("unmat.jax").jit, benchmark, arguments)
