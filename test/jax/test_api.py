"""The signature of `unmat.jax.jit`, its options, `unmat.explain`, and what is left to XLA."""

import re

import jax
import jax.numpy as jnp
import pytest
import unmat
import unmat.jax
from comparing import assert_close, has_region, uniform
from jax import lax


def exp_matmul(a, b, c):
    return jnp.exp(a @ b) @ c


def sorts_rows(a, b):
    return jnp.sort(jnp.exp(a @ b), axis=1)[:, 500]


def abstract(*shapes):
    return [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes]


def small():
    return uniform((1200, 5), (5, 1000), (1000, 2))


FULL_SIZE = (1024**2, 5), (5, 256**2), (256**2, 2)


def test_pytrees_and_static_arguments():
    a, b, c = small()

    def function(tree, name, *, power, scale=1.0):
        result = getattr(jnp, name)(tree["a"] @ tree["rest"][0]) ** power @ c * scale
        return {"result": result, "none": None, "same": (tree["a"], 3)}

    options = {"static_argnums": 1, "static_argnames": "power"}
    own, plain = unmat.jax.jit(**options)(function), jax.jit(function, **options)
    for name, power in ("exp", 2), ("sin", 3):
        arguments, keywords = ({"a": a, "rest": [b]}, name), {"power": power, "scale": 2}
        assert has_region(own.lower(*arguments, **keywords).compile())
        assert_close(own(*arguments, **keywords), plain(*arguments, **keywords))
    assert own.__name__ == "function"


def test_effects_and_random_numbers():
    def function(key, a, b, c):
        result = exp_matmul(a + jax.random.normal(key, a.shape) / 10, b, c)
        jax.debug.callback(lambda _: seen.append("first"), result, ordered=True)
        jax.debug.callback(lambda: seen.append("second"), ordered=True)
        return result.sum()

    seen, arguments = [], (jax.random.key(0), *small())
    got = jax.value_and_grad(unmat.jax.jit(function), 1)(*arguments)
    jax.effects_barrier()
    assert seen == ["first", "second"]
    assert_close(got, jax.jit(jax.value_and_grad(function, 1))(*arguments))


def test_disabled_jit():
    with jax.disable_jit():
        assert unmat.jax.jit(lambda x: 1 if x > 0 else 2)(jnp.ones(())) == 1


def test_explain_needs_no_data():
    explanation = unmat.explain(jax.grad(lambda *x: exp_matmul(*x).sum()), *abstract(*FULL_SIZE))
    assert re.search(r"1048576x65536xf32, 275 GB\n.*test_api.py:\d+\n +streamed", repr(explanation))
    assert explanation.pictures[0].startswith("<svg")


def test_explain_names_what_is_built():
    summary = unmat.explain(sorts_rows, *abstract(*FULL_SIZE[:2])).summary
    assert re.search(r"takes 256 GiB, because XLA runs sort \(.*test_api.py:\d+\)", summary)


def test_a_built_value_gets_a_warning():
    with pytest.warns(RuntimeWarning, match="takes 256 GiB, because XLA runs sort") as caught:
        unmat.jax.jit(sorts_rows).lower(*abstract(*FULL_SIZE[:2]))
    assert (caught[0].filename, caught[0].lineno) == (
        __file__,
        sorts_rows.__code__.co_firstlineno + 1,
    )


def test_a_value_that_a_region_stores_gets_a_warning():
    def function(a, b):
        return jnp.exp(a @ b).cumsum(0).cumsum(1)[::7].sum()

    with pytest.warns(RuntimeWarning, match="an intermediate of cumsum takes") as caught:
        unmat.jax.jit(function).lower(*abstract((30000, 3), (3, 30000)))
    assert caught[0].filename == __file__


def test_a_large_value_that_xla_generates_gets_a_warning():
    def dropout(a, b):
        kept = jax.random.bernoulli(jax.random.key(0), 0.9, (len(a), b.shape[1]))
        return (kept * jnp.exp(a @ b)).sum(1)

    with pytest.warns(RuntimeWarning, match="because XLA runs random_bits") as caught:
        unmat.jax.jit(dropout).lower(*abstract((30000, 3), (3, 30000)))
    line = dropout.__code__.co_firstlineno + 1
    assert (caught[0].filename, caught[0].lineno) == (__file__, line)


