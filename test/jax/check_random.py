"""Compares seeded random programs with `jax.jit`: check_random.py FIRST COUNT

A program is a chain of steps on a matrix of pairs, a reduction of it, and a transformation on one
side of `unmat.jax.jit`. Even seeds are small, and send every known primitive through unmat. Odd
seeds are large enough for the compiler to choose. Values have 64 bits, so that no rounding error
changes a comparison.
"""

import random
import sys
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import unmat.jax
from comparing import assert_close
from jax import lax
from unmat._jax import options

SOURCES = {
    "product": lambda x, y: x @ y.T,
    "distances": lambda x, y: ((x[:, None] - y) ** 2).sum(-1),
    "absolute": lambda x, y: abs(x[:, None] - y).max(-1),
    "outer": lambda x, y: jnp.subtract.outer(x[:, 0], y[:, 1]),
    "vmaps": lambda x, y: jax.vmap(lambda p: jax.vmap(lambda q: jnp.sin(p) @ q)(y))(x),
}
#: Each takes the matrix, a vector along its rows and positions along its columns.
STEPS = {
    "tanh": lambda s, v, at: jnp.tanh(s),
    "gaussian": lambda s, v, at: jnp.exp(-jnp.square(s) / 9),
    "relu": lambda s, v, at: jax.nn.relu(s - 0.3),
    "gelu": lambda s, v, at: jax.nn.gelu(s, approximate=False),
    "softplus": lambda s, v, at: jax.nn.softplus(s),
    "softmax": lambda s, v, at: jax.nn.softmax(s, 1) * s.shape[1],
    "log_softmax": lambda s, v, at: jax.nn.log_softmax(s, 0),
    "centre": lambda s, v, at: s - s.mean(0),
    "scale": lambda s, v, at: s * v,
    "clip": lambda s, v, at: jnp.clip(s, -0.4, 0.9),
    "mask": lambda s, v, at: jnp.where(jnp.tri(*s.shape, 1, bool), s, v),
    "identity": lambda s, v, at: s + jnp.eye(*s.shape, -1),
    "one_hot": lambda s, v, at: s - jax.nn.one_hot(at, s.shape[1]),
    "set": lambda s, v, at: s.at[jnp.arange(len(s)), at].set(v[0]),
    "cumsum": lambda s, v, at: jnp.cumsum(s, 1) / s.shape[1],
    "flip": lambda s, v, at: s[::-1],
    "roll": lambda s, v, at: jnp.roll(s, 2, 1),
    "pad": lambda s, v, at: jnp.pad(s[1:], ((0, 1), (0, 0))),
    "rows": lambda s, v, at: s[at],
    "checkpoint": lambda s, v, at: jax.checkpoint(jnp.sin)(s),
    "branch": lambda s, v, at: s + lax.cond(v[0] > 0, lambda: s.mean(0), lambda: v * s[0]),
    "loop": lambda s, v, at: (
        s * lax.fori_loop(0, 2, lambda _, u: jnp.tanh((s @ u) @ s / s.size), v)
    ),
    "steps": lambda s, v, at: (
        s * lax.fori_loop(0, 2, lambda _, u: jnp.sin(s * u).max(0) + jnp.cos(s - u).mean(0), v)
    ),
}
ENDS = {
    "apply": lambda s, v, at: s @ v,
    "mean": lambda s, v, at: s.mean(0),
    "max": lambda s, v, at: s.max(1),
    "logsumexp": lambda s, v, at: jax.nn.logsumexp(s, 1),
    "variance": lambda s, v, at: s.var(1),
    "top_k": lambda s, v, at: lax.top_k(s + v, 3)[0],
    "argmin": lambda s, v, at: v[(s + v).argmin(1)],
    "diagonal": lambda s, v, at: jnp.diagonal(s) + s.sum(),
    "pick": lambda s, v, at: jnp.take_along_axis(s, at[:, None], 1, mode="clip")[:, 0] - s.sum(1),
    "segments": lambda s, v, at: jax.ops.segment_sum(s, at % 5 - 1, 3),
    "sort": lambda s, v, at: jnp.sort(s.sum(1)),
}


def _gradient(f):
    return jax.value_and_grad(lambda *x: jnp.square(f(*x)).mean(), (0, 1, 2))


TRANSFORMS = {
    "plain": lambda f: f,
    "grad": _gradient,
    "jvp": lambda f: lambda *x: jax.jvp(f, x, x),
    "vmap": lambda f: (
        lambda x, y, v: jax.vmap(f, (0, None, 1))(jnp.stack([x, x / 2]), y, jnp.stack([v, -v], 1))
    ),
    "jvp_of_grad": lambda f: lambda *x: jax.jvp(_gradient(f), x, x),
}


def check(seed):
    choices, values = random.Random(seed), np.random.default_rng(seed)
    is_small = seed % 2 == 0
    rows, columns = (choices.randint(*((4, 40) if is_small else (500, 700))) for _ in range(2))
    source, end, transform = (choices.choice(list(each)) for each in (SOURCES, ENDS, TRANSFORMS))
    steps, is_inside = choices.choices(list(STEPS), k=choices.randint(1, 3)), choices.random() < 0.5
    positions = values.integers(-2, columns + 2, rows)

    def function(x, y, v):
        matrix = SOURCES[source](x, y)
        for step in steps:
            matrix = STEPS[step](matrix, v, positions)
        return ENDS[end](matrix, v, positions)

    print(seed, rows, columns, source, *steps, end, transform, "inside" * is_inside, flush=True)
    around = TRANSFORMS[transform]
    own = unmat.jax.jit(around(function)) if is_inside else jax.jit(around(unmat.jax.jit(function)))
    options.take_everything = is_small
    try:
        with jax.enable_x64():
            arguments = [values.normal(size=s) for s in ((rows, 3), (columns, 3), (columns,))]
            assert_close(own(*arguments), jax.jit(around(function))(*arguments))
    finally:
        options.take_everything = False


if __name__ == "__main__":
    warnings.simplefilter("error", unmat.FallbackWarning)
    first, count = map(int, sys.argv[1:])
    for seed in range(first, first + count):
        check(seed)
