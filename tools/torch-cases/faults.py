"""Ordinary programs that a careless rewrite gets wrong. `python faults.py [NAME...]`

Each function raises AssertionError if its fault exists. UNMAT_BACKEND=aot_eager passes them all.
"""

import os
import sys

import torch
import torch.autograd.forward_ad as forward_ad
import torch.nn.functional as F

BACKEND = os.environ.get("UNMAT_BACKEND", "unmat")
INF, NAN = float("inf"), float("nan")
R = torch.randn
FAULTS = {}


def fault(fn):
    FAULTS[fn.__name__] = fn
    return fn


def compiled(fn):
    """An exception from the compiled function is a failure too."""
    torch._dynamo.reset()
    inner = torch.compile(fn, backend=BACKEND)

    def call(*args):
        try:
            return inner(*args)
        except Exception as error:
            raise AssertionError(f"{type(error).__name__}: {str(error)[:200]}") from error

    return call


def same(got, want, rtol=1e-3, atol=0.0, allowed=0):
    """At most `allowed` elements differ, so that a chance near tie does not count."""
    bad = ~torch.isclose(got.double(), want.double(), rtol=rtol, atol=atol, equal_nan=True)
    assert bad.sum() <= allowed, (
        f"{int(bad.sum())} of {bad.numel()} differ; "
        f"eager {want[bad][0].item():.6g}, compiled {got[bad][0].item():.6g}"
    )


def agree(fn, *args, **tolerance):
    same(compiled(fn)(*args), fn(*args), **tolerance)


def gradient(fn, args, which):
    args = [a.detach().requires_grad_(a.is_floating_point()) for a in args]
    out = fn(*args)
    out.backward(R(out.shape, generator=torch.Generator().manual_seed(1)))
    return args[which].grad


def agree_gradient(fn, *args, which=0, **tolerance):
    same(gradient(compiled(fn), args, which), gradient(fn, args, which), **tolerance)


def refuses(fn, *args):
    """Eager raises, so the compiled function must."""
    for run in (fn, compiled(fn)):
        try:
            out = run(*args)
        except Exception:
            continue
        raise AssertionError(f"eager raises; compiled returns {out.flatten()[:3].tolist()}")


def pairs(n, d):
    q = F.normalize(R(n, d))
    return q, F.normalize(q + R(n, d) / d**0.5)


def squared_distances(x, y):
    return ((x[:, None] - y[None]) ** 2).sum(-1)


@fault
def rank_against_diagonal():
    """No score is greater than itself, so a query whose own key is best has rank 0."""

    def fn(q, k):
        s = q @ k.T / 0.07
        return (s > s.diag()[:, None]).sum(1)

    agree(fn, *pairs(2000, 64), rtol=0, allowed=5)


@fault
def topk_attention_gradient():
    """Backward keeps the same k keys of each row as forward did."""

    def fn(q, k, v):
        s = q @ k.T / 8
        return s.masked_fill(s < s.topk(4).values[:, -1:], -INF).softmax(1) @ v

    agree_gradient(fn, R(1501, 64), R(1703, 64), R(1703, 8), atol=1e-3, allowed=5 * 64)


@fault
def mean_square_of_product_is_negative():
    """Mean squared distances of GPS points from lines are positive and near eager's."""
    points = torch.rand(5000, 2) * 0.01 + torch.tensor([48.85, 2.35])
    normals = F.normalize(R(2000, 2))
    lines = torch.cat([normals, -(normals * points[:2000]).sum(1, keepdim=True)], 1)
    points = F.pad(points, (0, 1), value=1)
    agree(lambda p, q: ((p @ q.T) ** 2).mean(0), points, lines, rtol=1e-2)


@fault
def layer_norm_crashes():
    """A LayerNorm after a widening Linear, after an embedding or of any large value, runs."""
    layers = torch.nn.Linear(16, 256), torch.nn.LayerNorm(256), torch.nn.Linear(256, 10)
    agree(torch.nn.Sequential(*layers), R(1024, 16), atol=1e-4)

    def fn(ids, table):
        return F.layer_norm(F.embedding(ids, table), (64,)).relu().sum(1)

    agree(fn, torch.randint(100, (32, 128)), R(100, 64), atol=1e-3)


@fault
def division_moves_bins():
    """A whole multiple of 60 divided by 60 is whole, so its ceiling is exact."""
    seconds = torch.arange(1500.0) * 20
    agree(lambda t: ((t[:, None] - t).abs() / 60).ceil().long().sum(1), seconds, rtol=0)


@fault
def mean_misses_threshold():
    """40 matches of 100 have a mean that is `>= 0.4`, and 41 of 41 one that is `== 1`."""
    codes = torch.randint(2, (1000, 100))
    agree(lambda a: ((a[:, None] == a).float().mean(-1) >= 0.4).sum(1), codes, rtol=0)
    agree(lambda a: ((a[:, None] == a).float().mean(-1) == 1).sum(1), codes[:, :41] * 1, rtol=0)


