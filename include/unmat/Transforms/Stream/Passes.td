//===- Passes.td - The pass that turns a plan into IR ---------------------===//

#ifndef UNMAT_TRANSFORMS_STREAM_PASSES_TD
#define UNMAT_TRANSFORMS_STREAM_PASSES_TD

include "unmat/PassBase.td"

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

    Dynamic extents are taken from `unmat.size_hint`, or else to be 16384.
  }];
  let options = [
    Unmat_CpuOption, Unmat_BudgetOption,
    Option<"remarks", "remarks", "bool", "true",
           "Say why each large intermediate that is stored had to be">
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
