//===- LowerStreams.cpp - From streams to upstream dialects ---------------===//

#include "Kernel.h"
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
#include "unmat/Planning/Strips.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_UNMATLOWERSTREAMS
#include "unmat/Conversion/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;

static LogicalResult verifyStage(ModuleOp module) {
  WalkResult walk =
      module.walk<WalkOrder::PreOrder>([](Operation *op) -> WalkResult {
        if (isa<StreamOp, RequireOp>(op))
          return WalkResult::skip();
        if (!isa_and_present<UnmatDialect>(op->getDialect()))
          return WalkResult::advance();
        return op->emitOpError("is not in a stream: run --unmat-stream first");
      });
  if (walk.wasInterrupted())
    return failure();
  walk = module.walk([](ContractOp op) -> WalkResult {
    if (isa<ComplexType>(op.getElementType()))
      return op.emitOpError("is complex: run --unmat-legalize-types first");
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

static bool continuesLoop(StreamOp stream) {
  auto before = dyn_cast_if_present<StreamOp>(stream->getPrevNode());
  return before && !getStripSizes(before).empty() &&
         !getStripSizes(stream).empty() && !isPanel(stream.getResult(0));
}

static FailureOr<PlannedStream> readPlan(StreamOp stream, const Target &target,
                                         SizeHints &hints) {
  std::unique_ptr<Group> group = Group::build(stream, hints);
  if (!group)
    return stream.emitOpError(
        "holds ops that cannot run tile by tile together");
  if (stream.getTiles().size() != group->axes.size())
    return stream.emitOpError()
           << "has " << stream.getTiles().size() << " tile sizes for "
           << group->axes.size() << " axes";
  bool hasStrips =
      !getStripSizes(stream).empty() || isPanel(stream.getResult(0));
  if (hasStrips && (group->strips.empty() || target.isGpu()))
    return stream.emitOpError(
        "has strips, which need a CPU, a size for each axis, and one above 0");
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

/// Lowers one stream, or all those of a loop over strips.
static LogicalResult lower(ArrayRef<StreamOp> streams, const Target &target,
                           SizeHints &hints) {
  SmallVector<PlannedStream, 1> plans;
  for (StreamOp stream : streams) {
    FailureOr<PlannedStream> plan = readPlan(stream, target, hints);
    if (failed(plan))
      return failure();
    plans.push_back(std::move(*plan));
  }
  auto &[first, group, nest] = plans.front();
  if (group->strips.empty()) {
    ImplicitLocOpBuilder builder(first.getLoc(), first);
    for (auto [root, result, factored] : llvm::zip_equal(
             group->roots, first.getResults(), emitKernel(builder, *nest)))
      result.replaceAllUsesWith(joinFactors(builder, *root.store, factored));
  } else if (failed(emitStrips(plans))) {
    return failure();
  }
  for (StreamOp stream : llvm::reverse(streams))
    stream.erase();
  return success();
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

    SmallVector<StreamOp> streams;
    module.walk([&](StreamOp stream) { streams.push_back(stream); });
    SizeHints hints;
    for (ArrayRef<StreamOp> rest = streams; !rest.empty();) {
      size_t count = 1;
      while (count < rest.size() && continuesLoop(rest[count]))
        ++count;
      if (failed(lower(rest.take_front(count), *target, hints)))
        return failure();
      rest = rest.drop_front(count);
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
