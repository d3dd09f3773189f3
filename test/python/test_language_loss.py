"""However a language model's loss is written, it streams in three products."""

import contextlib
from dataclasses import dataclass, replace

import pytest
import torch
import torch.nn.functional as F
import unmat
from compiled import fresh_compiler, largest_allocation  # noqa: F401
from planned import plan_of
from recording import recorded_plans
from stress import agree, listed
from unmat._torch.explain.dry_run import trace_without_data
from unmat._torch.graph.nodes import aten, elements
from unmat._torch.options import Options

IGNORED = -100


@dataclass(frozen=True)
class Head:
    """One way to write the loss, and its sizes."""

    tokens: tuple = (2, 2048)
    width: int = 1024
    words: int = 32000
    dtype: torch.dtype = torch.float32
    autocast: torch.dtype | None = None
    shift: str = ""
    upcast: bool = False
    transposed: bool = False
    smoothing: float = 0.0
    class_weights: bool = False
    bias: bool = False
    tied: bool = False
    cap: float = 0.0
    scale: float = 0.0
    z_loss: float = 0.0
    counted: bool = False
    #: The hidden states, a second loss and the accuracy are returned too.
    extras: bool = False
    #: The loss crosses a graph break, which pins the logits.
    breaks: bool = False

    def logits(self, hidden, weight, bias):
        logits = F.linear(hidden, weight, bias if self.bias else None)
        logits = logits * self.scale if self.scale else logits
        logits = self.cap * torch.tanh(logits / self.cap) if self.cap else logits
        return logits.float() if self.upcast else logits

    def loss(self, logits, class_weights, labels):
        if self.shift == "slice":
            logits, labels = logits[..., :-1, :].contiguous(), labels[..., 1:].contiguous()
        if self.shift == "pad":
            labels = F.pad(labels, (0, 1), value=IGNORED)[..., 1:].contiguous()
        rows = logits.view(-1, self.words), labels.view(-1)
        loss = F.cross_entropy(
            *((logits.transpose(1, 2), labels) if self.transposed else rows),
            weight=class_weights.to(logits.dtype) if self.class_weights else None,
            label_smoothing=self.smoothing,
            reduction="sum" if self.counted else "mean",
        )
        loss = loss / (labels != IGNORED).sum() if self.counted else loss
        return loss + self.z_loss * logits.logsumexp(-1).square().mean() if self.z_loss else loss

    def step(self, hidden, weight, bias, class_weights, labels):
        with torch.autocast("cpu", self.autocast) if self.autocast else contextlib.nullcontext():
            if self.tied:
                hidden = torch.tanh(hidden + F.embedding(labels.clamp(min=0), weight))
            logits = self.logits(hidden, weight, bias)
            results = [self.loss(logits, class_weights, labels)]
            if self.extras:
                hits = (logits.argmax(-1) == labels).float().mean()
                results += [hidden * 2, hidden.square().mean(), hits]
            del logits
        if self.breaks:
            torch._dynamo.graph_break()
        return results

    def inputs(self, device="cpu"):
        def draw(*shape):
            return torch.randn(shape, device=device).to(self.dtype)

        labels = torch.randint(self.words, self.tokens, device=device)
        labels[..., 3:9] = IGNORED
        weight = draw(self.words, self.width) * 2 / self.width**0.5
        rows = draw(self.words), draw(self.words).abs()
        return draw(*self.tokens, self.width), weight, *rows, labels


def trained(inputs):
    return [x.detach().requires_grad_(position < 3) for position, x in enumerate(inputs)]


EVERYTHING = Head(
    shift="slice",
    smoothing=0.1,
    class_weights=True,
    bias=True,
    tied=True,
    cap=30.0,
    scale=0.5,
    z_loss=1e-2,
    counted=True,
    breaks=True,
)
HEADS = {
    "rank 2": Head(tokens=(4096,)),
    "rank 4": Head(tokens=(2, 3, 700)),
    "narrow": Head(width=64, words=8000),
    "few tokens": Head(tokens=(1, 512), width=768, words=50257),
    "wider than long": Head(tokens=(1, 2048), width=4096, words=128256),
    "float64": Head(dtype=torch.float64),
    "bfloat16": Head(dtype=torch.bfloat16),
    "wide bfloat16": Head(tokens=(1, 2048), width=4096, words=128256, dtype=torch.bfloat16),
    "float16": Head(dtype=torch.float16, bias=True),
    "upcast": Head(tokens=(2, 512), dtype=torch.bfloat16, upcast=True, shift="pad"),
    "autocast": Head(autocast=torch.bfloat16, upcast=True, shift="slice"),
    "sliced": Head(shift="slice"),
    "sliced and short": Head(tokens=(2, 512), shift="slice", cap=30.0),
    "transposed": Head(shift="slice", transposed=True, smoothing=0.1),
    "capped": Head(shift="pad", cap=30.0, scale=0.25),
    "z-loss": Head(z_loss=1e-4, counted=True),
    "class weights": Head(class_weights=True, smoothing=0.1),
    "tied": Head(tied=True, bias=True),
    "further results": Head(extras=True),
    "pinned": Head(breaks=True, bias=True, cap=30.0),
    "everything": EVERYTHING,
    "everything in bfloat16": replace(EVERYTHING, dtype=torch.bfloat16, upcast=True),
    "everything under autocast": replace(EVERYTHING, autocast=torch.float16, upcast=True),
}


