//===- Limits.cpp - The types and sizes that programs may have ------------===//

#include "unmat/Dialect/Limits.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::unmat;

static bool isSupportedElement(Type type) {
  if (auto complex = dyn_cast<ComplexType>(type))
    return isa<Float32Type, Float64Type>(complex.getElementType());
  if (type.isSignlessInteger())
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                              type.getIntOrFloatBitWidth());
  return isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type);
}

/// As in NumPy, an empty axis does not excuse the others.
static bool hasTooManyElements(ArrayRef<int64_t> shape) {
  int64_t count = 1;
  return llvm::any_of(shape, [&](int64_t size) {
    return size > 0 && llvm::MulOverflow(count, size, count);
  });
}

bool unmat::isSupportedType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return type.isIndex() || isSupportedElement(type);
  return isSupportedElement(tensor.getElementType()) && !tensor.getEncoding() &&
         tensor.getRank() <= kMaxRank && !hasTooManyElements(tensor.getShape());
}

LogicalResult
unmat::verifySupportedType(Type type,
                           function_ref<InFlightDiagnostic()> emitError) {
  if (isSupportedType(type))
    return success();
  auto refuse = [&] { return emitError() << "cannot use " << type << ": "; };
  if (isa<UnrankedTensorType>(type))
    return refuse() << "a tensor needs a rank";
  auto tensor = dyn_cast<RankedTensorType>(type);
  Type element = tensor ? tensor.getElementType() : type;
  if (element.isSignedInteger() || element.isUnsignedInteger())
    return refuse() << "write the signless type i"
                    << element.getIntOrFloatBitWidth()
                    << "; ops say whether they are signed";
  if (!isSupportedElement(element))
    return refuse() << "the element types are i1, i8, i16, i32, i64, f16, "
                       "bf16, f32, f64, complex<f32> and complex<f64>";
  if (tensor.getEncoding())
    return refuse() << "a tensor is dense, and has no encoding";
  if (tensor.getRank() > kMaxRank)
    return refuse() << "its rank is " << tensor.getRank()
                    << ", and the limit is " << kMaxRank;
  return refuse() << "its element count overflows 64 bits";
}

LogicalResult unmat::verifySupportedTypes(Operation *op) {
  auto isSupported = [&](Type type) {
    return succeeded(
        verifySupportedType(type, [&] { return op->emitOpError(); }));
  };
  return success(llvm::all_of(op->getOperandTypes(), isSupported) &&
                 llvm::all_of(op->getResultTypes(), isSupported));
}

const char *unmat::findArithmeticFault(Operation *op) {
  constexpr auto kNearest = arith::RoundingMode::to_nearest_even;
  auto truncation = dyn_cast<arith::TruncFOp>(op);
  if (truncation && truncation.getRoundingmode().value_or(kNearest) != kNearest)
    return "can round only to the nearest even value";
  return isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op)
             ? "is not supported"
             : nullptr;
}
