"""Stress checks for a torch.compile backend: silent wrong answers, crashes and hangs.

    python stress.py [--backend NAME] [--group GROUP] [--everything] [CHECK...]

Prints a line for each failure, then `N of M hold; failing: a, b`. Exits 0 only if all hold.
Checks run in a worker process, which is replaced after a crash or a hang. A check marked
`promise` tests what only unmat promises: other backends skip it unless it is named.

Every check but the promises must hold with `--backend aot_eager`. None may demand what the
numerics contract waives: the order of sums and products, FMA, or `0 * inf` off a structural zero.
So a check that needs exact ties or exact arguments uses small whole numbers (`whole`), whose
products and sums are the same in any order.
"""

import argparse
import contextlib
import copy
import ctypes
import faulthandler
import gc
import importlib
import mmap
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor

import torch
import torch.nn.functional as F
import unmat

GROUPS = ("numerics", "shapes", "semantics", "process")
CHECKS = {}  # name -> (group, promise, function)
BACKEND = "unmat"  # set in the worker

N, M, D, E = 1100, 1300, 12, 5  # an N x M intermediate has 1.4 million elements
INF, NAN = float("inf"), float("nan")
TOL = {torch.float64: 1e-12, torch.float32: 2e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}


# ---------------------------------------------------------------------------------------- tools


class Failure(Exception):
    pass


def need(condition, reason):
    if not condition:
        raise Failure(reason)


def check(group, promise=False):
    def register(fn):
        CHECKS[fn.__name__] = (group, promise, fn)
        return fn

    return register


@contextlib.contextmanager
def case(label):
    """Names one case of a check in whatever goes wrong inside it."""
    try:
        yield
    except Exception as error:
        raise Failure(f"{label}: {describe(error)}") from error


def describe(error):
    text = " ".join(str(error).split())[:300]
    return text if isinstance(error, Failure) else f"{type(error).__name__}: {text}"


def compiled(fn, fullgraph=True, **options):
    """With fullgraph, Dynamo raises where it would otherwise quietly run eager code."""
    return torch.compile(fn, backend=BACKEND, fullgraph=fullgraph, **options)


def rand(*shape, dtype=torch.float32):
    return (0.5 * torch.randn(shape, dtype=torch.float64)).to(dtype)


def whole(*shape, limit=2, dtype=torch.float32):
    return torch.randint(-limit, limit + 1, shape).to(dtype)


def xyv(n=N, m=M, d=D, e=E, dtype=torch.float32):
    return rand(n, d, dtype=dtype), rand(m, d, dtype=dtype), rand(m, e, dtype=dtype)


def attend(x, y, v):
    return (x @ y.mT).softmax(-1) @ v


def kernel(x, y, v):
    return (x @ y.mT).tanh() @ v


def squared_distances(x, y):
    return ((x[:, None] - y[None]) ** 2).sum(-1)


def listed(out):
    return list(out) if isinstance(out, (tuple, list)) else [out]


def same_bits(a, b):
    def raw(t):
        return t.detach().clone(memory_format=torch.contiguous_format).view(-1).view(torch.uint8)

    return a.shape == b.shape and a.dtype == b.dtype and torch.equal(raw(a), raw(b))


def shares_memory(a, b):
    a, b = a.untyped_storage(), b.untyped_storage()
    return a.data_ptr() < b.data_ptr() + b.nbytes() and b.data_ptr() < a.data_ptr() + a.nbytes()


def close(what, got, want, truth=None, tol=None, relative=False):
    """`got` has the shape, dtype and NaN/inf pattern of `want`, and is near `truth`.

    Near is `tol` times (the element's size + the tensor's mean size), plus four times the error
    of `want` itself. With `relative`, each element is judged by its own size alone.
    """
    if got is None or want is None:
        return need(got is want, f"{what} is {'missing' if got is None else 'not None'}")
    need(got.shape == want.shape, f"{what} has shape {[*got.shape]}, not {[*want.shape]}")
    need(got.dtype == want.dtype, f"{what} has dtype {got.dtype}, not {want.dtype}")
    got, want = got.detach(), want.detach()
    truth = want if truth is None else truth.detach()

    def refuse(bad, kind, expected):
        if bad.any():
            at = tuple(bad.nonzero()[0].tolist())
            raise Failure(
                f"{what}: {int(bad.sum())} of {bad.numel()} {kind}; at {[*at]} got "
                f"{got[at].item()!r}, expected {expected[at].item()!r}"
            )

    if not want.is_floating_point():
        return refuse(got != want, "differ", want)
    for kind in (torch.isnan, torch.isposinf, torch.isneginf):
        refuse(kind(got) != kind(want), "differ in being NaN or inf", want)
    finite = want.isfinite() & truth.isfinite()
    if finite.any():
        size, slack = truth.double().abs(), (want.double() - truth.double()).abs()
        if not relative:
            size, slack = size + size[finite].mean(), slack[finite].max()
        allowed = (TOL[want.dtype] if tol is None else tol) * size + 4 * slack
        refuse(finite & ((got.double() - truth.double()).abs() > allowed), "are off", truth)


