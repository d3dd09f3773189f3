"""Makes inputs and their float64 references. The only step of unmat's cells that needs PyTorch."""

import memory
import numpy as np
import torch
import variants
from catalog import Benchmark
from inputs import TOLERANCE, Inputs, distance
from peers_torch import step

SAMPLED_ROWS = 256
FIELD_TOLERANCE = 3e-4


def prepare(benchmark: Benchmark, inputs: Inputs) -> None:
    work = variants.make(benchmark.workload, benchmark.sizes)
    arguments = [argument.detach() for argument in work.args]
    wide = [a.double() if a.is_floating_point() else a for a in arguments]
    rows = None
    if benchmark.by_rows:
        rows = np.unique(np.linspace(0, len(wide[0]) - 1, SAMPLED_ROWS).astype(np.int64))
        wide[0] = wide[0][torch.from_numpy(rows)]
    arrays = [argument.numpy() for argument in arguments]
    wanted = [result.numpy() for result in step(work.reference or work.expert, wide, work.train)()]
    tolerances = None
    if benchmark.group == "field":
        # As in their tests. Some are ill-conditioned, and then eager's own error sets the bar.
        eager = step(work.plain, arguments, work.train)()
        errors = [distance(e.numpy(), w, True) for e, w in zip(eager, wanted, strict=True)]
        tolerances = [max(FIELD_TOLERANCE, 4 * error) for error in errors]
    elif benchmark.group == "specialists" and work.train:
        tolerances = [TOLERANCE] * len(wanted)  # Forces cancel, though no position is negative.
    inputs.write(benchmark, arrays, wanted, rows, tolerances)


def eager_bytes(case: str, n: int) -> int:
    work = variants.make("field_case", {"case": case, "n": n})
    return memory.with_growth(step(work.plain, list(work.args), work.train))[1]
