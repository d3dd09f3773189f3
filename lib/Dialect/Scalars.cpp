//===- Scalars.cpp - Scalar constants, conversions and branches -----------===//

#include "unmat/Dialect/Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::unmat;

Value unmat::createConstant(ImplicitLocOpBuilder &builder, Attribute value,
                            Type type) {
  if (auto parts = dyn_cast<ArrayAttr>(value))
    return complex::ConstantOp::create(builder, type, parts);
  return arith::ConstantOp::create(builder, cast<TypedAttr>(value));
}

Attribute unmat::getNumberAttr(int64_t value, Type type) {
  if (auto complex = dyn_cast<ComplexType>(type))
    return ArrayAttr::get(type.getContext(),
                          {getNumberAttr(value, complex.getElementType()),
                           getNumberAttr(0, complex.getElementType())});
  if (type.isFloat())
    return FloatAttr::get(type, static_cast<double>(value));
  return IntegerAttr::get(type, value);
}

Value unmat::createNumber(ImplicitLocOpBuilder &builder, int64_t value,
                          Type type) {
  return createConstant(builder, getNumberAttr(value, type), type);
}

Value unmat::convertFloat(ImplicitLocOpBuilder &builder, Value value,
                          Type type) {
  if (value.getType() == type)
    return value;
  if (value.getType().getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
    return arith::ExtFOp::create(builder, type, value);
  return arith::TruncFOp::create(builder, type, value);
}

Value unmat::createBranch(ImplicitLocOpBuilder &builder, Value condition,
                          function_ref<Value()> taken,
                          function_ref<Value()> other) {
  auto yielding = [&](function_ref<Value()> side) {
    return [&builder, side](OpBuilder &inner, Location) {
      OpBuilder::InsertionGuard guard(builder);
      builder.restoreInsertionPoint(inner.saveInsertionPoint());
      scf::YieldOp::create(builder, side());
    };
  };
  return scf::IfOp::create(builder, condition, yielding(taken), yielding(other))
      .getResult(0);
}