def evaluate(fn, args, grad=True, wide=False, mode=contextlib.nullcontext):
    """The outputs of fn, and its gradients for fixed random cotangents, by name.

    Inputs keep their strides, offsets and identity, unless `wide` turns them into float64.
    """
    leaves = {}
    for i, a in enumerate(args):
        if torch.is_tensor(a) and a.is_floating_point() and id(a) not in leaves:
            wanted = grad if isinstance(grad, bool) else i in grad
            leaves[id(a)] = i, (a.double() if wide else a).detach().requires_grad_(wanted)
    with mode():
        outs = listed(fn(*[leaves[id(a)][1] if id(a) in leaves else a for a in args]))
    results = {f"output {i}": out for i, out in enumerate(outs)}
    live = [out for out in outs if out.requires_grad]
    if live:
        source = torch.Generator().manual_seed(1)
        draws = [torch.randn(out.shape, generator=source).bfloat16() for out in live]
        torch.autograd.backward(live, [g.to(out.dtype) for g, out in zip(draws, live, strict=True)])
    results.update({f"gradient of input {i}": leaf.grad for i, leaf in leaves.values()})
    return results


def agree(fn, *args, using=None, grad=True, mode=contextlib.nullcontext, **tolerance):
    """Compiled fn (or `using`) matches eager, gradients included, and leaves its inputs alone.

    `grad` is True, False or the positions of the inputs that need a gradient.
    """
    want = evaluate(fn, args, grad, mode=mode)
    truth = evaluate(fn, args, grad, mode=mode, wide=True)
    before = {i: a.clone() for i, a in enumerate(args) if torch.is_tensor(a)}
    got = evaluate(using or compiled(fn), args, grad, mode=mode)
    need(got.keys() == want.keys(), "wrong number of outputs")
    for what, value in want.items():
        close(what, got[what], value, truth[what], **tolerance)
        if value is not None:
            need(got[what].requires_grad == value.requires_grad, f"{what}: wrong requires_grad")
    for i, old in before.items():
        need(same_bits(args[i], old), f"input {i} was changed")


# ------------------------------------------------------------------------------------- numerics


@check("numerics")
def masked_tiles():
    """Whole leading and trailing tiles are -inf, but every row keeps something."""
    mask = torch.zeros(N, M)
    mask[::2, :1100], mask[1::4, 100:], mask[3, :-1] = -INF, -INF, -INF

    def fn(x, y, v, mask):
        s = x @ y.T + mask
        return s.softmax(1) @ v, s.logsumexp(1)

    agree(fn, *xyv(), mask, grad=(0, 1, 2))


@check("numerics")
def lowest_finite_mask():
    """Padding by finfo.min gives a uniform row; times log2(e) it would give -inf, and then NaN."""
    mask = torch.zeros(N, M)
    mask[:, 900:], mask[[0, 517, N - 1]] = (torch.finfo(torch.float32).min,) * 2

    def fn(x, y, v, mask):
        return (x @ y.T + mask).softmax(1) @ v

    agree(fn, *xyv(), mask, grad=(0, 1, 2))


@check("numerics")
def index_masks():
    """Masks that let tiles be skipped: not square, off the diagonal, and filled with a number."""

    def fn(x, y, v):
        s, i, j = x @ y.T, torch.arange(N)[:, None], torch.arange(M)
        band = s.masked_fill((j > i + 37) | (j < i - 200), -INF).softmax(1) @ v
        return band, s.masked_fill(j > i, -1.0).softmax(1) @ v, s.tril(-1).exp().sum(0)

    agree(fn, *xyv())


@check("numerics")
def nan_stays_in_its_row():
    """NaN survives max, relu, clamp and exp, spreads no further, and `where` can drop it."""
    x, y, v = xyv()
    x[5, 3] = x[N - 1, 0] = NAN

    def fn(x, y, v):
        s = x @ y.T
        return (
            s.softmax(1) @ v,
            s.relu().sum(1),
            s.clamp(-1, 1).amin(1),
            s.exp().sum(1),
            s.tanh().sum(1),
            s.amax(0),
            torch.where(s > 0, s, 0.0).sum(0),
            s @ v,
        )

    agree(fn, x, y, v, grad=False)
    with case("backward"):
        agree(attend, x, y, v, grad=(0,))


