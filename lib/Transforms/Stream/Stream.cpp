//===- Stream.cpp - Turns a plan into unmat.stream ops --------------------===//

#include "Copies.h"
#include "Invariants.h"
#include "Layouts.h"
#include "Totals.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Pass/PassManager.h"
#include "unmat/Analysis/Bytes.h"
#include "unmat/Analysis/ControlFlow.h"
#include "unmat/Planning/Plan.h"
#include "unmat/Planning/Strips.h"
#include "unmat/Transforms/Normalize/Passes.h"
#include "unmat/Transforms/Stream/Passes.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_UNMATSTREAM
#include "unmat/Transforms/Stream/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;

/// Whether a surface op, or a pointwise op on tensors, is left.
static bool needsNormalizing(ModuleOp module) {
  auto visit = [](Operation *op) {
    bool isOurs = isa_and_present<UnmatDialect>(op->getDialect()) &&
                  !isa<CoreOp, StreamOp, StripsOp>(op);
    if ((isOurs || op->hasTrait<OpTrait::Elementwise>()) &&
        llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
      return WalkResult::interrupt();
    return WalkResult::advance();
  };
  return module.walk(visit).wasInterrupted();
}

static void eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isa<CoreOp, tensor::CastOp>(op) && op.use_empty())
      op.erase();
}

/// The blocks with core ops that are in no stream, innermost first. A block
/// around one is listed too, since it answers for the memory of its loops.
static SmallVector<Block *> findUnplanned(ModuleOp module) {
  SmallVector<Block *> blocks;
  module.walk([&](Block *block) {
    bool holdsLast = !blocks.empty() &&
                     isControlFlow(blocks.back()->getParentOp()) &&
                     block->findAncestorOpInBlock(blocks.back()->front());
    if (!isa<StreamOp, StripsOp>(block->getParentOp()) &&
        (holdsLast || !block->getOps<CoreOp>().empty()))
      blocks.push_back(block);
  });
  return blocks;
}

static StreamOp createStream(OpBuilder &builder, const Kernel &kernel,
                             const IRMapping &stored) {
  const Schedule &schedule = kernel.tiling.schedule;
  auto getAxisAttr = [&](int axis) {
    return axis == kNoAxis ? IntegerAttr() : builder.getI32IntegerAttr(axis);
  };
  auto getFlag = [&](bool isSet) {
    return isSet ? builder.getUnitAttr() : UnitAttr();
  };
  Location loc = kernel.roots.front().getLoc();
  OpBuilder::InsertionGuard guard(builder);
  auto stream = StreamOp::create(
      builder, loc, ValueRange(kernel.roots).getTypes(),
      builder.getDenseI64ArrayAttr(schedule.tiles), getAxisAttr(schedule.lanes),
      getAxisAttr(schedule.split),
      schedule.split == kNoAxis
          ? IntegerAttr()
          : builder.getI32IntegerAttr(static_cast<int32_t>(schedule.chunks)),
      schedule.ordered.empty()
          ? DenseI32ArrayAttr()
          : builder.getDenseI32ArrayAttr(schedule.ordered.list()),
      kernel.loop ? builder.getDenseI64ArrayAttr(kernel.group->getStripSizes())
                  : DenseI64ArrayAttr(),
      getFlag(schedule.isLibrary), getFlag(schedule.isBounded),
      getFlag(kernel.shortcuts.searches), getFlag(kernel.shortcuts.expands),
      getFlag(kernel.shortcuts.isForced));

  builder.createBlock(&stream.getRegion());
  IRMapping mapping;
  for (Value read : getTensorsRead(kernel.ops))
    mapping.map(read, stored.lookupOrDefault(read));
  for (CoreOp op : kernel.ops)
    builder.clone(*op, mapping);
  YieldOp::create(builder, loc,
                  llvm::map_to_vector(kernel.roots, [&](Value root) {
                    return mapping.lookup(root);
                  }));
  return stream;
}

static void createLoop(OpBuilder &builder, ArrayRef<Kernel> kernels,
                       IRMapping &stored) {
  SmallVector<Value> roots;
  for (const Kernel &kernel : kernels)
    for (Value root : kernel.roots)
      if (!kernel.loop->hasPanel(root))
        roots.push_back(root);
  Location loc = kernels.front().roots.front().getLoc();
  auto loop = StripsOp::create(builder, loc, ValueRange(roots).getTypes());
  builder.createBlock(&loop.getRegion());
  for (const Kernel &kernel : kernels)
    stored.map(kernel.roots,
               createStream(builder, kernel, stored).getResults());
  YieldOp::create(builder, loc, llvm::map_to_vector(roots, [&](Value root) {
                    return stored.lookup(root);
                  }));
  stored.map(roots, loop.getResults());
}

