//===- KeptScratch.cpp - Scratch that one task leaves for the next --------===//

#include "KeptScratch.h"

#include "../Common/View.h"
#include "RuntimeCalls.h"
#include "VectorMemory.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

static constexpr const char *kKeptMark = "kept";

namespace {

/// The buffers that an op and those inside it touch.
struct Effects {
  explicit Effects(Operation *root) {
    root->walk([&](Operation *op) {
      if (isa<ViewLikeOpInterface, memref::DimOp>(op))
        return;
      auto tile = dyn_cast<linalg::LinalgOp>(op);
      for (OpOperand &operand : op->getOpOperands()) {
        if (!isa<MemRefType>(operand.get().getType()))
          continue;
        bool onlyReads =
            tile ? tile.isDpsInput(&operand) : isa<memref::LoadOp>(op);
        (onlyReads ? reads : writes).insert(getBuffer(operand.get()));
      }
    });
  }

  DenseSet<Value> reads, writes;
};

} // namespace

static bool usesAny(Operation *root, const DenseSet<Value> &values) {
  auto isListed = [&](Value value) { return values.contains(value); };
  return root
      ->walk([&](Operation *op) {
        return llvm::any_of(op->getOperands(), isListed)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

void codegen::gatherKeptTiles(scf::ForallOp kernel) {
  if (kernel.getRank() == 0 || isOneInteger(kernel.getMixedUpperBound().back()))
    return;
  // The values that may differ along the last index, and the ops that use none.
  DenseSet<Value> varying = {kernel.getInductionVars().back()};
  SmallVector<Operation *> values;
  llvm::MapVector<Operation *, Effects> kept;
  DenseSet<Value> rewritten;
  for (Operation &op : kernel.getBody()->without_terminator()) {
    bool varies = usesAny(&op, varying);
    if (!varies && (isMemoryEffectFree(&op) || isa<memref::AllocOp>(op))) {
      values.push_back(&op);
      continue;
    }
    varying.insert_range(op.getResults());
    Effects effects(&op);
    if (!varies && op.use_empty() && !isRuntimeCall(&op) &&
        !effects.writes.empty() && llvm::all_of(effects.writes, isScratch))
      kept.try_emplace(&op, std::move(effects));
    else
      rewritten.insert_range(effects.writes);
  }

  // A reader between two writers would miss the first, so each buffer must be
  // finished before another op reads it.
  DenseSet<Value> read;
  for (Operation &op : kernel.getBody()->without_terminator()) {
    Effects effects(&op);
    rewritten.insert_range(llvm::make_filter_range(
        effects.writes, [&](Value buffer) { return read.contains(buffer); }));
    read.insert_range(effects.reads);
  }
  auto isRewritten = [&](Value buffer) { return rewritten.contains(buffer); };
  for (size_t before = 0; before != kept.size();) {
    before = kept.size();
    kept.remove_if([&](const auto &entry) {
      const Effects &effects = entry.second;
      if (llvm::none_of(effects.reads, isRewritten) &&
          llvm::none_of(effects.writes, isRewritten))
        return false;
      rewritten.insert_range(effects.writes);
      return true;
    });
  }
  if (kept.empty())
    return;

  auto b = Emitter::atBlockBegin(kernel.getLoc(), kernel.getBody());
  auto branch = scf::IfOp::create(b, arith::ConstantIntOp::create(b, 1, 1));
  branch->setDiscardableAttr(kKeptMark, b.getUnitAttr());
  for (Operation *op : values)
    op->moveBefore(branch);
  for (Operation *op : llvm::make_first_range(kept))
    op->moveBefore(branch.thenYield());
}

void codegen::skipKeptTiles(scf::ForallOp kernel,
                            function_ref<Value()> isNewRow) {
  for (auto branch : kernel.getOps<scf::IfOp>())
    if (branch->removeDiscardableAttr(kKeptMark))
      branch.getConditionMutable().assign(isNewRow());
}
