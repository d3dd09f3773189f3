//===- Conditions.cpp - Logic on i1 values that folds as it is built ------===//

#include "unmat/Planning/Conditions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::unmat;

bool unmat::isNever(Value condition) {
  return matchPattern(condition, m_Zero());
}

bool unmat::isAlways(Value condition) {
  return matchPattern(condition, m_NonZero());
}

Value ConditionBuilder::always() {
  return arith::ConstantIntOp::create(builder, 1, 1);
}

Value ConditionBuilder::never() {
  return arith::ConstantIntOp::create(builder, 0, 1);
}

Value ConditionBuilder::both(Value lhs, Value rhs) {
  if (lhs == rhs || isNever(lhs) || isAlways(rhs))
    return lhs;
  if (isNever(rhs) || isAlways(lhs))
    return rhs;
  return arith::AndIOp::create(builder, lhs, rhs);
}

Value ConditionBuilder::either(Value lhs, Value rhs) {
  if (lhs == rhs || isAlways(lhs) || isNever(rhs))
    return lhs;
  if (isAlways(rhs) || isNever(lhs))
    return rhs;
  return arith::OrIOp::create(builder, lhs, rhs);
}

Value ConditionBuilder::negate(Value condition) {
  return builder.createOrFold<arith::XOrIOp>(condition, always());
}

Value ConditionBuilder::choose(Value condition, Value onTrue, Value onFalse) {
  if (onTrue == onFalse || isAlways(condition))
    return onTrue;
  if (isNever(condition))
    return onFalse;
  return arith::SelectOp::create(builder, condition, onTrue, onFalse);
}

Value ConditionBuilder::isLess(Value lhs, Value rhs) {
  if (isa<FloatType>(lhs.getType()))
    return builder.createOrFold<arith::CmpFOp>(arith::CmpFPredicate::OLT, lhs,
                                               rhs);
  return builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, lhs,
                                             rhs);
}

Value ConditionBuilder::isAtMost(Value lhs, Value rhs) {
  if (isa<FloatType>(lhs.getType()))
    return builder.createOrFold<arith::CmpFOp>(arith::CmpFPredicate::OLE, lhs,
                                               rhs);
  return builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sle, lhs,
                                             rhs);
}

Value ConditionBuilder::getLesser(Value lhs, Value rhs) {
  return lhs == rhs ? lhs : choose(isLess(lhs, rhs), lhs, rhs);
}

Value ConditionBuilder::getGreater(Value lhs, Value rhs) {
  return lhs == rhs ? lhs : choose(isLess(rhs, lhs), lhs, rhs);
}

Value ConditionBuilder::number(double value, Type type) {
  if (isa<FloatType>(type))
    return arith::ConstantOp::create(builder,
                                     builder.getFloatAttr(type, value));
  return arith::ConstantOp::create(
      builder, builder.getIntegerAttr(type, static_cast<int64_t>(value)));
}
