"""What the operator samples do not show: layouts, symbolic sizes, lines, errors and dropout."""

import math
import re
import runpy
import subprocess

import pytest
import torch
import torch.nn.functional as F
from commands import succeed, write_program
from functorch.compile import make_boxed_func
from imported import (
    RunError,
    assert_agrees,
    assert_same_strides,
    import_outputs,
    input_values,
    ops_behind,
    run,
    trace,
)
from torch._dynamo.backends.common import aot_autograd
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves
from unmat._torch.graph.nodes import MIN_ELEMENTS
from unmat._torch.importer import (
    BufferArgument,
    SourceLine,
    import_region,
    is_importable,
    source_line,
    why_not_importable,
)
from unmat._torch.rewrites.decompositions import decomposition_table, shorten_sorts
from unmat._torch.rewrites.decompositions.dropout import keep_mask

aten = torch.ops.aten


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


def outputs_of(module):
    return tree_leaves(module.graph.output_node().args)


def targets_of(module):
    return {node.target for node in module.graph.nodes}


class Imported:
    """A function that is traced and imported whole, and may then be called on other inputs."""

    def __init__(self, function, *inputs, symbolic=False):
        self.function = function
        self.module = trace(lambda tensors: function(*tensors), [list(inputs)], symbolic)
        self.program = import_outputs(outputs_of(self.module))

    def __call__(self, *inputs):
        return run(self.program, input_values(self.module, self.program, inputs))

    def check(self, *inputs):
        for got, want in zip(self(*inputs), tree_leaves(self.function(*inputs)), strict=True):
            assert_agrees(got, want, scale=10)
            assert_same_strides(got, want)


def between_nans(shape, take):
    view = take(torch.full(shape, math.nan))
    return view.copy_(torch.randn(view.shape))


def in_each_layout(rows, columns):
    return [
        torch.randn(rows, columns),
        torch.randn(columns, rows).T,
        torch.randn(columns).expand(rows, columns),
        torch.randn(()).expand(rows, columns),
        between_nans((2 * rows, 3 * columns), lambda base: base[1::2, 2::3]),
        between_nans((columns, rows + 3), lambda base: base[:, 1:-2].T),
        between_nans((2 * columns,), lambda base: base[::2]).expand(rows, columns),
        torch.randn(rows + columns - 1).unfold(0, columns, 1),
    ]


@pytest.mark.parametrize("symbolic", [False, True])
def test_inputs_of_any_layout_pass_without_a_copy(symbolic):
    inputs = in_each_layout(5, 19)
    imported = Imported(lambda *tensors: [x + 1 for x in tensors], *inputs, symbolic=symbolic)
    imported.check(*inputs)
    buffers = [a for a in imported.program.arguments if isinstance(a, BufferArgument)]
    assert [buffer.axes for buffer in buffers] == [(0, 1), (1, 0), (1,), (), None, None, None, None]
    assert [buffer.bind(inputs).data_ptr() for buffer in buffers] == [x.data_ptr() for x in inputs]
    if symbolic:
        imported.check(*in_each_layout(7, 34))


def test_lazy_conjugation_and_negation():
    z = torch.randn(4, 3, dtype=torch.complex64)
    inputs = z.conj(), z.conj().imag
    assert inputs[0].is_conj() and inputs[1].is_neg()
    Imported(lambda a, b: (a.clone(), b.clone()), *inputs).check(*inputs)


def test_results_keep_the_stride_order():
    x = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    Imported(lambda x: (x.exp(), x.permute(3, 0, 2, 1) * 2, x.softmax(1)), x).check(x)


def test_sizes_stay_symbolic():
    def function(x, y):
        rows, columns = x.shape
        joined = torch.cat([x, y])
        steps = torch.arange(1, rows + 1, 2) // columns + torch.arange(rows)[::2] % columns
        return (
            joined[1:-1].reshape(-1).exp(),
            (x @ y.T / torch.sym_sqrt(columns)).softmax(1) * columns**-0.5,
            joined.repeat(2, 1).mean(0) + joined.var(0),
            x.roll(3, 0).flip(1).tril(rows - columns) + F.pad(x, (1, -1)) + x[-1],
            steps,
        )

    imported = Imported(function, torch.randn(9, 4), torch.randn(6, 4), symbolic=True)
    for rows, others, columns in ((9, 6, 4), (40, 7, 21)):
        imported.check(torch.randn(rows, columns), torch.randn(others, columns))


