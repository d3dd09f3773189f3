//===- LowerStreams.cpp - From streams to upstream dialects ---------------===//

#include "Kernel.h"
#include "Series/SeriesKernel.h"
#include "Strips.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Conversion/Passes.h"
#include "unmat/Planning/MatrixProduct.h"
#include "unmat/Planning/Plan.h"
#include "unmat/Planning/Shortcuts.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_UNMATLOWERSTREAMS
#include "unmat/Conversion/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;

static LogicalResult verifyStage(ModuleOp module) {
  if (failed(checkIsPlanned(module)))
    return failure();
  WalkResult walk = module.walk([](ContractOp op) -> WalkResult {
    if (isa<ComplexType>(op.getElementType()))
      return op.emitOpError("is complex: run --unmat-legalize-types first");
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

static FailureOr<PlannedStream> readPlan(StreamOp stream, const Target &target,
                                         SizeHints &hints) {
  std::unique_ptr<Group> group = Group::build(stream, target, hints);
  if (!group)
    return stream.emitOpError(
        "holds ops that cannot run tile by tile together");
  if (stream.getTiles().size() != group->axes.size())
    return stream.emitOpError()
           << "has " << stream.getTiles().size() << " tile sizes for "
           << group->axes.size() << " axes";
  if (stream.getLibrary() && !MatrixProduct::match(*group, target))
    return stream.emitOpError("is left to cuBLAS, which needs a target with "
                              "+cublas and one matrix product of floats");
  std::unique_ptr<Nest> nest =
      Nest::build(*group, Schedule::of(stream), target);
  if (!nest)
    return stream.emitOpError(
        "has a plan that does not suit its ops: a split needs a tiled axis "
        "that every result reduces, or else a second one that those which "
        "keep it reduce, a scan needs its tiles in order, and the loops must "
        "be few enough to compile");
  return PlannedStream{stream, std::move(group), std::move(nest)};
}

static LogicalResult lower(StreamOp stream, const Target &target,
                           SizeHints &hints) {
  FailureOr<PlannedStream> plan = readPlan(stream, target, hints);
  if (failed(plan))
    return failure();
  Shortcuts shortcuts = Shortcuts::of(stream, *plan->group, target);
  ImplicitLocOpBuilder builder(stream.getLoc(), stream);
  for (auto [root, result, factored] :
       llvm::zip_equal(plan->group->roots, stream.getResults(),
                       emitShortcuts(builder, stream, shortcuts, *plan->nest)))
    result.replaceAllUsesWith(joinFactors(builder, *root.store, factored));
  return success();
}

static LogicalResult lower(StripsOp loop, const Target &target,
                           SizeHints &hints) {
  SmallVector<PlannedStream, 1> plans;
  for (StreamOp stream : loop.getOps<StreamOp>()) {
    FailureOr<PlannedStream> plan = readPlan(stream, target, hints);
    if (failed(plan))
      return failure();
    plans.push_back(std::move(*plan));
  }
  return emitStrips(loop, plans);
}

static void lowerRequire(RequireOp op) {
  OpBuilder builder(op);
  cf::AssertOp::create(
      builder, op.getLoc(), op.getCondition(),
      op.formatMessage([](Value value) { return getConstantIntValue(value); }));
  op.erase();
}

namespace {

struct LowerStreamsPass : unmat::impl::UnmatLowerStreamsBase<LowerStreamsPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(run()))
      signalPassFailure();
  }

  LogicalResult run() {
    ModuleOp module = getOperation();
    std::optional<Target> target = Target::lookUp(cpu);
    if (!target)
      return emitError(module.getLoc()) << describeBadCpu(cpu);
    if (failed(verifyStage(module)))
      return failure();

    SmallVector<Operation *> planned;
    module.walk([&](Operation *op) {
      if (isa<StreamOp, StripsOp>(op) && !isa<StripsOp>(op->getParentOp()))
        planned.push_back(op);
    });
    SizeHints hints;
    for (Operation *op : planned) {
      auto stream = dyn_cast<StreamOp>(op);
      if (failed(stream ? lower(stream, *target, hints)
                        : lower(cast<StripsOp>(op), *target, hints)))
        return failure();
      op->erase();
    }
    module.walk(lowerRequire);
    module.walk([](func::FuncOp function) {
      for (unsigned argument : llvm::seq(function.getNumArguments()))
        function.removeArgAttr(argument, UnmatDialect::kSizeHintAttrName);
    });
    eraseDeadScalars(module);
    return success();
  }
};

} // namespace
