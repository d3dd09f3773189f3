//===- Footprint.cpp - The memory that a sequence of kernels takes --------===//

#include "Footprint.h"

#include "mlir/Transforms/RegionUtils.h"
#include "unmat/Analysis/ControlFlow.h"
#include "unmat/Analysis/Liveness.h"
#include "unmat/Analysis/Policy.h"
#include "unmat/Planning/Plan.h"
#include "unmat/Planning/Shortcuts.h"
#include "unmat/Planning/Strips.h"

using namespace mlir;
using namespace mlir::unmat;

Footprint unmat::getFootprint(ArrayRef<CoreOp> ops, ValueRange results,
                              const Group &group, double partialBytes,
                              bool continuesLoop) {
  Footprint footprint = {
      .reads = llvm::map_to_vector(getTensorsRead(ops), getInsideLoop),
      .writes = {},
      .ownBytes =
          partialBytes + getMagnitudeBytes(group, group.mask != nullptr),
      .continuesLoop = continuesLoop};
  for (auto [root, result] : llvm::zip_equal(group.roots, results)) {
    footprint.ownBytes += roundToCacheLine(getPanelBytes(group, *root.store));
    if (!root.store->isPanel)
      footprint.writes.push_back(result);
  }
  return footprint;
}

/// The outermost loop or branch around `op`, or null.
static Operation *getOutermostControl(Operation *op) {
  Operation *outermost = nullptr;
  for (; op; op = op->getParentOp())
    if (isControlFlow(op))
      outermost = op;
  return outermost;
}

static double countWorkspace(ArrayRef<Value> values, SizeHints &hints) {
  double bytes = 0;
  for (Value value : values)
    if (isa<RankedTensorType>(value.getType()) && !isReturned(value))
      bytes += roundToCacheLine(hints.estimateBytes(value));
  return bytes;
}

/// The results of the streams, loops and branches within `control`, other than
/// those within `skipped`.
static SmallVector<Value> findInnerResults(Operation *control, Block *skipped) {
  SmallVector<Value> results;
  control->walk([&](Operation *op) {
    bool stores = isControlFlow(op) || isa<StreamOp, StripsOp>(op);
    if (stores && op != control && isControlFlow(op->getParentOp()) &&
        !(skipped && skipped->findAncestorOpInBlock(*op)))
      llvm::append_range(results, op->getResults());
  });
  return results;
}

/// Visits each stream below `root` whose plan is valid.
static void
forEachKernel(Operation *root, const Target &target, SizeHints &hints,
              function_ref<void(StreamOp, const Group &, KernelCost)> visit) {
  root->walk([&](StreamOp stream) {
    std::unique_ptr<Group> group = Group::build(stream, target, hints);
    std::unique_ptr<Nest> nest =
        group ? Nest::build(*group, Schedule::of(stream), target) : nullptr;
    if (nest)
      visit(
          stream, *group,
          Shortcuts::of(stream, *group, target).addMemory(estimateCost(*nest)));
  });
}

Footprint unmat::getControlFootprint(Operation *control, const Target &target,
                                     SizeHints &hints) {
  SetVector<Value> reads;
  getUsedValuesDefinedAbove(control->getRegions(), reads);
  // A loop takes over the memory of an initial value that nothing else reads.
  for (Value initial : control->getOperands())
    if (!initial.hasOneUse())
      reads.insert(initial);
  Footprint footprint = {
      .reads = SmallVector<Value>(reads.getArrayRef()),
      .writes = {},
      .ownBytes = countWorkspace(findInnerResults(control, nullptr), hints)};
  for (Value result : control->getResults())
    if (isa<RankedTensorType>(result.getType()))
      footprint.writes.push_back(result);
  forEachKernel(control, target, hints,
                [&](StreamOp stream, const Group &group, KernelCost cost) {
                  footprint.ownBytes +=
                      getFootprint({}, stream.getResults(), group,
                                   cost.partialBytes, /*continuesLoop=*/false)
                          .ownBytes;
                  footprint.scratchBytes =
                      std::max(footprint.scratchBytes,
                               getWorkspaceScratch(cost, target));
                });
  return footprint;
}

double unmat::getBytesAround(Block &block, SizeHints &hints) {
  Operation *outermost = getOutermostControl(block.getParentOp());
  if (!outermost)
    return 0;
  SetVector<Value> held;
  getUsedValuesDefinedAbove(outermost->getRegions(), held);
  held.remove_if([](Value value) { return !value.getDefiningOp<CoreOp>(); });
  held.insert_range(outermost->getResults());
  held.insert_range(findInnerResults(outermost, &block));
  return countWorkspace(held.getArrayRef(), hints);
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
  Operation *previous = nullptr;
  forEachKernel(
      function, target, hints,
      [&](StreamOp stream, const Group &group, KernelCost cost) {
        double runs = estimateRuns(stream, &function.front(), hints);
        total.cycles += runs * cost.cycles;
        bool mayGain =
            stream.getSearch() || stream.getSeries() || stream.getBounded();
        total.hopedCycles +=
            runs * cost.cycles / (mayGain ? policy::kGrowth : 1);
        total.arithmetic += runs * cost.arithmetic;
        Operation *control = getOutermostControl(stream);
        bool sharesControl =
            std::exchange(previous, control) == control && control;
        total.scratchBytes =
            std::max(total.scratchBytes, getWorkspaceScratch(cost, target));
        footprints.push_back(getFootprint(
            llvm::to_vector(stream.getBody()->getOps<CoreOp>()),
            stream.getResults(), group, cost.partialBytes,
            sharesControl || (stream.getStrips() && stream->getPrevNode())));
      });
  total.sharedBytes = findPeak(footprints, hints).bytes;
  return total;
}
