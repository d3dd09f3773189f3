"""A large value goes through torch.compile into each op of the manual, and agrees with eager.

EVERY_OP_SHARE is the share of the cases to run, and EVERY_OP_SEED picks them.
"""

import os
import random
import re
from pathlib import Path

import pytest
import torch
from compiled import fresh_compiler, recorded_plans  # noqa: F401
from every_op import BUDGETS, CASES, COLUMNS, DECOMPOSED, REWRITTEN, ROWS
from stress import agree, compiled
from torch.utils._pytree import tree_leaves
from unmat._torch.graph import rewriting
from unmat._torch.graph.nodes import MIN_ELEMENTS, elements, op_name

MANUAL = Path(__file__).parents[3] / "docs/reference/pytorch-ops.md"
MAX_RESULT_ELEMENTS = 1 << 12


def chosen_cases():
    count = round(len(CASES) * float(os.environ.get("EVERY_OP_SHARE", 1)))
    return sorted(random.Random(os.environ.get("EVERY_OP_SEED", "0")).sample(list(CASES), count))


def test_every_listed_op_has_a_case():
    lists = MANUAL.read_text().partition("## Decomposed ops")[2]
    listed = set(re.findall(r"`(\w+)`", lists))
    assert {"native_layer_norm", "take"} <= listed
    assert not listed - {name for names in CASES for name in names.split()}


def on_a_grid(*shape):
    """Odd multiples of 2^-10, so that sums of two products are exact."""
    return (torch.randint(-460, 460, shape) * 2 + 1) / 1024


def shrunk(result, like):
    """A small tensor that depends on each element and on its place, so no large value is built."""
    result = torch.view_as_real(result) if result.is_complex() else result
    result = result.to(like.dtype)
    while result.numel() > MAX_RESULT_ELEMENTS:
        result = (result * (torch.arange(result.shape[-1]) % 7 + 1)).sum(-1)
    return result * 1


def run_case(case, monkeypatch):
    """The names of the ops that were opened or compiled."""

    def fn(x, y):
        return [shrunk(result, x) for result in tree_leaves(case(x @ y.T))]

    opened, inline = [], rewriting.inline
    monkeypatch.setattr(rewriting, "inline", lambda *a: opened.append(op_name(a[0])) or inline(*a))
    f = compiled(fn, options={"budget": BUDGETS.get(case)})
    with recorded_plans() as plans:
        agree(fn, on_a_grid(ROWS, 2), on_a_grid(COLUMNS, 2), using=f)
    if case in DECOMPOSED.values():
        assert not [str(t) for plan in plans for t in plan.held if elements(t.node) >= MIN_ELEMENTS]
    nodes = [node for plan in plans for region in plan.regions for node in region.nodes]
    return {name.rpartition(".")[2] for name in (*opened, *map(op_name, nodes))}


@pytest.mark.parametrize("names", chosen_cases())
def test_an_op_takes_a_large_value(names, monkeypatch):
    reached = run_case(CASES[names], monkeypatch)
    assert reached
    assert not set(names.split()) - set(REWRITTEN) - reached, f"it reaches {sorted(reached)}"