def test_an_exported_function_has_no_region():
    arguments = small()
    with pytest.warns(unmat.FallbackWarning, match="exported"):
        exported = jax.export.export(unmat.jax.jit(exp_matmul))(*arguments)
    assert_close(exported.call(*arguments), exp_matmul(*arguments))


@pytest.mark.parametrize("transform", [lambda f: f, jax.value_and_grad])
def test_debug_nans_names_the_primitive(transform):
    function = transform(unmat.jax.jit(lambda *xs: jnp.log(-exp_matmul(*xs).sum())))
    with jax.debug_nans(True), pytest.raises(FloatingPointError, match="encountered in log"):
        function(*small())


def test_a_diagonal_is_never_built():
    explanation = unmat.explain(lambda x, v: x @ jnp.diag(v), *abstract((8, 4096), (4096,)))
    assert re.search(r"4096x4096xf32.*\n.*\n +never built", repr(explanation))


def test_strict():
    def chain(u, v, w):
        return u @ v @ w

    shapes = abstract((4096, 8), (8, 4096), (4096, 8))
    assert "never built" in repr(unmat.explain(unmat.jax.jit(chain), *shapes))
    assert "never built" not in repr(unmat.explain(unmat.jax.jit(chain, strict=True), *shapes))
    assert "never built" not in repr(unmat.explain(chain, *shapes, strict=True))


def test_budget():
    arguments = small()
    assert_close(unmat.jax.jit(exp_matmul, budget="1MiB")(*arguments), exp_matmul(*arguments))
    with pytest.raises(unmat.BudgetError, match=r"test_api.py:\d+: error: .* XLA runs sort"):
        unmat.jax.jit(sorts_rows, budget="1MiB")(*arguments[:2])


@pytest.mark.parametrize(
    ("function", "options", "cause"),
    [
        (exp_matmul, {"budget": "much"}, "the budget 'much'"),
        (exp_matmul, {"strict": 1}, "'strict' must be"),
        (3, {}, "expected a function, not int"),
    ],
)
def test_bad_input(function, options, cause):
    with pytest.raises(unmat.InputError, match=cause):
        unmat.jax.jit(function, **options)


def test_other_platforms_get_the_plain_function():
    traced = unmat.jax.jit(exp_matmul).trace(*abstract(*FULL_SIZE))
    assert "unmat_region" in traced.lower().as_text()
    text = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert "unmat_region" not in text and "stablehlo.exponential" in text


@pytest.mark.parametrize(
    "stage", ["_jax.partition.partition", "_jax.plan.import_region", "_binding.Program.prepare"]
)
def test_a_fault_falls_back(stage, monkeypatch):
    def fail(*arguments):
        raise unmat.ProgramError("an injected fault")

    def function(a, b, c):
        kernel = jnp.cos(a @ b)
        return lax.scan(lambda v, _: (kernel.T @ (kernel @ v) / 1e5, None), c, length=2)[0].sum()

    arguments = small()
    expected = jax.jit(jax.value_and_grad(function))(*arguments)
    monkeypatch.setattr(f"unmat.{stage}", fail)
    with pytest.warns(unmat.FallbackWarning, match="an injected fault") as caught:
        assert_close(jax.value_and_grad(unmat.jax.jit(function))(*arguments), expected)
    assert caught[0].filename == __file__


def test_references_fall_back():
    def function(x):
        reference = jax.new_ref(x)
        reference[0] += 1
        return reference[...]

    with pytest.warns(unmat.FallbackWarning, match="not an array"):
        assert unmat.jax.jit(function)(jnp.zeros(2)).tolist() == [1, 0]


def test_an_unknown_region_is_an_error():
    call = jax.ffi.ffi_call("unmat_region", *abstract((2,)))
    with pytest.raises(Exception, match="this process has not compiled the region"):
        call(jnp.zeros(2), key=jnp.uint64.dtype.type(1)).block_until_ready()