def test_a_product_of_sizes_is_read_as_its_factors():
    """The region sees only the flat tensor, so it takes the symbols from the graph's inputs."""
    x = torch.randn(5, 6)
    module = trace(lambda x: x.flatten().cumsum(0).exp(), [x], symbolic=True)
    (exp,) = outputs_of(module)
    program = import_region([exp], exp.all_input_nodes, [exp])
    assert [node.op for node in program.inputs] == ["call_function", "placeholder"]
    assert "arith.muli" in program.text
    x = torch.randn(3, 4)
    assert_agrees(run(program, [x.flatten(), x])[0], x.flatten().exp())


def test_broadcast_matmul_leaves_no_copy():
    x, y = torch.randn(6, 5, 3, 4), torch.randn(5, 4, 2)
    imported = Imported(torch.matmul, x, y, symbolic=True)
    assert aten.clone.default in targets_of(imported.module)
    name = write_program(imported.program.text)
    assert "tensor.extract" not in succeed("unmat-opt", name, "--unmat-normalize")
    imported.check(x, y)


@pytest.mark.parametrize("k", [1, 3])
def test_gradient_of_top_k_is_a_scatter_whose_last_write_stays(k):
    def function(index, updates):
        return updates.new_zeros(4, 9).scatter(1, index, updates)

    inputs = torch.randint(2, (4, k)), torch.randn(4, k)
    Imported(function, *inputs).check(*inputs)


@pytest.mark.parametrize(
    ("function", "wraps"),
    [
        (lambda x, i: x[i], True),
        (lambda x, i: x.index_put((i,), x[0], accumulate=True), True),
        (lambda x, i: F.embedding(i, x), False),
        (lambda x, i: x.index_add(0, i, x[:2]), False),
        (lambda x, i: x.scatter(0, i[None], 1.0), False),
        (lambda x, i: F.cross_entropy(x.T[:2], i), False),
    ],
)
def test_an_index_is_refused_where_eager_refuses_it(function, wraps):
    x = torch.randn(5, 3)
    imported = Imported(function, x, torch.tensor([0, 1]))
    for index in (5, -6 if wraps else -1):
        with pytest.raises((IndexError, RuntimeError)):
            function(x, torch.tensor([0, index]))
        with pytest.raises(RunError, match="out of range"):
            imported(x, torch.tensor([0, index]))


@pytest.mark.parametrize(
    ("place", "may_fail"),
    [
        (lambda i: i.clamp(0, 255), False),
        (lambda i: i.clamp(-256, 9).T, False),
        (lambda i: i.clamp_max(255).clamp_min(0), False),
        (lambda i: i.byte().long(), False),
        (lambda i: i % 256, False),
        (lambda i: (i & 127) + torch.arange(129)[:, None, None], False),
        (lambda i: torch.arange(256) - torch.arange(257)[:, None], False),
        (lambda i: i.clamp(0, 256), True),
        (lambda i: i.clamp(-257, 9), True),
        (lambda i: i.clamp(max=255), True),
        (lambda i: i.float().clamp(0, 255).long(), True),  # A NaN stays.
        (lambda i: i.byte().long() + 1, True),
        (lambda i: (i.clamp(0, 200).char() + 100).long() - 200, True),  # It wraps.
        (lambda i: torch.add(i % 9, i % 9, alpha=40), True),
        (lambda i: i % 257, True),
        (lambda i: i & -2, True),
        (lambda i: torch.arange(256) - torch.arange(258)[:, None], True),
    ],
)
def test_only_an_index_that_may_fail_takes_a_pass_of_its_own(place, may_fail):
    imported = Imported(lambda x, i: x[place(i)], torch.randn(256), torch.randint(9, (2, 3)))
    passes = ["--unmat-normalize", "--unmat-fold-broadcasts"]
    simplified = subprocess.check_output(
        ["unmat-opt", *passes], input=imported.program.text, text=True
    )
    assert ("unmat.contract" in simplified) == may_fail


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x.erfinv(), "does not import erfinv"),
        (lambda x: x.long() // x.long(), "may be zero"),
        (lambda x: x.long() % 0, "may be zero"),
        (lambda x: x.half().masked_fill(x > 0, -1e9), "does not fit"),
        (lambda x: x.to(torch.float8_e4m3fn), "float8"),
        (lambda x: x.to("meta"), "between devices"),
        (lambda x: x.as_strided([2], [3]), "beyond its input"),
        (lambda x: x[x > 0].exp(), "depends on data"),
        (lambda x: torch.rand_like(x), "does not import rand_like"),
    ],
)
def test_what_cannot_match_eager_is_refused(function, reason):
    (node,) = outputs_of(trace(function, [torch.randn(4)], symbolic=True))
    assert not is_importable(node)
    assert reason in why_not_importable(node)


