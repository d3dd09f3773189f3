"""DDP, and DTensors that are sharded by rows. Each rank of torchrun runs this."""

import copy
import runpy
import sys

import torch
import torch.distributed as dist
import unmat
from compiled import largest_allocation
from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh
from torch.nn.parallel import DistributedDataParallel

ROWS, COLUMNS = 1200, 700
#: A quarter of one rank's part of the matrix.
MAX_BYTES = ROWS // 2 * COLUMNS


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
check_dtensor()
check_contrastive_example()
print(f"rank {dist.get_rank()} holds")
dist.destroy_process_group()
