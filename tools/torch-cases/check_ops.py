"""Sends a large value through torch.compile into a case of every_op.py, and compares with eager."""

from unittest import mock

import torch
from every_op import BUDGETS, COLUMNS, DECOMPOSED, ROWS
from recording import recorded_plans
from stress import agree, compiled
from torch.utils._pytree import tree_leaves
from unmat._torch.graph import rewriting
from unmat._torch.graph.nodes import MIN_ELEMENTS, elements, op_name

MAX_RESULT_ELEMENTS = 1 << 12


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


def run_case(case):
    """The names of the ops that were decomposed or compiled."""

    def fn(x, y):
        return [shrunk(result, x) for result in tree_leaves(case(x @ y.T))]

    decomposed, inline = [], rewriting.inline

    def record(node, body):
        decomposed.append(op_name(node))
        return inline(node, body)

    f = compiled(fn, options={"budget": BUDGETS.get(case)})
    with mock.patch.object(rewriting, "inline", record), recorded_plans() as plans:
        agree(fn, on_a_grid(ROWS, 2), on_a_grid(COLUMNS, 2), using=f)
    if case in DECOMPOSED.values():
        assert not [str(t) for plan in plans for t in plan.held if elements(t.node) >= MIN_ELEMENTS]
    nodes = [node for plan in plans for region in plan.regions for node in region.nodes]
    return {name.rpartition(".")[2] for name in (*decomposed, *map(op_name, nodes))}
