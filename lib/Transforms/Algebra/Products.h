//===- Products.h - Finds a factor wherever a product hides it ------------===//

#ifndef UNMAT_LIB_TRANSFORMS_ALGEBRA_PRODUCTS_H
#define UNMAT_LIB_TRANSFORMS_ALGEBRA_PRODUCTS_H

#include "ExprBuilder.h"

namespace mlir::unmat::algebra {

/// `value` where `condition` is `expected`, and zero elsewhere.
struct Masked {
  /// The condition under which the value counts.
  Expr getMask(ExprBuilder &builder) const {
    return expected ? condition : builder.negateCondition(condition);
  }

  Expr condition;
  Expr value;
  bool expected;
  /// Whether `value` may be computed only where it counts.
  bool isBranch = false;
};
/// Matches a select or a branch that has zero on one side.
std::optional<Masked> matchMasked(Expr expr);

/// `value` times a real constant.
struct Scaled {
  Expr value;
  double factor;
};
/// Matches `-x`, `c * x` and `x / c`.
std::optional<Scaled> matchScaled(Expr expr);

/// `1 / c` if `expr` is `x / c` and that constant is good enough to multiply
/// by.
Expr getReciprocalOfDivisor(ExprBuilder &builder, Expr expr, bool exact);

/// Whether `expr` is a product, a quotient, a negation or a masked value.
bool isProductLike(Expr expr);

/// Whether `addend` is written with a minus sign, so that adding it subtracts.
bool isNegative(ExprBuilder &builder, Expr addend, unsigned depth = 0);

/// Searches a product, through the maps that it reads, for a factor to replace.
class FactorSearch {
public:
  enum class Reach : uint8_t {
    /// The product is linear in the factor.
    Linear,
    /// The product is zero where the factor is: casts and conditions count.
    Zero,
  };
  /// Gets a candidate, opened, and whether it must be false rather than true or
  /// nonzero for the product to count. Returns its replacement, or null.
  using Replace = function_ref<Expr(Expr, bool isNegated)>;

  FactorSearch(ExprBuilder &builder, Reach reach)
      : builder(builder), reach(reach) {}

  /// `product` with the first factor that `replace` accepts replaced, or null.
  Expr run(Expr product, Replace replace);

  /// What lay on the path to that factor: the masks, and the maps, innermost
  /// first.
  SmallVector<Masked> masks;
  SmallVector<const Definition *> maps;

private:
  Expr visit(Expr expr, bool isNegated, Replace replace);
  Expr visitOperands(Expr node, bool isNegated, Replace replace);

  ExprBuilder &builder;
  Reach reach;
  unsigned steps = 0;
};

} // namespace mlir::unmat::algebra

#endif // UNMAT_LIB_TRANSFORMS_ALGEBRA_PRODUCTS_H
