"""Checks a GPU against PyTorch on the CPU, before unmat first runs a region on it.

One small program covers a streamed `exp(A @ B) @ C`, a `float16` product on tensor cores, a long
sum, a long scan, a scatter, and a plain product that goes to cuBLAS. The test reads the results
back, so it waits for the GPU. That happens once for each device in a process, and later calls of
regions only queue their kernels.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch

from ..._binding import Call, Device, Program
from ..._errors import Error

_PROGRAM = """
func.func @main(%a: tensor<301x5xf32>, %b: tensor<5x203xf32>, %c: tensor<203x2xf32>,
                %x: tensor<70x72xf16>, %y: tensor<72x136xf16>, %v: tensor<40001xf32>,
                %p: tensor<?x?xf32>, %q: tensor<2x?x?xf32>)
    -> (tensor<301x2xf32>, tensor<70x136xf16>, tensor<f32>, tensor<40001xf32>, tensor<16xf32>,
        tensor<2x?x?xf32>) {
  %s = unmat.matmul %a, %b : (tensor<301x5xf32>, tensor<5x203xf32>) -> tensor<301x203xf32>
  %e = math.exp %s : tensor<301x203xf32>
  %skinny = unmat.matmul %e, %c : (tensor<301x203xf32>, tensor<203x2xf32>) -> tensor<301x2xf32>
  %fat = unmat.matmul %x, %y : (tensor<70x72xf16>, tensor<72x136xf16>) -> tensor<70x136xf16>
  %long = unmat.matmul %v, %v : (tensor<40001xf32>, tensor<40001xf32>) -> tensor<f32>
  %running = unmat.scan sum %v axis 0 : (tensor<40001xf32>) -> tensor<40001xf32>
  %sixteen = arith.constant dense<16.0> : tensor<40001xf32>
  %scaled = arith.mulf %v, %sixteen : tensor<40001xf32>
  %bins = arith.fptosi %scaled : tensor<40001xf32> to tensor<40001xi64>
  %zeros = arith.constant dense<0.0> : tensor<16xf32>
  %binned = unmat.scatter_add %zeros, %bins, %v axis 0
      : (tensor<16xf32>, tensor<40001xi64>, tensor<40001xf32>) -> tensor<16xf32>
  %plain = unmat.einsum "ik,bjk->bij" %p, %q
      : (tensor<?x?xf32>, tensor<2x?x?xf32>) -> tensor<2x?x?xf32>
  return %skinny, %fat, %long, %running, %binned, %plain
      : tensor<301x2xf32>, tensor<70x136xf16>, tensor<f32>, tensor<40001xf32>, tensor<16xf32>,
        tensor<2x?x?xf32>
}
"""
#: The shapes of the arguments. The last product has dynamic extents, which are planned as large
#: ones, so it goes to cuBLAS even at these sizes.
_SHAPES = ((301, 5), (5, 203), (203, 2), (70, 72), (72, 136), (40001,), (37, 45), (2, 29, 45))
_DTYPES = {"f16": torch.float16, "f32": torch.float32}
#: The error allowed, relative to each element. All terms are positive, so no sum cancels.
_TOLERANCES = {torch.float16: 2e-3, torch.float32: 2e-5}


def _expect(inputs: Sequence[torch.Tensor]) -> dict[str, torch.Tensor]:
    a, b, c, x, y, v, p, q = (tensor.double() for tensor in inputs)
    return {
        "a streamed exponential": (a @ b).exp() @ c,
        "a product on tensor cores": x @ y,
        "a long sum": v @ v,
        "a long scan": v.cumsum(0),
        "a scatter": v.new_zeros(16).scatter_add(0, (16 * v).long(), v),
        # One operand is shared, and the other transposed.
        "a large plain product": p @ q.mT,
    }


def run_self_test(
    device: Device, torch_device: torch.device, enqueue: Callable[[Call, Sequence[int]], None]
) -> None:
    """Raises `Error`, with the kind of kernel, if a result is wrong."""
    program = Program(_PROGRAM, name="<self-test>", device=device)
    generator = torch.Generator(device="cpu").manual_seed(0)
    inputs = [
        torch.rand(shape, generator=generator, dtype=torch.float32, device="cpu").to(
            _DTYPES[argument.element]
        )
        for shape, argument in zip(_SHAPES, program.arguments, strict=True)
    ]
    call = program.prepare(_SHAPES)
    results = [
        torch.full(shape, torch.nan, dtype=_DTYPES[result.element], device=torch_device)
        for shape, result in zip(call.result_shapes, program.results, strict=True)
    ]
    buffers = [*(tensor.to(torch_device) for tensor in inputs), *results]
    enqueue(call, [buffer.data_ptr() for buffer in buffers])
    for got, (kernel, wanted) in zip(results, _expect(inputs).items(), strict=True):
        if not torch.allclose(got.cpu().double(), wanted, rtol=_TOLERANCES[got.dtype], atol=0):
            raise Error(f"its self-test gives wrong values for {kernel}")
