"""Compares the importer with eager on PyTorch's own operator samples (OpInfo).

Each sample runs in eager, forward and backward, and every ATen call on the way that unmat imports
or decomposes is recorded with its result. The calls are then traced and compiled in batches.
"""

import argparse
import collections
import itertools
import logging
import random
import sys
import warnings
from dataclasses import dataclass

import torch
from extra_calls import extra_calls
from imported import (
    assert_agrees,
    assert_same_strides,
    import_outputs,
    input_values,
    ops_behind,
    run,
    trace,
)
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_unflatten
from unmat._torch.importer import why_not_importable
from unmat._torch.importer.definitions import LOWERING_FAILED
from unmat._torch.importer.elements import DTYPES
from unmat._torch.importer.registry import LOWERINGS, overload_name
from unmat._torch.rewrites.decompositions import decomposition_table

DECOMPOSED = {overload_name(op) for op in decomposition_table(strict=True)}
FORMULAS = {name for name, lowering in LOWERINGS.items() if hasattr(lowering, "__wrapped__")}
MAX_ELEMENTS = 4000
BATCH = 24
VECTOR_ELEMENTS = 512
SPECIAL = torch.tensor([torch.inf, -torch.inf, torch.nan, 0.0, -0.0, 1.0, -1.0, 0.5, 3.0, -3.0])
#: An operand of these is a result of the forward op, and must fit the others. So they get their
#: infinities and NaN only from the inputs of that op.
READS_A_RESULT = {
    "_cdist_backward",
    "_pdist_backward",
    "_scaled_dot_product_flash_attention_for_cpu_backward",
    "log_sigmoid_backward",
    "native_layer_norm_backward",
}
#: Whether eager gives inf or NaN for these depends on where the infinity is, or on the sizes.
ANY_NON_FINITE = {
    # Its running mean turns an infinity into NaN, unless that comes last.
    *"native_group_norm native_layer_norm std_mean.correction var_mean.correction".split(),
    # It has several kernels, or orders a sum of products in its own way.
    *"_euclidean_dist _trilinear convolution convolution_backward gelu".split(),
    *"grid_sampler_2d_backward grid_sampler_3d_backward".split(),
}
#: With fewer keys, eager's fused attention takes a row of NaN for one that is masked.
MIN_SPOILED_KEYS = 32
#: Eager refuses an infinity or a NaN in the first, and the second is imported only for complex.
NO_NON_FINITE = {"binary_cross_entropy", "angle"}
#: The position of an operand that stays finite.
FINITE_OPERANDS = {
    # A table must be sorted.
    "bucketize.Tensor": 1,
    "histogram.bins_tensor": 1,
    "searchsorted.Tensor": 0,
    # Some of eager's kernels multiply a weight by the zeros of padding, and others do not.
    "convolution": 1,
    "convolution_backward": 2,
    # Eager's kernels differ among themselves on a point that is not finite, and one crashes.
    **{f"grid_sampler_{rank}d": 1 for rank in (2, 3)},
    **{f"grid_sampler_{rank}d_backward": 2 for rank in (2, 3)},
}
#: LAPACK and its like may never return from a matrix that is not finite.
NEEDS_FINITE = ("linalg.", "svd", "pca_lowrank", "pinverse", "matrix_exp")
UNINITIALISED = (
    "empty.memory_format",
    "empty_like",
    "empty_strided",
    "new_empty",
    "new_empty_strided",
)


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def has_non_finite(tree):
    return any(is_real(leaf) and not leaf.isfinite().all() for leaf in tree_leaves(tree))


def snapshot(leaf):
    """A copy with the same strides, which later in-place ops leave alone."""
    if not isinstance(leaf, torch.Tensor):
        return leaf
    copy = torch.empty(0, dtype=leaf.dtype)
    copy.set_(leaf.untyped_storage().clone(), leaf.storage_offset(), leaf.shape, leaf.stride())
    copy = copy.conj() if leaf.is_conj() else copy
    return copy._neg_view() if leaf.is_neg() else copy