@check("numerics")
def exp_overflow_and_underflow():
    """Each row sits at one level: inf above the range, 0 below it, and accurate up to its ends."""
    levels = torch.tensor([-INF, -1e30, -1e4, -200, -120, -86, -40, 0, 40, 80, 95, 200, 1e30, INF])
    level = levels[torch.arange(N) % len(levels)][:, None]

    def fn(x, y, level):
        s = x @ y.T + level
        return s.exp().sum(1), (s + 8.25).exp().amax(1), s.sigmoid().sum(1), s.logsumexp(1)

    x, y = whole(N, 4, limit=1) / 4, whole(M, 4, limit=1) / 4  # |x @ y.T| <= 0.25
    agree(fn, x, y, level, grad=False, relative=True)


@check("numerics")
def argmax_ties_and_nan():
    """The first of equal values wins, across tiles and lanes. The first NaN beats everything."""
    bias = torch.zeros(N, M)
    bias[7, [900, 1203]], bias[8], bias[9] = NAN, -INF, INF

    def fn(x, y, bias):
        s = x @ y.T
        t = s + bias
        return t.argmax(1), t.argmin(1), t.argmin(0), *t.max(1), s.argmax(), (s > 3).int().argmax(1)

    agree(fn, whole(N, 4), whole(M, 4), bias, grad=False)


@check("numerics")
def max_gradient():
    """Without ties, a recomputed score must equal the saved maximum bit for bit."""

    def fn(x, y, b):
        s = (x @ y.T * 0.37 + b).exp()
        return s.amax(1), s.amin(0), s.max(1).values, s.max(), s.topk(3).values

    def clear(s, k):  # rounding must not decide who wins, so drop rows with a near tie
        return s.topk(k).values.diff().amax(1) < -1e-4

    x, y, b = rand(N, 67), rand(M, 67), rand(M)
    x = x[clear(x @ y.T * 0.37 + b, 4)]
    columns = clear(-(x @ y.T * 0.37).T, 2)
    agree(fn, x, y[columns], b[columns])


@check("numerics")
def max_gradient_ties():
    """amax and max() share the gradient among ties; max(dim) gives all of it to the first."""

    def fn(x, y):
        s = x @ y.T
        return s.amax(1), s.min(0).values, s.max(), s.relu().mean(1), s.abs().mean(0)

    agree(fn, whole(N, 4), whole(M, 4))


@check("numerics")
def common_offset_gradient():
    """Backward holds sum_j w * (x - y). As x * sum(w) - w @ y, it cancels as the square does."""
    x, y = rand(N, 3) + 1e4, rand(M, 3) + 1e4
    agree(lambda x, y: (-squared_distances(x, y)).logsumexp(1), x, y, tol=1e-4)


@check("numerics")
def long_sum():
    """1e7 positive float32 terms: blocks of thousands pass, one running total a lane does not."""

    def fn(x, y, a):
        return (x @ y.T / 256 + 0.3).sigmoid().sum(), (a * a).mean()

    agree(fn, rand(3000, 4), rand(3400, 4), torch.full((10**7,), 0.3), grad=False, tol=1e-4)


@check("numerics")
def narrow_floats():
    """A bfloat16 total stalls at 256, and a float16 one overflows on the way to this mean."""

    def fn(x, y, v):
        p = (x @ y.T).sigmoid()
        return p.sum(0), p @ v.abs(), p.mean(), (x @ y.T).logsumexp(1)

    for dtype in (torch.bfloat16, torch.float16):
        with case(dtype):
            agree(fn, *xyv(dtype=dtype))


@check("numerics")
def math_at_extreme_arguments():
    def fn(x, y, big, top):
        s = x @ y.T  # whole numbers, at most 2 ** 22 in size
        return (
            ((s * big).sin() ** 2).sum(1),
            (s * big).cos().abs().sum(1),
            (s * top).exp().sum(1),
            (s * top).tanh().abs().sum(1),
            ((s.abs() + 1) * big**4).log().sum(1),
            F.softplus(s * top).sum(1),
            (s / 2**40).tanh().abs().sum(1),
            (s / 2**40).expm1().abs().sum(1),
            (s.abs() / 2**50).log1p().sum(1),
            (s / 2**19).erf().abs().sum(1),
        )

    for dtype, big, top in ((torch.float64, 2.0**20, 2**-13), (torch.float32, 1.0, 2**-16)):
        x, y = (whole(n, 4, limit=1024, dtype=dtype) for n in (N, M))
        with case(dtype):
            agree(
                fn,
                x,
                y,
                torch.tensor(big, dtype=dtype),
                torch.tensor(top, dtype=dtype),
                grad=False,
                relative=True,
            )


@check("numerics")
def zero_distance():
    """At zero distance the gradient of norm and cdist is 0, and that of a bare sqrt is NaN."""
    x, y = whole(N, 3, limit=12) / 4, whole(M, 3, limit=12) / 4
    y[:40] = x[:40]
    for label, distances in (
        ("norm", lambda x, y: (x[:, None] - y[None]).norm(dim=-1)),
        ("cdist", lambda x, y: torch.cdist(x, y) + torch.cdist(x, y, p=1)),
        ("sqrt", lambda x, y: squared_distances(x, y).sqrt()),
    ):
        with case(label):
            agree(lambda x, y, distances=distances: (-distances(x, y)).exp().sum(1), x, y)


