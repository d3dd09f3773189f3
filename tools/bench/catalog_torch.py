"""The benchmarks that unmat runs through `torch.compile`. It imports no framework."""

import re
from collections.abc import Iterator
from dataclasses import replace

from catalog import COLUMNS, FIELD_CASES, FULL_ROWS, Benchmark

#: The multiply-adds of an exponential: the least polynomial that is accurate in float32.
EXP = 5
#: Of each core workload: its rows, a few rows, and the multiply-adds of its cheapest form for
#: each row and in addition. Attention and the loss count their products alone.
CORE = {
    "exp_matmul": (16384, 4, COLUMNS * (5 + EXP + 2), 0),
    # The backward pass has the exponentials again, a multiplication and four more products.
    "exp_matmul_train": (8192, 4, COLUMNS * (2 * (5 + EXP) + 2 + 1 + (2 + 2 + 5 + 5)), 0),
    "diag_scale": (128, 1, 16 * 512 * (512 + 128), 0),
    "diag_scale_train": (128, 1, 3 * 16 * 512 * (512 + 128), 0),
    "tiny_bmm": (1000, 4, 10 * 3 * 4 * 5, 0),
    "left_broadcast": (100, 4, 100**3, 0),
    "shared_keys": (8, 1, 32 * 4 * 4096 * 128, 0),
    "bilinear": (5000, 4, 768 * 769, 0),
    "chain": (4096, 4, 64 * 8, 4096 * (4096 + 64) * 8),
    "tiled_weights": (16384, 4, 7 * 512, 0),
    "repeated_encoding": (2048, 4, 32 * 128 * (16 + 4), 32 * 4096 * 128),
    "gaussian_matvec": (16000, 4, 16000 * (3 + EXP + 1), 0),
    "nearest_centroid": (50000, 4, 1000 * 16, 0),
    "sinkhorn_step": (16000, 4, 16000 * (3 + EXP), 0),
    "attention": (4096, 4, 2 * 8 * 4096 * 64, 0),
    "attention_train": (4096, 4, 7 * 8 * 4096 * 64, 0),
    "linear_cross_entropy_train": (4096, 4, 3 * 32768 * 256, 0),
}
#: Reductions over pairs of short vectors, which is what KeOps is for.
PAIRWISE = ("exp_matmul", "gaussian_matvec", "nearest_centroid", "sinkhorn_step")
#: Those that end in dense products.
DENSE = (
    "diag_scale",
    "diag_scale_train",
    "left_broadcast",
    "shared_keys",
    "bilinear",
    "attention",
    "attention_train",
    "linear_cross_entropy_train",
)
ALTERNATIVES = ("expert", "eager", "inductor", "xla", "keops")

#: The title and the axis of each sweep.
SWEEPS = {
    "dimension": ("Gaussian kernel", "dimension"),
    "outputs": ("Gaussian kernel", "output columns"),
    "top_k": ("Nearest neighbours", "k"),
    "points": ("Gaussian kernel", "points on each side"),
    "tokens": ("Attention", "tokens"),
    "rows": ("exp(A @ B) @ C", "rows"),
}

#: Of each program in specialists.py: its points or tokens, and its specialist.
SPECIALISTS = {
    "neighbours_3d": (200_000, "SciPy's KDTree"),
    "neighbour_counts": (200_000, "SciPy's KDTree"),
    "chamfer_train": (100_000, "SciPy's KDTree"),
    "hausdorff": (200_000, "SciPy's early break"),
    "cutoff_potential_train": (44**3, "a neighbour list"),
    "narrow_density": (150_000, "a neighbour list"),
    "area_under_curve": (200_000, "sorting"),
    "cox_likelihood_train": (100_000, "sorting"),
    "packed_documents_train": (16384, "a fused call for each document"),
    "dense_retrieval": (200_000, "FAISS"),
}
#: The rest of that group, which its summary leaves out.
BESIDE_SPECIALISTS = {
    "rank_correlation": (150_000, "SciPy's merge sort"),
    "window_mask": (8192, "FlexAttention"),
    "document_mask": (8192, "FlexAttention"),
    "padding_mask": (8192, "FlexAttention"),
    "uniform_neighbours_100k": (10**5, "SciPy's KDTree"),
    "uniform_neighbours_1m": (10**6, "SciPy's KDTree"),
    "uniform_neighbours_10m": (10**7, "SciPy's KDTree"),
}

#: The widths of the Gaussian kernels of the group `series`, as shares of the data's.
WIDTHS = ("0.001", "0.003", "0.01", "0.03", "0.05", "0.1", "0.3", "1")
#: A visit to every pair of those takes a minute, so it is timed on one in so many of the rows.
DIRECT_STRIDE = 32


def core(few_rows: bool) -> Iterator[Benchmark]:
    for name, (usual, few, each, fixed) in CORE.items():
        rows = few if few_rows else usual
        has_keops = name.removesuffix("_train") in PAIRWISE
        yield Benchmark(
            name,
            "core",
            name,
            None,
            peers=tuple(peer for peer in ALTERNATIVES if peer != "keops" or has_keops)
            + ("direct",) * has_keops,
            on_request=("one_thread",),
            sizes={"rows": rows},
            flops=2 * (rows * each + fixed),
            by_rows=name in PAIRWISE,
        )


def point(series: str, place: int, workload: str, runs: dict[str, bool], **sizes: int) -> Benchmark:
    """`runs` says which peers run by default. The others take long to compile or to run here."""
    return Benchmark(
        f"{series}_{place}",
        "sweeps",
        workload,
        None,
        peers=("expert", *(peer for peer, default in runs.items() if default)),
        on_request=tuple(runs),
        sizes=dict(sizes),
        by_rows=workload in ("gaussian_kernel", "exp_matmul"),
        series=series,
        point=place,
    )


