"""The CUDA path of torch.compile, with CPU tensors standing in for those of a GPU."""

import contextlib
import ctypes
import os
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import unmat
from torch._subclasses.fake_tensor import FakeTensorMode
from unmat._torch import options
from unmat._torch.runtime import cuda, region

sys.path.insert(0, str(Path(__file__).parents[2] / "tools/gpu-check"))
import behaviour  # noqa: E402
import common  # noqa: E402
import workloads  # noqa: E402

CPU = torch.device("cpu")
#: unmat looks for the driver once, so the mock must be loaded before any test can ask for it.
MOCK = None
if Path(os.environ["MOCK_CUDA"]).exists() and torch.version.cuda is None:
    MOCK = ctypes.CDLL(os.environ["MOCK_CUDA"])
TASKS = dict(behaviour.list_tasks())
SQUARE = """!matrix = tensor<?x?xf32>
func.func @main(%x: !matrix) -> !matrix {
  %square = unmat.matmul %x, %x : (!matrix, !matrix) -> !matrix
  return %square : !matrix
}"""


@pytest.fixture(autouse=True)
def emulated(monkeypatch):
    torch.compiler.reset()
    monkeypatch.setattr(options, "emulate_cuda", True)
    monkeypatch.setattr(options, "take_everything", True)


def scaled_sums(x):
    return (x * 2).sum(1)


def messages_of(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    return [str(w.message) for w in caught if str(w.message).startswith("unmat")]


def check_sums():
    x = torch.arange(12.0).view(3, 4)
    assert unmat.compile(scaled_sums)(x).equal(scaled_sums(x))


def test_the_first_use_says_so_once():
    (notice,) = messages_of(check_sums)
    assert "has not run on hardware" in notice
    torch.compiler.reset()
    assert messages_of(check_sums) == []


@pytest.mark.parametrize("name", ["takes_a_misaligned_view", "raises_a_bad_index_at_the_next_call"])
def test_behaviour(name):
    TASKS[f"behaviour/{name}"](CPU)


def test_a_scalar_of_another_device_is_passed_by_value(monkeypatch):
    messages_of(check_sums)
    monkeypatch.setattr(cuda._gpus[CPU], "torch_device", torch.device("cpu", 0))
    filled = []
    fill = torch.Tensor.new_full
    monkeypatch.setattr(
        torch.Tensor, "new_full", lambda *a, **k: filled.append(a[2]) or fill(*a, **k)
    )
    assert unmat.compile(lambda s: torch.arange(3) * s)(torch.tensor(1.5)).tolist() == [0, 1.5, 3]
    assert filled == [1.5]


def test_cuda_tensors_get_the_plan_for_a_gpu():
    with FakeTensorMode():
        a, b = (torch.empty(shape, device="cuda:0") for shape in ((9000, 5), (5, 9000)))
        scale = torch.empty(())
    text = str(unmat.explain(lambda a, b, s: (a @ b / (s * s)).exp().sum(1), a, b, scale))
    assert "Forward: 1 region" in text and " sm_" in text and "streamed in tiles" in text


def count_regions(function, device):
    with FakeTensorMode():
        x = torch.empty(1 << 20, device=device)
        positions = torch.empty(1 << 20, dtype=torch.int64, device=device)
    return str(unmat.explain(function, x, positions)).count("Plan of @main")


@pytest.mark.parametrize(
    "function",
    [
        lambda x, _: x.cumsum(0).max(),
        lambda x, _: (x * x).topk(100).values,
        lambda x, positions: x.new_zeros(1000).index_add(0, positions, x * x),
    ],
    ids=["scan", "top-k", "scatter"],
)
def test_a_long_op_with_one_row_is_taken_on_a_gpu(monkeypatch, function):
    monkeypatch.setattr(options, "take_everything", False)
    assert count_regions(function, "cuda:0") == 1


def test_a_scatter_that_multiplies_stays_in_eager_on_a_gpu(monkeypatch):
    def function(x, positions):
        return x.new_ones(1000).scatter_reduce(0, positions, x * x, "prod")

    monkeypatch.setattr(options, "take_everything", False)
    assert [count_regions(function, device) for device in ("cpu", "cuda:0")] == [1, 0]


def test_a_top_k_of_a_large_value_is_streamed_on_a_gpu(monkeypatch):
    monkeypatch.setattr(options, "take_everything", False)
    assert count_regions(lambda x, _: (x.unsqueeze(1) - x).abs().topk(3).values, "cuda:0") == 1


def test_a_workload_and_its_gradients():
    workloads.check_workload("gaussian_matvec", CPU)


def test_a_failed_self_test_leaves_the_work_to_pytorch(monkeypatch):
    monkeypatch.setattr(cuda, "_gpus", {})
    # Kernels that write nothing.
    monkeypatch.setattr(cuda.Gpu, "enqueue", lambda *_: None)
    _, fallback = messages_of(check_sums)
    assert "left to eager PyTorch" in fallback and "its self-test gives wrong values" in fallback
    with pytest.raises(RuntimeWarning), common.counted_regions():
        torch.compiler.reset()
        check_sums()


def test_the_self_test_covers_cublas():
    def spoil_the_product(call, addresses):
        assert call.uses_cublas
        gpu.enqueue(call, addresses)
        ctypes.c_float.from_address(addresses[-1]).value *= 1.001

    gpu = cuda._Emulator(CPU)
    with pytest.raises(unmat.Error, match="wrong values for a large plain product"):
        cuda.run_self_test(gpu.device, CPU, spoil_the_product)


def use_driver(monkeypatch):
    """Opens the driver for CPU tensors, as if PyTorch had been built for CUDA."""
    monkeypatch.setattr(cuda, "_gpus", {})
    monkeypatch.setattr(cuda, "_Emulator", cuda.Gpu)
    monkeypatch.setattr(cuda.Gpu, "_open", lambda gpu: cuda.Device(0, os.environ["MOCK_CUDA"]))
    monkeypatch.setattr(torch.cuda, "device", lambda _: contextlib.nullcontext())
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: SimpleNamespace(cuda_stream=77))


