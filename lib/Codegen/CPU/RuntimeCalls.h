//===- RuntimeCalls.h - The ops that the runtime carries out --------------===//

#ifndef UNMAT_LIB_CODEGEN_CPU_RUNTIMECALLS_H
#define UNMAT_LIB_CODEGEN_CPU_RUNTIMECALLS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::unmat::codegen {

/// Whether `op` has the mark kOrderCall or kTallyCall.
bool isRuntimeCall(Operation *op);

/// Replaces those ops. Returns the values that stand for the abi::Context.
SmallVector<Value> lowerRuntimeCalls(func::FuncOp function);

} // namespace mlir::unmat::codegen

#endif // UNMAT_LIB_CODEGEN_CPU_RUNTIMECALLS_H
