"""What streams on the CPU streams on CUDA tensors too, forward and backward.

The tensors are fake, so that PyTorch picks the ops that it would on a GPU, and nothing runs.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import fake_cuda  # noqa: F401 (it must come before PyTorch)
import pytest
import torch
import torch.nn.functional as F
import unmat
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from unmat._torch import compilation, options
from unmat._torch.explain.dry_run import _DryRun
from unmat._torch.importer import import_region
from unmat._torch.options import Options
from unmat._torch.partition import tf32, transfers
from unmat._torch.partition.answer import Region
from unmat._torch.partition.programs import make_program, target_for_plans
from unmat._torch.runtime import cuda

sys.path.insert(0, str(Path(__file__).parents[2] / "tools/torch-cases"))
from field import CASES  # noqa: E402

pytestmark = pytest.mark.skipif(
    torch.version.cuda is not None and not torch.cuda.is_available(),
    reason="in a build of PyTorch for CUDA, autograd needs a GPU",
)
CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)
N = 20000
MB = 1 << 20
#: What a GPU may spend on partial results, so that more blocks share a sum.
PARTIAL_BYTES = 32 * MB


def make_fakes(arguments, device, has_gradients, mode):
    with mode:
        fakes = [
            torch.empty_strided(a.shape, a.stride(), dtype=a.dtype, device=device)
            for a in arguments
        ]
    return [fake.requires_grad_(has_gradients and fake.is_floating_point()) for fake in fakes]


def plan(function, arguments, device, has_gradients=True):
    """Each graph of forward and backward."""
    torch.compiler.reset()
    dry_run = _DryRun(Options(), meta_is_cpu=True)
    fakes = make_fakes(arguments, device, has_gradients, dry_run._mode)
    plans = [p for each in dry_run.run(function, fakes, {}) for p in each.plans]
    for region in (region for each in plans for region in each.regions):
        cuda.device_of(region, region.inputs)  # It raises if the region cannot run.
    return plans


def count_workspace(step):
    if not isinstance(step, Region):
        return 0
    imported = import_region(step.nodes, step.inputs, step.outputs)
    program = make_program(imported, None, False, target_for_plans(step))
    return json.loads(program.explain(format="json"))["workspace"]["shared_bytes"]


def find_peaks(*arguments):
    """For each graph, the most bytes outside its regions, and the most with their workspaces."""
    peaks = []
    for each in plan(*arguments):
        steps = zip(each.steps, each.live_bytes(), strict=True)
        total = max(live + count_workspace(step) for step, live in steps)
        peaks.append((max(each.live_bytes()), total))
    return peaks


@pytest.mark.parametrize("name", CASES)
def test_a_field_case_plans_the_same_peak_memory(name, monkeypatch):
    case = CASES[name]
    function, arguments = case.make(case.large)
    # Without Triton, only the CPU's graph could go to Inductor.
    monkeypatch.setattr(options, "may_choose_inductor", False)
    # Which cut of the joint graph is cheaper depends on the target, so both take the CPU's.
    choices, ask = [], compilation.ask

    def record(questions, given):
        answer = ask(questions, given)
        choices.append(answer.choice)
        return answer

    monkeypatch.setattr(compilation, "ask", record)
    on_cpu = find_peaks(function, arguments, CPU, case.grad)
    monkeypatch.setattr(
        compilation, "ask", lambda *asked: replace(ask(*asked), choice=choices.pop(0))
    )
    on_cuda = find_peaks(function, arguments, CUDA, case.grad)
    assert len(on_cuda) == 1 + case.grad
    for (cpu_held, cpu_total), (held, total) in zip(on_cpu, on_cuda, strict=True):
        if name == "alibi_fused_attention":  # It has other ops, whose statistics are padded.
            assert held <= 1.01 * cpu_held
        else:
            assert held == cpu_held
        assert total <= cpu_total + PARTIAL_BYTES


def attend(q, k, v, mask):
    return F.scaled_dot_product_attention(q[None, None], k[None, None], v[None, None], mask)


def near(x, y):
    return (
        torch.arange(len(x), device=x.device)[:, None] - torch.arange(len(y), device=x.device)
    ).abs() < 99


def sample(x, y):
    """What `grid_sample` calls with `align_corners`, where there is cuDNN."""
    grid = torch.stack([x[:, :1] * y[:, 0], x[:, 1:2] + y[:, 1]], -1)
    return torch.cudnn_grid_sampler(y[None, None], grid[None])


LABELS, PICKED, LEFT = torch.randint(N, (N,)), torch.rand(N) > 0.5, torch.rand(N, 32)
#: Each takes two matrices of N rows, and builds N by N elements in eager.
PROGRAMS = {
    "logsigmoid": lambda x, y: F.logsigmoid(x @ y.T).sum(1),
    "binary_cross_entropy": lambda x, y: F.binary_cross_entropy_with_logits(
        x @ y.T, torch.eye(N, device=x.device)
    ),
    "rms_norm": lambda x, y: F.rms_norm(x @ y.T, [N], y[:, 0]).tanh().sum(1),
    "grid_sample": lambda x, y: sample(x, y).sum(-1),
    "attention": lambda x, y: attend(x, y, y, near(x, y)),
    "attention_in_bfloat16": lambda x, y: attend(*(t.bfloat16() for t in (x, y, y)), near(x, y)),
    "attention_with_a_learned_bias": lambda x, y: attend(x, y, y, x[:, :1] * y[:, 0]),
    "moved_eye": lambda x, y: (x @ y.T * torch.eye(N).to(x.device)).exp().sum(1),
    "moved_triangle": lambda x, y: ((x @ y.T).exp() * torch.ones(N, N).tril().to(x)).sum(1),
    "moved_equality": lambda x, y: (
        (x @ y.T).masked_fill((LABELS[:, None] == LABELS).to(x.device), 0).exp().sum(1)
    ),
    "moved_floats": lambda x, y: (
        (x @ y.T + (LABELS[:, None] * 0.5 - LABELS).cos().to(x.device)).exp().sum(1)
    ),
    "copied_mask": lambda x, y: (
        (x @ y.T).exp() * x.new_empty(N, N).copy_(torch.ones(N, N).triu())
    ).sum(1),
    "labels": lambda x, y: (x @ y.T).log_softmax(1)[torch.arange(N), LABELS],
    "columns": lambda x, y: (x @ y.T).softmax(1)[:, torch.tensor([0, 5, 7])],
    "shuffled": lambda x, y: (x @ y.T).detach()[:, torch.randperm(N)].exp() @ y,
    "selected": lambda x, y: (x @ y.T)[~torch.eye(N, dtype=torch.bool)].exp().mean(),
    "selected_rows": lambda x, y: (x @ y.T).exp()[PICKED].sum(0),
    "filled": lambda x, y: (
        (x @ y.T).index_put_([torch.eye(N, dtype=torch.bool)], x.new_zeros(())).exp().sum(1)
    ),
}


@pytest.fixture(scope="module")
def cuda_kernels():
    """A CPU build has no kernel that would keep these whole, nor a shape for cuDNN's results."""
    library = torch.library.Library("aten", "IMPL")
    if torch.version.cuda is None:
        library.impl("_fused_rms_norm", lambda *_: pytest.fail("nothing runs"), "CUDA")
    shapes = {
        "cudnn_grid_sampler": lambda x, grid: x.new_empty(*x.shape[:2], *grid.shape[1:3]),
        "cudnn_grid_sampler_backward": lambda x, grid, _: (
            x.new_empty(x.shape),
            x.new_empty(grid.shape),
        ),
    }
    for name, kernel in shapes.items():
        library.impl(name, kernel, "Meta")
    yield
    library._destroy()


