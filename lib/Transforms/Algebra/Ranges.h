//===- Ranges.h - The values that a 64-bit integer can take ---------------===//

#ifndef UNMAT_LIB_TRANSFORMS_ALGEBRA_RANGES_H
#define UNMAT_LIB_TRANSFORMS_ALGEBRA_RANGES_H

#include "Expr.h"
#include "llvm/IR/ConstantRange.h"

namespace mlir::unmat::algebra {

/// The range of an `index` or an `i64`. `getOperand` gives that of an operand,
/// and so decides how far the search goes.
llvm::ConstantRange
getRange(Expr integer, function_ref<llvm::ConstantRange(Expr)> getOperand);

} // namespace mlir::unmat::algebra

#endif // UNMAT_LIB_TRANSFORMS_ALGEBRA_RANGES_H
