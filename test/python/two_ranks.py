"""DDP, FSDP2, and DTensors that are sharded by rows. Each rank of torchrun runs this."""

import copy
import functools
import itertools
import runpy
import sys

import pytest
import torch
import torch.distributed as dist
import unmat
from compiled import largest_allocation
from torch import nn
from torch._dynamo.utils import counters
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh
from torch.nn.parallel import DistributedDataParallel

ROWS, COLUMNS = 1200, 700
#: A quarter of one rank's part of the matrix.
MAX_BYTES = ROWS // 2 * COLUMNS
TOKENS, WIDTH = 1024, 8192
UNKNOWN_OPTION = {"backend": "unmat", "options": {"speed": 1}}


def assert_close(got, want):
    torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-4)


class Memory(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.keys = torch.nn.Parameter(torch.randn(COLUMNS, 8))
        self.values = torch.nn.Parameter(torch.randn(COLUMNS, 4))

    def forward(self, x):
        return ((x @ self.keys.T).softmax(-1) @ self.values).square().mean()


def check_ddp():
    whole, x = Memory(), torch.randn(ROWS, 8)
    model = DistributedDataParallel(copy.deepcopy(whole))
    compiled, part = unmat.compile(model), x.chunk(2)[dist.get_rank()]
    compiled(part).backward()
    whole(x).backward()
    for got, want in zip(model.parameters(), whole.parameters(), strict=True):
        assert_close(got.grad, want.grad)
    assert largest_allocation(lambda: compiled(part).backward()) < MAX_BYTES


class Stack(nn.Sequential):
    """Dynamo does not start tracing in a `forward` of PyTorch's own."""

    def forward(self, x):
        for layer in self:
            x = layer(x)
        return x


def wide_block():
    """Its 2 MiB matrices each fill DDP's first bucket, and the value between them is large."""
    return nn.Sequential(nn.Linear(64, WIDTH), nn.GELU(), nn.Linear(WIDTH, 64))


def narrow_layers():
    widths = (64, 192, 640, 640, 64)
    return Stack(*[nn.Linear(*pair) for pair in itertools.pairwise(widths)], nn.Tanh())


class Residual(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        return x + self.inner(x)


def train_step(model, x):
    model.zero_grad()
    model(x).square().mean().backward()


def assert_same_gradients(model, whole):
    for got, want in zip(model.parameters(), whole.parameters(), strict=True):
        gradient = got.grad.full_tensor() if hasattr(got.grad, "full_tensor") else got.grad
        scale = want.grad.abs().max()
        assert_close(gradient / scale, want.grad / scale)


def count_compiled_parts(output):
    nodes = [output.grad_fn]
    for node in nodes:
        nodes += {before for before, _ in node.next_functions if before and before not in nodes}
    return sum(node.name() == "CompiledFunctionBackward" for node in nodes)


def run_ddp(whole, wrap):
    """Compares a step with one process's. Gives backward's parts, and the largest allocation."""
    torch.compiler.reset()
    x, own = torch.randn(2 * TOKENS, 64), copy.deepcopy(whole)
    model, part = wrap(own), x.chunk(2)[dist.get_rank()]
    train_step(model, part)
    train_step(whole, x)
    assert_same_gradients(own, whole)
    output = model(part)
    parts = count_compiled_parts(output)
    output.sum().backward()
    return parts, largest_allocation(lambda: train_step(model, part))


def check_ddp_cuts():
    def outside(**options):
        return lambda m: unmat.compile(DistributedDataParallel(m, bucket_cap_mb=1), **options)

    def inside(module):
        return DistributedDataParallel(torch.compile(module, backend="unmat"), bucket_cap_mb=1)

    def with_another_backend(module):
        return torch.compile(DistributedDataParallel(module, bucket_cap_mb=1), backend="aot_eager")

    large_bytes = 4 * TOKENS * WIDTH
    blocks = Stack(wide_block(), wide_block())
    for wrap in (outside(), inside):
        parts, largest = run_ddp(blocks, wrap)
        assert parts == 2, f"{parts} parts, but a cut can only be between the blocks"
        assert largest < large_bytes / 4
    parts, largest = run_ddp(blocks, with_another_backend)
    assert parts == 4 and largest >= large_bytes

    parts, largest = run_ddp(blocks, outside(budget="8MiB"))
    assert parts == 1 and largest < large_bytes / 4
    with pytest.raises(unmat.BudgetError):
        run_ddp(blocks, outside(budget="64KiB"))
    with pytest.raises(unmat.InputError, match="unknown option"):
        run_ddp(blocks, lambda m: torch.compile(DistributedDataParallel(m), **UNKNOWN_OPTION))

    layers = narrow_layers()
    assert run_ddp(layers, outside(rest="eager"))[0] == run_ddp(layers, with_another_backend)[0] > 1
    kernels = counters["inductor"].total()
    parts, largest = run_ddp(Stack(layers, wide_block()), outside(rest="inductor"))
    assert parts > 1 and largest < large_bytes / 4 and counters["inductor"].total() > kernels


def check_fsdp():
    mesh = init_device_mesh("cpu", (2,))
    for compiles_each_block in (True, False):
        torch.compiler.reset()
        whole, x = Stack(wide_block(), wide_block()), torch.randn(2 * TOKENS, 64)
        sharded = Stack(*[Residual(copy.deepcopy(block)) for block in whole])
        whole = Stack(*map(Residual, whole))
        for block in sharded:
            if compiles_each_block:
                block.compile(backend="unmat")
            fully_shard(block, mesh=mesh)
        fully_shard(sharded, mesh=mesh)
        model = sharded if compiles_each_block else unmat.compile(sharded)
        part = x.chunk(2)[dist.get_rank()]
        optimizers = [torch.optim.SGD(each.parameters(), lr=0.5) for each in (sharded, whole)]
        for _ in range(2):
            train_step(model, part)
            train_step(whole, x)
            assert_same_gradients(sharded, whole)
            for optimizer in optimizers:
                optimizer.step()
        assert largest_allocation(functools.partial(train_step, model, part)) < TOKENS * WIDTH


def check_dtensor():
    def fn(x, keys, values):
        return (x @ keys.T).softmax(-1) @ values

    def step(f, args):
        out = f(*args)
        return [out, *torch.autograd.grad(out.square().sum(), args)]

    mesh = init_device_mesh("cpu", (2,))
    whole = [torch.randn(shape) for shape in ((ROWS, 8), (COLUMNS, 8), (COLUMNS, 4))]
    placed = zip(whole, (Shard(0), Replicate(), Replicate()), strict=True)
    sharded = [distribute_tensor(t, mesh, [placement]).requires_grad_() for t, placement in placed]
    compiled = unmat.compile(fn, budget="1MiB")
    got = step(compiled, sharded)
    assert got[0].placements == (Shard(0),)
    for part, want in zip(got, step(fn, [t.requires_grad_() for t in whole]), strict=True):
        assert_close(part.full_tensor(), want)
    assert largest_allocation(lambda: step(compiled, sharded)) < MAX_BYTES


def check_contrastive_example():
    example, rank = runpy.run_path(sys.argv[1]), dist.get_rank()
    whole = [torch.randn(ROWS, 8).div(8).requires_grad_() for _ in range(2)]
    own = [t.detach().chunk(2)[rank].requires_grad_() for t in whole]
    example["contrastive_loss"](*own, init_device_mesh("cpu", (2,))).backward()
    (sum(example["one_way"](*pair, 0) for pair in (whole, whole[::-1])) / 2).backward()
    for got, want in zip(own, whole, strict=True):
        assert_close(ROWS * got.grad, ROWS * want.grad.chunk(2)[rank])


dist.init_process_group("gloo")
torch.manual_seed(0)
check_ddp()
check_ddp_cuts()
check_fsdp()
check_dtensor()
check_contrastive_example()
print(f"rank {dist.get_rank()} holds")
dist.destroy_process_group()
