//===- Normalize.cpp - The --unmat-normalize pass -------------------------===//

#include "Lowering.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "unmat/Dialect/Flags.h"
#include "unmat/Dialect/Limits.h"
#include "unmat/Transforms/Normalize/Inline.h"
#include "unmat/Transforms/Normalize/Passes.h"
#include "unmat/Transforms/Normalize/Pins.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_NORMALIZEPASS
#include "unmat/Transforms/Normalize/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;

/// Whether later sizes may depend on `op` in ways that cannot be hoisted.
static bool hidesSizes(Operation *op) {
  return llvm::any_of(op->getResultTypes(), [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return !tensor || !tensor.hasStaticShape();
  });
}

static LogicalResult normalizeBlock(Block &block) {
  SmallVector<SmallVector<Operation *>> runs(1);
  for (Operation &op : block) {
    if (isLowerable(&op))
      runs.back().push_back(&op);
    else if (hidesSizes(&op))
      runs.emplace_back();
  }
  return success(llvm::all_of(runs, [](ArrayRef<Operation *> run) {
    return succeeded(Lowering::run(run));
  }));
}

static bool computesTensors(Block &block) {
  return llvm::any_of(block, [](Operation &op) {
    return isLowerable(&op) &&
           llvm::any_of(op.getResultTypes(), llvm::IsaPred<TensorType>);
  });
}

static LogicalResult normalize(func::FuncOp function) {
  for (BlockArgument argument : function.getArguments())
    if (isa<TensorType>(argument.getType()) &&
        failed(verifySupportedType(
            argument.getType(), [&] { return emitError(argument.getLoc()); })))
      return failure();
  function.walk(dropFlags);

  // Inner blocks come first, as lowering an outer one may replace their inputs.
  SmallVector<Block *> blocks;
  function.walk([&](Block *block) {
    Operation *owner = block->getParentOp();
    if (owner == function ||
        (!isa<StreamOp, StripsOp>(owner) && computesTensors(*block)))
      blocks.push_back(block);
  });
  for (Block *block : blocks)
    if (failed(normalizeBlock(*block)))
      return failure();
  pinDecisions(function);
  return success();
}

namespace {

struct NormalizePass : unmat::impl::NormalizePassBase<NormalizePass> {
  void runOnOperation() override {
    if (failed(inlineCalls(getOperation())))
      return signalPassFailure();
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (!function.isExternal() && failed(normalize(function)))
        return signalPassFailure();
  }
};

} // namespace
