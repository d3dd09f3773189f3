"""The states of a thread in which a value can be deferred, and computed."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch._guards import TracingContext, tracing
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.utils._python_dispatch import _disable_current_modes


def _is_in_custom_forward() -> bool:
    """There, autograd gives a result its node afterwards, which no recipe would know of."""
    return not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled()


def can_defer() -> bool:
    """Checkpoints, transforms, tracers and captures of CUDA graphs need ops to run as written."""
    is_capturing = torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
    modes = map(torch._C._get_dispatch_stack_at, range(torch._C._len_torch_dispatch_stack()))
    return not (
        torch._C._autograd._top_saved_tensors_default_hooks(True)
        or torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or _is_in_custom_forward()
        or torch._C._is_tracing()
        or get_proxy_mode() is not None
        or is_capturing
        or any(not mode.is_infra_mode() for mode in modes)
    )


@functools.cache
def _usual_keys() -> Any:
    """The dispatch keys that a new thread includes and excludes."""
    getters = torch._C._dispatch_tls_local_include_set, torch._C._dispatch_tls_local_exclude_set
    with ThreadPoolExecutor(1) as fresh:
        return [fresh.submit(getter).result() for getter in getters]


def usual_dispatch() -> Any:
    """`torch.tensor([x])` turns fake tensors and autograd off while it converts `x`."""
    if torch._C._dispatch_tls_is_dispatch_key_excluded(torch._C.DispatchKey.Python):
        return torch._C._ForceDispatchKeyGuard(*_usual_keys())
    return contextlib.nullcontext()


@contextlib.contextmanager
def apart_from_tracers() -> Iterator[None]:
    """A tracer that meets a deferred tensor takes it as a constant, with its real elements."""
    if get_proxy_mode() is None and TracingContext.try_get() is None:
        yield
        return
    nested = torch._dynamo.config.patch(error_on_nested_fx_trace=False)
    with _disable_current_modes(), torch._C.DisableTorchFunction(), tracing(None), nested:
        yield
