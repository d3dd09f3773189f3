//===- Products.cpp - Finds a factor wherever a product hides it ----------===//

#include "Products.h"

#include "mlir/Dialect/Complex/IR/Complex.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

/// Bounds each search, which keeps a pass linear in the program's size.
static constexpr unsigned kMaxSteps = 48;

std::optional<Masked> algebra::matchMasked(Expr expr) {
  bool isBranch = expr->kind == ExprNode::Kind::If;
  if (!expr->is<arith::SelectOp>() && !isBranch)
    return std::nullopt;
  if (expr->operands[2]->isZero())
    return Masked{expr->operands[0], expr->operands[1], true, isBranch};
  if (expr->operands[1]->isZero())
    return Masked{expr->operands[0], expr->operands[2], false, isBranch};
  return std::nullopt;
}

std::optional<Scaled> algebra::matchScaled(Expr expr) {
  if (expr->is<arith::NegFOp>())
    return Scaled{expr->operands[0], -1};
  if (!expr->is<arith::MulFOp, arith::DivFOp>())
    return std::nullopt;
  bool divides = expr->is<arith::DivFOp>();
  if (std::optional<APFloat> right = expr->operands[1]->getFloat())
    return Scaled{expr->operands[0], divides ? 1 / right->convertToDouble()
                                             : right->convertToDouble()};
  if (std::optional<APFloat> left = expr->operands[0]->getFloat();
      left && !divides)
    return Scaled{expr->operands[1], left->convertToDouble()};
  return std::nullopt;
}

Expr algebra::getReciprocalOfDivisor(ExprBuilder &builder, Expr expr,
                                     bool exact) {
  std::optional<APFloat> divisor =
      expr->is<arith::DivFOp>() ? expr->operands[1]->getFloat() : std::nullopt;
  if (!divisor)
    return nullptr;
  APFloat reciprocal = APFloat::getOne(divisor->getSemantics());
  bool isRounded = reciprocal.divide(*divisor, APFloat::rmNearestTiesToEven) !=
                   APFloat::opOK;
  if (!reciprocal.isNormal() ||
      (isRounded && (exact || isNarrowFloat(expr->type))))
    return nullptr;
  return builder.constant(FloatAttr::get(expr->type, reciprocal), expr->type);
}

bool algebra::isProductLike(Expr expr) {
  return expr->isProduct() || expr->is<arith::DivFOp, arith::NegFOp>() ||
         (expr->is<arith::SelectOp>() && matchMasked(expr));
}

bool algebra::isNegative(ExprBuilder &builder, Expr addend, unsigned depth) {
  constexpr unsigned kMaxDepth = 3;
  Expr node = builder.open(addend);
  if (std::optional<APFloat> real = node->getFloat())
    return real->isNegative();
  if (node->is<arith::NegFOp, complex::NegOp>())
    return true;
  return depth < kMaxDepth &&
         (node->isProduct() || node->is<arith::DivFOp>()) &&
         isNegative(builder, node->operands[0], depth + 1) !=
             isNegative(builder, node->operands[1], depth + 1);
}

Expr FactorSearch::run(Expr product, Replace replace) {
  steps = 0;
  masks.clear();
  maps.clear();
  return visit(product, false, replace);
}

Expr FactorSearch::visit(Expr expr, bool isNegated, Replace replace) {
  if (expr->indices.empty() || ++steps > kMaxSteps)
    return nullptr;
  Expr node = builder.open(expr);
  Expr result = replace(node, isNegated);
  if (!result)
    result = visitOperands(node, isNegated, replace);
  if (result && node != expr)
    maps.push_back(expr->source);
  return result;
}

static bool keepsZero(Expr node) {
  return node->is<arith::UIToFPOp, arith::SIToFPOp, arith::ExtUIOp,
                  arith::ExtSIOp, arith::TruncIOp, arith::TruncFOp>() ||
         (node->is<complex::CreateOp>() && node->operands[1]->isZero());
}

Expr FactorSearch::visitOperands(Expr node, bool isNegated, Replace replace) {
  auto descend = [&](unsigned position, bool negated) -> Expr {
    Exprs operands = node->operands;
    operands[position] = visit(operands[position], negated, replace);
    return operands[position] ? builder.withOperands(node, operands) : nullptr;
  };
  auto descendEither = [&](bool negated) {
    Expr result = descend(0, negated);
    return result ? result : descend(1, negated);
  };
  bool seesZeros = reach == Reach::Zero;

  if (seesZeros && node->is<arith::XOrIOp>() && node->type.isInteger(1) &&
      node->operands[1]->isOne())
    return descend(0, !isNegated);
  if (isNegated)
    return node->is<arith::OrIOp>() ? descendEither(true) : nullptr;

  if (node->isProduct())
    return descendEither(false);
  if (node->is<arith::DivFOp, arith::NegFOp, arith::ExtFOp, complex::NegOp>() ||
      (seesZeros && keepsZero(node)))
    return descend(0, false);
  std::optional<Masked> masked = matchMasked(node);
  // What a branch guards cannot be taken out of it, only changed in place.
  if (!masked || (!seesZeros && masked->isBranch))
    return nullptr;
  if (Expr result = seesZeros ? descend(0, !masked->expected) : nullptr)
    return result;
  Expr result = descend(masked->expected ? 1 : 2, false);
  if (result)
    masks.push_back(*masked);
  return result;
}
