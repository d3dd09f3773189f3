"""A loss and its gradients compute the logits once, a strip at a time."""

import pytest
import torch
import torch.nn.functional as F
import unmat
from compiled import fresh_compiler  # noqa: F401
from stress import agree

WORDS, WIDTH = 16_001, 128


def loss(h, w, bias, labels):
    return F.cross_entropy(F.linear(h, w, bias).flatten(0, -2), labels.flatten())


def inputs(*rows):
    labels = torch.randint(WORDS, rows)
    labels[..., 3] = -100
    return torch.randn(*rows, WIDTH), torch.randn(WORDS, WIDTH) / 8, torch.randn(WORDS), labels


def trained(args):
    return [a.detach().requires_grad_(a.is_floating_point()) for a in args]


@pytest.mark.parametrize("rows", [(700,), (7, 100)], ids=["a short last strip", "a batch"])
def test_the_logits_are_computed_once(rows):
    args = inputs(*rows)
    plan = str(unmat.explain(loss, *trained(args)))
    assert "several kernels share each strip" in plan and "Backward: 0 regions" in plan
    agree(loss, *args)


def test_the_bits_do_not_depend_on_the_threads():
    compiled, args, gradients = unmat.compile(loss), trained(inputs(700)), []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        gradients.append(torch.autograd.grad(compiled(*args), args[:3]))
    torch.testing.assert_close(*gradients, rtol=0, atol=0)


def test_any_number_of_rows():
    compiled = torch.compile(loss, backend="unmat", dynamic=True)
    for rows in (900, 513):
        agree(loss, *inputs(rows), using=compiled)