def test_an_op_with_unexpected_arguments_stays_in_eager():
    (node,) = outputs_of(trace(lambda x: x.flip(0), [torch.randn(4)]))
    node.update_arg(1, None)
    assert "its lowering failed: TypeError" in why_not_importable(node)


def test_binary_cross_entropy_still_checks_its_probabilities():
    module = trace(lambda x, y: F.binary_cross_entropy(x, y), [torch.rand(3), torch.rand(3)])
    module.graph.eliminate_dead_code()
    module.recompile()
    assert aten.binary_cross_entropy.default not in targets_of(module)
    with pytest.raises(RuntimeError, match="all elements of input should be between 0 and 1"):
        module(torch.tensor([0.5, 1.5, 0.5]), torch.rand(3))


USER_CODE = """\
import torch

def loss(x, table, index):
    rows = torch.nn.functional.embedding(index, table)
    return (x @ rows.T).logsumexp(1).sum()
"""


def test_ops_carry_the_users_lines(tmp_path):
    path = tmp_path / 'a "model" \\ é{0}.py'
    path.write_text(USER_CODE, encoding="utf-8")
    graphs = []

    def keep(module, _):
        graphs.append(module)
        return make_boxed_func(module)

    backend = aot_autograd(fw_compiler=keep, decompositions=decomposition_table())
    inputs = [torch.randn(3, 2, requires_grad=True) for _ in range(2)] + [torch.tensor([0, 2])]
    torch.compile(runpy.run_path(str(path))["loss"], backend=backend)(*inputs).backward()
    for graph, look_up in zip(graphs, (aten.embedding, aten.embedding_dense_backward), strict=True):
        nodes = ops_behind(filter(None, outputs_of(graph)))
        assert {source_line(node) for node in nodes} == {(str(path), 4), (str(path), 5)}
        (node,) = graph.graph.find_nodes(op="call_function", target=look_up.default)
        assert source_line(node) == SourceLine(str(path), 4)

    program = import_outputs(outputs_of(graphs[0])[:1])
    values = {torch.float32: torch.randn(3, 2), torch.int64: torch.tensor([0, 3])}
    with pytest.raises(RunError, match=re.escape(f"{path}:4")):
        run(program, [values[node.meta["val"].dtype] for node in program.inputs])


