//===- Support.cpp - Small builders that the back ends share --------------===//

#include "Support.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "unmat/Analysis/PassOptions.h"

using namespace mlir;
using namespace mlir::unmat;

std::optional<Target> codegen::lookUpTarget(StringRef name, Operation *op) {
  std::optional<Target> target = Target::lookUp(name);
  if (!target)
    emitError(op->getLoc()) << describeBadCpu(name);
  return target;
}

Value codegen::makeI64(Emitter &b, int64_t value) {
  return makeInteger(b, b.getI64Type(), value);
}

Value codegen::toI64(Emitter &b, OpFoldResult value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return makeI64(b, *constant);
  return b.createOrFold<arith::IndexCastOp>(b.getI64Type(), cast<Value>(value));
}

Value codegen::toIndex(Emitter &b, Value value) {
  return b.createOrFold<arith::IndexCastOp>(b.getIndexType(), value);
}

Value codegen::add(Emitter &b, Value lhs, Value rhs) {
  return isZeroInteger(lhs) ? rhs : b.createOrFold<arith::AddIOp>(lhs, rhs);
}

Value codegen::subtract(Emitter &b, Value lhs, Value rhs) {
  return b.createOrFold<arith::SubIOp>(lhs, rhs);
}

Value codegen::multiply(Emitter &b, Value lhs, Value rhs) {
  // `arith.muli` folds a constant 0 or 1 only as its right operand.
  if (getConstantIntValue(lhs))
    std::swap(lhs, rhs);
  return b.createOrFold<arith::MulIOp>(lhs, rhs);
}

static Value makeConstant(codegen::Emitter &b, Type type, TypedAttr element) {
  if (auto vector = dyn_cast<VectorType>(type))
    element = DenseElementsAttr::get(vector, Attribute(element));
  return arith::ConstantOp::create(b, element);
}

Value codegen::makeInteger(Emitter &b, Type type, int64_t value) {
  return makeConstant(b, type,
                      b.getIntegerAttr(getElementTypeOrSelf(type), value));
}

Value codegen::makeFloat(Emitter &b, Type type, double value) {
  return makeConstant(b, type,
                      b.getFloatAttr(getElementTypeOrSelf(type), value));
}

Value codegen::makeZero(Emitter &b, Type type) {
  return arith::ConstantOp::create(b, b.getZeroAttr(type));
}

Value codegen::makeSteps(Emitter &b, Type element, int64_t lanes,
                         int64_t step) {
  SmallVector<Attribute> steps;
  for (int64_t lane : llvm::seq(lanes))
    steps.push_back(b.getIntegerAttr(element, lane * step));
  return arith::ConstantOp::create(
      b, DenseElementsAttr::get(VectorType::get(lanes, element), steps));
}

Value codegen::splat(Emitter &b, Value value, int64_t lanes) {
  if (isa<VectorType>(value.getType()))
    return value;
  return b.createOrFold<vector::BroadcastOp>(
      VectorType::get(lanes, value.getType()), value);
}

Type codegen::withElement(Type shape, Type element) {
  if (auto vector = dyn_cast<VectorType>(shape))
    return vector.clone(element);
  return element;
}

bool codegen::isNarrowFloat(Type type) {
  return isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(type));
}

Type codegen::getRegisterType(Type type) {
  if (isNarrowFloat(type))
    return withElement(type, IntegerType::get(type.getContext(), 16));
  return type.isIndex() ? IntegerType::get(type.getContext(), 64) : type;
}

Type codegen::getStorageType(Type type) {
  return type.isInteger(1) ? IntegerType::get(type.getContext(), 8)
                           : getRegisterType(type);
}

int64_t codegen::getStorageBytes(Type type) {
  if (auto complex = dyn_cast<ComplexType>(type))
    return complex.getElementType().getIntOrFloatBitWidth() / 4;
  return getStorageType(type).getIntOrFloatBitWidth() / 8;
}

Value codegen::toRegister(Emitter &b, Value value) {
  Type type = value.getType();
  if (isNarrowFloat(type))
    return b.createOrFold<arith::BitcastOp>(getRegisterType(type), value);
  return type.isIndex() ? toI64(b, value) : value;
}

Value codegen::fromRegister(Emitter &b, Value value, Type element) {
  if (isNarrowFloat(element))
    return b.createOrFold<arith::BitcastOp>(
        withElement(value.getType(), element), value);
  return element.isIndex() ? toIndex(b, value) : value;
}

Type codegen::getPointerType(MLIRContext *context) {
  return LLVM::LLVMPointerType::get(context);
}

Value codegen::advance(Emitter &b, Value pointer, Type element, Value count) {
  if (!isa<VectorType>(count.getType()) && isZeroInteger(count))
    return pointer;
  return LLVM::GEPOp::create(b, withElement(count.getType(), pointer.getType()),
                             getStorageType(element), pointer, count);
}
