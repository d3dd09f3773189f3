//===- Passes.td - Passes that run other passes ---------------------------===//

#ifndef UNMAT_PIPELINES_PASSES_TD
#define UNMAT_PIPELINES_PASSES_TD

include "unmat/PassBase.td"

def UnmatPartition : Unmat_Pass<"unmat-partition", "::mlir::ModuleOp"> {
  let summary = "Decide what to compile of a host's graph";
  let description = [{
    Marks the ops of each `unmat.graph`: which are recomputed, what forward
    saves, and which composite ops the front end should open. Unless the graph
    is joint, it also prints to standard error the regions and the host's ops in
    the order that they run, and the intermediates that stay in memory between
    them. If the module has several graphs, they compute the same thing, and the
    pass picks the cheapest. [Partitioning](../planning.md#partitioning) has
    the rules.
  }];
  let options = [
    Unmat_CpuOption,
    Option<"budget", "budget", "std::string", "\"\"",
           "A bound on all that the graph holds beyond its inputs and results">,
    Option<"strict", "strict", "bool", "false",
           "Keep the written order of products, and gradients in backward">,
    Option<"host", "host", "std::string", "\"eager\"",
           "`eager` if the host runs each op alone, `fusing` if it fuses them, "
           "or `either` for the pass to choose">,
    Option<"dense", "dense", "bool", "false",
           "The host's arrays have no strides, so it copies what a product "
           "reads or gives in another order than a stack of matrices">,
    Option<"largeBytes", "large-bytes", "int64_t", "0",
           "If positive, values of more bytes are large. It is for the step "
           "of a loop, which would store them once for each step">,
    Option<"slab", "slab", "bool", "false",
           "The graph is the body of a loop, which runs on many slabs">,
    Option<"everything", "everything", "bool", "false",
           "For tests: compile every op that has a definition">,
    Option<"slabParts", "slab-parts", "int64_t", "0",
           "For tests: cut whatever is stored into slabs of this many parts">
  ];
}

#endif // UNMAT_PIPELINES_PASSES_TD
