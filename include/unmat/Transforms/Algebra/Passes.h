//===- Passes.h - The Algebra passes --------------------------------------===//

#ifndef UNMAT_TRANSFORMS_ALGEBRA_PASSES_H
#define UNMAT_TRANSFORMS_ALGEBRA_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "unmat/Analysis/PassOptions.h"
#include "unmat/Analysis/Target.h"
#include "unmat/Dialect/UnmatDialect.h"

namespace mlir::unmat {

/// Whether `root` holds a scan, a top-k or a scatter.
bool hasSerialOps(Operation *root);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "unmat/Transforms/Algebra/Passes.h.inc"

} // namespace mlir::unmat

#endif // UNMAT_TRANSFORMS_ALGEBRA_PASSES_H