@dataclass
class Case:
    op: torch._ops.OpOverload
    arguments: tuple

    def __call__(self, tensors):
        leaves, structure = tree_flatten(self.arguments)
        leaves = [next(tensors) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
        args, kwargs = tree_unflatten(leaves, structure)
        return tensors_in(self.op(*args, **kwargs))

    def __str__(self):
        def describe(leaf):
            if isinstance(leaf, torch.Tensor):
                return f"{leaf.dtype}{[*leaf.shape]}/{[*leaf.stride()]}"
            return leaf

        return f"{overload_name(self.op)}{tree_map(describe, self.arguments)}"

    def check(self, results):
        inputs = tensors_in(self.arguments)
        wanted = self(iter(inputs))
        if overload_name(self.op) in UNINITIALISED:
            wanted = [want.zero_() for want in wanted]
        if self.op in (torch.ops.aten.topk.default, torch.ops.aten.kthvalue.default):
            self.check_top_k(results, wanted)
            return
        for got, want in zip(results, wanted, strict=True):
            is_dense = torch.empty_like(want).stride() == want.stride()
            if is_dense and not self.op.is_view:
                assert_same_strides(got, want)
            want = want.resolve_conj().resolve_neg()
            if overload_name(self.op) in ANY_NON_FINITE or want.is_complex():
                got, want = (torch.where(t.isfinite(), t, torch.nan) for t in (got, want))
            assert_agrees(got, want, self.cancelling_size(inputs, want))

    def cancelling_size(self, inputs, want):
        if torch.Tag.pointwise in self.op.tags:
            return 1.0
        floats = [t for t in (*inputs, want) if t.numel() and t.dtype.to_real().is_floating_point]
        return max([1.0, *(t.abs().nan_to_num(0, 0).max().item() for t in floats)])

    def check_top_k(self, results, wanted):
        """Eager leaves open which of equal elements it picks, and their order unless `sorted`."""
        (x, _, *options), (values, positions) = self.arguments[0], results
        dim = options[0] if options else -1
        if values.dim() < x.dim():
            values, positions, *wanted = (t.unsqueeze(dim) for t in (*results, *wanted))
        assert_agrees(values.sort(dim).values, wanted[0].sort(dim).values, 0)
        assert_agrees(x.gather(dim, positions), values, 0)


class Recorder(TorchDispatchMode):
    """Keeps a random few of the calls of each op and dtype."""

    def __init__(self, limit, names, wants=lambda arguments: True):
        super().__init__()
        self.limit, self.names, self.wants = limit, names, wants
        self.cases = collections.defaultdict(list)
        self.counts = collections.Counter()
        self.generator = random.Random(0)

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **(kwargs or {}))
        tensors = tensors_in((args, kwargs, result)) if overload_name(op) in self.names else []
        if tensors and all(map(self.is_plain, tensors)) and self.wants((args, kwargs)):
            key = overload_name(op), tensors[0].dtype
            self.counts[key] += 1
            place = self.generator.randrange(self.counts[key])
            if place < self.limit:
                kept = self.cases[key]
                kept.insert(place, Case(op, tree_map(snapshot, (args, kwargs or {}))))
                del kept[self.limit :]
        return result

    @staticmethod
    def is_plain(tensor):
        is_dense = tensor.layout == torch.strided and not tensor._is_zerotensor()
        return is_dense and tensor.dtype in DTYPES and tensor.numel() <= MAX_ELEMENTS


def run_sample(info, sample, recorder):
    with recorder:
        results = tensors_in(info.op(sample.input, *sample.args, **sample.kwargs))
    results = [t for t in results if t.requires_grad and t.layout == torch.strided]
    leaves = [t for t in tensors_in((sample.input, sample.args)) if t.requires_grad]
    if results and leaves:
        cotangents = [torch.randn_like(result) for result in results]
        with recorder:
            torch.autograd.grad(results, leaves, cotangents, allow_unused=True)


def is_real(leaf):
    is_dense = isinstance(leaf, torch.Tensor) and leaf.layout == torch.strided
    return is_dense and leaf.is_floating_point()


def with_one_non_finite(info, sample, generator):
    """A single one leaves most of a result finite, and so shows how far it spreads."""
    leaves, structure = tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [place for place, leaf in enumerate(leaves) if is_real(leaf) and leaf.numel()]
    if places:
        place = places[0] if "grid_sample" in info.name else generator.choice(places)
        spoiled = leaves[place].detach().clone()
        spoiled[tuple(map(generator.randrange, spoiled.shape))] = SPECIAL[generator.randrange(3)]
        leaves[place] = spoiled.requires_grad_(leaves[place].requires_grad)
    sample.input, sample.args, sample.kwargs = tree_unflatten(leaves, structure)
    return sample