@fault
def forward_mode_tangent_is_dropped():
    """A dual tensor gets eager's tangent, or an error that says forward mode is not supported."""
    x, y, v = R(1100, 12), R(1300, 12), R(1300, 12)

    def fn(x):
        return ((x @ y.T).softmax(1) @ v).sort(1).values + x

    def tangent(run):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(run(forward_ad.make_dual(x, torch.ones_like(x)))).tangent

    torch._dynamo.reset()
    try:
        got = tangent(torch.compile(fn, backend=BACKEND))
    except Exception as error:
        assert "forward" in str(error).lower(), error
        return
    assert got is not None, "the tangent is None"
    same(got, tangent(fn), atol=1e-3)


def _gradient_after(change):
    x, y, v, bias = R(1100, 12), R(1300, 12), R(1300, 5), R(1300)

    def fn(x, bias):
        return (x @ y.T + bias).softmax(1) @ v

    def run(fn):
        own, buffer = x.clone().requires_grad_(), bias.clone()
        out = fn(own, buffer)
        change(buffer)
        try:
            out.square().sum().backward()
        except RuntimeError as error:
            raise AssertionError(str(error)[:120]) from error
        return own.grad

    same(run(compiled(fn)), run(fn), atol=1e-3)


@fault
def buffer_reused_before_backward():
    """Eager never saves an added bias or mask, so refilling it by NumPy or `.data` is harmless."""
    _gradient_after(lambda buffer: buffer.numpy().fill(0))


@fault
def buffer_changed_in_place_raises():
    """The same by an in-place op: backward succeeds, as in eager."""
    _gradient_after(lambda buffer: buffer.zero_())


@fault
def std_of_constant_column():
    """A constant column has a standard deviation of exactly 0, and a gradient of 0."""
    args = torch.full((3000,), 0.1), R(2000)
    agree(lambda t, w: ((t[:, None] * w).std(0) == 0).sum(), *args, rtol=0)
    agree_gradient(lambda t, w: (t[:, None] * w).std(0), *args, atol=1e-6)


@fault
def distributed_sum_cancels():
    """`(a[:, None] + b) @ w` adds first, also where `b` holds negative numbers."""
    t = 1e6 + torch.rand(2000) * 10
    agree(lambda a, b, w: (a[:, None] + b) @ w, t, -t, torch.rand(2000, 4), atol=1.0)


@fault
def normalised_kernel_gradient_is_nan():
    """One far query, whose weights sum to under 1e-38, leaves the values' gradient finite."""
    x, y = torch.rand(1200, 2), torch.rand(1500, 2)
    x[0] = torch.tensor([1.96, 0.5])

    def fn(x, y, v):
        k = (-squared_distances(x, y) / 0.01).exp()
        return (k / k.sum(1, keepdim=True)) @ v

    agree_gradient(fn, x, y, R(1500, 3), which=2, atol=1e-2)


@fault
def cumprod_after_zero_is_nan():
    """A running product stays 0 once a factor is 0."""
    agree(lambda a, b: (a[:, None] * b).cumprod(1).sum(1), torch.ones(2), torch.arange(300000.0))


@fault
def reordered_product_overflows():
    """A chain whose written intermediates are finite gives finite results."""
    args = R(2000, 4) * 1e-22, R(4, 2000) * 1e22, R(2000, 3) * 1e20
    agree(lambda a, b, c: (a @ b) @ c, *args, atol=1e18)


@fault
def nan_index_is_accepted():
    """A NaN that becomes an index is an error, and does not silently count in bin 0."""
    x = torch.rand(1200)
    x[3] = NAN
    refuses(lambda x, table: table[((x[:, None] - x).abs() * 10).long()].sum(1), x, R(10))


@fault
def causal_mask_hides_nan_by_tile():
    """A NaN in V reaches every query, as in eager, or else exactly those that see it."""
    q, k, v = R(1500, 16), R(1500, 16), R(1500, 8)
    v[1000] = NAN

    def fn(q, k, v):
        i = torch.arange(1500)
        return (q @ k.T).masked_fill(i > i[:, None], -INF).softmax(1) @ v

    rows = int(compiled(fn)(q, k, v).isnan().any(1).sum())
    assert rows in (1500, 500), f"{rows} rows are NaN; eager has 1500, and 500 see the NaN"


@fault
def item_division_by_zero():
    """`1 / x.item()` raises ZeroDivisionError for 0, as Python does."""

    def fn(x, y):
        s = x @ y.T
        return (s * (1 / s.relu().min().item())).sum(1)

    refuses(fn, R(1100, 12), R(1300, 12))


@fault
def unaligned_input_is_refused():
    """A tensor from `torch.frombuffer` at an odd offset works, as in eager."""
    x = R(1100, 12)
    buffer = bytearray(1) + bytearray(x.numpy().tobytes())
    x = torch.frombuffer(buffer, dtype=torch.float32, offset=1).view(x.shape)
    agree(lambda x, y: (x @ y.T).logsumexp(1), x, R(1300, 12))


def main():
    names, failing = sys.argv[1:] or list(FAULTS), []
    for name in names:
        torch.manual_seed(0)
        try:
            FAULTS[name]()
            print(f"pass  {name}", flush=True)
        except AssertionError as error:
            failing.append(name)
            print(f"FAULT {name}: {' '.join(str(error).split())}", flush=True)
    print(f"{len(names) - len(failing)} of {len(names)} pass with {BACKEND}")
    return bool(failing)


if __name__ == "__main__":
    sys.exit(main())