@check("numerics")
def integers():
    def fn(a, b, small):
        p, d = a[:, None] * b, a[:, None] - b  # p wraps in int32, and is then summed in int64
        return (
            p.sum(1),
            (d // 7).sum(1),
            (d % -7).sum(0),
            (d // (b | 1)).sum(1),
            d.fmod(7).sum(1),
            d.div(8, rounding_mode="trunc").sum(1),
            (d >> 3).amin(1),
            (p.long() * p).sum(1),
            (small[:, None] - small).amax(1),
            (small[:, None] * small).sum(0),
            (d > 0).sum(1),
            (d > 190_000).any(1),
            (d > -190_000).all(0),
        )

    a, b = (whole(n, limit=100_000, dtype=torch.int32) for n in (N, M))
    agree(fn, a, b, torch.randint(256, (N,), dtype=torch.uint8))
    with case("matmul beyond 2 ** 53"):
        a, b = (whole(n, 4, limit=2**30, dtype=torch.int64) for n in (N, M))
        agree(lambda a, b: (a @ b.T).amax(1), a, b)


@check("numerics")
def cross_entropy_options():
    target, weight = torch.randint(M, (N,)), torch.rand(M) + 0.1
    padded = target.masked_fill(torch.rand(N) < 0.3, -100)
    for labels, options in (
        (padded, {}),
        (padded, {"label_smoothing": 0.1}),
        (target % 4, {"ignore_index": 0, "reduction": "none"}),
    ):

        def fn(h, w, b, labels, weight, options=options):
            return F.cross_entropy(F.linear(h, w, b), labels, weight.to(h.dtype), **options)

        with case(options):
            agree(fn, rand(N, D), rand(M, D), rand(M), labels, weight, grad=(0, 1, 2))


@check("numerics", promise=True)
def parentheses_give_the_same_bits():
    a, b, c, v = rand(N, D), rand(D, M), rand(M, 40), rand(40, E)
    left = compiled(lambda a, b, c, v: ((a @ b) @ c) @ v)(a, b, c, v)
    right = compiled(lambda a, b, c, v: a @ (b @ (c @ v)))(a, b, c, v)
    close("the product", left, a @ b @ c @ v, a.double() @ b.double() @ c.double() @ v.double())
    need(same_bits(left, right), "the two spellings give different bits")


# --------------------------------------------------------------------------------------- shapes


@check("shapes")
def size_zero():
    """An empty sum is 0 and an empty logsumexp is -inf, written even though no loop runs."""

    def fn(x, y, v):
        return attend(x, y, v), (x @ y.T).exp().sum(0), (x @ y.T).logsumexp(1)

    for axis in "nmde":
        with case(f"{axis} = 0"):
            agree(fn, *xyv(**{axis: 0}), using=compiled(fn, dynamic=False))


@check("shapes")
def prime_sizes():
    """Every tile has an edge, and all scores are negative: a padded lane of 0 would show."""

    def fn(x, y, v):
        s = -(x @ y.T).abs() - 3
        return s.softmax(1) @ v, s.exp().mean(0), s.amax(), (1 + s / 4096).prod(1)

    for sizes in ((1009, 1031, 7, 3), (17, 65537, 3, 2), (1013, 1021, 263, 131)):
        x, y, v = xyv(*sizes, dtype=torch.float64)
        with case(sizes):
            agree(fn, x / 4, y, v, using=compiled(fn, dynamic=False), tol=1e-10)


@check("shapes")
def strided_inputs():
    """One compiled function meets each layout. What lies between the elements is NaN."""

    def inside(t, shape, view):
        return view(torch.full(shape, NAN)).copy_(t)

    f, (x, y, v) = compiled(kernel, dynamic=False), xyv()
    layouts = {
        "contiguous": (x, y, v),
        "unaligned": [
            inside(t, (t.numel() + 2,), lambda b, t=t: b[1:-1].view_as(t)) for t in (x, y, v)
        ],
        "transposed": [t.T.contiguous().T for t in (x, y, v)],
        "sliced": [
            inside(t, (2 * len(t), 3 * t.shape[1]), lambda b: b[1::2, 2::3]) for t in (x, y, v)
        ],
        "expanded, overlapping": (
            x[:1].expand(N, D),
            rand(M + D - 1).unfold(0, D, 1),
            v[:, :1].expand(M, E),
        ),
    }
    for label, args in layouts.items():
        with case(label):
            agree(kernel, *args, using=f)


@check("shapes")
def input_ends_at_a_page_boundary():
    """A full-width load at the last edge crashes only when nothing is mapped behind the input."""

    def fenced(t):
        size = -(-t.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
        pages = torch.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), dtype=torch.uint8)
        end, page = ctypes.c_void_p(pages.data_ptr() + size), ctypes.c_size_t(mmap.PAGESIZE)
        need(ctypes.CDLL(None).mprotect(end, page, 0) == 0, "the check could not fence its input")
        return pages[size - t.nbytes : size].view(t.dtype).view_as(t).copy_(t)

    args = xyv(1009, 1031, 7, 3)
    got = evaluate(compiled(attend), [fenced(t) for t in args])
    for what, want in evaluate(attend, args).items():
        close(what, got[what], want)


@check("shapes")
def diagonals():
    def fn(x, y, d, b):
        s = x @ y.T
        return (
            (x @ (y.T @ torch.diag_embed(d, 3))).tanh().sum(0),
            (torch.diag(d, -3) @ y @ x.T).tanh().sum(1),
            (torch.diag_embed(b, 1, dim1=2, dim2=0) * d[:600]).exp().sum(0),
            s.diagonal(250),
            s.diagonal(-7),
            s.diagonal(M),
            s.trace(),
            (s + 2 * torch.eye(N, M)).logsumexp(1),
            torch.diag(d).amax(1),
        )

    agree(fn, rand(N, D), rand(M, D), rand(M - 3), rand(3, 599))


@check("shapes")
def tiles_and_reshapes():
    """tile is i mod n and repeat_interleave is i div n; these reshapes cut across both."""

    def fn(x, y, a):
        return (
            (x @ a.tile(100, 4).T).tanh().sum(0),
            (x @ a.repeat_interleave(100, 0).repeat_interleave(4, 1).T).tanh().sum(0),
            (a.tile(400).reshape(M, D) @ x.T).logsumexp(1),
            (x @ y.T).exp().reshape(M, N).sum(1),
            (x @ y.T).T.reshape(N, M).logsumexp(0),
        )

    agree(fn, rand(N, D), rand(M, D), rand(13, 3))


@check("shapes")
def changing_sizes():
    """Sizes that were equal, small or multiples of a tile in the first call stop being so."""

    def fn(x, y, v):
        return attend(x, y, v), (x @ y.mT).exp().mean(1)

    for dynamic in (None, True):
        torch._dynamo.reset()
        f = compiled(fn, dynamic=dynamic)
        for b, n, m in ((2, 768, 768), (3, 601, 777), (2, 3, 5), (5, 300, 2049), (2, 768, 768)):
            with case(f"dynamic={dynamic}, sizes {b, n, m}"):
                agree(fn, rand(b, n, D), rand(b, m, D), rand(b, m, E), using=f)


@check("shapes")
def negative_and_repeated_indices():
    """Negative indices count from the end, and the gradients of repeated ones add up."""

    def fn(x, y, t, rows):
        s = x @ y.T
        return (
            s[torch.arange(N), t],
            s[rows].logsumexp(-1),
            s[-1],
            s[:, -2],
            (y[t] @ x.T).tanh().sum(-2),
            F.one_hot(t % M, M).to(y.dtype) @ y,
            s.new_zeros(9).index_add(0, t % 9, s.exp().sum(1)),
        )

    agree(fn, rand(N, D), rand(M, D), torch.randint(-M, M, (N,)), whole(N, limit=5).long())


@check("shapes")
def index_out_of_range():
    """Raises as in eager, even once the gather is pushed into a product, and works afterwards."""
    x, y, _ = xyv()
    good = torch.randint(M, (N,))
    for label, below, fn in (
        ("index", -M - 1, lambda x, y, t: (x @ y.T)[torch.arange(N), t]),
        ("embedding", -1, lambda x, y, t: (F.embedding(t, y) @ x.T).logsumexp(1)),
        ("cross_entropy", -1, lambda x, y, t: F.cross_entropy(x @ y.T, t)),
    ):
        f = compiled(fn)
        with case(label):
            agree(fn, x, y, good, using=f, grad=False)
            for index in (M, below, 2**32 + 1):
                with contextlib.suppress(IndexError, RuntimeError, ValueError):
                    f(x, y, good.index_fill(0, torch.tensor(N - 3), index))
                    raise Failure(f"index {index} of {M} raised no error")
            agree(fn, x, y, good, using=f, grad=False)


# ------------------------------------------------------------------------------------ semantics


@check("semantics")
def in_place_on_inputs():
    """The product reads x before the update, and the later one reads it after."""

    def fn(x, y, total):
        s = x @ y.T
        x.mul_(0.5)
        total[1:].add_(s.exp().sum(0))
        y.copy_((y @ y.T).softmax(1) @ y)
        return s.logsumexp(1) + (x @ y.T).tanh().sum(1)

    f, want = compiled(fn), (rand(N, D), rand(M, D), rand(M + 1))
    got = copy.deepcopy(want)
    for call in (1, 2):
        close(f"output of call {call}", f(*got), fn(*want))
        for i in range(3):
            close(f"input {i} after call {call}", got[i], want[i])


@check("semantics")
def aliases_as_in_eager():
    """Views still alias. A copy that was simplified away still comes back as a copy."""

    def fn(x, y, v):
        out = kernel(x, y, v)
        return out, out.T, x[2:], y.T, x.clone(), v * 1, v.tile(1, 1), x @ torch.eye(D), out.clone()

    args = xyv()
    got, want = (*compiled(fn)(*args), *args), (*fn(*args), *args)
    names = [f"output {i}" for i in range(len(want) - 3)] + ["x", "y", "v"]
    for i, name in enumerate(names):
        close(name, got[i], want[i])
        for j in range(i):
            shared = shares_memory(want[i], want[j])
            need(
                shares_memory(got[i], got[j]) == shared,
                f"{names[j]} and {name} {'must' if shared else 'must not'} share memory",
            )


@check("semantics")
def intermediate_is_an_output():
    def fn(x, y, v):
        p = (x @ y.T).softmax(1)
        return p @ v, p, torch.diag(x[:, 0])

    agree(fn, *xyv())


@check("semantics")
def output_strides():
    """Whatever order the product was computed in, `.view` and writes work as in eager."""

    def fn(x, y, v, q):
        heads = attend(q, q, q).transpose(0, 1)
        return (
            kernel(x, y, v),
            (v.T @ (y @ x.T).tanh()).T,
            (x @ y.T @ v).T.contiguous(),
            heads,
            heads.contiguous(),
            (x @ y.T).exp().sum(1, keepdim=True).repeat(1, 3),
        )

    args = *xyv(), rand(4, 600, D)
    for i, (got, want) in enumerate(zip(compiled(fn)(*args), fn(*args), strict=True)):
        need(got.stride() == want.stride(), f"output {i}: {got.stride()}, not {want.stride()}")
        close(f"output {i}", got, want)


@check("semantics")
def dropout():
    """The output is linear in x and in v under one mask, so <out, g> = <x, dx> = <v, dv>."""
    f = compiled(lambda x, y, v: F.dropout((x @ y.T).relu(), 0.25) @ v)
    x, y, v = (t.abs().requires_grad_() for t in xyv())
    out, g = f(x, y, v), torch.rand(N, E)
    need(not torch.equal(out, f(x, y, v)), "two calls drew the same mask")
    out.backward(g)
    close("<x, dx> by row", (x * x.grad).sum(1), (out * g).sum(1))
    close("<v, dv> by column", (v * v.grad).sum(0), (out * g).sum(0))
    close("the mean", out.mean(), (x @ y.T @ v).mean(), tol=3e-3)


@check("semantics")
def unknown_ops_in_the_middle():
    @torch.library.custom_op("unmat_stress::twice", mutates_args=())
    def twice(t: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(2 * t.numpy(force=True)) if t.is_contiguous() else t * NAN

    twice.register_fake(torch.empty_like)
    twice.register_autograd(lambda ctx, g: 2 * g)

    def fn(x, y, v):
        a = kernel(x, y, v)
        factor = torch.linalg.cholesky(a.T @ a / N + torch.eye(E))  # comes back column-major
        b = twice(a) @ factor / 256
        return (b @ v.T).logsumexp(1), torch.fft.rfft((x @ y.T).tanh()).abs().mean(0)

    agree(fn, *xyv(), tol=1e-4)


@check("semantics")
def graph_breaks():
    def fn(x, y, v):
        s = x @ y.T
        torch._dynamo.graph_break()
        out = s.softmax(1) @ v
        if x[0, 0].item() > 0:
            out = -out
        return (out[x[:, 1] > 0] @ v.T).logsumexp(1)

    f, (x, y, v) = compiled(fn, fullgraph=False), xyv()
    agree(fn, x, y, v, using=f)
    agree(fn, -x, y, v, using=f)


@check("semantics")
def grad_modes():
    f = compiled(attend)
    for mode in (torch.no_grad, torch.enable_grad, torch.inference_mode):
        with case(mode.__name__):
            agree(attend, *xyv(), using=f, mode=mode)


@check("semantics")
def autocast():
    def fn(x, y, v, labels):
        return attend(x, y, v), F.cross_entropy(x @ y.T, labels, reduction="none")

    f, args = compiled(fn), (*xyv(), torch.randint(M, (N,)))
    agree(
        fn,
        *args,
        using=f,
        mode=lambda: torch.autocast(args[0].device.type, torch.bfloat16),
        tol=3e-2,
    )
    with case("afterwards, without autocast"):
        agree(fn, *args, using=f)


@check("semantics")
def backward_twice():
    """A loss whose gradients were taken in the forward sweep must not scale them in place."""

    def fn(h, w, labels):
        return F.cross_entropy(h @ w.T, labels)

    h, w, labels = rand(N, D).requires_grad_(), rand(M, D).requires_grad_(), torch.randint(M, (N,))
    losses = compiled(fn)(h, w, labels), fn(h, w, labels)
    close("the loss", *losses)
    runs = [
        [torch.autograd.grad(scale * loss, (h, w), retain_graph=True) for loss in losses]
        for scale in (3.0, -0.5, 1.0)
    ]
    for i, (got, want) in enumerate(runs):
        close(f"backward {i}, gradient of h", got[0], want[0])
        close(f"backward {i}, gradient of w", got[1], want[1])


@check("semantics")
def calls_share_nothing():
    """Neither results nor what is saved for backward may live in a reused workspace."""
    f, batches = compiled(attend), [[t.requires_grad_() for t in xyv()] for _ in range(3)]
    outs, g = [f(*args) for args in batches], rand(N, E)
    grads = [torch.autograd.grad(out, args, g) for out, args in zip(outs, batches, strict=True)]
    for i, args in enumerate(batches):
        need(not shares_memory(outs[i], outs[i - 1]), "two calls returned the same memory")
        close(f"output of call {i}", outs[i], attend(*args))
        for got, want in zip(grads[i], torch.autograd.grad(attend(*args), args, g), strict=True):
            close(f"a gradient of call {i}", got, want)


@check("semantics")
def training_loop():
    """Weights change in place and a Python number changes: neither may be baked in or cached."""
    eager = torch.nn.Sequential(torch.nn.Linear(D, M), torch.nn.GELU(), torch.nn.Linear(M, E))
    twin = copy.deepcopy(eager)

    def fn(model, x, temperature):
        return (model(x) / temperature).logsumexp(1).square().mean()

    f = compiled(fn)
    for step, temperature in enumerate((1.0, 0.7, 1.9, 0.4)):
        x = rand(N, D)
        got, want = f(twin, x, temperature), fn(eager, x, temperature)
        close(f"loss at step {step}", got, want, tol=1e-4)
        (got + want).backward()
        for (name, p), q in zip(twin.named_parameters(), eager.parameters(), strict=True):
            close(f"gradient of {name} at step {step}", p.grad, q.grad, tol=1e-4)
            for r in (p, q):
                r.data.sub_(0.02 * q.grad)  # through .data, so no version counter moves
            p.grad = q.grad = None


# -------------------------------------------------------------------------------------- process


@check("process")
def four_threads_at_once():
    f, batches = compiled(attend), [xyv() for _ in range(4)]
    agree(attend, *batches[0], using=f)
    wants, start = [evaluate(attend, args) for args in batches], threading.Barrier(4)

    def work(args, want):
        start.wait()
        for got in [evaluate(f, args) for _ in range(15)]:
            for what in want:
                close(what, got[what], want[what])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, batches, wants))