def test_a_pytorch_without_cuda_falls_back(monkeypatch):
    monkeypatch.setattr(cuda, "_gpus", {})
    monkeypatch.setattr(cuda, "_Emulator", cuda.Gpu)
    monkeypatch.setattr(torch.version, "cuda", None)
    assert "this build of PyTorch is not for NVIDIA GPUs" in messages_of(check_sums)[1]


@pytest.mark.skipif(MOCK is None, reason="it needs the CUDA headers, and a CPU build of PyTorch")
def test_the_driver_gets_the_current_stream_and_is_never_waited_for(monkeypatch, tmp_path):
    use_driver(monkeypatch)
    monkeypatch.setattr(cuda, "run_self_test", lambda *_: None)
    # The mock ends the process if it is waited for, or set up carelessly, during a capture.
    for name, value in {"HOST_MEMORY": 1, "CAPTURING": 1, "LOG": tmp_path / "log"}.items():
        monkeypatch.setenv(f"MOCK_CUDA_{name}", str(value))
    x = torch.arange(12.0).view(3, 4)
    with pytest.warns(RuntimeWarning, match="has not run on hardware"):
        got = unmat.compile(scaled_sums)(x)
    assert (tmp_path / "log").exists()
    got.fill_(-1)
    MOCK.cuCtxSynchronize()
    assert got.equal(scaled_sums(x))
    assert (tmp_path / "log").read_text().splitlines()[1:] == ["launch 1 on 77"]


@pytest.mark.skipif(MOCK is None, reason="it needs the CUDA headers, and a CPU build of PyTorch")
def test_only_a_plain_product_asks_for_pytorch_s_cublas(monkeypatch, tmp_path):
    use_driver(monkeypatch)
    monkeypatch.setattr(cuda, "run_self_test", lambda *_: None)
    monkeypatch.setattr(cuda, "warn", lambda *_: None)
    for name, value in {"HOST_MEMORY": 1, "CAPTURING": 1, "LOG": tmp_path / "log"}.items():
        monkeypatch.setenv(f"MOCK_CUDA_{name}", str(value))
    handle, requests = ctypes.c_void_p(), []
    MOCK.cublasCreate_v2(ctypes.byref(handle))

    def get_handle():
        """As from PyTorch 2.15 on, the handle has no workspace."""
        requests.append(MOCK.cublasSetStream_v2(handle, ctypes.c_void_p(77)))
        return handle.value

    monkeypatch.setattr(torch.cuda, "current_blas_handle", get_handle)
    monkeypatch.setattr(cuda, "_load_cublas", lambda: MOCK)
    x = torch.randint(-4, 5, (256, 256)).float()
    sums = unmat.compile(scaled_sums)(x)
    assert requests == []
    # A product that is worth a call of cuBLAS at its own size would take the mock too long.
    square = unmat._binding.Program(SQUARE, device=cuda._gpus[CPU].device)
    monkeypatch.setattr(region, "make_program", lambda *_: square)
    product = unmat.compile(lambda x: x @ x)(x)
    MOCK.cuCtxSynchronize()
    assert sums.equal(scaled_sums(x)) and product.equal(x @ x)

    # The workspace is freed, so the handle must not keep it for its next user.
    call = square.prepare(((256, 256),))
    call.enqueue([x.data_ptr(), product.data_ptr()], 0, 77, handle.value)
    products = [line for line in (tmp_path / "log").read_text().splitlines() if "gemm" in line]
    assert [line.endswith("in a workspace") for line in products] == [True, False]

    # Without a handle, each stream gets one. The mock ends the process if two share it.
    for stream in (77, 78, 77):
        call.enqueue([x.data_ptr(), product.data_ptr()], 0, stream, 0)
    MOCK.cuCtxSynchronize()
    assert product.equal(x @ x)


def region_of(*values):
    nodes = [torch.fx.Graph().placeholder("x") for _ in values]
    for node, value in zip(nodes, values, strict=True):
        node.meta["val"] = value
    return SimpleNamespace(outputs=nodes[-1:]), nodes[:-1]


def test_a_region_runs_on_one_device():
    with FakeTensorMode():
        first, second = (torch.empty(3, device=f"cuda:{n}") for n in range(2))
        scalar, vector = torch.empty(()), torch.empty(3)
    assert cuda.device_of(*region_of(second, scalar, second)) == second.device
    for other in (first, vector):
        with pytest.raises(cuda.UnsupportedError, match=f"tensors on {other.device} and cuda:1"):
            cuda.device_of(*region_of(other, second))
