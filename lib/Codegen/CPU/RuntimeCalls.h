//===- RuntimeCalls.h - The ops that the runtime carries out --------------===//

#ifndef UNMAT_LIB_CODEGEN_CPU_RUNTIMECALLS_H
#define UNMAT_LIB_CODEGEN_CPU_RUNTIMECALLS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::unmat::codegen {

/// Whether `op` has the mark kOrderCall, kSeriesCall or kTallyCall.
bool isRuntimeCall(Operation *op);

struct RuntimeNeeds {
  /// The values that stand for the abi::Context.
  SmallVector<Value> contexts;
  /// What the runtime's own tasks take on each thread.
  int64_t scratchBytes = 0;
};

/// Replaces those ops.
RuntimeNeeds lowerRuntimeCalls(func::FuncOp function);

} // namespace mlir::unmat::codegen

#endif // UNMAT_LIB_CODEGEN_CPU_RUNTIMECALLS_H