@check("process")
def forked_loader_worker():
    """The child inherits the parent's thread pool and compiler, but none of their threads."""
    f, batches = compiled(attend), [xyv() for _ in range(3)]
    agree(attend, *batches[0], using=f, grad=False)
    loader = torch.utils.data.DataLoader(
        batches,
        batch_size=None,
        num_workers=1,
        multiprocessing_context="fork",
        collate_fn=lambda args: f(*args).tolist(),
    )
    for args, got in zip(batches, list(loader), strict=True):
        close("output in the child", torch.tensor(got), attend(*args))
    with case("in the parent, afterwards"):
        agree(attend, *batches[1], using=f, grad=False)


@check("process", promise=True)
def thread_count_gives_the_same_bits():
    def fn(x, y, v):
        return attend(x, y, v), (x @ y.T).tanh().sum(), (x @ y.T).logsumexp(0)

    for args in (xyv(), xyv(n=6, m=200_003)):  # few rows: the reduction itself is split
        torch._dynamo.reset()
        f, runs = compiled(fn), {}
        for threads in (1, 2, 3):
            torch.set_num_threads(threads)
            runs[threads] = evaluate(f, args)
            for what, value in runs[threads].items():
                need(
                    same_bits(value, runs[1][what]),
                    f"{what} of {len(args[0])} rows differs between 1 and {threads} threads",
                )


