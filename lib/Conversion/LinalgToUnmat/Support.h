//===- Support.h - Sizes, checks and constants for imported ops -----------===//

#ifndef UNMAT_LIB_CONVERSION_LINALGTOUNMAT_SUPPORT_H
#define UNMAT_LIB_CONVERSION_LINALGTOUNMAT_SUPPORT_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Dialect/Limits.h"
#include "unmat/Dialect/Scalars.h"

namespace mlir::unmat::importer {

using Builder = ImplicitLocOpBuilder;

/// Of all operands and results.
bool hasSupportedTypes(Operation *op);
bool hasConstantAxis(tensor::DimOp op);

OpFoldResult getSize(Builder &builder, Value tensor, int64_t dim);
SmallVector<OpFoldResult> getSizes(Builder &builder, Value tensor);
Value toValue(Builder &builder, OpFoldResult size);

template <typename Op>
Value compute(Builder &builder, OpFoldResult lhs, OpFoldResult rhs) {
  Value left = toValue(builder, lhs);
  return builder.createOrFold<Op>(left, toValue(builder, rhs));
}
Value compare(Builder &builder, arith::CmpIPredicate predicate,
              OpFoldResult lhs, OpFoldResult rhs);
/// An `unmat.require`, unless the condition is known to hold.
void require(Builder &builder, Value condition, StringRef message,
             ArrayRef<OpFoldResult> values);

/// Whether a scalar may be computed from the elements of a tensor, so that no
/// `require` can check it.
bool mayDependOnData(OpFoldResult scalar);

/// `expr` as arithmetic. `dims` are loop indices, and so not negative.
Value expand(Builder &builder, AffineExpr expr, ValueRange dims);
/// Replaces an `affine.apply`, `affine.min` or `affine.max` by arithmetic.
void expandAffineOp(Operation *op);
bool isAffineArithmetic(Operation *op);
bool isExpandable(AffineMap map);

Value createSplat(Builder &builder, Value scalar, ArrayRef<OpFoldResult> sizes);
/// The scalar that fills `tensor`, or null if none is known.
Value getSplatScalar(Builder &builder, Value tensor);

/// Replaces the uses of `original`, which keep their type.
void replaceTensor(Builder &builder, Value original, Value replacement);

} // namespace mlir::unmat::importer

#endif // UNMAT_LIB_CONVERSION_LINALGTOUNMAT_SUPPORT_H