@pytest.mark.usefixtures("cuda_kernels")
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_streams(name):
    x = torch.empty(N, 8)
    forward, backward = find_peaks(PROGRAMS[name], [x, x], CUDA)
    assert max(*forward, *backward) < 16 * MB + PARTIAL_BYTES


def list_eager_ops(function, *arguments):
    plans = plan(function, arguments, CUDA)
    return [str(step.target) for each in plans for step in each.steps if hasattr(step, "target")]


def test_attention_with_a_mask_that_costs_little_keeps_its_kernels():
    q = torch.empty(8, 8, 2048, 16)
    for mask in (torch.empty(8, 1, 1, 2048), torch.empty(2048, 2048)):
        ops = list_eager_ops(
            lambda q, m: F.scaled_dot_product_attention(q, q, q, m.detach()), q, mask
        )
        assert sum("efficient_attention" in op for op in ops) == 2


@pytest.mark.parametrize(
    "make",
    [
        lambda: (LABELS[:99, None] * 0.5 - LABELS[:99]).cos(),
        lambda: (LABELS[:, None] * 0.5 - LABELS).cos().sum(1),
        lambda: LABELS[:, None] @ LABELS[None],
        lambda: torch.rand(N, N),
    ],
    ids=["small floats", "a reduction", "a product of integers", "random numbers"],
)
def test_other_values_are_computed_where_the_program_says(make):
    (forward,) = plan(lambda x: make().to(x.device) + x, [torch.empty(())], CUDA, False)
    copies = forward.graph.find_nodes(op="call_function", target=torch.ops.aten._to_copy.default)
    (copy,) = copies
    assert copy.args[0].meta["val"].is_cpu
    assert [user.target for user in copy.users] == [torch.ops.aten.add.Tensor]