@check("process")
def memory_does_not_grow():
    def resident():
        gc.collect()
        with contextlib.suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
        with open("/proc/self/statm") as statm:
            return int(statm.read().split()[1]) * mmap.PAGESIZE / 2**20

    def calls(count):
        for i in range(count):  # fresh inputs, and every other graph is dropped without backward
            out = f(*[t.clone().requires_grad_() for t in args])
            if i % 2:
                out.sum().backward()
        return resident()

    f, args = compiled(attend), xyv(1000, 1000, 32, 32)  # leaking one output a call is 37 MB
    before = calls(20)
    growth = calls(300) - before
    need(growth < 12, f"resident memory grew by {growth:.0f} MB in 300 calls")
    agree(attend, *args, using=f)


@check("process")
def process_state_is_untouched():
    """Compiling and calling draw no random numbers, and leave flush-to-zero off in every thread."""
    args, tiny = xyv(), torch.full((1 << 20,), 1e-40)
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    agree(attend, *args)
    need(torch.equal(state, torch.get_rng_state()), "the random generator moved")
    need(torch.get_num_threads() == threads, "the thread count changed")
    need((tiny * 2).view(torch.int32).ne(0).all(), "eager code now flushes denormals to zero")


# --------------------------------------------------------------------------------------- runner


