"""Each program of docs/examples/linalg gets the kernels of its twin in the dialect."""

import re

import stock

STAGES = (
    "--unmat-import --unmat-normalize --unmat-fold-broadcasts --unmat-eliminate-diagonals "
    "--unmat-expand-scatters --unmat-fold-broadcasts --unmat-reassociate --unmat-shift-sums "
    "--unmat-fold-scales --unmat-expand-phases --unmat-narrow-integers --unmat-stream"
)


def get_kernels(path):
    """The streams of @main, with every value but the arguments unnamed."""
    main = stock.call("unmat-opt", path, *STAGES.split()).split("func.func")[1]
    streams = re.findall(r"= unmat.stream.*?\n    \}", main, re.DOTALL)
    assert streams
    return re.sub(r"%(?!arg)\w+", "%", "\n".join(streams))


paths = sorted((stock.ROOT / "docs/examples/linalg").glob("*.mlir"))
assert len(paths) == 5
for path in paths:
    own, twin = get_kernels(path), get_kernels(path.parents[1] / path.name)
    assert own == twin, f"{path.name} has\n{own}\nbut its twin\n{twin}"
    assert "scf.forall" in stock.call("unmat-opt", path, "--unmat-to-linalg"), path.name
