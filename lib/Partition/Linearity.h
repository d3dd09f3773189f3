//===- Linearity.h - Which results scale with which operands --------------===//

#ifndef UNMAT_LIB_PARTITION_LINEARITY_H
#define UNMAT_LIB_PARTITION_LINEARITY_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::unmat {

/// How a value changes when some others are all multiplied by one number.
enum class Degree : uint8_t {
  /// It does not change.
  Constant,
  /// It is zero, and so both constant and linear.
  Zero,
  /// It is multiplied by that number.
  Linear,
  Other
};

/// The degrees of the results of `function`, which is normalised, given those
/// of its arguments.
SmallVector<Degree> findDegrees(func::FuncOp function,
                                ArrayRef<Degree> arguments);

} // namespace mlir::unmat

#endif // UNMAT_LIB_PARTITION_LINEARITY_H
