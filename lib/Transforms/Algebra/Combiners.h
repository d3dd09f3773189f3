//===- Combiners.h - What a reduction starts from, and counts -------------===//

#ifndef UNMAT_LIB_TRANSFORMS_ALGEBRA_COMBINERS_H
#define UNMAT_LIB_TRANSFORMS_ALGEBRA_COMBINERS_H

#include "ExprBuilder.h"

namespace mlir::unmat::algebra {

/// A term that changes no result of `formula`, if it comes last. For a shifted
/// sum, an exponent.
Expr getIdentity(ExprBuilder &builder, const Formula &formula);

/// Merges two terms, or two partial results, by a plain combiner.
Expr combine(ExprBuilder &builder, const Formula &formula, Expr lhs, Expr rhs);

/// The number of points that `indices` span.
Expr getCount(ExprBuilder &builder, ArrayRef<Expr> indices);

} // namespace mlir::unmat::algebra

#endif // UNMAT_LIB_TRANSFORMS_ALGEBRA_COMBINERS_H