def shape_sweeps(rows: int, columns: int) -> Iterator[Benchmark]:
    """KeOps and Inductor compile for seconds at each of these points, so they take a few."""
    sides = {"rows": rows, "columns": columns}
    for n in (1, 2, 3, 5, 8, 13, 16, 31, 64, 127, 256, 509, 1024):
        runs = {
            "eager": n <= 3,
            "inductor": n in (1, 3, 16),
            "xla": n <= 16,
            "keops": n in (1, 3, 8),
        }
        yield point("dimension", n, "gaussian_kernel", runs, **sides, dimension=n)
    for n in (1, 2, 3, 4, 7, 8, 16, 31, 64, 127, 256):
        runs = {"eager": False, "inductor": n in (2, 64), "xla": True, "keops": n in (1, 2, 8)}
        yield point("outputs", n, "gaussian_kernel", runs, **sides, outputs=n)
    for n in (1, 2, 3, 5, 8, 16, 31, 64, 128):
        runs = {"eager": False, "inductor": n in (1, 16), "xla": True, "keops": n in (1, 8, 31)}
        yield point("top_k", n, "nearest_neighbours", runs, **sides, k=n)


def size_sweeps() -> Iterator[Benchmark]:
    """The last point of each has ten times the usual work."""
    for n in (2, 7, 16, 61, 256, 1021, 4096, 16000, 50599):
        runs = {"eager": n <= 1021, "inductor": n in (61, 1021), "xla": n <= 4096, "keops": True}
        yield point("points", n, "gaussian_kernel", runs, rows=n, columns=n)
    for n in (2, 7, 16, 61, 256, 1021, 4096, 12953):
        runs = {"eager": n <= 1021, "inductor": False, "xla": n <= 1021}
        yield point("tokens", n, "attention", runs, rows=n, columns=n)
    for n in (1, 7, 64, 1021, 16384, 163840):
        runs = {"eager": n <= 64, "inductor": False, "xla": n <= 1021, "keops": True}
        yield point("rows", n, "exp_matmul", runs, rows=n)


def sweeps(small: bool) -> list[Benchmark]:
    if not small:
        return [*shape_sweeps(1024, 4096), *size_sweeps()]
    return [*shape_sweeps(16, 256), *(b for b in size_sweeps() if b.point < 100)]


def heads(small: bool) -> Iterator[Benchmark]:
    tokens = 64 if small else 4096
    for head in (32, 64, 128, 256):
        for mask, pairs in (("full", tokens**2), ("causal", tokens * (tokens + 1) // 2)):
            yield Benchmark(
                f"{mask}_{head}",
                "heads",
                "fused_attention",
                None,
                peers=("expert",),
                on_request=(),
                sizes={"tokens": tokens, "head": head, "mask": mask},
                flops=4 * 512 * pairs,
                series="heads",
            )


def field() -> Iterator[Benchmark]:
    """Each starts at the case's own large size, until `field_sizes` fits it to the memory."""
    text = "".join(path.read_text() for path in FIELD_CASES)
    for large, name in re.findall(r"^@case\(large=([\d_]+).*\ndef (\w+)", text, re.M):
        peers = "eager", "inductor"
        yield Benchmark(
            name, "field", "field_case", None, peers, (), series="field", point=int(large)
        )


def specialists(small: bool) -> Iterator[Benchmark]:
    for name, (usual, _) in (SPECIALISTS | BESIDE_SPECIALISTS).items():
        n = 8**3 if small else usual
        is_uniform = name.startswith("uniform_neighbours")
        yield Benchmark(
            name,
            "specialists",
            "uniform_neighbours" if is_uniform else name,
            None,
            peers=("expert",) if n < 10**7 else (),  # There the tree would take minutes in all.
            on_request=("expert",),
            sizes={"n": n},
            by_rows=is_uniform,
            series="specialists",
            point=n,
        )


def series(small: bool) -> Iterator[Benchmark]:
    def make(name: str, workload: str, n: int, *peers: str, **sizes: int | str) -> Benchmark:
        n = n // 1000 if small else n
        by_rows = not name.endswith("_train")
        sizes |= {"n": n}
        return Benchmark(
            name,
            "series",
            workload,
            None,
            peers,
            (),
            sizes,
            by_rows=by_rows,
            series="series",
            point=n,
        )

    for name in ("founding", "founding_train"):
        yield make(name, name, FULL_ROWS, "direct")
    for name in ("soft_minimum", "tiny_head", "fourier_sum"):
        yield make(name, name, 100_000, "direct")
    for inner in (5, 16):
        yield make(f"wide_data_{inner}", "wide_data", 50_000, "direct", inner=inner)
    n = 10**6
    for dimension in (2, 3):
        name = f"gaussian_{dimension}d"
        sizes = {"columns": n // 1000 if small else n, "dimension": dimension}
        rows = n // DIRECT_STRIDE
        yield make(f"{name}_slice", "gaussian_sum", rows, "direct", **sizes, width="0.1")
        for width in WIDTHS:
            yield make(f"{name}_{width}", "gaussian_sum", n, **sizes, width=width)


def torch_benchmarks(small: bool = False) -> list[Benchmark]:
    base = list(core(small))
    training = [
        replace(b, group="training", peers=("expert",), on_request=b.peers)
        for b in base
        if b.name.endswith("_train")
    ]
    dense = [replace(b, group="dense") for b in base if b.name in DENSE]
    scaling = [replace(b, group="scaling", peers=("one_thread",), series="scaling") for b in base]
    others = [*sweeps(small), *heads(small), *field(), *specialists(small), *series(small)]
    return [*base, *training, *dense, *scaling, *others]
