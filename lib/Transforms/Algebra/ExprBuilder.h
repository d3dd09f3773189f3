//===- ExprBuilder.h - Makes, simplifies and owns expressions -------------===//

#ifndef UNMAT_LIB_TRANSFORMS_ALGEBRA_EXPRBUILDER_H
#define UNMAT_LIB_TRANSFORMS_ALGEBRA_EXPRBUILDER_H

#include "Expr.h"
#include "unmat/Analysis/Extents.h"

#include <deque>

namespace mlir::unmat::algebra {

class ExprBuilder {
public:
  /// Extents are defined before `prologueEnd`, and new ones go there.
  explicit ExprBuilder(Operation *prologueEnd)
      : loc(prologueEnd->getLoc()), prologue(prologueEnd) {}

  /// The source location of whatever is made next.
  Location loc;
  /// The least pin of the maps that are made next.
  Pin pin = Pin::Free;

  //===--- Leaves (ExprBuilder.cpp) ---------------------------------------===//

  Expr constant(Attribute attribute, Type type);
  Expr number(double value, Type type);
  Expr position(int64_t value);
  Expr scalar(Value value);
  /// A new index, even if its extent is 1.
  Expr newIndex(Expr extent);
  /// A new index, or the constant 0 if that is its only value.
  Expr newPosition(Expr extent);
  Expr load(Value tensor, ArrayRef<Expr> positions);
  Expr read(const Definition *source, unsigned result,
            ArrayRef<Expr> positions);

  //===--- Operations (ExprBuilder.cpp) -----------------------------------===//

  Expr apply(OperationName name, Type type, ArrayRef<Expr> operands,
             DictionaryAttr attributes, Location at);
  /// The type is by default that of the last operand.
  template <typename Op>
  Expr apply(ArrayRef<Expr> operands, Type type = {},
             ArrayRef<NamedAttribute> attributes = {}) {
    return apply(OperationName(Op::getOperationName(), loc.getContext()),
                 type ? type : operands.back()->type, operands,
                 prologue.getDictionaryAttr(attributes), loc);
  }
  Expr branch(Expr condition, Expr taken, Expr otherwise);
  Expr select(Expr condition, Expr taken, Expr otherwise);
  Expr compare(arith::CmpIPredicate predicate, Expr lhs, Expr rhs);
  Expr compare(arith::CmpFPredicate predicate, Expr lhs, Expr rhs);
  Expr negateCondition(Expr condition);
  /// The sum and product as a contraction means them, for any element type.
  Expr add(Expr lhs, Expr rhs);
  Expr multiply(Expr lhs, Expr rhs);
  Expr multiply(ArrayRef<Expr> factors);
  /// From one float or complex type to another, or between `index` and an
  /// integer.
  Expr convert(Expr expr, Type type);

  /// `expr` on other operands.
  Expr withOperands(Expr expr, ArrayRef<Expr> operands);
  /// Replaces the topmost nodes for which `replace` returns something.
  Expr transform(Expr expr, function_ref<Expr(Expr)> replace);
  Expr substitute(Expr expr, ArrayRef<Expr> indices, ArrayRef<Expr> positions);

  //===--- Extents and positions (Positions.cpp) --------------------------===//

  /// Equal extents give the same expression, a constant or a scalar.
  Expr extent(OpFoldResult size);
  Expr extent(const Extent &product);
  /// Computes, in the prologue, arithmetic on extents.
  Expr extent(Expr arithmetic);
  OpFoldResult getSize(Expr extent);
  /// Whether a scalar is an extent, or a dimension, and so not negative.
  bool isExtent(Expr expr) const { return nonNegative.contains(expr); }
  /// Learns from a condition that is checked before anything runs.
  void assume(Value condition);
  /// A sum that `extent` is checked to equal, or else `extent` itself.
  Expr getEqualSum(Expr extent) const { return sums.lookup_or(extent, extent); }
  /// Whether every one of `indices` has a value.
  Expr isNonEmpty(ArrayRef<Expr> indices);

  /// The likely number of points that `indices` span.
  double estimate(ArrayRef<Expr> indices);
  SizeHints &getHints() { return hints; }

  /// The row-major position of `positions` under the extents of `indices`.
  Expr join(ArrayRef<Expr> positions, ArrayRef<Expr> indices);
  /// The quotient and the remainder, which undo a `join`.
  std::pair<Expr, Expr> divide(Expr position, Expr extent);
  /// The indices that `position` joins, if it is nothing else.
  static std::optional<Exprs> getFactors(Expr position);

  /// Records that `factors` span a dimension exactly.
  void noteDimension(Value tensor, unsigned dim, ArrayRef<Expr> factors);
  void noteDimension(Value tensor, unsigned dim, OpFoldResult size);
  /// Whether a factor map can say this load or read: it is no gather or slice.
  bool isDirect(Expr element);
  /// Whether it is direct and no diagonal, so that it sees every element.
  bool isWhole(Expr element);

  //===--- Ranges (Ranges.cpp) --------------------------------------------===//

  /// The signed value of an integer as an `index`, with its arithmetic in view.
  Expr toPosition(Expr integer, unsigned depth = 0);
  /// `position < bound`, where the extents settle it.
  static std::optional<bool> isBelow(Expr position, Expr bound, bool isSigned);

  //===--- Definitions (Definitions.cpp) ----------------------------------===//

  /// Whether `expr` can be an input of a core op as it is.
  bool isAtom(Expr expr);
  /// An atom for each result, over only the indices that it depends on.
  Exprs define(Formula formula);
  Expr store(Expr expr) { return define(Formula::map(expr)).front(); }
  /// The formula that `read` reads, at its positions, over new reduced indices.
  Formula expand(Expr read);
  /// The body behind a direct read of a map, or else `expr` itself.
  Expr open(Expr expr);

private:
  Expr intern(ExprNode node);
  /// From the ranges of its operands, or of the map that it reads.
  static llvm::ConstantRange findRange(const ExprNode &integer);
  Expr getIndex(unsigned number, Expr extent);
  Expr simplify(const ExprNode &node);
  Expr simplifyPosition(const ExprNode &node);
  Expr foldConstants(const ExprNode &node);
  Extent getProduct(ArrayRef<Expr> indices);

  Expr hoistInvariants(Expr body);
  void keepOwnPositions(Formula &formula);
  Expr simplifyReduction(Formula &formula);
  Expr multiplyByCount(Expr term, ArrayRef<Expr> indices);
  Exprs intern(const Formula &formula);
  Formula substitute(Formula formula, ArrayRef<Expr> indices,
                     ArrayRef<Expr> positions);

  OpBuilder prologue;
  SizeHints hints;

  std::deque<ExprNode> nodeStorage;
  llvm::FoldingSet<ExprNode> nodes;
  std::deque<Definition> definitionStorage;
  llvm::FoldingSet<Definition> definitions;
  /// Numbers below this are those of definitions' own indices.
  unsigned nextIndex = 1U << 16;

  /// The one expression for each product of extents, and for each value.
  SmallVector<std::pair<Extent, Expr>> products;
  DenseMap<Value, Expr> extentOfValue;
  DenseMap<Expr, Expr> extentOfArithmetic;
  DenseSet<Expr> nonNegative;
  DenseMap<Expr, Expr> sums;
  /// The extents that each dimension of a loaded tensor is known to equal.
  DenseMap<std::pair<Value, unsigned>, SmallVector<Extent, 1>> dimensions;
};

} // namespace mlir::unmat::algebra

#endif // UNMAT_LIB_TRANSFORMS_ALGEBRA_EXPRBUILDER_H
