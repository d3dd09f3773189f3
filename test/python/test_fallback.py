"""A fault at any stage leaves the graph to eager PyTorch, and the user's own errors stay errors."""

import os
import re
import subprocess
import sys
import warnings

import pytest
import torch
import unmat
from compiled import fresh_compiler, line_of  # noqa: F401
from stress import agree, attend, xyv
from torch._dynamo import exc
from torch._subclasses.fake_tensor import UnsupportedOperatorException
from unmat import _binding, _executors
from unmat._torch import backend, compilation, compile_graph
from unmat._torch.graph import rewriting
from unmat._torch.importer.registry import LOWERINGS
from unmat._torch.partition import answer, guards
from unmat._torch.runtime import region

Compilation = compilation.Compilation
#: From tracing to the first call of a region. The first of these have edited the graph by then.
STAGES = [
    (compile_graph, "remove_data_dependence"),
    (compilation, "keep_eager_errors"),
    (rewriting, "inline"),
    (compilation, "settle"),
    (compilation, "cut"),
    (answer, "_read_steps"),
    (guards, "guard_growth"),
    (Compilation, "_link"),
    (Compilation, "_compile_backward"),
    (region, "import_region"),
    (region, "make_program"),
    (_binding.Program, "prepare"),
    (region, "result_layout"),
    (_binding.Call, "run"),
    (region.CompiledRegion, "run"),
]


def small():
    return xyv(300, 250)


def fail_after(monkeypatch, owner, name, error=None):
    """The function does its work and then raises, so that whatever it edits is left edited."""
    function = getattr(owner, name)

    def failing(*args, **kwargs):
        function(*args, **kwargs)
        raise error or IndexError("no luck")

    monkeypatch.setattr(owner, name, failing)


