"""Compiles a function so that Dynamo's caches and limits are afterwards as they were before."""

from __future__ import annotations

import contextlib
import inspect
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._C._dynamo.eval_frame import reset_code
from torch._dynamo import convert_frame, eval_frame, pgo

from ..backend import _options_of, backend
from ..deferred.frames import innermost_backend
from ..options import Options

#: From PyTorch 2.13, a compiled function can count its compilations apart from all others'.
_APART = {
    name: True
    for name in inspect.signature(torch.compile).parameters
    if name == "isolate_recompiles"
}


def with_fresh_code(fn: Callable[..., Any]) -> Callable[..., Any]:
    """A copy of `fn` with a new code object, since Dynamo limits the compilations of each."""
    if isinstance(fn, types.MethodType):
        return types.MethodType(with_fresh_code(fn.__func__), fn.__self__)

    def call(*args: Any, **kwargs: Any) -> Any:
        return fn(*args, **kwargs)

    is_traceable = isinstance(fn, types.FunctionType) and not torch._dynamo.trace_rules.check(fn)
    own: Any = fn if is_traceable else call
    code = own.__code__.replace()
    fresh = types.FunctionType(code, own.__globals__, None, own.__defaults__, own.__closure__)
    fresh.__kwdefaults__ = own.__kwdefaults__
    return fresh


def uncompiled(fn: Any) -> Any:
    """What `fn` was before `torch.compile`."""
    if isinstance(fn, types.FunctionType):
        return eval_frame.innermost_fn(fn)
    return getattr(fn, "_orig_mod", fn)


def _traced_code() -> list[types.CodeType]:
    return [code for ref in convert_frame.input_codes.seen if (code := ref()) is not None]


@contextlib.contextmanager
def _choosing_callbacks(choose: Callable[[Any], Any]) -> Iterator[None]:
    """In this thread, `choose` says what Dynamo does in each compiled function that is called."""
    usual, thread = eval_frame._callback_from_stance, threading.get_ident()

    def from_stance(callback: Any) -> Any:
        return usual(choose(callback) if threading.get_ident() == thread and callback else callback)

    eval_frame._callback_from_stance = from_stance
    try:
        yield
    finally:
        eval_frame._callback_from_stance = usual


@contextlib.contextmanager
def as_written(fn: Callable[..., Any]) -> Iterator[Callable[..., Any]]:
    """Gives `fn`, and runs in eager each compiled function that it calls."""
    with _choosing_callbacks(lambda _: None):
        yield fn


@contextlib.contextmanager
def compiled_apart(fn: Callable[..., Any], options: Options) -> Iterator[Callable[..., Any]]:
    """Gives `fn` compiled. A function that it calls and that unmat has compiled gets `options` too.

    Only the entries of code that had others before remain, and no real call matches them.
    """
    compiled = torch.compile(with_fresh_code(fn), backend=backend, options=options, **_APART)
    own = eval_frame._create_wrapped_callback(
        torch._TorchCompileWrapper(backend, None, options, None)
    )

    def choose(callback: Any) -> Any:
        compiler = innermost_backend(callback)
        if isinstance(compiler, torch._TorchCompileInductorWrapper):
            return None  # Its kernels would read tensors that have no data.
        return callback if _options_of(compiler) in (None, options) else own

    in_use = {
        id(code): code for code in _traced_code() if eval_frame._debug_get_cache_entry_list(code)
    }
    # Dynamo makes a size symbolic once it has seen another at the same place in the source.
    sizes, pgo._CODE_STATE = pgo._CODE_STATE, None
    try:
        with _choosing_callbacks(choose):
            yield compiled
    finally:
        with convert_frame.compile_lock:
            pgo._CODE_STATE = sizes
            for code in _traced_code():
                if id(code) not in in_use:
                    reset_code(code)
