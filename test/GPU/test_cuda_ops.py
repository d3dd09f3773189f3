"""The ops that PyTorch picks only on a GPU are decomposed into what the CPU computes."""

import pytest
import torch
import torch.nn.functional as F
from unmat._torch.rewrites.decompositions import decomposition_table

aten = torch.ops.aten
TABLE = decomposition_table()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module", autouse=True)
def shapes_on_cpu():
    """A decomposition asks the op for the layouts of its results, and the CPU has no such op."""
    library = torch.library.Library("aten", "IMPL")
    for name in ("efficient_attention", "cudnn_attention"):
        for suffix in ("", "_backward"):
            op = getattr(aten, f"_scaled_dot_product_{name}{suffix}").default

            def run_on_meta(*args, op=op, **kwargs):
                return op(*[a.to("meta") if torch.is_tensor(a) else a for a in args], **kwargs)

            library.impl(op, run_on_meta, "CPU")
    yield
    library._destroy()


def differentiate(function, *inputs):
    """The result, a cotangent, and the gradients."""
    inputs = [x.detach().requires_grad_() for x in inputs]
    result = function(*inputs)
    cotangent = torch.randn_like(result)
    return result.detach(), cotangent, torch.autograd.grad(result, inputs, cotangent)


def make_attention(is_causal, key_heads=4):
    q, k, v = (
        torch.randn(2, 4, 37, 8),
        torch.randn(2, key_heads, 21, 8),
        torch.randn(2, key_heads, 21, 16),
    )
    mask = torch.randn(2, 4, 37, 21)
    mask[..., 5, :] = -torch.inf

    def attend(q, k, v, mask):
        future = torch.ones(37, 21, dtype=torch.bool).triu(1) & is_causal
        mask = mask.masked_fill(future, -torch.inf)
        return F.scaled_dot_product_attention(q, k, v, mask, scale=0.3, enable_gqa=True)

    return (q, k, v, mask), *differentiate(attend, q, k, v, mask)


@pytest.mark.parametrize("is_causal", [False, True])
def test_efficient_attention(is_causal):
    inputs, wanted, cotangent, gradients = make_attention(is_causal)
    forward = TABLE[aten._scaled_dot_product_efficient_attention.default]
    backward = TABLE[aten._scaled_dot_product_efficient_attention_backward.default]
    results = forward(*inputs, True, 0.0, is_causal, scale=0.3)
    torch.testing.assert_close(results[0], wanted)
    assert results[0].transpose(1, 2).is_contiguous() and results[1].shape == (2, 4, 64)
    got = backward(cotangent, *inputs, *results, 0.0, [True] * 4, is_causal, scale=0.3)
    torch.testing.assert_close(got, gradients)
    assert forward(*inputs, True, 0.1) is NotImplemented


@pytest.mark.parametrize("is_causal", [False, True])
def test_cudnn_attention(is_causal):
    inputs, wanted, cotangent, gradients = make_attention(is_causal, key_heads=2)
    forward = TABLE[aten._scaled_dot_product_cudnn_attention.default]
    backward = TABLE[aten._scaled_dot_product_cudnn_attention_backward.default]
    output, sums, *lengths, seed, offset, _ = forward(*inputs, True, 0.0, is_causal, scale=0.3)
    torch.testing.assert_close(output, wanted)
    saved = *inputs[:3], output, sums, seed, offset, inputs[3], *lengths
    torch.testing.assert_close(
        backward(cotangent, *saved, 0.0, is_causal, scale=0.3), gradients[:3]
    )
    assert forward(*inputs, True, 0.1) is NotImplemented


def test_cudnn_grid_sampler():
    x, grid = torch.randn(2, 3, 5, 7), torch.randn(2, 4, 6, 2)
    wanted, cotangent, gradients = differentiate(
        lambda x, grid: F.grid_sample(x, grid, align_corners=True), x, grid
    )
    torch.testing.assert_close(TABLE[aten.cudnn_grid_sampler.default](x, grid), wanted)
    got = TABLE[aten.cudnn_grid_sampler_backward.default](x, grid, cotangent)
    torch.testing.assert_close(got, gradients)


def test_rms_norm():
    x, weight = torch.randn(3, 5, 7), torch.randn(5, 7)
    wanted, cotangent, gradients = differentiate(lambda x, w: F.rms_norm(x, [5, 7], w), x, weight)
    result, scale = TABLE[aten._fused_rms_norm.default](x, [5, 7], weight, None)
    torch.testing.assert_close(result, wanted)
    backward = TABLE[aten._fused_rms_norm_backward.default]
    torch.testing.assert_close(backward(cotangent, x, [5, 7], scale, weight, [True] * 2), gradients)
