"""What tensor cores do to a sum, which the emulator knows only from published measurements."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch
import unmat
from common import Task, compile_with_unmat, counted_regions, options, require

#: A sum that stayed in the accumulator of tensor cores would be 5e-5 low at the first of these
#: lengths, which is the emulator's, and about 1% low at the second.
TERMS = {"cpu": 1 << 12, "cuda": 1 << 20}
#: Several times what the additions of the longer sum lose in float32.
SUM_TOLERANCE = 2e-5


@contextlib.contextmanager
def tf32_allowed() -> Iterator[None]:
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        yield
    finally:
        matmul.fp32_precision = before


def relative_errors(got: Any, exact: Any) -> Any:
    return got.double() / exact - 1


def long_sum(dtype: torch.dtype, device: torch.device) -> dict[str, Any]:
    """The factors are positive, and exact in TF32, so that only the sum loses anything."""
    options.take_everything = True
    terms = TERMS[device.type]
    shapes = (16, terms), (terms, 8)
    a, b = (torch.rand(shape, device=device).add(1).half().to(dtype) for shape in shapes)
    # With no workspace, blocks cannot share the sum.
    function: Any = unmat.compile(lambda a, b: a.float() @ b.float(), budget=0)
    rounding = tf32_allowed() if dtype == torch.float32 else contextlib.nullcontext()
    with rounding, counted_regions() as calls:
        errors = relative_errors(function(a, b), a.double() @ b.double())
    require(calls, "nothing ran through unmat")
    note = f"errors from {errors.min():.1e} to {errors.max():.1e} in sums of {terms} terms"
    require(errors.abs().max() <= SUM_TOLERANCE, note)
    return {"note": note}


def tf32(device: torch.device) -> dict[str, Any]:
    """A matrix product is rounded once its flag allows that, and a pointwise product never is."""
    options.take_everything = True
    # TF32 rounds each of these down to 1.
    x = torch.full((64, 32), 1 + 2**-12, device=device)
    exact = x.double() @ x.double().T
    product = compile_with_unmat(lambda x: x @ x.T)
    spelled_out = compile_with_unmat(lambda x: (x[:, None] * x).sum(-1))
    with counted_regions() as calls:
        results = {"without the flag": product(x)}
        with tf32_allowed():
            results["in a pointwise product"] = spelled_out(x)
            require(product(x).eq(32).all(), "the flag does not bring TF32")
    require(len(calls) == 3, "not all ran through unmat")
    for name, result in results.items():
        require(relative_errors(result, exact).abs().max() < 1e-6, f"TF32 is used {name}")
    return {}


def list_tasks() -> Iterator[tuple[str, Task]]:
    yield "precision/long_sum_f16", functools.partial(long_sum, torch.float16)
    yield "precision/long_sum_bf16", functools.partial(long_sum, torch.bfloat16)
    yield "precision/long_sum_tf32", functools.partial(long_sum, torch.float32)
    yield "precision/tf32", tf32