def serve(pipe, options):
    """The worker: answers each check's name with None, or with the reason it failed."""
    global BACKEND
    BACKEND, verbose = options.backend, options.verbose
    os.setpgid(0, 0)  # so that a hung check is ended together with whatever it started
    os.dup2(2, 1)  # standard output belongs to the report
    if verbose:
        faulthandler.enable()
    else:
        warnings.simplefilter("ignore")
    warnings.simplefilter("error", unmat.FallbackWarning)
    if options.everything:
        importlib.import_module("unmat._torch.options").take_everything = True
    threads = torch.get_num_threads()
    for name in iter(pipe.recv, None):
        signal.alarm(int(2 * options.timeout) + 10)  # a hung worker must not outlive a lost parent
        try:
            torch._dynamo.reset()
            torch.manual_seed(0)
            torch.set_num_threads(threads)
            torch.set_flush_denormal(False)
            CHECKS[name][2]()
            pipe.send(None)
        except Exception as error:
            if verbose:
                traceback.print_exc()
            pipe.send(describe(error))


class Worker:
    """Runs checks in a child process, and starts another child when that one is lost."""

    def __init__(self, options):
        self.options, self.process = options, None

    def run(self, name):
        if self.process is None:
            context = multiprocessing.get_context("spawn")
            self.pipe, theirs = context.Pipe()
            self.process = context.Process(target=serve, args=(theirs, self.options))
            self.process.start()
            theirs.close()
        deadline = time.monotonic() + self.options.timeout
        with contextlib.suppress(EOFError, OSError):
            self.pipe.send(name)
            while self.process.is_alive():
                if self.pipe.poll(0.2):
                    return self.pipe.recv()
                if time.monotonic() > deadline:
                    self.stop()
                    return f"hung: no result in {self.options.timeout:g} s"
        self.process.join(5)
        code = self.stop()
        return f"crashed: {signal.strsignal(-code) if code < 0 else f'exit status {code}'}"

    def stop(self):
        process, self.process = self.process, None
        if process is not None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.join()
            return process.exitcode

    def finish(self):
        """Lets the worker exit by itself; a backend can also crash or hang in its destructors."""
        if self.process is not None:
            with contextlib.suppress(OSError):
                self.pipe.send(None)
            self.process.join(self.options.timeout)
            code = self.process.exitcode
            if code != 0:
                return "hung at exit" if code is None else f"crashed at exit, status {code}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checks", nargs="*", metavar="CHECK")
    parser.add_argument("--backend", default="unmat")
    parser.add_argument("--group", choices=GROUPS)
    parser.add_argument("--everything", action="store_true", help="unmat takes every op it can")
    parser.add_argument("--timeout", type=float, default=90, help="seconds for each check")
    parser.add_argument("--list", action="store_true", help="name the checks, and run none")
    parser.add_argument("--verbose", action="store_true", help="times and tracebacks, on stderr")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.checks if name not in CHECKS]:
        parser.error(f"no such check: {', '.join(unknown)}")
    names = [
        name
        for name, (group, promise, _) in CHECKS.items()
        if options.group in (None, group)
        and (
            name in options.checks if options.checks else not promise or options.backend == "unmat"
        )
    ]
    if not names:
        parser.error("no check is selected")
    if options.list:
        for name in names:
            print(CHECKS[name][0], name, *(["(promise)"] if CHECKS[name][1] else []))
        return 0

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the worker is stopped too
    worker, failing = Worker(options), []
    try:
        for name in names:
            start = time.monotonic()
            reason = worker.run(name)
            if name == names[-1] and reason is None:
                reason = worker.finish()
            if options.verbose:
                print(f"{name} took {time.monotonic() - start:.1f} s", file=sys.stderr)
            if reason is not None:
                failing.append(name)
                print(f"FAIL {name}: {reason}", flush=True)
    finally:
        worker.stop()
    summary = f"{len(names) - len(failing)} of {len(names)} hold"
    print(f"{summary}; failing: {', '.join(failing)}" if failing else summary)
    return 1 if failing else 0


if __name__ == "__main__":
    sys.exit(main())
