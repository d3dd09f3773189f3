"""The Hugging Face `Trainer`, on a tiny model with random weights.

The model compiles itself, since Accelerate takes as `torch_compile_backend` only the names in a
list of its own.
"""

import pytest
import torch
import transformers
from compiled import fresh_compiler  # noqa: F401
from unmat._torch import options
from unmat._torch.compilation import Compilation

STEPS, BATCH, TOKENS, VOCABULARY = 4, 4, 64, 2000


def train(folder, backend=None):
    transformers.set_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=64,
        intermediate_size=160,
        num_hidden_layers=2,
        num_attention_heads=2,
    )
    texts = torch.randint(VOCABULARY // 20, (STEPS * BATCH, TOKENS))
    arguments = transformers.TrainingArguments(
        folder,
        max_steps=STEPS,
        per_device_train_batch_size=BATCH,
        learning_rate=1e-2,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        use_cpu=True,
        disable_tqdm=True,
    )
    data = [{"input_ids": text, "labels": text} for text in texts]
    model = transformers.LlamaForCausalLM(config)
    if backend:
        model.compile(backend=backend)
    trainer = transformers.Trainer(model, arguments, train_dataset=data)
    trainer.train()
    logs = [entry for entry in trainer.state.log_history if "loss" in entry]
    return [entry["loss"] for entry in logs], [entry["grad_norm"] for entry in logs]


def test_losses_match_eager_s(tmp_path, monkeypatch):
    compilations, run = [], Compilation.run

    def record(self, *args):
        compilations.append(self)
        return run(self, *args)

    monkeypatch.setattr(Compilation, "run", record)
    monkeypatch.setattr(options, "may_choose_inductor", True)
    losses, norms = train(tmp_path)
    assert len(losses) == STEPS and losses[-1] < losses[0] - 0.5 and not compilations

    own_losses, own_norms = train(tmp_path, "unmat")
    assert own_losses == pytest.approx(losses, rel=1e-4)
    assert own_norms == pytest.approx(norms, rel=1e-3)
    assert any(compilation.uses_inductor for compilation in compilations)
