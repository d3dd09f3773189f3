//===- Keys.h - Numbers as the signed integers that order them ------------===//

#ifndef UNMAT_LIB_TRANSFORMS_ALGEBRA_PARALLEL_KEYS_H
#define UNMAT_LIB_TRANSFORMS_ALGEBRA_PARALLEL_KEYS_H

#include "../ExprBuilder.h"

namespace mlir::unmat::algebra {

/// `value`, wrapped to the width of `type`.
Expr getInteger(ExprBuilder &builder, int64_t value, Type type);
/// The bits of a float.
Expr getBits(ExprBuilder &builder, Expr real);

/// An integer of at least 32 bits with the same value.
Expr widen(ExprBuilder &builder, Expr integer, bool isUnsigned);

/// An `i32` or `i64` that grows with `number`. That of NaN is the largest.
Expr toKey(ExprBuilder &builder, Expr number, bool isUnsigned = false);
/// The float of that key.
Expr fromKey(ExprBuilder &builder, Expr key, Type type);

} // namespace mlir::unmat::algebra

#endif // UNMAT_LIB_TRANSFORMS_ALGEBRA_PARALLEL_KEYS_H
