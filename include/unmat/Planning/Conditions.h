//===- Conditions.h - Logic on i1 values that folds as it is built --------===//

#ifndef UNMAT_PLANNING_CONDITIONS_H
#define UNMAT_PLANNING_CONDITIONS_H

#include "mlir/IR/Builders.h"

namespace mlir::unmat {

/// Whether `condition` is the constant false, or the constant true.
bool isNever(Value condition);
bool isAlways(Value condition);

class ConditionBuilder {
public:
  explicit ConditionBuilder(ImplicitLocOpBuilder &builder) : builder(builder) {}

  Value always();
  Value never();
  Value both(Value lhs, Value rhs);
  Value either(Value lhs, Value rhs);
  Value negate(Value condition);
  Value choose(Value condition, Value onTrue, Value onFalse);

  // These take floats or signed integers, and are false for a NaN.
  Value isLess(Value lhs, Value rhs);
  Value isAtMost(Value lhs, Value rhs);
  // These take no NaN.
  Value getLesser(Value lhs, Value rhs);
  Value getGreater(Value lhs, Value rhs);

  /// A constant of a float or an integer type.
  Value number(double value, Type type);

  ImplicitLocOpBuilder &builder;
};

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_CONDITIONS_H
