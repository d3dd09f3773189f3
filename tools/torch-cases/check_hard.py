"""Holds unmat to eager's accuracy, on the programs and the data of hard_programs.py.

Both are measured against eager `float64`. As a script, it runs a range of seeds.
"""

import argparse
import gc
import logging
import sys
import warnings
from random import Random

import torch
import unmat
from hard_programs import KINDS, draw, generate
from recording import recorded_plans

#: unmat's error may be this many times eager's.
MULTIPLE = 8
#: Eager is at times exact by luck, so this many epsilons of a result's size are allowed too.
EPSILONS = 256
#: The share of a result that near ties may move. A broken tie moves a third of it or more.
FLIPPED = 0.05
KINDS_PER_SEED = 3


def step(function, arguments, with_gradients):
    """The result, and the gradients of the first five arguments."""
    leaves = [x.detach().requires_grad_(with_gradients) for x in arguments[:5]]
    result = function(*leaves, *arguments[5:])
    if not result.requires_grad:
        return [result]
    cotangent = torch.randn(result.shape, generator=torch.Generator().manual_seed(1))
    gradients = torch.autograd.grad(result, leaves, cotangent.to(result.dtype), allow_unused=True)
    return [result.detach(), *(torch.zeros(1) if g is None else g for g in gradients)]


def step_reversed(function, arguments, with_gradients):
    """The same with the columns of `x` and `y` reversed, which changes only the order of sums."""
    return step(
        lambda x, y, *rest: function(x.flip(1), y.flip(1), *rest), arguments, with_gradients
    )


def compare(got, plains, exact, program):
    """What is wrong with one result, or None."""
    is_finite = torch.stack([plain.isfinite() for plain in plains]).all(0) & exact.isfinite()
    allowed = FLIPPED * got.numel() if program.decides else 0
    if (lost := int((is_finite & ~got.isfinite()).sum())) > allowed:
        return f"{lost} elements are finite only in eager"
    is_nan = torch.stack([plain.isnan() for plain in plains]).all(0) & exact.isnan()
    drops_zeros = "torch.diag" in program.spell() or "t[:, None] == i" in program.spell()
    if (hidden := int((is_nan & got.isfinite()).sum())) > allowed and not drops_zeros:
        return f"{hidden} elements are NaN only in eager"
    is_finite &= got.isfinite()
    if not is_finite.any():
        return None
    own, *others = ((x.double() - exact)[is_finite].abs() for x in (got, *plains))
    theirs = torch.stack(others).amax(0)
    usual = theirs.quantile(1 - FLIPPED if program.decides else 1, interpolation="lower").item()
    single = torch.finfo(torch.float32)
    floor = EPSILONS * single.eps * exact[is_finite].abs().max().item() + single.tiny
    wrong, wrong_in_eager = (int((e > MULTIPLE * usual + floor).sum()) for e in (own, theirs))
    if wrong > allowed + 3 * wrong_in_eager:
        return (
            f"{wrong} of {len(own)} elements are off, by up to {own.max():.1e};"
            f" eager's usual error is {usual:.1e}, and the floor {floor:.1e}"
        )
    return None


def find_faults(seed, with_gradients):
    """What is wrong on each kind of data, and whether unmat compiled any of the program."""
    program, random = generate(seed), Random(f"settings {seed}")
    function = program.function()
    torch.compiler.reset()
    compiled = torch.compile(function, backend="unmat", dynamic=random.random() < 0.02)
    faults = []
    with recorded_plans() as plans:
        for kind in random.sample(KINDS, KINDS_PER_SEED):
            arguments = draw(seed, kind)
            wide = [x.double() if x.is_floating_point() else x for x in arguments]
            exact = step(function, wide, with_gradients)
            plains = [run(function, arguments, with_gradients) for run in (step, step_reversed)]
            results = step(compiled, arguments, with_gradients)
            # Eager leaves open which of equal elements a top-k takes, and so who gets the gradient.
            if "topk" in program.spell() or "kthvalue" in program.spell():
                results = results if kind == "normal" else results[:1]
            # A new order may turn an infinite result into NaN, which its gradients then read.
            if exact[0].isinf().any():
                results = results[:1]
            for place, (got, want, *own) in enumerate(zip(results, exact, *plains, strict=False)):
                if fault := compare(got, own, want, program):
                    faults.append(f"result {place} on {kind} data: {fault}")
    return faults, any(plan.regions for plan in plans)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="the number of seeds")
    parser.add_argument("--gradients", type=int, default=6, help="compare them at every nth seed")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", unmat.FallbackWarning)
    logging.disable()
    torch.set_num_threads(1)

    gc.freeze()  # Each reset of the compiler would otherwise search all of PyTorch for garbage.
    failed = taken = 0
    for seed in range(arguments.first, arguments.first + arguments.count):
        try:
            faults, is_taken = find_faults(seed, with_gradients=seed % arguments.gradients == 0)
        except Exception as error:
            faults, is_taken = [f"{type(error).__name__}: {str(error)[:400]}"], True
        failed, taken = failed + bool(faults), taken + is_taken
        if faults:
            print(f"# Seed {seed}:", *faults, sep="\n#   ")
            print(*generate(seed).lines, sep="\n", flush=True)
    print(f"# {arguments.count - failed} of {arguments.count} programs agree; unmat ran in {taken}")
    # A backend that left everything to eager would agree with it.
    return 1 if failed or 2 * taken < arguments.count else 0


if __name__ == "__main__":
    sys.exit(main())
