"""Training steps of pretrained models, beside eager. It downloads the models."""

import re
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
import transformers
import unmat
from compiled import fresh_compiler  # noqa: F401
from recording import recorded_plans

README = Path(__file__).parents[2] / "README.md"
TEXT = "A compiler can stream a large value, one tile at a time, and never build all of it. "


def step(loss, model, *inputs):
    value = loss(*inputs)
    grads = torch.autograd.grad(value, list(model.parameters()), allow_unused=True)
    return [value.detach(), *(grad for grad in grads if grad is not None)]


def assert_same_step(got, want):
    """The gradient of a key's bias is all rounding, so no result is judged below a common floor."""
    floor = 1e-3 * max(part.abs().max() for part in want[1:])
    for own, eager in zip(got, want, strict=True):
        assert (own - eager).abs().max() <= 1e-4 * max(eager.abs().max(), floor)


def held_shapes(plans):
    return {tuple(tensor.node.meta["val"].shape) for plan in plans for tensor in plan.held}


def test_the_readme_s_example():
    blocks = re.findall(r"```python\n(.*?)```", README.read_text(), re.DOTALL)
    (example,) = (block for block in blocks if "from_pretrained" in block)
    scope = {"torch": torch, "unmat": unmat}  # The README's earlier examples import these.
    with recorded_plans() as plans:
        exec(example, scope)
    assert plans and not any(shape[-1:] == (50257,) for shape in held_shapes(plans))
    model, ids = scope["model"], scope["ids"]
    got = [parameter.grad for parameter in model.parameters()]
    want = step(lambda ids: model.forward(ids, labels=ids).loss, model, ids)
    assert_same_step([want[0], *got], want)


def test_neither_logits_nor_attention_are_built():
    name, tokens = "distilbert/distilgpt2", 1024
    model = transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager")
    model.loss_type = "ForCausalLM"  # Otherwise it logs a notice, which breaks the graph.
    loss = torch.compile(lambda ids: model(ids, labels=ids).loss, backend="unmat")
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.name_or_path)
    ids = tokenizer(TEXT * 60, truncation=True, max_length=tokens, return_tensors="pt").input_ids
    assert ids.shape == (1, tokens)

    with recorded_plans() as plans:
        got = step(loss, model, ids)
    want = step(lambda ids: model(ids, labels=ids).loss, model, ids)
    # The model is sure of a text that repeats, so its gradients cancel, in eager too.
    model.double()
    truth = step(lambda ids: F.cross_entropy(model(ids).logits[0, :-1], ids[0, 1:]), model, ids)
    for own, eager, exact in zip(got, want, truth, strict=True):
        error, eager_error = ((part - exact).abs().max() for part in (own, eager))
        assert error <= max(4 * eager_error, 1e-5 * exact.abs().max())
    assert len(plans) == 2, "the graph broke"
    for shape in held_shapes(plans):
        assert shape[-3:] != (model.config.n_head, tokens, tokens)
        assert shape[-2:] != (tokens, model.config.vocab_size)


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_bert(attention):
    """The batch is large enough for its embeddings to be a large value, which LayerNorm reads."""
    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = transformers.AutoModel.from_pretrained(name, attn_implementation=attention)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    texts = [TEXT[7 * row :] * (10 + row) for row in range(6)]
    batch = tokenizer(texts, padding=True, return_tensors="pt")

    def embed(ids, mask):
        hidden = model(ids, attention_mask=mask).last_hidden_state
        return F.normalize((hidden * mask[..., None]).sum(1))

    def loss(ids, mask):
        vectors = embed(ids, mask)
        return F.cross_entropy(vectors[::2] @ vectors[1::2].T * 20, torch.arange(3))

    inputs = batch.input_ids, batch.attention_mask
    with recorded_plans() as plans:
        got = step(unmat.compile(loss), model, *inputs)
    assert_same_step(got, step(loss, model, *inputs))
    assert any(plan.regions for plan in plans)
    with torch.no_grad():
        torch.testing.assert_close(unmat.compile(embed)(*inputs), embed(*inputs))