def test_a_sliced_sort_becomes_a_stable_top_k():
    def function(x):
        best = x.sort(0, descending=True).values[:2]
        order = x.argsort(dim=1, stable=True)
        ends = order[:, -3:].T + 0, order[:, -5:-2], order[:, 1097:], order[:, 2] + order[:, -1]
        return order[:, 1:4], best + 1, *ends

    x = torch.randint(3, (60, 1100)).float()
    x[2, 5] = math.nan
    module = trace(function, [x])
    module.graph.eliminate_dead_code()
    shorten_sorts(module.graph)
    module.recompile()
    assert targets_of(module).isdisjoint((aten.sort.default, aten.sort.stable))
    program = import_outputs(outputs_of(module))
    for results in (module(x), run(program, [x])):
        for got, want in zip(results, function(x), strict=True):
            assert_agrees(got, want, scale=0)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.argsort(1)[:2],
        lambda x: x.argsort(1)[:, 2:],
        lambda x: x.argsort(1)[:, :9:2],
        lambda x: x.argsort(1)[:, :99],
        lambda x: x[:5].argsort(1)[:, :2],
        lambda x: x.argsort(1)[:, :2].as_strided([3], [1]),
        lambda x: (lambda both: (both.values[:, :2], both.indices))(x.sort(1)),
    ],
)
def test_other_sorts_stay(function):
    module = trace(function, [torch.randn(60, 1100)])
    before = str(module.graph)
    shorten_sorts(module.graph)
    assert str(module.graph) == before


def test_only_a_large_dropout_is_hashed():
    def hashes(size, strict):
        table = decomposition_table(strict=strict)
        module = make_fx(lambda x: aten.native_dropout(x, 0.25, True), table, tracing_mode="fake")
        return aten.native_dropout.default not in targets_of(module(torch.empty(size)))

    assert hashes(MIN_ELEMENTS, strict=False)
    assert not hashes(MIN_ELEMENTS - 1, strict=False)
    assert not hashes(MIN_ELEMENTS, strict=True)


def test_dropout_follows_the_generator_and_keeps_the_mean():
    x = torch.ones(300, 301)
    module = trace(lambda x: aten.native_dropout(x, 0.25, True), [x])
    torch.manual_seed(1)
    (first, mask), (second, _) = module(x), module(x)
    torch.manual_seed(1)
    assert torch.equal(module(x)[0], first) and not torch.equal(first, second)
    assert_agrees(first, mask / 0.75)
    assert abs(first.mean() - 1) < 5 * math.sqrt(1 / 3 / x.numel())


def test_compiled_dropout_mask_equals_the_fallbacks():
    seed = torch.tensor(-(2**62) + 12345)
    Imported(lambda seed: keep_mask(seed, (3, 7, 131), 0.3), seed).check(seed)


@pytest.mark.parametrize("p", [0.1, 0.5])
def test_dropout_mask_has_no_pattern(p):
    """Each statistic is a standard normal for independent draws, so 6 is never reached."""
    size = 1024

    def draws(seed):
        mask = keep_mask(torch.tensor(seed), (size, size), p)
        return (mask.float() - (1 - p)) / math.sqrt(p * (1 - p))

    z, root = draws(0), math.sqrt(size)
    means = torch.cat([z.sum(0) / root, z.sum(1) / root, z.sum().view(1) / size])
    pairs = torch.cat([(z @ z.T).triu(1), (z.T @ z).triu(1)]) / root
    shifts = torch.fft.irfft2(torch.fft.rfft2(z).abs().square()).flatten()[1:] / size
    seeds = (z * draws(1)).sum() / size
    for statistic in (means, shifts, seeds):
        assert statistic.abs().max() < 6
    # A sum of products of rare draws has a heavier tail.
    assert pairs.abs().max() < 8


def test_a_decomposition_in_eager_s_layout_traces_with_symbolic_sizes():
    x = torch.rand(1, 1, 6, 6)
    module = trace(lambda x: torch.pixel_unshuffle(x, 3), [x], symbolic=True)
    assert torch.equal(module(x), torch.pixel_unshuffle(x, 3))


@pytest.mark.parametrize("shape", [(0,), (0, 3), (2, 0), (0, 0)])
def test_a_strided_view_of_an_empty_tensor(shape):
    def view(x):
        return x.as_strided([0, 2], [1, 1]).exp().sum(0)

    x = torch.empty(shape)
    (node,) = trace(view, [x]).graph.find_nodes(op="call_function", target=aten.as_strided.default)
    assert "its input is empty" in why_not_importable(node)
