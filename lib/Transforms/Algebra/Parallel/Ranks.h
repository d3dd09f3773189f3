//===- Ranks.h - Orders a row of integers ---------------------------------===//

#ifndef UNMAT_LIB_TRANSFORMS_ALGEBRA_PARALLEL_RANKS_H
#define UNMAT_LIB_TRANSFORMS_ALGEBRA_PARALLEL_RANKS_H

#include "../ExprBuilder.h"

namespace mlir::unmat::algebra {

/// Finds the best of some keys. Costs are a GPU's instructions for one row.
class Ranks {
public:
  /// `launch` is a row's share of what a kernel costs to start.
  explicit Ranks(double launch) : launch(launch) {}

  double price(double keys, double slots) const;

  /// The position along `index` of the `slot`-th largest `key`, as an `index`.
  /// Ties go to the first.
  Expr locate(ExprBuilder &builder, Expr key, Expr index, Expr slot) const;

private:
  double priceCounting(double keys, double slots) const;
  double priceMerging(double keys) const;

  double launch;
};

} // namespace mlir::unmat::algebra

#endif // UNMAT_LIB_TRANSFORMS_ALGEBRA_PARALLEL_RANKS_H
