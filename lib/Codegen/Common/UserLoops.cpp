//===- UserLoops.cpp - Loops and branches that the program has of its own -===//

#include "UserLoops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;
using namespace mlir::unmat;

/// The tensor that `value` is an update of, as far back as that goes.
static Value getUpdated(Value value) {
  while (auto op = value.getDefiningOp<DestinationStyleOpInterface>())
    value = op.getTiedOpOperand(cast<OpResult>(value))->get();
  return value;
}

static void yieldInto(OpOperand &yielded, Value destination) {
  ImplicitLocOpBuilder b(yielded.getOwner()->getLoc(), yielded.getOwner());
  auto type = cast<RankedTensorType>(destination.getType());
  for (int64_t dim : llvm::seq(type.getRank())) {
    if (!type.isDynamicDim(dim))
      continue;
    Value before = tensor::DimOp::create(b, destination, dim);
    Value after = tensor::DimOp::create(b, yielded.get(), dim);
    cf::AssertOp::create(
        b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, before, after),
        "a loop must not change the shape of a tensor that it carries");
  }
  yielded.set(bufferization::MaterializeInDestinationOp::create(
                  b, yielded.get(), destination)
                  .getResult());
}

static bool yieldInPlace(scf::ForOp loop) {
  SmallVector<std::pair<OpOperand *, Value>> copies;
  for (auto [yielded, carried] :
       llvm::zip_equal(loop.getBody()->getTerminator()->getOpOperands(),
                       loop.getRegionIterArgs()))
    if (isa<RankedTensorType>(carried.getType()) &&
        getUpdated(yielded.get()) != carried)
      copies.emplace_back(&yielded, carried);
  for (auto [yielded, carried] : copies)
    yieldInto(*yielded, carried);
  return !copies.empty();
}

static FailureOr<bool> yieldInPlace(scf::IfOp branch) {
  bool changed = false;
  for (OpResult result : branch.getResults()) {
    auto type = dyn_cast<RankedTensorType>(result.getType());
    if (!type)
      continue;
    if (!type.hasStaticShape())
      return branch.emitOpError("can be run only if the tensors that it yields "
                                "have static shapes");
    OpBuilder b(branch);
    Value shared = bufferization::AllocTensorOp::create(b, branch.getLoc(),
                                                        type, ValueRange());
    for (scf::YieldOp yield : {branch.thenYield(), branch.elseYield()})
      yieldInto(yield->getOpOperand(result.getResultNumber()), shared);
    changed = true;
  }
  return changed;
}

FailureOr<bool> codegen::yieldInPlace(ModuleOp module) {
  bool changed = false;
  WalkResult walk = module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<scf::ForallOp>(op))
      return WalkResult::skip();
    FailureOr<bool> own = false;
    if (auto loop = dyn_cast<scf::ForOp>(op))
      own = ::yieldInPlace(loop);
    else if (auto branch = dyn_cast<scf::IfOp>(op))
      own = ::yieldInPlace(branch);
    else if (isa<scf::ExecuteRegionOp, scf::IndexSwitchOp, scf::WhileOp>(op) &&
             (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>) ||
              llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>)))
      return WalkResult(op->emitOpError(
          "cannot be run with tensors, unlike scf.for and scf.if"));
    changed |= own.value_or(false);
    return WalkResult(LogicalResult(own));
  });
  if (walk.wasInterrupted())
    return failure();
  return changed;
}

void codegen::hoistSizes(ModuleOp module) {
  // Compiled arithmetic never traps, so it may be hoisted out of a loop that
  // runs no step.
  auto isSize = [](Operation *op, Region *) {
    return op->getNumRegions() == 0 &&
           (isMemoryEffectFree(op) || isa<cf::AssertOp>(op));
  };
  module.walk([&](scf::ForOp loop) {
    if (loop->getParentOfType<scf::ForallOp>())
      return;
    moveLoopInvariantCode(
        &loop.getRegion(),
        [&](Value value, Region *) {
          return loop.isDefinedOutsideOfLoop(value);
        },
        isSize, [&](Operation *op, Region *) { op->moveBefore(loop); });
  });
}
