//===- HostFusion.cpp - Whether the host should compile its part ----------===//

#include "HostFusion.h"

#include "unmat/Analysis/Policy.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::policy;

static bool isFusible(const HostGraph &graph, Operation *op) {
  if (isView(op) || hasOwnKernel(op))
    return false;
  if (!graph.canTake(op))
    return is(op, HostTrait::Composite);
  return !graph.isProduct(op) && !graph.getFacts(op).isScatter;
}

/// A rough count, which needs no plan.
static double estimateCycles(const HostGraph &graph, const Step &region) {
  double work = 0;
  for (Operation *op : region.ops)
    if (!isView(op))
      work += countElements(op) * graph.getFacts(op).terms;
  return work / kStreamedWorkPerCycle;
}

void HostLeftovers::add(const HostGraph &graph, const Steps &steps,
                        ValueRange saved) {
  for (const Step &step : steps) {
    if (step.isRegion) {
      if (llvm::any_of(step.ops, isLarge))
        streamingCycles += estimateCycles(graph, step);
    } else if (isFusible(graph, step.ops.front())) {
      ++fusibleOps;
      fusibleCycles +=
          kHostCallCycles +
          (sumBytes(step.reads) + sumBytes(step.writes)) / kHostBytesPerCycle;
    }
  }
  // What comes straight from a large value is too costly to compute again.
  for (Value value : saved) {
    Operation *op = value.getDefiningOp();
    if (isFusible(graph, op) && llvm::none_of(getProducers(op), isLarge))
      savedBytes += countBytes(value);
  }
}

bool HostLeftovers::areWorthFusing() const {
  return savedBytes >= kFusibleSavedBytes ||
         (fusibleOps >= kFusibleOps &&
          fusibleCycles >=
              std::max(kFusibleCycles, kFusibleShare * streamingCycles));
}

DenseSet<Operation *> unmat::findMereBroadcasts(const HostGraph &graph) {
  // For each op that is found, the elements that it has before any broadcast.
  DenseMap<Operation *, double> found;
  for (Operation *op : graph.getOps()) {
    if (!isLarge(op) || !(isView(op) || graph.getFacts(op).isPointwise))
      continue;
    double most = 0;
    unsigned varying = 0;
    for (Value operand : getTensorOperands(op)) {
      Operation *producer = operand.getDefiningOp();
      double count = isLarge(producer) ? found.lookup_or(producer, HUGE_VAL)
                                       : countDistinct(operand);
      most = std::max(most, count);
      varying += count > 1 ? 1 : 0;
    }
    if (most < HUGE_VAL && (varying < 2 || most >= countElements(op)))
      found[op] = most;
  }
  // The host would build a broadcast in full for a product.
  DenseSet<Operation *> mere;
  for (auto [op, count] : found)
    if (count >= countElements(op) ||
        llvm::none_of(graph.getReaders(op), [&](Operation *reader) {
          return graph.isProduct(reader);
        }))
      mere.insert(op);
  return mere;
}

bool unmat::isMatchedByFusion(const HostGraph &graph, const Step &region) {
  double stored = 0;
  for (Value value : llvm::concat<const Value>(region.reads, region.writes))
    stored = std::max(stored, countDistinct(value));
  return llvm::none_of(region.ops, [&](Operation *op) {
    return graph.isProduct(op) || isMarked(op, HostMark::Repeated) ||
           countElements(op) >= kGrowth * stored;
  });
}
