//===- Combiners.cpp - What a reduction starts from, and counts -----------===//

#include "Combiners.h"

#include "unmat/Analysis/Combiners.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

Expr algebra::getIdentity(ExprBuilder &builder, const Formula &formula) {
  Type type = formula.getType();
  // A sum or a product may be complex, and only the builder can make a complex
  // constant.
  if (formula.combiner == Combiner::Sum)
    return builder.number(0, type);
  if (formula.combiner == Combiner::Product)
    return builder.number(1, type);
  Combiner combiner = formula.combiner == Combiner::ShiftedSum
                          ? Combiner::Max
                          : *formula.combiner;
  return builder.constant(
      unmat::getIdentity(combiner, type, formula.isUnsigned), type);
}

Expr algebra::combine(ExprBuilder &builder, const Formula &formula, Expr lhs,
                      Expr rhs) {
  if (formula.combiner == Combiner::Sum)
    return builder.add(lhs, rhs);
  if (formula.combiner == Combiner::Product)
    return builder.multiply(lhs, rhs);
  bool isMax = formula.combiner == Combiner::Max;
  if (isa<FloatType>(lhs->type))
    return isMax ? builder.apply<arith::MaximumFOp>({lhs, rhs})
                 : builder.apply<arith::MinimumFOp>({lhs, rhs});
  if (lhs->type.isInteger(1))
    return isMax ? builder.add(lhs, rhs) : builder.multiply(lhs, rhs);
  if (formula.isUnsigned)
    return isMax ? builder.apply<arith::MaxUIOp>({lhs, rhs})
                 : builder.apply<arith::MinUIOp>({lhs, rhs});
  return isMax ? builder.apply<arith::MaxSIOp>({lhs, rhs})
               : builder.apply<arith::MinSIOp>({lhs, rhs});
}

Expr algebra::getCount(ExprBuilder &builder, ArrayRef<Expr> indices) {
  Expr count = builder.position(1);
  for (Expr index : indices)
    count = builder.multiply(count, index->extent);
  return count;
}