def test_explain_says_when_a_region_cannot_run(monkeypatch):
    def explain():
        with FakeTensorMode():
            x = torch.empty(N, 8, device=CUDA)
        return str(unmat.explain(PROGRAMS["labels"], x, x))

    assert "streamed in tiles" in explain()
    monkeypatch.setattr(transfers, "_foreign_operands", lambda _: [])
    text = explain()
    assert "left to eager PyTorch, because it has tensors on cpu and cuda:0" in text
    assert "streamed in tiles" not in text


def test_a_product_that_moves_to_the_gpu_is_not_rounded():
    def function(x):
        return (LEFT @ LEFT.T).to(x.device).exp() @ x

    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        (forward,) = plan(function, [torch.empty(N, 8)], CUDA, False)
        assert [tf32.flags_of(region) for region in forward.regions] == [frozenset()]
    finally:
        matmul.fp32_precision = before
    assert max(forward.live_bytes()) < 8 * MB


class OnTheCpu(torch.fx.Interpreter):
    def call_function(self, target, args, kwargs):
        return target(*args, **({**kwargs, "device": CPU} if "device" in kwargs else kwargs))


def test_moving_operands_keeps_the_values():
    def function(x, labels):
        count = len(labels)
        same = (labels[:, None] == labels).to(x.device)
        waves = (labels[:, None] * 0.5 - torch.arange(count)).cos()
        masked = x.masked_fill(same, 0) * torch.ones(count, count).tril().to(x) + waves.to(x.device)
        return masked[torch.arange(count), labels], masked[:, labels.flip(0)], waves.sum(0)

    x, labels = torch.randn(300, 300), torch.randint(300, (300,))
    with FakeTensorMode():
        fakes = torch.empty(300, 300, device=CUDA), torch.empty(300, dtype=torch.int64)
        module = make_fx(function)(*fakes)
    transfers.move_operands_to_gpus(module.graph)
    module.graph.lint()
    copied = [read for node in module.graph.nodes for read in transfers._foreign_operands(node)]
    assert {read.meta["val"].numel() for read in copied} == {300}
    torch.testing.assert_close(OnTheCpu(module).run(x, labels), function(x, labels), rtol=0, atol=0)