static void applyPlan(Block &block, const BlockPlan &plan) {
  OpBuilder builder(block.getParentOp());
  IRMapping stored;
  for (ArrayRef<Kernel> rest = plan.kernels; !rest.empty();) {
    const Kernel &first = rest.front();
    builder.setInsertionPoint(first.before);
    if (!first.loop) {
      stored.map(first.roots,
                 createStream(builder, first, stored).getResults());
      rest = rest.drop_front();
      continue;
    }
    ArrayRef<Kernel> members = rest.take_while(
        [&](const Kernel &kernel) { return kernel.loop == first.loop; });
    createLoop(builder, members, stored);
    rest = rest.drop_front(members.size());
  }
  for (const Kernel &kernel : plan.kernels)
    for (Value root : kernel.roots)
      root.replaceAllUsesWith(stored.lookup(root));
  eraseDeadOps(block);
}

static void explainStorage(const BlockPlan &plan) {
  SizeHints hints;
  for (const Kernel &kernel : plan.kernels) {
    for (auto [root, own] :
         llvm::zip_equal(kernel.roots, kernel.group->roots)) {
      if (isReturned(root))
        continue;
      StorageReason reason = plan.storage.lookup(root.getDefiningOp());
      bool isWhole = reason != StorageReason::Panel;
      double bytes = isWhole ? hints.estimateBytes(root)
                             : getPanelBytes(*kernel.group, *own.store);
      emitRemark(root.getLoc())
          << (isWhole ? "stored whole (" : "stored in strips (")
          << formatBytes(bytes) << "), because " << describe(reason);
    }
  }
}

namespace {

struct StreamPass : unmat::impl::UnmatStreamBase<StreamPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    createNormalizePass()->getDependentDialects(registry);
  }

  LogicalResult initialize(MLIRContext *) override {
    tilings.clear();
    return success();
  }

  void runOnOperation() override {
    if (failed(run()))
      signalPassFailure();
  }

  LogicalResult run() {
    ModuleOp module = getOperation();
    std::optional<Target> target = Target::lookUp(cpu);
    if (!target)
      return emitError(module.getLoc()) << describeBadCpu(cpu);
    std::optional<int64_t> bytes = parseBytes(budget);
    if (!budget.empty() && !bytes)
      return emitError(module.getLoc()) << describeBadBudget(budget);
    if (search != "auto" && search != "never" && search != "always")
      return emitError(module.getLoc())
             << "search must be auto, never or always, but is '" << search
             << "'";
    shortcuts = {search != "never", search != "never" && series,
                 search == "always"};

    if (needsNormalizing(module)) {
      OpPassManager normalize(ModuleOp::getOperationName());
      normalize.addPass(createNormalizePass());
      if (failed(runPipeline(normalize, module)))
        return failure();
    }
    module.walk(isolateResults);
    module.walk([&](Block *block) {
      if (isa<StreamOp, StripsOp>(block->getParentOp()))
        return;
      eraseDeadOps(*block);
      if (target->hasCublas)
        prepareForCublas(*block);
      else
        chooseLayouts(*block);
      // A budget could not take the copy back.
      if (!bytes)
        transposeTables(*block);
      if (!bytes && !target->isGpu())
        transposeScatters(*block);
      splitTotals(*block, shortcuts, *target);
    });
    OwningOpRef<ModuleOp> unplanned;
    if (bytes && findUnplanned(module).size() > 1)
      unplanned = module.clone();
    std::optional<Shortfall> shortfall;
    if (succeeded(planAll(module, *target, bytes, remarks, shortfall))) {
      hoistInvariantStreams(module);
      return success();
    }
    if (!shortfall)
      return failure();
    // The budget that would do for one block may be too small for the next.
    for (std::optional<Shortfall> next = shortfall; unplanned && next;) {
      shortfall = std::exchange(next, std::nullopt);
      if (shortfall->leastBytes >= 0x1p62)
        break;
      OwningOpRef<ModuleOp> trial = unplanned->clone();
      (void)planAll(*trial, *target,
                    static_cast<int64_t>(std::ceil(shortfall->leastBytes)),
                    /*explains=*/false, next);
    }
    return reportShortfall(*shortfall, *bytes);
  }

  LogicalResult planAll(ModuleOp module, const Target &target,
                        std::optional<int64_t> bytes, bool explains,
                        std::optional<Shortfall> &shortfall) {
    for (Block *block : findUnplanned(module)) {
      FailureOr<BlockPlan> plan =
          planBlock(*block, target, bytes, shortcuts, tilings, shortfall);
      if (failed(plan))
        return failure();
      if (explains)
        explainStorage(*plan);
      applyPlan(*block, *plan);
    }
    return success();
  }

  /// Outlives a run, since --unmat-to-linalg makes one for each region.
  TilingCache tilings;
  ShortcutOptions shortcuts;
};

} // namespace
