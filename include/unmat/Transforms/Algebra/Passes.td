//===- Passes.td - The Algebra passes -------------------------------------===//

#ifndef UNMAT_TRANSFORMS_ALGEBRA_PASSES_TD
#define UNMAT_TRANSFORMS_ALGEBRA_PASSES_TD

include "unmat/PassBase.td"

def Unmat_RemarksOption
    : Option<"remarks", "remarks", "bool", "true",
             "Say what was rewritten, and why something was not">;

class Unmat_AlgebraPass<string name, list<Option> extraOptions = []>
    : Unmat_Pass<name, "::mlir::func::FuncOp"> {
  let options = [Unmat_RemarksOption] # extraOptions;
  let dependentDialects = ["::mlir::unmat::UnmatDialect"];
}

def UnmatFoldBroadcasts : Unmat_AlgebraPass<"unmat-fold-broadcasts"> {
  let summary = "Read views in place, and compute only the elements needed";
  let description = [{
    Splits indices until the factors of producers and consumers line up, inlines
    views, computes each value over only the indices that it depends on, and
    merges ops that differ by a renaming of indices. Every algebra pass leaves
    the IR in this form.

    A concatenation of evenly spaced parts of one value becomes one read. The
    pass then distributes reductions over concatenations and pads, and pushes
    diagonals, slices and gathers into their producers, where that is cheaper.
    A value that is then computed more than once gets a pin, so that its copies
    agree.
  }];
}

def UnmatEliminateDiagonals : Unmat_AlgebraPass<"unmat-eliminate-diagonals"> {
  let summary = "Remove an index from each sum that has a delta as a factor";
  let description = [{
    A delta is a factor that is zero unless an index equals some position, as in
    `diag_embed`, `eye` and `one_hot`. A reduced index is replaced by that
    position. A kept one becomes the index of a scatter, or moves the delta out
    of the sum. A sum distributes over an addition with a delta on one side, in
    a wider type, unless the other side is dense. A sparse scatter is such a sum.
  }];
}

def UnmatExpandScatters : Unmat_AlgebraPass<"unmat-expand-scatters"> {
  let summary = "Compute a large, sparse scatter element by element";
  let description = [{
    A scatter has to be stored whole. Where it is large and has few terms, each
    element instead looks for the terms that reach it, so that it can stream.
  }];
}

def UnmatReassociate
    : Unmat_AlgebraPass<"unmat-reassociate", [Unmat_StrictOption]> {
  let summary = "Evaluate each sum of products in its cheapest order";
  let description = [{
    Merges nested sums and products into one network, orders its operands
    canonically, and splits it into products of two operands. A shared value, a
    quotient or a masked value joins the network only if that makes it cheaper.
    It distributes over an addition only if that makes it ten times cheaper.
    A new order of floats runs in a wider type, and must be cheaper even so.
    Otherwise a sum keeps its order, and only takes in the product, the constants
    and the softmax above it. A mean that is subtracted from its own terms is
    summed in `f64`. A look-up in a small table then moves past the product that reads it.
    A row sum of `A * (H @ V.T)` is taken from `(A @ V) * H`, if `A @ V` is needed anyway.
  }];
}

def UnmatShiftSums : Unmat_AlgebraPass<"unmat-shift-sums"> {
  let summary = "Let a sum of exponentials share a sweep with its maximum";
  let description = [{
    Rewrites `sum_j exp(s - c) * g` to `exp(m - c) * sum_j exp(s - m) * g`, a
    `shifted_sum` whose `m` is its own running maximum, when `c` is constant
    along `j` and comes from a reduction over `s`. A maximum of `s` is then read
    off the shifted sum of `s` alone, where there is one.
  }];
}

def UnmatFoldScales
    : Unmat_AlgebraPass<"unmat-fold-scales", [Unmat_StrictOption]> {
  let summary = "Multiply by reciprocals of constants, and use base 2 for exp";
  let description = [{
    Turns a division by a power of two into a multiplication. Unless `strict`, so
    it does with any constant, if the quotient is large, and neither pinned nor
    returned. Unless `strict`, it also turns the `exp` of a sum of products into
    `exp2`, folding log2(e) into the smallest operand or into a constant that
    already scales the sum.
  }];
}

def UnmatExpandPhases : Unmat_AlgebraPass<"unmat-expand-phases"> {
  let summary = "Turn the exp of an imaginary number into a cosine and a sine";
  let description = [{
    Rewrites `exp(i t)` to `cos(t) + i sin(t)`, which needs no real exponential.
  }];
}

def UnmatNarrowIntegers : Unmat_AlgebraPass<"unmat-narrow-integers"> {
  let summary = "Compute in i32 where the extents show that values fit";
  let description = [{
    Large `i64` values that are compared or converted to floats are computed in
    `i32`, which has twice the lanes.
  }];
}

def UnmatPrintFormulas : Unmat_Pass<"unmat-print-formulas", "::mlir::func::FuncOp"> {
  let summary = "Print a function as the algebra sees it";
  let description = [{
    Prints to standard error one formula for each value that the results need,
    over the indices that it depends on. It changes nothing.
  }];
  let dependentDialects = ["::mlir::unmat::UnmatDialect"];
}

def UnmatParallelize
    : Unmat_AlgebraPass<"unmat-parallelize", [
        Unmat_CpuOption,
        Option<"lean", "lean", "bool", "false",
               "Rewrite only a top-k whose slots would not fit on a GPU's chip">]> {
  let summary = "Rewrite scans, top-k and scatters so that threads share them";
  let description = [{
    A long scan with few rows is cut into chunks: their totals, a scan of the
    totals, and a scan inside each chunk. Its producers and readers take the
    same chunks, so it still streams. A product of floats and a repeated sum are
    never cut.

    For a GPU, a top-k with few rows or many slots becomes plain reductions: it
    finds the chunks with the best terms, and ranks their terms by counting. A
    long scatter becomes scatters of `i32` or `i64`, which can be atomic because
    their order does not matter. A sum of floats is then taken in fixed point.

    It leaves a function alone that has streams, or that `--unmat-legalize-types`
    would change a contraction of.
  }];
  let dependentDialects = ["::mlir::unmat::UnmatDialect",
                           "::mlir::math::MathDialect"];
}

#endif // UNMAT_TRANSFORMS_ALGEBRA_PASSES_TD
