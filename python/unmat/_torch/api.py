"""`unmat.compile`, `unmat.explain` and `unmat.report`."""

from __future__ import annotations

import types
import weakref
from collections.abc import Callable
from typing import Any, TypeVar, overload

import torch

from .._errors import InputError
from .._executors import ProgressCallback, take_terms
from .backend import backend
from .explain.explanation import Explanation
from .explain.rehearsal import rehearse
from .options import Options, Rest
from .report import journal
from .report.summary import Report

CallableT = TypeVar("CallableT", bound=Callable[..., Any])

#: The options of each function or module that `compile` has returned, for `explain`.
_compiled: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()


def _check_callable(fn: object) -> None:
    if not callable(fn):
        raise InputError(f"unmat: error: expected a function or a module, not {type(fn).__name__}")


@overload
def compile(
    fn: CallableT,
    *,
    budget: str | int | None = None,
    strict: bool = False,
    progress: bool | ProgressCallback = False,
    rest: Rest = "auto",
) -> CallableT: ...


@overload
def compile(
    fn: None = None,
    *,
    budget: str | int | None = None,
    strict: bool = False,
    progress: bool | ProgressCallback = False,
    rest: Rest = "auto",
) -> Callable[[CallableT], CallableT]: ...


def compile(
    fn: Any = None,
    *,
    budget: str | int | None = None,
    strict: bool = False,
    progress: bool | ProgressCallback = False,
    rest: Rest = "auto",
) -> Any:
    """Compiles a function or a module, as `torch.compile(fn, backend="unmat")` does.

    Without `fn`, it gives a decorator. `budget`, in bytes or such as "64MiB", bounds what each
    graph allocates beyond its results. `strict` keeps the written order of products, and eager's
    dropout masks. `progress` shows how far a long call is, as for `unmat.load`. `rest` says what
    runs the ops that unmat leaves: "inductor", "eager", or "auto" for Inductor where it is worth
    its compile time.
    """
    options = {"budget": budget, "strict": strict, "progress": progress, "rest": rest}
    Options.parse(options)

    def decorate(fn: Any) -> Any:
        _check_callable(fn)
        compiled = torch.compile(fn, backend=backend, options=options)
        if isinstance(compiled, (types.FunctionType, torch.nn.Module)):
            _compiled[compiled] = options
        return compiled

    return decorate if fn is None else decorate(fn)


def explain(
    fn: Callable[..., Any],
    /,
    *args: Any,
    budget: str | int | None = None,
    strict: bool | None = None,
    **kwargs: Any,
) -> Explanation:
    """The plan for `fn(*args, **kwargs)`, and for its backward if an input requires gradients.

    It calls `fn` on tensors without data, so they may be meta tensors of any size. If a branch or
    a size depends on values, it runs `fn` on the real tensors and puts back what that changes. With
    meta tensors it assumes the values. If `fn` came from `compile`, the options default to its own.
    """
    _check_callable(fn)
    own = _compiled.get(fn, {}) if isinstance(fn, (types.FunctionType, torch.nn.Module)) else {}
    given = {"budget": budget, "strict": strict}
    options = Options.parse(own | {name: v for name, v in given.items() if v is not None})
    return Explanation(rehearse(fn, args, kwargs, options))


def report() -> Report:
    """What unmat has and has not gained in this process, since the last `torch.compiler.reset()`.

    Print it. It covers every function that has been compiled and called, but not `explain`.
    """
    facts = journal.current()
    facts.terms = take_terms(facts.terms)
    return Report(facts)
