//===- Parallelize.cpp - The --unmat-parallelize pass ---------------------===//

#include "../CoreOps.h"
#include "Rules.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "unmat/Analysis/Policy.h"
#include "unmat/Transforms/Algebra/Passes.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_UNMATPARALLELIZE
#include "unmat/Transforms/Algebra/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

static Exprs getElements(const Graph &graph) {
  return llvm::map_to_vector<4>(graph.outputs, std::mem_fn(&Output::element));
}

/// The elements of the largest value that is read at computed positions, and so
/// has to be stored.
static double measureGathered(Graph &graph) {
  double largest = 0;
  for (const Definition *definition : graph.getDefinitions())
    for (Expr read : definition->reads)
      if (!graph.isDirect(read))
        largest = std::max(largest, graph.estimate(read->source->getKept()));
  return largest;
}

/// Applies `rule`, unless a value of over `limit` elements could then no longer
/// stream. Returns whether it did.
static bool applyIfStreaming(Graph &graph, double limit,
                             function_ref<void()> rule) {
  SmallVector<Output> before = graph.outputs;
  Exprs elements = getElements(graph);
  limit = std::max(limit, measureGathered(graph));
  // The rule is first tried without remarks. If its result is kept and remarks
  // are wanted, it runs again to emit them.
  bool remarks = std::exchange(graph.remarks, false);
  rule();
  graph.remarks = remarks;
  bool streams = measureGathered(graph) <= limit;
  if (!streams || remarks)
    graph.outputs = before;
  if (streams && remarks)
    rule();
  return streams;
}

static void parallelize(Graph &graph, const Target &target) {
  // On a GPU, a serial kernel costs far more than a copy of a result.
  double limit = policy::kCachedElements;
  if (target.isGpu()) {
    limit = policy::kHugeElements;
    for (const Output &output : graph.outputs)
      limit = std::max(limit, 2 * graph.estimate(output.element->indices));
    if (!applyIfStreaming(graph, limit,
                          [&] { rankTopK(graph, target, /*isForced=*/false); }))
      rankTopK(graph, target, /*isForced=*/true);
    makeScattersAtomic(graph, target);
  }
  if (applyIfStreaming(graph, limit, [&] { divideScans(graph, target); }))
    return;
  for (const Definition *definition : graph.getDefinitions())
    if (definition->isScan())
      graph.remark(definition->loc,
                   "this scan is not cut into chunks, since a large value "
                   "would then be stored");
}

bool unmat::hasSerialOps(Operation *root) {
  auto visit = [](ContractOp op) {
    return op.getScan() || op.getSlot() || op.getScatter()
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return root->walk(visit).wasInterrupted();
}

namespace {

struct Parallelize : unmat::impl::UnmatParallelizeBase<Parallelize> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    std::optional<Target> target = Target::lookUp(cpu);
    if (!target) {
      emitError(function.getLoc()) << describeBadCpu(cpu);
      return signalPassFailure();
    }
    if (failed(checkCoreOps(function, getArgument())))
      return signalPassFailure();
    // Functions with streams are skipped, since a stream's plan refers to axes
    // that these rules would change.
    auto isLegal = [](Operation *op) {
      auto contract = dyn_cast<ContractOp>(op);
      return isa<StreamOp>(op) ||
                     (contract && (isNarrowFloat(contract.getElementType()) ||
                                   isa<ComplexType>(contract.getElementType())))
                 ? WalkResult::interrupt()
                 : WalkResult::advance();
    };
    if (!hasSerialOps(function) || function.walk(isLegal).wasInterrupted())
      return markAllAnalysesPreserved();

    for (Block *block : collectBlocks(function)) {
      Operation *prologueEnd = gatherPrologue(*block);
      Operation *prologueLast = prologueEnd->getPrevNode();
      Graph graph(prologueEnd);
      graph.remarks = remarks;
      importOps(graph, prologueEnd);
      Exprs before = getElements(graph);
      if (!lean)
        parallelize(graph, *target);
      else if (target->isGpu())
        rankTopK(graph, *target, /*isForced=*/true);
      if (before != getElements(graph)) {
        exportOps(graph, *block);
        continue;
      }
      // Erases the extents that rejected rewrites have added to the prologue.
      while (prologueEnd->getPrevNode() != prologueLast)
        prologueEnd->getPrevNode()->erase();
    }
  }
};

} // namespace
