"""Who runs a dense product or a fused attention, and that the answer is as near as eager's."""

from unittest import mock

import pytest
import torch
import unmat
from compiled import fresh_compiler, largest_allocation  # noqa: F401
from torch.nn import functional
from unmat._torch.partition import answer


def with_gradients(fn, *inputs):
    leaves = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    out = fn(*leaves)
    cotangent = torch.arange(out.numel()).view(out.shape).cos().to(out.dtype)
    return [out, *torch.autograd.grad(out, [x for x in leaves if x.requires_grad], cotangent)]


def ops_run(fn, *inputs):
    with torch.profiler.profile() as profile:
        with_gradients(fn, *inputs)
    return " ".join({event.name for event in profile.events()})


def assert_as_near_as_eager(compiled, fn, *inputs):
    want = with_gradients(fn, *(x.double() if x.is_floating_point() else x for x in inputs))
    results = with_gradients(compiled, *inputs), with_gradients(fn, *inputs)
    for own, eager, exact in zip(*results, want, strict=True):
        floor = torch.finfo(own.dtype).eps * exact.norm()
        assert (own - exact).norm() <= 2 * (eager - exact).norm() + floor


def causal(q, k, v):
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def loss(h, w, target):
    return functional.cross_entropy((h @ w.T).float(), target)


def loss_inputs():
    h, w = torch.randn(2047, 65), torch.randn(16385, 65) / 8
    return h.bfloat16(), w.bfloat16(), torch.randint(16385, (2047,))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_long_fused_attention_is_compiled(dtype):
    inputs, compiled = torch.randn(3, 1, 2, 601, 33, dtype=dtype), unmat.compile(causal)
    with mock.patch.object(answer, "_CPU", "znver4"):
        assert_as_near_as_eager(compiled, causal, *inputs)
    assert "flash_attention" not in ops_run(compiled, *inputs)


@pytest.mark.parametrize(
    ("cpu", "tokens", "dtype"),
    [("znver4", 256, torch.float32), ("sapphirerapids", 1024, torch.bfloat16)],
)
def test_a_short_one_and_one_for_matrix_tiles_stay_with_the_host(cpu, tokens, dtype):
    inputs, compiled = torch.randn(3, 1, 2, tokens, 64, dtype=dtype), unmat.compile(causal)
    with mock.patch.object(answer, "_CPU", cpu):
        with_gradients(compiled, *inputs)
    assert "flash_attention" in ops_run(compiled, *inputs)


def test_bfloat16_logits_are_never_whole():
    inputs, compiled = loss_inputs(), unmat.compile(loss)
    with mock.patch.object(answer, "_CPU", "znver4"):
        assert_as_near_as_eager(compiled, loss, *inputs)
    assert largest_allocation(lambda: with_gradients(compiled, *inputs)) < 2047 * 16385


@pytest.mark.parametrize("cpu", ["znver4", "sapphirerapids"])
def test_bfloat16_scores_are_never_whole_and_go_to_any_matrix_tiles(cpu):
    def attention(q, k, v):
        return (q @ k.mT / 8).softmax(-1) @ v

    inputs, compiled = torch.randn(3, 4, 4096, 64).bfloat16(), unmat.compile(attention)
    with mock.patch.object(answer, "_CPU", cpu):
        assert_as_near_as_eager(compiled, attention, *inputs)
    assert ("aten::bmm" in ops_run(compiled, *inputs)) == (cpu == "sapphirerapids")
    assert largest_allocation(lambda: with_gradients(compiled, *inputs)) < 4096 * 4096


def test_a_kronecker_product_of_bfloat16_is_reordered():
    def apply(a, b, v):
        return torch.kron(a, b) @ v

    inputs = [torch.randn(shape).bfloat16() for shape in [(64, 64), (24, 24), (64 * 24,)]]
    assert "times less" in str(unmat.explain(apply, *inputs)).partition("  operations")[2][:50]
    assert_as_near_as_eager(unmat.compile(apply), apply, *inputs)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_narrow_products_that_decide_are_rounded_as_written(dtype):
    def beats_own(x, y):
        return ((x[:, None] * y).sum(-1) > (x * y).sum(-1)[:, None]).sum(1)

    x, y = (torch.randint(-200, 200, (2, 900, 24)) / 64).to(dtype)
    assert torch.equal(unmat.compile(beats_own)(x, y), beats_own(x, y))


def test_weights_stay_wide_where_a_difference_would_show_their_rounding():
    def centred(q, k, v):
        scores = q.float() @ k.float().T / 4
        powers = (scores - scores.amax(1, keepdim=True)).exp()
        return (powers @ v.float() / powers.sum(1, keepdim=True) - 100).bfloat16()

    q, k, v = torch.randn(3, 2048, 32)
    inputs = q.bfloat16(), k.bfloat16(), (v + 100).bfloat16()
    torch.testing.assert_close(
        unmat.compile(centred)(*inputs), centred(*inputs), atol=1e-3, rtol=1e-2
    )


def test_backward_stays_with_the_host_if_forward_does():
    def decode(q, k, v):
        return functional.scaled_dot_product_attention(q, k, v, enable_gqa=True)

    inputs = torch.randn(1, 32, 1, 64), *torch.randn(2, 1, 1, 4096, 64)
    assert "flash_attention_for_cpu_backward" in ops_run(unmat.compile(decode), *inputs)


def test_a_huge_product_that_no_loop_saves_is_streamed_despite_matrix_tiles():
    def both_ways(a, b, target):
        scores = a @ b.T
        return functional.cross_entropy(scores, target) + functional.cross_entropy(scores.T, target)

    inputs = *torch.randn(2, 65536, 64).bfloat16(), torch.arange(65536)
    with mock.patch.object(answer, "_CPU", "sapphirerapids"):
        assert "Still built: nothing large" in str(unmat.explain(both_ways, *inputs))