def record(info, dtype, recorder, samples, spoiler=None):
    has_grad = info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
    has_grad = has_grad and dtype.to_real().is_floating_point
    for place, sample in enumerate(
        itertools.islice(info.sample_inputs("cpu", dtype, requires_grad=has_grad), samples)
    ):
        sample = with_one_non_finite(info, sample, spoiler) if spoiler else sample
        try:
            run_sample(info, sample.noncontiguous() if place % 4 == 3 else sample, recorder)
        except (AssertionError, IndexError, RuntimeError, TypeError, ValueError):
            continue  # Eager refuses it, so there is nothing to agree with.


def finite_operand(case):
    place = FINITE_OPERANDS.get(overload_name(case.op))
    return None if place is None else case.arguments[0][place]


def with_special_values(case, generator):
    """The same call with infinities, NaN, zeros and ties among its real operands."""
    # Eager's vector loops and their scalar tails disagree on NaN. Large tensors meet the former.
    is_formula = overload_name(case.op) in FORMULAS and all(
        tensor.numel() for tensor in tensors_in(case.arguments)
    )

    def spoil(leaf):
        if isinstance(leaf, torch.Tensor) and is_formula:
            leaf = leaf.flatten().repeat(VECTOR_ELEMENTS)[:VECTOR_ELEMENTS]
        if not is_real(leaf) or leaf is finite_operand(case):
            return leaf
        picks = torch.randint(2 * len(SPECIAL), leaf.shape, generator=generator)
        return torch.where(picks < len(SPECIAL), SPECIAL[picks % len(SPECIAL)].to(leaf.dtype), leaf)

    return Case(case.op, tree_map(spoil, case.arguments))


def is_defined(case):
    """test_refusals.py has the ops that refuse an infinity or a NaN."""
    if has_non_finite(finite_operand(case)):
        return False
    if overload_name(case.op) == "binary_cross_entropy_backward":
        return case.arguments[0][1].dtype != torch.float16  # Eager's least divisor is 0 there.
    if (
        "flash_attention" in overload_name(case.op)
        and case.arguments[0][2].shape[2] < MIN_SPOILED_KEYS
    ):
        return False
    try:
        case(iter(tensors_in(case.arguments)))
    except RuntimeError:
        return False
    return True


