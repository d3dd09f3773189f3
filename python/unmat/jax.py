"""unmat for JAX: `unmat.jax.jit(fn)` stands where `jax.jit(fn)` stood."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

try:
    import jax
except ModuleNotFoundError as error:
    if error.name != "jax":
        raise
    raise ImportError('unmat.jax needs JAX: pip install "unmat[jax]"') from error

from ._errors import InputError
from ._jax import interpreters, lowering, transforms
from ._jax.explain import Explanation
from ._jax.jaxprs import flatten
from ._jax.options import Options
from ._jax.primitives import call_p

__all__ = ["explain", "jit"]

lowering.register()
transforms.register()
interpreters.register()


def _default_platform() -> str:
    """Elsewhere than on a CPU, recomputing large values would only cost time."""
    device = jax.config.jax_default_device or jax.default_backend()
    return str(getattr(device, "platform", device))


def jit(
    fun: Callable[..., Any] | None = None,
    /,
    *,
    budget: str | int | None = None,
    strict: bool = False,
    **jit_options: Any,
) -> Any:
    """Compiles `fun` as `jax.jit` does, but on a CPU its large intermediates are streamed.

    Without `fun`, it gives a decorator. `budget`, in bytes or such as "64MiB", bounds the
    intermediates of each planned function. `strict` keeps the written order of products. The other
    options, such as `static_argnums`, are those of `jax.jit`.
    """
    options = Options.parse(budget, strict)
    if fun is None:
        return functools.partial(jit, budget=budget, strict=strict, **jit_options)
    if not callable(fun):
        raise InputError(f"unmat: error: expected a function, not {type(fun).__name__}")

    @functools.wraps(fun, updated=())
    def staged(*args: Any, **kwargs: Any) -> Any:
        if jax.config.jax_disable_jit or _default_platform() != "cpu":
            return fun(*args, **kwargs)
        return transforms.stage(lambda: fun(*args, **kwargs), options)

    compiled = jax.jit(staged, **jit_options)
    compiled._unmat_options = options
    return compiled


def explain(
    fn: Callable[..., Any],
    /,
    *args: Any,
    budget: str | int | None = None,
    strict: bool | None = None,
    **kwargs: Any,
) -> Explanation:
    """The plan for `fn(*args, **kwargs)`, whose arguments may be `jax.ShapeDtypeStruct`s.

    It runs nothing. If `fn` came from `jit`, the options default to its own.
    """
    own = getattr(fn, "_unmat_options", None)
    compiled: Any = jit(fn) if own is None else fn
    own = own or Options()
    options = Options.parse(
        own.budget if budget is None else budget, own.strict if strict is None else strict
    )
    traced = compiled.trace(*args, **kwargs).jaxpr
    # The options that are given here replace those of the function's own call.
    return Explanation(
        flatten(traced, lambda eqn: eqn.primitive is call_p and eqn in traced.eqns), options
    )