def count_products(plans, head):
    """The arithmetic of `plans` in products of the logits' size, once they are seen to stream."""
    logits = torch.Size(head.tokens).numel() * head.words
    operations = 0
    for plan in plans:
        for tensor in plan.held:
            shape = tensor.node.meta["val"].shape
            assert elements(tensor.node) < logits / 2 or head.width in shape
        assert not any(getattr(step, "target", None) is aten.mm.default for step in plan.steps)
        for region in map(plan_of, plan.regions):
            assert region["workspace"]["shared_bytes"] <= 4 * logits / 3
            operations += region["after"]["operations"]
    return round(operations / (2 * logits * head.width))


def plans_of(fn, inputs, **options):
    compilations = trace_without_data(fn, trained(inputs), {}, Options(rest="eager", **options))
    return [plan for compilation in compilations for plan in compilation.plans]


@pytest.mark.parametrize("name", HEADS)
def test_three_products(name):
    head = HEADS[name]
    assert count_products(plans_of(head.step, head.inputs("meta")), head) == 3


def test_strict_recomputes_the_logits():
    assert count_products(plans_of(Head().step, Head().inputs("meta"), strict=True), Head()) == 4


def test_logits_that_are_also_read_whole_still_stream():
    head = Head(shift="slice")

    def step(hidden, weight, bias, _, labels):
        logits = head.logits(hidden, weight, bias)
        return head.loss(logits, None, labels) + logits.logsumexp(-1).square().mean()

    assert count_products(plans_of(step, head.inputs("meta")), head) <= 4


def test_logits_stay_if_a_float32_gradient_would_be_larger():
    head = Head(tokens=(1, 512), dtype=torch.bfloat16)
    forward, _ = plans_of(head.step, head.inputs("meta"))
    assert (512, head.words) in {tensor.node.meta["val"].shape for tensor in forward.saved}


def test_a_buffer_may_change_meanwhile():
    def step(hidden, weight, bias, counter, labels):
        counter.add_(1)
        return Head().step(hidden, weight, bias, None, labels)

    assert count_products(plans_of(step, Head().inputs("meta")), Head()) == 3


def small(head):
    return replace(head, tokens=(3, 183), width=56, words=16001)


def has_early_gradients(plans):
    return aten.exp.default not in {node.target for node in plans[-1].graph.nodes}


@pytest.mark.parametrize("name", ["transposed", "further results", "everything"])
def test_values(name):
    head = small(HEADS[name])
    with recorded_plans() as plans:
        agree(head.step, *head.inputs(), grad=(0, 1, 2), using=unmat.compile(head.step))
    assert has_early_gradients(plans)


def test_sliced_logits_of_any_length():
    head = small(Head(shift="slice", cap=30.0))
    compiled = torch.compile(head.step, backend="unmat", dynamic=True)
    for tokens in ((3, 183), (2, 300)):
        inputs = replace(head, tokens=tokens).inputs()
        agree(head.step, *inputs, grad=(0, 1), using=compiled)
    assert largest_allocation(lambda: compiled(*trained(inputs))[0].backward()) < 600 * head.words


def gradients(step, inputs, scale):
    leaves = trained(inputs)
    return torch.autograd.grad(listed(step(*leaves))[0].float() * scale, leaves[:3])


@pytest.mark.parametrize(
    ("dtype", "uses_autocast"),
    [(torch.bfloat16, False), (torch.float16, False), (torch.float16, True)],
    ids=["bfloat16", "float16", "autocast"],
)
def test_narrow_gradients_are_as_accurate_as_eager(dtype, uses_autocast):
    """At a scale of 1, nearly every element of a float16 gradient of the logits is denormal."""
    exact = small(Head(bias=True, shift="slice", cap=30.0, dtype=torch.float64))
    head = replace(exact, dtype=dtype)
    inputs = head.inputs()
    if uses_autocast:
        head = replace(exact, autocast=dtype, upcast=True)
        inputs = [x.float() if x.is_floating_point() else x for x in inputs]
    truth = gradients(exact.step, [x.double() if x.is_floating_point() else x for x in inputs], 1)
    # The rows of words that are no label have only the smallest terms.
    is_rare = torch.ones(head.words, dtype=torch.bool).index_fill(0, inputs[-1].flatten().abs(), 0)
    compiled = unmat.compile(head.step)
    with recorded_plans() as plans:
        for scale in (2.0**14, 1000 / 3):
            own, eager = (gradients(step, inputs, scale) for step in (compiled, head.step))
            for got, want, true in zip(own, eager, truth, strict=True):
                assert got.dtype == want.dtype
                rows = is_rare if len(true) == head.words else ...
                errors = [(x.double() / scale - true)[rows].norm() for x in (got, want)]
                assert errors[0] <= 1.25 * errors[1]
    assert has_early_gradients(plans)


def test_a_scale_that_overflows_float16_is_seen():
    """A `GradScaler` lowers its scale when it finds such a gradient."""
    head = small(Head(autocast=torch.float16, bias=True))
    for gradient in gradients(unmat.compile(head.step), head.inputs(), 2.0**30):
        assert not gradient.isfinite().all()
