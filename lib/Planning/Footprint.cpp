//===- Footprint.cpp - The memory that a sequence of kernels takes --------===//

#include "Footprint.h"

#include "unmat/Analysis/Liveness.h"
#include "unmat/Planning/Plan.h"
#include "unmat/Planning/Strips.h"

using namespace mlir;
using namespace mlir::unmat;

Footprint unmat::getFootprint(ArrayRef<CoreOp> ops, ValueRange results,
                              const Group &group, double partialBytes,
                              bool continuesLoop) {
  Footprint footprint = {
      .reads = llvm::map_to_vector(getTensorsRead(ops), getInsideLoop),
      .writes = {},
      .ownBytes = partialBytes + getMagnitudeBytes(group),
      .continuesLoop = continuesLoop};
  for (auto [root, result] : llvm::zip_equal(group.roots, results)) {
    footprint.ownBytes += roundToCacheLine(getPanelBytes(group, *root.store));
    if (!root.store->isPanel)
      footprint.writes.push_back(result);
  }
  return footprint;
}

/// All that a loop over strips touches is alive from its start to its end.
static void extendOverLoops(MutableArrayRef<Footprint> kernels) {
  for (size_t position : llvm::reverse(llvm::seq(kernels.size()))) {
    if (!kernels[position].continuesLoop || position == 0)
      continue;
    llvm::append_range(kernels[position - 1].writes,
                       std::exchange(kernels[position].writes, {}));
    kernels[position - 1].ownBytes += kernels[position].ownBytes;
  }
  for (auto [earlier, later] : llvm::zip(kernels, llvm::drop_begin(kernels))) {
    if (!later.continuesLoop)
      continue;
    llvm::append_range(later.reads,
                       llvm::concat<Value>(earlier.reads, earlier.writes));
    later.ownBytes = earlier.ownBytes;
  }
}

Peak unmat::findPeak(MutableArrayRef<Footprint> kernels, SizeHints &hints) {
  extendOverLoops(kernels);
  Liveness liveness;
  for (const Footprint &kernel : kernels)
    liveness.addStep(kernel.reads, llvm::filter_to_vector(
                                       kernel.writes, std::not_fn(isReturned)));
  auto getBytes = [&](Value value) {
    return roundToCacheLine(hints.estimateBytes(value));
  };
  Peak peak = {.values = {},
               .bytesByKernel = liveness.getBytesByStep(getBytes)};
  if (kernels.empty())
    return peak;
  for (auto [bytes, kernel] : llvm::zip_equal(peak.bytesByKernel, kernels))
    bytes += kernel.ownBytes;
  double *most = llvm::max_element(peak.bytesByKernel);
  peak.bytes = *most;
  peak.values = liveness.getAliveAt(most - peak.bytesByKernel.begin());
  llvm::stable_sort(peak.values, [&](Value lhs, Value rhs) {
    return getBytes(lhs) > getBytes(rhs);
  });
  return peak;
}

PlanCost unmat::estimateCost(func::FuncOp function, const Target &target) {
  SizeHints hints;
  PlanCost total;
  SmallVector<Footprint> footprints;
  function.walk([&](StreamOp stream) {
    std::unique_ptr<Group> group = Group::build(stream, target, hints);
    std::unique_ptr<Nest> nest =
        group ? Nest::build(*group, Schedule::of(stream), target) : nullptr;
    if (!nest)
      return;
    KernelCost cost = estimateCost(*nest);
    total.cycles += cost.cycles;
    total.arithmetic += cost.arithmetic;
    total.scratchBytes =
        std::max(total.scratchBytes, getWorkspaceScratch(cost, target));
    footprints.push_back(
        getFootprint(llvm::to_vector(stream.getBody()->getOps<CoreOp>()),
                     stream.getResults(), *group, cost.partialBytes,
                     stream.getStrips() && stream->getPrevNode()));
  });
  total.sharedBytes = findPeak(footprints, hints).bytes;
  return total;
}
