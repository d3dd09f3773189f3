//===- FoldScales.cpp - Constants that cost nothing in another place ------===//

#include "Products.h"
#include "Rules.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/SaveAndRestore.h"

#include <numbers>

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

namespace {

/// Multiplies values by log2(e) without a new op on every element.
class BaseChanger {
public:
  explicit BaseChanger(Graph &graph) : graph(graph), uses(graph.getUses()) {}

  /// `exp(x)` as `exp2(x * log2(e))`, or null.
  Expr rewrite(Expr exp);

private:
  bool isPrivate(Expr expr) const {
    return !expr->source || uses.lookup(expr->source).isSingle();
  }
  /// Matches `c * x` and `-x`, and returns `x` and the constant.
  std::optional<std::pair<Expr, double>> matchScaled(Expr expr);
  Expr scale(Expr expr, double factor);
  Expr scaleOperand(Expr sum);
  /// What was `old`, at its location.
  Expr replace(Expr old, const Formula &formula);

  Graph &graph;
  UseMap uses;
};

} // namespace

static bool isSum(Expr expr) { return expr->source && expr->source->isSum(); }

std::optional<std::pair<Expr, double>> BaseChanger::matchScaled(Expr expr) {
  if (!isPrivate(expr))
    return std::nullopt;
  Expr body = graph.open(expr);
  if (body->is<arith::NegFOp>())
    return {{body->operands[0], -1}};
  if (body->is<arith::MulFOp>())
    for (unsigned side : {0, 1})
      if (std::optional<APFloat> factor = body->operands[side]->getFloat())
        return {{body->operands[1 - side], factor->convertToDouble()}};
  return std::nullopt;
}

Expr BaseChanger::replace(Expr old, const Formula &formula) {
  llvm::SaveAndRestore here(graph.loc, old->source ? Location(old->source->loc)
                                                   : graph.loc);
  return graph.define(formula).front();
}

/// Null if the constant would overflow or lose bits.
Expr BaseChanger::scale(Expr expr, double factor) {
  Expr constant = graph.number(factor * std::numbers::log2e, expr->type);
  return constant->getFloat()->isNormal() ? graph.multiply(expr, constant)
                                          : nullptr;
}

Expr BaseChanger::scaleOperand(Expr sum) {
  if (!isPrivate(sum) || !graph.isWhole(sum))
    return nullptr;
  Formula formula = graph.expand(sum);
  // An operand that is scaled already takes the factor for nothing.
  auto getCost = [&](Expr operand) {
    return matchScaled(operand) ? 0 : graph.estimate(operand->indices);
  };
  Expr &operand = *llvm::min_element(formula.operands, [&](Expr lhs, Expr rhs) {
    return getCost(lhs) < getCost(rhs);
  });
  if (2 * getCost(operand) > graph.estimate(sum->indices))
    return nullptr;
  auto [unscaled, factor] =
      matchScaled(operand).value_or(std::pair(operand, 1));
  Expr scaled = scale(unscaled, factor);
  if (!scaled)
    return nullptr;
  operand =
      unscaled == operand ? scaled : replace(operand, Formula::map(scaled));
  return replace(sum, formula);
}

Expr BaseChanger::rewrite(Expr exp) {
  constexpr unsigned kMaxMultipliers = 4;
  Expr argument = exp->operands[0], sum = argument;
  double factor = 1;
  for (unsigned step = 0; step < kMaxMultipliers; ++step) {
    if (auto scaled = matchScaled(sum)) {
      sum = scaled->first;
      factor *= scaled->second;
    }
  }
  if (!isSum(sum))
    return nullptr;
  Expr scaled = sum == argument ? scaleOperand(sum) : scale(sum, factor);
  if (!scaled) {
    graph.remark(graph.loc, "exp stays in base e: no operand of its argument "
                            "can take the factor log2(e) cheaply");
    return nullptr;
  }
  graph.remark(graph.loc,
               "exp runs as exp2, with log2(e) folded into its argument");
  return graph.apply<math::Exp2Op>(replace(argument, Formula::map(scaled)));
}

void algebra::foldScales(Graph &graph, bool strict) {
  graph.rewriteScalars([&](Expr node) -> Expr {
    Expr reciprocal = getReciprocalOfDivisor(graph, node, /*exact=*/strict);
    return reciprocal ? graph.multiply(node->operands[0], reciprocal) : nullptr;
  });
  if (strict)
    return;
  BaseChanger changer(graph);
  graph.rewriteScalars([&](Expr node) -> Expr {
    // Scaling an operand of a narrow type would round it once more.
    bool isWide = node->type.isF32() || node->type.isF64();
    return node->is<math::ExpOp>() && isWide ? changer.rewrite(node) : nullptr;
  });
}
