"""Check the field cases under a torch.compile backend, one process a case.

    python check.py [--backend unmat] [--cases field.py] [CASE...]

A case holds when its values and gradients match eager float64 at three sizes, and when it runs
at its large size, where plain PyTorch needs gigabytes, within 256 MB plus three times the bytes
of its inputs and results.
"""

import argparse
import ctypes
import resource
import runpy
import subprocess
import sys
import time
import warnings
from pathlib import Path

import torch
import unmat

TOLERANCE = 3e-4  # relative to the largest entry of each result
MB = 2**20


def step(fn, args, grad):
    """The results of fn, then its gradients under fixed cotangents."""
    args = [a.detach().requires_grad_(grad and a.is_floating_point()) for a in args]
    results = fn(*args)
    results = list(results) if isinstance(results, tuple) else [results]
    live = [r for r in results if r.requires_grad]
    if live:
        rng = torch.Generator().manual_seed(1)
        cotangents = [(torch.rand(r.shape, generator=rng) + 0.5).to(r) for r in live]
        leaves = [a for a in args if a.requires_grad]
        results += torch.autograd.grad(live, leaves, cotangents, materialize_grads=True)
    return [r.detach() for r in results]


def widen(tensor):
    if tensor.is_complex():
        return tensor.cdouble()
    return tensor.double() if tensor.is_floating_point() else tensor


def distance(got, want):
    """Worst relative error; for indices, the share that differ."""
    if not (want.is_floating_point() or want.is_complex()):
        return (got != want).double().mean().item()
    error = torch.where(widen(got) == want, 0, (widen(got) - want).abs()).nan_to_num(torch.inf)
    return (error.max() / want.abs().nan_to_num(0, 0).max().clamp_min(1e-30)).item()


def check_values(case, size, backend):
    torch.manual_seed(size)
    torch.compiler.reset()
    fn, args = case.make(size)
    got = step(torch.compile(fn, backend=backend), args, case.grad)
    plain = step(fn, args, case.grad)
    exact = step(fn, [widen(a) for a in args], case.grad)
    for index, (g, p, e) in enumerate(zip(got, plain, exact, strict=True)):
        if (g.shape, g.dtype) != (p.shape, p.dtype):
            sys.exit(f"n={size}, result {index}: {g.dtype} {g.shape}, not {p.dtype} {p.shape}")
        if distance(g, e) > max(TOLERANCE, 4 * distance(p, e)):
            sys.exit(f"n={size}, result {index}: error {distance(g, e):.1e}")


def status_bytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return int(next(x for x in lines if x.startswith(field)).split()[1]) * 1024


def check_memory(case, backend):
    torch.compiler.reset()
    fn, args = case.make(case.large)
    compiled = torch.compile(fn, backend=backend)
    cap = status_bytes("VmData") + 3072 * MB
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    own = sum(t.nbytes for t in (*args, *step(compiled, args, case.grad)))

    ctypes.CDLL("libc.so.6").malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, start = status_bytes("VmRSS"), time.perf_counter()
    step(compiled, args, case.grad)
    seconds, extra = time.perf_counter() - start, status_bytes("VmHWM") - before
    report = f"n={case.large}: {extra / MB:.0f} MB, {seconds:.2f} s"
    if extra > 256 * MB + 3 * own:
        sys.exit(f"{report}: too much memory")
    print(report)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="unmat")
    parser.add_argument("--cases", default=str(Path(__file__).with_name("field.py")))
    parser.add_argument("--here", action="store_true", help="run in this process")
    parser.add_argument("--values-only", action="store_true", help="also runs in this process")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("error", unmat.FallbackWarning)
    cases = runpy.run_path(options.cases)["CASES"]
    names = options.names or list(cases)
    if options.here or options.values_only:
        for case in (cases[name] for name in names):
            for size in (37, 203, max(case.large // 8, 16) | 1):
                check_values(case, size, options.backend)
            if not options.values_only:
                check_memory(case, options.backend)
        return

    failing = []
    for name in names:
        flags = ["--here", "--backend", options.backend, "--cases", options.cases]
        done = subprocess.run(
            [sys.executable, __file__, *flags, name], capture_output=True, text=True
        )
        output = (done.stderr if done.returncode else done.stdout).strip().splitlines()
        verdict = "FAILS" if done.returncode else "holds"
        print(f"{name:32}{verdict}  {output[-1][:140] if output else done.returncode}", flush=True)
        if done.returncode:
            failing.append(name)
    print(
        f"{len(names) - len(failing)} of {len(names)} hold; failing: {', '.join(failing) or 'none'}"
    )
    sys.exit(bool(failing))


if __name__ == "__main__":
    main()
