"""Models of the transformers library, at their published widths and with random weights."""

import copy
import functools
import importlib
import importlib.util
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from common import (
    CHECK,
    Measurement,
    SkippedError,
    Task,
    compile_with_unmat,
    counted_regions,
    options,
    require,
)
from timing import TimedStep, time_engine


class Model(NamedTuple):
    #: The name of its class, and the arguments of its configuration.
    kind: str
    settings: dict[str, Any]
    #: Sequences, and the tokens of each.
    batch: tuple[int, int]
    dtype: torch.dtype = torch.float32
    trains: bool = True


_LLAMA = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "num_hidden_layers": 2,
    "vocab_size": 128256,
}
_BERT = {
    "hidden_size": 384,
    "intermediate_size": 1536,
    "num_attention_heads": 12,
    "num_hidden_layers": 6,
}
_PLAIN = {"attn_implementation": "eager"}
MODELS = {
    "distilgpt2": Model("GPT2LMHeadModel", {"num_hidden_layers": 6}, (8, 1024)),
    "distilgpt2_plain_attention": Model(
        "GPT2LMHeadModel", {"num_hidden_layers": 6, **_PLAIN}, (8, 1024), torch.bfloat16
    ),
    "llama_two_layers": Model("LlamaForCausalLM", _LLAMA, (2, 2048), torch.bfloat16),
    "minilm_inference": Model("BertModel", _BERT, (64, 512), torch.float16, trains=False),
    "minilm_plain_attention": Model("BertModel", _BERT | _PLAIN, (64, 512), trains=False),
}
#: What the rehearsal puts in place of these settings.
_TOY = {"hidden_size": 96, "intermediate_size": 64, "num_hidden_layers": 1, "vocab_size": 301}
#: What a timed result may differ by from eager's, relative to its largest element.
TOLERANCES = {torch.float32: 1e-3, torch.float16: 2e-2, torch.bfloat16: 1e-1}


def build(model: Model, device: torch.device) -> tuple[Any, Any]:
    """The module, and a batch of tokens."""
    if importlib.util.find_spec("transformers") is None:
        raise SkippedError("it needs the transformers package")
    kind = getattr(importlib.import_module("transformers"), model.kind)
    is_toy = device.type == "cpu"
    config = kind.config_class(**model.settings | (_TOY if is_toy else {}), use_cache=False)
    if is_toy and hasattr(config, "head_dim"):
        config.head_dim = 4
    with device:
        module = kind(config).to(model.dtype).eval()
        return module, torch.randint(config.vocab_size, (2, 19) if is_toy else model.batch)


def make_step(module: Any, ids: Any, trains: bool, compiler: Callable[..., Any]) -> TimedStep:
    """A training step gives its loss, and the gradient of each matrix."""
    if not trains:
        hidden = compiler(lambda ids: module(ids).last_hidden_state)
        infer: TimedStep = torch.no_grad()(lambda: [hidden(ids)])
        return infer
    loss = compiler(lambda ids: module(ids, labels=ids).loss)
    parameters = list(module.parameters())

    def step() -> list[Any]:
        value = loss(ids)
        gradients = torch.autograd.grad(value, parameters)
        return [value.detach(), *(gradient for gradient in gradients if gradient.dim() == 2)]

    return step


def check_model(model: Model, device: torch.device) -> dict[str, Any]:
    """Requires results about as close to float64 as eager's are."""
    options.take_everything = device.type == "cpu"
    module, ids = build(model, device)
    ids, distance = ids[:2, :1024], CHECK["distance"]
    with counted_regions() as calls:
        got = make_step(module, ids, model.trains, compile_with_unmat)()
    plain = make_step(module, ids, model.trains, lambda f: f)()
    exact = make_step(copy.deepcopy(module).double(), ids, model.trains, lambda f: f)()
    errors = [(distance(g, e), distance(p, e)) for g, p, e in zip(got, plain, exact, strict=True)]
    for position, (error, eager) in enumerate(errors):
        bound = max(CHECK["TOLERANCE"], 4 * eager)
        require(error <= bound, f"result {position} is off by {error:.1e}, over {bound:.1e}")
    worst, eager = map(max, zip(*errors, strict=True))
    return {"note": f"error {worst:.1e}, and {eager:.1e} in eager, from {len(calls)} regions"}


def time_model(model: Model, engine: str, device: torch.device) -> Measurement:
    make = functools.partial(make_step, *build(model, device), model.trains)
    return time_engine(engine, make, device, TOLERANCES[model.dtype])


def list_tasks() -> Iterator[tuple[str, Task]]:
    for name, model in MODELS.items():
        yield f"models/{name}", functools.partial(check_model, model)
        for engine in ("unmat", "eager", "inductor"):
            yield f"time/models/{name}/{engine}", functools.partial(time_model, model, engine)
