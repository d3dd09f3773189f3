"""TF32 is used where PyTorch allows it, and nowhere else."""

import gc

import pytest
import torch
import torch.nn.functional as F
import unmat
from unmat._torch import options
from unmat._torch.explain.dry_run import trace_without_data
from unmat._torch.partition import tf32

pytestmark = pytest.mark.filterwarnings("ignore:unmat.*has not run on hardware")
MATMUL, CONVOLUTION = torch.backends.cuda.matmul, torch.backends.cudnn.conv
N = 4096


@pytest.fixture(autouse=True)
def allowed(monkeypatch):
    torch.compiler.reset()
    monkeypatch.setattr(options, "emulate_cuda", True)
    MATMUL.fp32_precision, CONVOLUTION.fp32_precision = "tf32", "ieee"


def list_choices(function, has_gradients=False):
    """For each region that holds a product of either kind, whether it uses TF32."""
    x, y = (torch.empty(N, 32, requires_grad=has_gradients) for _ in range(2))
    (compilation,) = trace_without_data(function, (x, y), {}, options.Options())
    regions = [region for plan in compilation.plans for region in plan.regions]
    products = [
        r for r in regions if any(n.name.startswith(("mm", "addmm", "mul")) for n in r.nodes)
    ]
    return [bool(tf32.flags_of(region)) for region in products]


def spelled_out(x, y):
    return (x[:, None] * y).sum(-1)


ROUNDED = {
    "exponential": lambda x, y: (x @ y.T).exp() @ y,
    "attention": lambda x, y: (x @ y.T / 8).softmax(1) @ y,
    "cross_entropy": lambda x, y: F.cross_entropy(F.linear(x, y, y[:, 0]), x[:, 0].long()),
    "distances": lambda x, y: torch.cdist(x, y).neg().exp().sum(1),
}
EXACT = {
    "pointwise": lambda x, y: spelled_out(x, y).sin().sum(1),
    "beside a product": lambda x, y: spelled_out(x, y).sin() @ y,
    "expanded": lambda x, y: (x[:, None].expand(N, N, 32) * y.expand(N, N, 32)).sum(2).sin() @ y,
    "repeated": lambda x, y: (x[:, None].repeat(1, N, 1) * y).mean(2).sin() @ y,
    "squared differences": lambda x, y: (x[:, None] - y).square().sum(2).sin() @ y,
    "norm": lambda x, y: (x[:, None] - y).norm(dim=2).sin() @ y,
    "fused": lambda x, y: torch.addcmul(y, x[:, None], y).sum(2).sin() @ y,
    "beside ones": lambda x, y: (torch.ones_like(x[:, None] + y) * x[:, None] * y).sum(2).sin() @ y,
    # The algebra may multiply the sines by `y` first, and PyTorch never rounds them.
    "reordered": lambda x, y: (x @ y.T * (x[:, :1] - y[:, 0]).sin()).sum(1),
    "reordered when flat": lambda x, y: (x @ y.T).flatten() @ (x[:, :1] - y[:, 0]).sin().flatten(),
}


@pytest.mark.parametrize("name", ROUNDED)
def test_matrix_products_are_rounded(name):
    assert set(list_choices(ROUNDED[name], has_gradients=True)) == {True}


@pytest.mark.parametrize("name", EXACT)
def test_a_pointwise_product_with_a_sum_keeps_its_region_exact(name):
    assert set(list_choices(EXACT[name])) == {False}


def test_all_copies_of_a_product_agree():
    # Only backward multiplies the product by something else, for the gradient of the scale.
    def function(x, y):
        return (x @ y.T * y[:, 0]).exp().sum(1)

    assert set(list_choices(function)) == {True}
    assert set(list_choices(function, has_gradients=True)) == {False}


def test_regions_that_share_no_product_decide_apart():
    def function(x, y):
        return ROUNDED["exponential"](x, y), EXACT["beside a product"](x, y)

    assert sorted(list_choices(function)) == [False, True]


#: TF32 rounds it to 1.
NEAR_ONE = 1 + 2**-12


def test_backward_recomputes_as_forward_did(monkeypatch):
    monkeypatch.setattr(options, "take_everything", True)
    MATMUL.fp32_precision = "ieee"
    x = torch.full((32, 32), NEAR_ONE, requires_grad=True)
    result = unmat.compile(lambda x: x @ x.T)(x)
    MATMUL.fp32_precision = "tf32"
    result.backward(torch.ones(32, 32))
    assert x.grad.eq(64 * NEAR_ONE).all()


def test_a_convolution_follows_its_own_flag(monkeypatch):
    monkeypatch.setattr(options, "take_everything", True)
    x, weight = torch.full((1, 32, 4, 8), NEAR_ONE), torch.ones(16, 32, 1, 1)

    def run(function):
        gc.collect()
        (value,) = function(x, weight).unique().tolist()
        return value

    assert run(unmat.compile(lambda x, w: F.conv2d(x, w))) == 32 * NEAR_ONE
    MATMUL.fp32_precision, CONVOLUTION.fp32_precision = "ieee", "tf32"
    function = unmat.compile(lambda x, w: F.conv2d(x, w))
    # PyTorch does not compile again when this flag changes.
    for precision, wanted in [("tf32", 32), ("ieee", 32 * NEAR_ONE), ("tf32", 32)]:
        CONVOLUTION.fp32_precision = precision
        assert run(function) == wanted
