"""What a benchmark is, and those that are MLIR programs. It imports no framework."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from string import Template

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
FULL_ROWS = 1024**2
COLUMNS = 256**2
FIELD_CASES = [
    ROOT / f"tools/torch-cases/{name}.py" for name in ("field", "rows_and_sizes", "looped")
]


@dataclass(frozen=True)
class Benchmark:
    name: str
    group: str
    workload: str  # a name in core.WORKLOADS, called with `sizes`
    program: str | None  # the same in MLIR, from the project's root; `sizes` fill a template
    peers: tuple[str, ...] = ()
    on_request: tuple[str, ...] = ("eager", "compiled")  # these run only if --engine names them
    sizes: dict[str, int | str] = field(default_factory=dict)
    entry: str = "main"
    pairs: int = 0  # elements of the streamed intermediate
    flops: int = 0
    by_rows: bool = False  # a row of the result needs only that row of the first input
    series: str = ""  # consecutive benchmarks of one series share a process for each engine
    point: int = 0  # the place in a sweep, or the size of a field case

    @property
    def path(self) -> str:
        return f"{self.group}/{self.name}"

    def program_text(self) -> str:
        assert self.program
        text = (ROOT / self.program).read_text()
        if not self.program.endswith(".in"):
            return text
        middle = (HERE / "programs" / f"middle_{self.sizes['middle']}.mlir.in").read_text()
        return Template(text).substitute(self.sizes, pointwise=middle.rstrip())


def program_of(name: str) -> str:
    """The founding programs are the manual's examples."""
    example = f"docs/examples/{name}.mlir"
    founding = ("exp_matmul", "diag_scale", "bilinear", "tiled_weights", "repeated_encoding")
    return example if name in founding else f"tools/bench/programs/{name}.mlir"


def named(name: str, group: str, *peers: str) -> Benchmark:
    return Benchmark(name, group, name, program_of(name), peers)


def founding(full_rows: int) -> list[Benchmark]:
    base = named("exp_matmul", "founding", "handwritten", "expert", "keops")
    small = replace(base, pairs=16384 * COLUMNS, by_rows=True)
    full = replace(
        small,
        name="exp_matmul_full",
        peers=("handwritten",),
        on_request=(),
        sizes={"rows": full_rows},
        pairs=full_rows * COLUMNS,
    )
    return [full, small]


def skinny(
    name: str,
    rows: int = 16384,
    inner: int = 5,
    columns: int = COLUMNS,
    outputs: int = 2,
    middle: str = "exp",
) -> Benchmark:
    return Benchmark(
        name,
        "variants",
        "skinny",
        "tools/bench/programs/skinny.mlir.in",
        on_request=("expert",),
        sizes={
            "rows": rows,
            "inner": inner,
            "columns": columns,
            "outputs": outputs,
            "middle": middle,
        },
        pairs=rows * columns,
        by_rows=True,
    )


def variants() -> list[Benchmark]:
    three = named("three_products", "variants")
    return [
        *(skinny(f"inner_{size}", inner=size) for size in range(1, 17)),
        *(skinny(f"outputs_{size}", outputs=size) for size in range(1, 9)),
        skinny("primes", rows=16381, inner=7, columns=65521, outputs=3),
        *(skinny(f"rows_{rows}", rows=rows, columns=2**21) for rows in (1, 3, 16)),
        skinny("tanh", middle="tanh"),
        skinny("pointwise_chain", middle="chain"),
        replace(three, on_request=("expert",), pairs=16384 * COLUMNS, by_rows=True),
    ]


def algebra() -> list[Benchmark]:
    names = ["diag_scale", "bilinear", "chain", "tiled_weights", "repeated_encoding"]
    entries = {"tiny_bmm": "main", "left_broadcast": "from_left", "shared_keys": "shared_keys"}
    broadcasts = "docs/examples/broadcast_matmul.mlir"
    return [named(name, "algebra", "expert") for name in names] + [
        Benchmark(name, "algebra", name, broadcasts, ("expert",), entry=entry)
        for name, entry in entries.items()
    ]


def product(name: str, form: str, rows: int, inner: int, columns: int) -> Benchmark:
    return replace(
        named("matmul", "products", "eager", "onednn", "xla", "numpy"),
        name=name,
        workload=form,
        entry="main" if form == "matmul" else form,
        sizes={"rows": rows, "inner": inner, "columns": columns},
        flops=2 * rows * inner * columns,
        by_rows=form != "matmul_tn",
    )


def products() -> list[Benchmark]:
    """Squares, and a transformer's layer from 768 to 3,072 features."""
    return [
        *(product(f"matmul_{n}", "matmul", n, n, n) for n in (256, 512, 1024, 2048, 4096)),
        product("layer_forward", "matmul_nt", 2048, 768, 3072),
        product("layer_input_gradient", "matmul", 2048, 3072, 768),
        product("layer_weight_gradient", "matmul_tn", 3072, 2048, 768),
        product("layer_128_tokens", "matmul_nt", 128, 768, 3072),
        product("layer_16_tokens", "matmul_nt", 16, 768, 3072),
    ]


def ten_times(base: Benchmark) -> Benchmark:
    """The peers would take minutes, or more memory than there is."""
    name = f"{base.name}_x10"
    return replace(base, name=name, workload=name, peers=(), on_request=())


def reductions() -> list[Benchmark]:
    result = []
    for name, pairs, growth in [
        ("gaussian_matvec", 16000**2, 100),
        ("sinkhorn_step", 16000**2, 100),
        ("nearest_centroid", 50000 * 1000, 10),
    ]:
        base = named(name, "reductions", "keops", "inductor", "xla")
        base = replace(base, on_request=("eager", "expert", "compiled"), pairs=pairs, by_rows=True)
        result += [base, replace(ten_times(base), pairs=pairs * growth)]
    return result


def attention() -> list[Benchmark]:
    def scoring(base: Benchmark, pairs: int) -> Benchmark:
        return replace(base, pairs=pairs, flops=pairs * 4 * 64)

    base = named("attention", "softmax", "expert")
    return [
        scoring(base, 8 * 4096**2),
        scoring(named("causal_attention", "softmax", "expert"), 8 * 4096 * 4097 // 2),
        scoring(ten_times(base), 40960**2),
    ]


def mlir_benchmarks(full_rows: int = FULL_ROWS) -> list[Benchmark]:
    groups = [variants(), algebra(), products(), reductions(), attention()]
    return founding(full_rows) + [benchmark for group in groups for benchmark in group]