def fallbacks_of(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    return [warning for warning in caught if warning.category is unmat.FallbackWarning]


@pytest.mark.parametrize(("owner", "name"), STAGES, ids=[name for _, name in STAGES])
def test_a_fault_gives_eager_s_results_and_one_warning(monkeypatch, owner, name):
    fail_after(monkeypatch, owner, name)
    f = unmat.compile(attend)
    (warning,) = fallbacks_of(lambda: [agree(attend, *small(), using=f) for _ in range(2)])
    assert re.search("left to eager PyTorch.*IndexError: no luck", str(warning.message))
    assert f"{warning.filename}:{warning.lineno}" == line_of(attend, "softmax")


@pytest.mark.parametrize("name", ["cut", "_compile_backward", "make_program", "prepare"])
def test_a_fault_is_an_error_under_a_budget(monkeypatch, name):
    fail_after(monkeypatch, *next(stage for stage in STAGES if stage[1] == name))
    with pytest.raises(unmat.BudgetError, match="cannot be kept.*no luck"):
        agree(attend, *small(), using=unmat.compile(attend, budget="64MiB"))


@pytest.mark.parametrize(("owner", "name"), [(answer, "_read_steps"), (_binding.Call, "run")])
def test_a_fallback_fails_a_test(monkeypatch, owner, name):
    fail_after(monkeypatch, owner, name)
    with pytest.raises(unmat.FallbackWarning):
        unmat.compile(attend)(*small())


@pytest.mark.skipif("PYTHONWARNINGS" not in os.environ, reason="lit sets this")
def test_a_fallback_fails_a_script_that_lit_runs():
    script = "from unmat._torch.runtime.fallback import Fallback\n"
    script += "Fallback(False).warn(('f', 1), 'it', '')"
    outcome = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert outcome.returncode and "FallbackWarning" in outcome.stderr


def test_a_graph_that_is_broken_halfway_runs_as_written(monkeypatch):
    def spoil(module):
        (node,) = module.graph.find_nodes(op="call_method", target="softmax")
        node.target = "log_softmax"
        module.recompile()
        raise KeyError("no luck")

    monkeypatch.setattr(compile_graph, "remove_data_dependence", spoil)
    assert len(fallbacks_of(lambda: agree(attend, *small()))) == 1


def test_a_fault_after_tracing_again_for_a_mask(monkeypatch):
    def fn(x, y):
        scores = x @ y.T
        return scores[scores > 0].mean() / scores.max().item()

    fail_after(monkeypatch, answer, "_read_steps")
    assert len(fallbacks_of(lambda: agree(fn, *small()[:2], using=unmat.compile(fn)))) == 1
    assert not torch._dynamo.config.capture_scalar_outputs


def test_a_second_run_repeats_no_draw_and_no_change_of_an_input(monkeypatch):
    def fn(x, y, v):
        x.add_(torch.rand_like(x))
        return attend(x, y, v)

    def run(f):
        torch.manual_seed(1)
        args = small()
        return f(*args), args[0], torch.rand(3)

    fail_after(monkeypatch, region.CompiledRegion, "run")
    with pytest.warns(unmat.FallbackWarning):
        torch.testing.assert_close(run(unmat.compile(fn)), run(fn))


def test_a_lowering_that_fails_leaves_its_op_to_eager(monkeypatch):
    monkeypatch.setitem(LOWERINGS, "exp", lambda: None)
    (warning,) = fallbacks_of(lambda: agree(attend, *small()))
    assert "aten.exp is left to eager PyTorch" in str(warning.message)


def test_a_fault_under_distributed_data_parallel(monkeypatch):
    """Its optimiser splits the graph, and calls each part on fake tensors."""
    from torch._dynamo.backends.distributed import DDPOptimizer

    model = torch.nn.Sequential(torch.nn.Linear(8, 600), torch.nn.GELU(), torch.nn.Linear(600, 8))
    splitting = DDPOptimizer(1000, backend.backend, first_bucket_cap=1000)
    fail_after(monkeypatch, compilation, "cut")
    f = torch.compile(model, backend=splitting.compile_fn)
    x = torch.randn(300, 8)
    assert len(fallbacks_of(lambda: torch.testing.assert_close(f(x), model(x)))) > 1


def test_dynamo_may_skip_a_frame_but_hides_no_failure_of_unmat(monkeypatch):
    with monkeypatch.context() as patch:
        fail_after(patch, answer, "_read_steps", exc.SkipFrame())
        agree(attend, *small(), using=unmat.compile(attend))
    torch.compiler.reset()
    fail_after(monkeypatch, rewriting, "trace", UnsupportedOperatorException(torch.ops.aten.mm))
    assert len(fallbacks_of(lambda: agree(attend, *small(), using=unmat.compile(attend)))) == 1


@pytest.mark.parametrize("error", [MemoryError(), torch.OutOfMemoryError(), KeyboardInterrupt()])
def test_a_lack_of_memory_or_an_interrupt_is_no_fault(monkeypatch, error):
    fail_after(monkeypatch, _binding.Call, "run", error)
    with pytest.raises(type(error)):
        unmat.compile(attend)(*small())


def test_a_progress_function_s_exception_is_no_fault(monkeypatch):
    def cancel(*_):
        raise LookupError("enough")

    monkeypatch.setattr(_executors, "_TICK_SECONDS", 0.001)
    monkeypatch.setattr(_executors, "_QUIET_SECONDS", 0)
    with pytest.raises(LookupError, match="enough"):
        unmat.compile(attend, progress=cancel)(*xyv(8000, 8000))


def test_an_op_that_refuses_its_data_is_not_run_again():
    calls = []

    @torch.library.custom_op("unmat_test::refuse", mutates_args=())
    def refuse(t: torch.Tensor) -> torch.Tensor:
        calls.append(1)
        raise KeyError("bad data")

    refuse.register_fake(torch.empty_like)
    with pytest.raises(KeyError, match="bad data"):
        unmat.compile(lambda *args: refuse(attend(*args)))(*small())
    assert calls == [1]
