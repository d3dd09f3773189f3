# RUN: %pytest %s
"""How calls share a process: signals, forks, memory, the float mode and PyTorch's threads."""

import re
import sys
import textwrap

from commands import EXP_MATMUL, call

PRELUDE = f"""
import ctypes, os, signal, sys, threading, time
import numpy as np
import unmat

PATH = {str(EXP_MATMUL)!r}

def make(rows, columns):
    shapes = [(rows, 5), (5, columns), (columns, 2)]
    return [np.random.default_rng(0).random(shape, dtype="f4") for shape in shapes]

def is_right(result, a, b, c):
    return np.allclose(result, np.exp(a @ b) @ c, rtol=1e-5)

# Hours of work, so a test that uses them ends only if the run is cancelled. The large
# element rules out a series.
def make_endless():
    shapes = [(1 << 22, 5), (5, 1 << 23), (1 << 23, 2)]
    a, b, c = (np.zeros(shape, "f4") for shape in shapes)
    a[0, 0] = b[0, 0] = 100
    return a, b, c
"""


def run(script):
    """Returns the script's standard error."""
    outcome = call(sys.executable, "-c", PRELUDE + textwrap.dedent(script))
    assert outcome.returncode == 0, outcome.stderr.decode()
    return outcome.stderr.decode()


def test_load_needs_no_torch():
    run("""
        sys.modules["torch"] = None
        assert is_right(unmat.load(PATH)(*make(20, 30)), *make(20, 30))
        try:
            unmat.compile
        except ImportError as error:
            assert "needs PyTorch" in str(error)
        else:
            raise AssertionError
    """)


def test_progress_and_ctrl_c():
    drawn = run("""
        class InterruptOnProgress:
            def write(self, text):
                sys.__stderr__.write(text)
                if "step" in text:
                    os.kill(os.getpid(), signal.SIGINT)
            def flush(self):
                pass

        signal.signal(signal.SIGINT, signal.default_int_handler)
        function = unmat.load(PATH, threads=1, progress=True)
        sys.stderr = InterruptOnProgress()
        try:
            function(*make_endless())
        except KeyboardInterrupt:
            sys.stderr = sys.__stderr__
        else:
            raise AssertionError
        assert is_right(function(*make(20, 30)), *make(20, 30))
    """)
    assert re.search(r"\runmat: step \d+ \[", drawn) and drawn.endswith(" \r")


def test_only_a_handler_that_raises_cancels():
    run("""
        seen = []
        def report(step, fraction):
            seen.append((step, fraction))
            signal.raise_signal(signal.SIGUSR1)
        def handle(*_):
            if len(seen) == 3:
                raise TimeoutError

        signal.signal(signal.SIGUSR1, handle)
        try:
            unmat.load(PATH, threads=1, progress=report)(*make_endless())
        except TimeoutError:
            pass
        assert len(seen) == 3 and seen == sorted(seen) and 0 <= seen[-1][1] < 1
    """)


def test_fork_while_another_thread_compiles_and_runs():
    run("""
        function, inputs, stop = unmat.load(PATH, threads=3), make(2000, 300), threading.Event()
        function(*inputs)
        def churn():
            while not stop.is_set():
                unmat.load(PATH, threads=3)(*inputs)
        thread = threading.Thread(target=churn)
        thread.start()
        statuses = []
        for rows in (30, 2000, 3):
            if os.fork() == 0:
                signal.alarm(120)
                others = make(rows, 300)
                os._exit(not is_right(function(*others), *others))
            statuses.append(os.wait()[1])
        stop.set()
        assert statuses == [0, 0, 0]
    """)


def test_large_workspace_is_given_back():
    run('''
        def measure():
            with open("/proc/self/statm") as file:
                return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")

        stored = unmat.load("""
        func.func @main(%n: index) -> tensor<i64> {
          %all = unmat.stream tiles [1024] lanes 0 -> tensor<?xi64> {
            %ones = unmat.map (i: %n) -> [i] : () -> tensor<?xi64> {
              %one = arith.constant 1 : i64
              unmat.yield %one : i64
            }
            unmat.yield %ones : tensor<?xi64>
          }
          %r = unmat.reduce sum %all : (tensor<?xi64>) -> tensor<i64>
          return %r : tensor<i64>
        }""")
        assert stored(1 << 10) == 1 << 10
        assert stored._program.prepare((1 << 24,)).workspace_bytes() >= 128 << 20
        before = measure()
        assert stored(1 << 24) == 1 << 24
        assert measure() - before < 32 << 20
    ''')


def test_beside_torch():
    run('''
        import torch
        from unmat import _binding, _executors

        # Any DLPack array, with its lazy sign.
        identity = unmat.load("""func.func @main(%x: tensor<?xbf16>, %y: tensor<?xf32>)
            -> (tensor<?xbf16>, tensor<?xf32>) { return %x, %y : tensor<?xbf16>, tensor<?xf32> }""")
        halves = torch.arange(40, dtype=torch.bfloat16)[::2]
        same, negated = identity(halves, torch.tensor([1j, 2j]).conj().imag)
        assert same.view("i2").tolist() == halves.view(torch.int16).tolist()
        assert negated.tolist() == [-1, -2]

        torch.set_num_threads(3)
        tiny = torch.full((1 << 20,), 1e-39)
        assert (tiny * 2).all()
        double = _binding.Program("""func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
            %r = arith.addf %x, %x : tensor<?xf32>
            return %r : tensor<?xf32> }""").prepare((tiny.shape,))
        def run_double():
            result = torch.empty_like(tiny)
            double.run([tiny.data_ptr(), result.data_ptr()], 3, beside_torch=True)
            return result.numpy().view("i4")

        # Its OpenMP is found.
        assert _executors._find_openmp()
        assert run_double().all() and run_double().all()

        # They compute in the caller's mode, and keep their own.
        torch.set_flush_denormal(True)
        assert not any(run_double().any() for _ in range(3))
        assert torch.tensor(1e-39).mul(2).view(torch.int32) == 0
        torch.set_flush_denormal(False)
        assert (tiny * 2).all() and run_double().all()

        # GNU OpenMP would hang here.
        if os.fork() == 0:
            signal.alarm(120)
            os._exit(not run_double().all())
        assert os.wait()[1] == 0
    ''')
