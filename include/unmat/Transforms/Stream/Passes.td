//===- Passes.td - The pass that turns a plan into IR ---------------------===//

#ifndef UNMAT_TRANSFORMS_STREAM_PASSES_TD
#define UNMAT_TRANSFORMS_STREAM_PASSES_TD

include "unmat/PassBase.td"

def UnmatSink : Unmat_Pass<"unmat-sink", "::mlir::ModuleOp"> {
  let summary = "Recompute large values inside the loops and branches that read them";
  let description = [{
    A value that is defined before an `scf.for`, an `scf.while` or an `scf.if`
    and read inside would be stored whole. This pass copies its op, and the
    large values and views behind it, into each block that reads it. The algebra
    and the planner then treat it like any other value there, so it streams, and
    of a slice only that slice is computed. Small sources stay outside, and the
    original stays for any readers in its own block.

    The choice is the planner's: a value is stored if that lowers the product of
    time and memory, with each reader counted as often as it runs. A number of
    steps that is not known counts as a large one. Under a `budget`, a value is
    also sunk if no element is then computed twice, or if those that stay would
    take over half of it, unless that is over 20 times slower.

    A value stays if it is stored anyway, if it is a scatter, or if it is read
    in slices that cannot be computed by themselves, as those of a scan. A
    pinned op with several copies becomes `repeated`, so that they agree.

    It runs after `--unmat-normalize` and before the algebra.
  }];
  let options = [
    Unmat_CpuOption, Unmat_BudgetOption,
    Option<"remarks", "remarks", "bool", "false",
           "Say which large values are sunk, and why the others are not">
  ];
  let dependentDialects = ["::mlir::unmat::UnmatDialect"];
}

def UnmatStream : Unmat_Pass<"unmat-stream", "::mlir::ModuleOp"> {
  let summary = "Fuse core ops into streams that run one tile at a time";
  let description = [{
    Plans the function, then wraps its core ops, unchanged, in `unmat.stream`
    ops that carry the plan. Surface ops are normalised first. The planner

    1. chooses the values to store, and recomputes the rest where they are read;
    2. joins kernels that share work or feed one another, where that costs less;
    3. searches for the lanes, tiles and split of each kernel, or leaves it to
       cuBLAS if `cpu` is a GPU such as `sm_90+cublas` and that is faster;
    4. computes large stored values in strips, or recomputes them, while that
       lowers the product of time and memory;
    5. under a `budget`, goes on until the workspace fits, or names the value in
       the way and the smallest budget that would do.

    On a CPU, a reduction over all pairs of two long axes is marked `search` if
    bounds on blocks of its operands may rule out terms, and `series` if it sums
    the exponential of a form in a few coordinates. Its result is stored, and
    one that reduces both axes is first cut in two.

    A stream in an `scf.for` or an `scf.while` that reads nothing of the loop's
    then moves before it, since its results are stored in either place.

    Dynamic extents are taken from `unmat.size_hint`, or else to be 16384.
  }];
  let options = [
    Unmat_CpuOption, Unmat_BudgetOption,
    Option<"remarks", "remarks", "bool", "true",
           "Say why each large intermediate that is stored had to be">,
    Option<"search", "search", "std::string", "\"auto\"",
           "When to try a search or a series: `auto`, `never`, or for tests `always`">,
    Option<"series", "series", "bool", "true",
           "Let a series stand for a sum of exponentials">
  ];
  let dependentDialects = ["::mlir::unmat::UnmatDialect"];
}

def UnmatPrintNests : Unmat_Pass<"unmat-print-nests", "::mlir::ModuleOp"> {
  let summary = "Print the loops that follow from each stream's plan";
  let description = [{
    Prints to standard error, for each `unmat.stream`, its axes in the order of
    its `tiles`, the nodes of its group, and what one task does with them. This
    is what the cost model prices and the lowering emits. It changes nothing.
  }];
  let options = [Unmat_CpuOption];
}

#endif // UNMAT_TRANSFORMS_STREAM_PASSES_TD
