//===- Precision.h - Keeps a new order as accurate as the written one -----===//
//
// A new order makes intermediates that the program did not have. They may
// overflow, and they round terms that the written order would have cancelled
// first. So they are computed in a wider type. Its digits outnumber those of a
// product of two inputs, and its range holds a product of eight.
//
// f64 has no wider type. Its factors are scaled by powers of two instead,
// and the rules take only orders whose bound on the error is the written one's.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_TRANSFORMS_ALGEBRA_PRECISION_H
#define UNMAT_LIB_TRANSFORMS_ALGEBRA_PRECISION_H

#include "ExprBuilder.h"

namespace mlir::unmat::algebra {

/// The type in which a new order of values of `type` is computed.
Type getWorkingType(Type type);

/// Whether terms of `type` may be regrouped although they cancel: they are
/// integers, or have a wider type.
inline bool survivesCancellation(Type type) {
  return type.isIntOrIndex() || getWorkingType(type) != type;
}

/// `product` as a value of `type`, with the products, quotients and masks at
/// its top computed in that type. `replace` may give a value for any of their
/// operands, or else returns null.
Expr widenProduct(ExprBuilder &builder, Expr product, Type type,
                  function_ref<Expr(Expr)> replace = nullptr);

/// Takes powers of two out of the f64 factors of a sum, which changes no digit,
/// and puts them back into its result.
class Rescaler {
public:
  Rescaler(ExprBuilder &builder, ArrayRef<Expr> reduced, size_t numFactors)
      : builder(builder), reduced(reduced), numFactors(numFactors) {}

  /// `factor` with a largest magnitude, in each sum, that a product of all the
  /// factors can bear.
  Expr takeScale(Expr factor, bool divides);
  Expr restoreScale(Expr result);

private:
  Expr getInteger(double value);
  Expr clamp(Expr exponent, double most);
  Expr scale(Expr value, Expr exponent);

  ExprBuilder &builder;
  Exprs reduced;
  size_t numFactors;
  /// The sum of the exponents that were taken out.
  Expr taken = nullptr;
};

} // namespace mlir::unmat::algebra

#endif // UNMAT_LIB_TRANSFORMS_ALGEBRA_PRECISION_H
