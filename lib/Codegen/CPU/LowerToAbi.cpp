//===- LowerToAbi.cpp - Entry points whose kernels run on threads ---------===//

#include "../Common/EntryPoints.h"
#include "../Common/Workspace.h"
#include "Outline.h"
#include "RuntimeCalls.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "unmat/Codegen/CPU/Passes.h"
#include "unmat/Runtime/Abi.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_UNMATLOWERTOABI
#include "unmat/Codegen/CPU/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

static LogicalResult checkKernels(func::FuncOp function) {
  WalkResult walk = function.walk([&](Operation *op) -> WalkResult {
    if (isa<DestinationStyleOpInterface>(op) && !isa<scf::ForallOp>(op))
      return op->emitOpError("is still a tile; expected the output of "
                             "--unmat-vectorize-tiles");
    auto kernel = dyn_cast<scf::ForallOp>(op);
    if (kernel && (!kernel.isNormalized() || op->getNumResults() != 0 ||
                   op->getParentOfType<scf::ForallOp>()))
      return op->emitOpError(
          "must be normalised, bufferized and in no other kernel");
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

static LogicalResult lowerGlobal(memref::GlobalOp global) {
  FailureOr<std::string> bytes = getBytes(global);
  if (failed(bytes))
    return failure();
  Emitter b(global.getLoc(), global);
  LLVM::GlobalOp::create(
      b, LLVM::LLVMArrayType::get(b.getI8Type(), bytes->size()),
      /*isConstant=*/true, LLVM::Linkage::Private, global.getName(),
      b.getStringAttr(*bytes), abi::kWorkspaceAlignment);
  global.erase();
  return success();
}

namespace {

class TaskLowering : public KernelLowering {
public:
  explicit TaskLowering(func::FuncOp function)
      : needs(lowerRuntimeCalls(function)) {}

private:
  Value getConstant(Emitter &b, memref::GetGlobalOp global,
                    Value context) override {
    return LLVM::AddressOfOp::create(b, context.getType(), global.getName());
  }

  FailureOr<int64_t> placeScratch(Emitter &b, func::FuncOp run) override {
    scratch = UnrealizedConversionCastOp::create(
                  b, getPointerType(b.getContext()), ValueRange())
                  .getResult(0);
    int64_t most = needs.scratchBytes;
    WalkResult walk = run.walk<WalkOrder::PreOrder>([&](scf::ForallOp kernel) {
      FailureOr<int64_t> bytes = codegen::placeScratch(kernel, scratch);
      most = std::max(most, bytes.value_or(0));
      return failed(bytes) ? WalkResult::interrupt() : WalkResult::skip();
    });
    if (scratch.use_empty())
      scratch = nullptr;
    return walk.wasInterrupted() ? FailureOr<int64_t>() : most;
  }

  LogicalResult outline(func::FuncOp run, Value context,
                        ErrorTable &errors) override {
    for (Value own : needs.contexts) {
      own.replaceAllUsesWith(context);
      own.getDefiningOp()->erase();
    }
    // After a kernel fails, `parallelFor` starts no task of the later ones.
    reportThroughStatus(run, context, errors);
    Outliner outliner(run, context);
    run.walk([&](scf::ForallOp kernel) { outliner.outline(kernel, scratch); });
    return success();
  }

  /// Stands for each task's scratch until kernels are outlined.
  Value scratch;
  RuntimeNeeds needs;
};

struct LowerToAbiPass : unmat::impl::UnmatLowerToAbiBase<LowerToAbiPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>())) {
      TaskLowering tasks(function);
      if (failed(checkKernels(function)) ||
          failed(buildEntryPoints(function, tasks)))
        return signalPassFailure();
    }
    for (auto global : llvm::to_vector(module.getOps<memref::GlobalOp>()))
      if (failed(lowerGlobal(global)))
        return signalPassFailure();
  }
};

} // namespace