class Comparison:
    def __init__(self):
        self.agreed = collections.Counter()
        self.non_finite = collections.Counter()
        self.refused = collections.Counter()
        self.failures = []

    def compare(self, cases, symbolic):
        """A batch that does not trace or compile is halved, to find the call at fault."""
        try:
            results = self.compute(cases, symbolic)
        except Exception as error:
            if len(cases) == 1 and symbolic and "does not support symbolic shapes" in str(error):
                self.compare(cases, symbolic=False)
            elif len(cases) == 1:
                self.fail(cases[0], symbolic, error)
            else:
                self.compare(cases[: len(cases) // 2], symbolic)
                self.compare(cases[len(cases) // 2 :], symbolic)
            return
        for case, own in results:
            try:
                case.check(own)
                self.agreed[overload_name(case.op)] += 1
                if has_non_finite(case.arguments):
                    self.non_finite[overload_name(case.op)] += 1
            except AssertionError as error:
                self.fail(case, symbolic, error)

    def fail(self, case, symbolic, error):
        message = " ".join(str(error).split())[:400]
        self.failures.append(f"{case} {symbolic=}: {type(error).__name__}: {message}")
        print("FAIL", self.failures[-1], flush=True)

    def compute(self, cases, symbolic):
        inputs = [tensor for case in cases for tensor in tensors_in(case.arguments)]
        counts = []

        def call_all(tensors):
            remaining = iter(tensors)
            results = [case(remaining) for case in cases]
            counts.extend(map(len, results))
            return tensors_in(results)

        module = trace(call_all, [inputs], symbolic)
        nodes = iter(tree_leaves(module.graph.output_node().args))
        taken = []
        for case, count in zip(cases, counts, strict=True):
            outputs = list(itertools.islice(nodes, count))
            reasons = {why_not_importable(node) for node in ops_behind(outputs)} - {None}
            assert not any(reason.startswith(LOWERING_FAILED) for reason in reasons), reasons
            if reasons or not outputs or any(node.op != "call_function" for node in outputs):
                self.refused[
                    overload_name(case.op), min(reasons, default="it computes nothing")
                ] += 1
            else:
                taken.append((case, outputs))
        if not taken:
            return []
        program = import_outputs([node for _, outputs in taken for node in outputs])
        results = iter(run(program, input_values(module, program, inputs)))
        return [(case, list(itertools.islice(results, len(outputs)))) for case, outputs in taken]


def collect(options):
    generator = random.Random(options.seed)
    recorder = Recorder(options.calls, set(options.ops or LOWERINGS.keys() | DECOMPOSED))
    spread = Recorder(options.calls, recorder.names - (FORMULAS - READS_A_RESULT), has_non_finite)
    infos = [info for info in op_db if not options.infos or info.name in options.infos]
    for info in generator.sample(infos, round(len(infos) * options.share)):
        supported = [dtype for dtype in DTYPES if dtype in info.supported_dtypes("cpu")]
        others = [dtype for dtype in supported if dtype != torch.float32]
        chosen = generator.sample(others, min(len(others), options.dtypes))
        for dtype in supported:
            if dtype == torch.float32 or dtype in chosen:
                record(info, dtype, recorder, options.samples)
        if torch.float32 in supported and not info.name.startswith(NEEDS_FINITE):
            record(info, torch.float32, spread, options.samples, generator)

    cases = [case for key in sorted(recorder.cases, key=str) for case in recorder.cases[key]]
    for op, args, *kwargs in extra_calls():
        if overload_name(op) in recorder.names:
            cases.append(Case(op, (args, kwargs[0] if kwargs else {})))
    spoiler = torch.Generator().manual_seed(options.seed)
    kept = collections.defaultdict(list)
    for case in cases:
        first = next(filter(is_real, tensors_in(case.arguments)), None)
        is_fit = first is not None and first.numel() and not has_non_finite(case.arguments)
        if is_fit and overload_name(case.op) not in READS_A_RESULT:
            kept[overload_name(case.op), first.dtype].append(case)
    spoiled = [with_special_values(case, spoiler) for own in kept.values() for case in own[:2]]
    spoiled += [case for key in sorted(spread.cases, key=str) for case in spread.cases[key]]
    return cases + list(filter(is_defined, spoiled))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--infos", nargs="*", help="only these OpInfos, such as nn.functional.gelu")
    parser.add_argument("--ops", nargs="*", help="only calls of these ATen ops, such as add.Tensor")
    parser.add_argument("--share", type=float, default=1, help="the share of the OpInfos to run")
    parser.add_argument("--dtypes", type=int, default=len(DTYPES), help="how many besides float32")
    parser.add_argument("--samples", type=int, default=60, help="for each OpInfo and dtype")
    parser.add_argument("--calls", type=int, default=6, help="kept for each ATen op and dtype")
    parser.add_argument("--symbolic", type=int, default=4, help="one batch in this many is")
    parser.add_argument("--every-op", action="store_true", help="fail if an op is never compared")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    torch.set_num_threads(1)

    cases, comparison = collect(options), Comparison()
    random.Random(options.seed).shuffle(cases)
    print(len(cases), "calls", flush=True)
    for batch, start in enumerate(range(0, len(cases), BATCH)):
        comparison.compare(cases[start : start + BATCH], batch % options.symbolic == 0)

    for (name, reason), count in sorted(comparison.refused.items()):
        print(f"left to eager: {count} of {name}, as {reason}")
    missed = sorted((LOWERINGS.keys() | DECOMPOSED) - comparison.agreed.keys())
    if options.every_op and missed:
        print("FAIL never compared:", *missed)
    takes_floats = {
        overload_name(c.op) for c in cases if any(map(is_real, tree_leaves(c.arguments)))
    }
    only_finite = sorted(takes_floats - comparison.non_finite.keys() - NO_NON_FINITE)
    if options.every_op and only_finite:
        print("FAIL never compared on an infinity or a NaN:", *only_finite)
    non_finite = comparison.non_finite
    print(f"{non_finite.total()} calls of {len(non_finite)} ops agree on an infinity or a NaN")
    agreed, failed = comparison.agreed.total(), len(comparison.failures)
    print(f"{agreed} calls of {len(comparison.agreed)} ops agree, and {failed} do not")
    return bool(failed or not agreed or (options.every_op and (missed or only_finite)))


if __name__ == "__main__":
    sys.exit(main())
