"""A write of one number at the counted positions of a mask needs neither them nor the mask."""

import pytest
import torch
from compiled import fresh_compiler, largest_allocation  # noqa: F401
from stress import M, N, agree, rand
from torch.fx.experimental.proxy_tensor import make_fx
from unmat._torch.rewrites.nonzero_writes import counted_nonzero, select_nonzero_writes

ONE = torch.tensor(1.5)


def written(x, indices, value=ONE, adds=False):
    return torch.ops.aten.index_put(x, list(indices), value.to(x.dtype), adds)


def needs_positions(write, x, mask):
    """Whether the rewritten graph still finds the positions, once its result is checked."""
    count = int(mask.count_nonzero())
    options = {"tracing_mode": "fake", "_allow_non_fake_inputs": True}
    module = make_fx(lambda x, mask: write(x, counted_nonzero(mask, count)), **options)(x, mask)
    select_nonzero_writes(module.graph)
    module.recompile()
    got, want = module(x, mask), write(x, mask.nonzero())
    torch.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True, check_stride=True)
    return "counted_nonzero" in module.code


SELECTS = {
    "unbind": lambda x, p: written(x, p.unbind(1)),
    "select": lambda x, p: written(x, (p[:, 0], p[:, -1])),
    "transposed": lambda x, p: written(x, p.t().clone().unbind()),
    "permuted": lambda x, p: written(x, p.permute(1, 0).transpose(0, 1).unbind(-1)),
    "copied": lambda x, p: written(x, (p.clone()[:, 0].clone(), p.detach()[:, 1])),
    "added": lambda x, p: written(x, p.unbind(1), ONE[None], True),
    "column-major": lambda x, p: written(x.T, p.unbind(1)),
    "leading axis": lambda x, p: written(torch.stack([x, -x]), (None, *p.unbind(1))),
    "middle axis": lambda x, p: written(torch.stack([x, -x], 1), (p[:, 0], None, p[:, 1])),
    "trailing axis": lambda x, p: written(torch.stack([x, -x], 2), p.unbind(1)),
}
WRITES = {
    "swapped": lambda x, p: written(x, (p[:, 1], p[:, 0])),
    "one column twice": lambda x, p: written(x, (p[:, 0], p[:, 0])),
    "one column": lambda x, p: written(x, (p[:, 0],)),
    "rows": lambda x, p: written(x, (p[0], p[1])),
    "transposed rows": lambda x, p: written(x, (p.t()[:, 0], p.t()[:, 1])),
    "some positions": lambda x, p: written(x, p[1:].unbind(1)),
    "moved positions": lambda x, p: written(x, (p[:, 0], p[:, 1] - 1)),
    "larger tensor": lambda x, p: written(x.repeat(2, 1), p.unbind(1)),
    "many values": lambda x, p: written(x, p.unbind(1), torch.arange(float(len(p)))),
    "positions are read": lambda x, p: written(x, p.unbind(1)) + p.sum(),
}


@pytest.mark.parametrize("name", SELECTS)
def test_a_select(name):
    assert not needs_positions(SELECTS[name], rand(7, 7), rand(7, 7) > 0)


@pytest.mark.parametrize("name", WRITES)
def test_no_select(name):
    assert needs_positions(WRITES[name], rand(7, 7), rand(7, 7) > 0)


@pytest.mark.parametrize("mask", [[0.0, -0.0, torch.nan, 2.0], [0, 0, 0, 0]])
def test_a_mask_of_numbers(mask):
    assert not needs_positions(SELECTS["unbind"], rand(4), torch.tensor(mask))


def test_columns_of_two_masks():
    def fn(x, mask):
        return written(x, (counted_nonzero(mask, 7)[:, 0], counted_nonzero(mask.flip(0), 7)[:, 1]))

    agree(fn, rand(7, 7), torch.eye(7) > 0)


def test_a_padded_nonzero_is_not_counted():
    def fn(x, mask):
        return written(x, torch.nonzero_static(mask, size=3).unbind(1))

    agree(fn, rand(7, 7), torch.eye(7) > 0)


def test_the_op_is_nonzero():
    mask = rand(3, 4, 5) > 0
    count = int(mask.sum())
    torch.testing.assert_close(counted_nonzero(mask, count), mask.nonzero(), check_stride=True)
    torch.library.opcheck(torch.ops.unmat.counted_nonzero.default, (mask, count))
    with pytest.raises(RuntimeError, match="nonzero elements"):
        counted_nonzero(mask, count + 1)


@pytest.mark.parametrize("dynamic", [False, True])
def test_nothing_is_built(dynamic):
    def fn(x, y, left, right, count):
        rows, columns = counted_nonzero(left[:, None] != right, count).unbind(1)
        scores = x @ y.T
        scores[rows, columns] = -3
        return scores.exp().sum(1)

    left, right = torch.randint(4, (N,)), torch.randint(4, (M,))
    args = rand(N, 4), rand(M, 4), left, right, int((left[:, None] != right).sum())
    compiled = torch.compile(fn, backend="unmat", fullgraph=True, dynamic=dynamic)
    agree(fn, *args, using=compiled)
    args[0].requires_grad_(), args[1].requires_grad_()
    assert largest_allocation(lambda: compiled(*args).sum().backward()) < N * M / 2
