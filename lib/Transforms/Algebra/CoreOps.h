//===- CoreOps.h - The check that a function is normalised ----------------===//

#ifndef UNMAT_LIB_TRANSFORMS_ALGEBRA_COREOPS_H
#define UNMAT_LIB_TRANSFORMS_ALGEBRA_COREOPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::unmat::algebra {

/// Reports an op that --unmat-normalize would have replaced, on behalf of
/// `pass`.
LogicalResult checkCoreOps(func::FuncOp function, StringRef pass);

} // namespace mlir::unmat::algebra

#endif // UNMAT_LIB_TRANSFORMS_ALGEBRA_COREOPS_H
