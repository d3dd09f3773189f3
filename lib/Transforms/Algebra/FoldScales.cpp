//===- FoldScales.cpp - Constants that cost nothing in another place ------===//

#include "Products.h"
#include "Rules.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "unmat/Analysis/Policy.h"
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
    return !expr->source ||
           (uses.lookup(expr->source).isSingle() && !expr->source->isPinned());
  }
  std::optional<Scaled> matchScaled(Expr expr) const {
    return isPrivate(expr) ? algebra::matchScaled(graph.open(expr))
                           : std::nullopt;
  }
  Expr scale(Expr expr, double factor);
  Expr scaleOperand(Expr sum);
  /// Defines `formula` as the replacement of `old`, with the location of `old`.
  Expr replace(Expr old, const Formula &formula);

  Graph &graph;
  UseMap uses;
};

} // namespace

static bool isSum(Expr expr) { return expr->source && expr->source->isSum(); }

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
  // An operand that is already scaled absorbs the factor at no cost.
  auto getCost = [&](Expr operand) {
    return matchScaled(operand) ? 0 : graph.estimate(operand->indices);
  };
  Expr &operand = *llvm::min_element(formula.operands, [&](Expr lhs, Expr rhs) {
    return getCost(lhs) < getCost(rhs);
  });
  if (2 * getCost(operand) > graph.estimate(sum->indices))
    return nullptr;
  auto [unscaled, factor] = matchScaled(operand).value_or(Scaled{operand, 1});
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
      sum = scaled->value;
      factor *= scaled->factor;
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

/// Whether the time that a rounded reciprocal saves is worth its error. A mean
/// that the caller sees, or a small one, is better exact.
static bool isWorthRounding(Graph &graph, const Definition &map,
                            const UseMap &uses) {
  return !map.isPinned() && !uses.lookup(&map).isOutput &&
         graph.estimate(map.getKept()) >= policy::kCachedElements;
}

/// The definitions that a quotient or a logarithm is computed from, with no exp
/// between. Their denormals count, which exp2 may take for zero.
static DenseSet<const Definition *> findMagnified(const Graph &graph) {
  DenseSet<const Definition *> magnified;
  SmallVector<const Definition *> definitions = graph.getDefinitions();
  for (const Definition *definition : llvm::reverse(definitions)) {
    bool magnifies = false, hasExp = false;
    walk(definition->operands, [&](Expr node) {
      magnifies |= node->is<math::LogOp>() ||
                   (node->is<arith::DivFOp>() && node->operands[1]->readsData);
      hasExp |= node->is<math::ExpOp>();
      return true;
    });
    if (magnifies)
      magnified.insert(definition);
    if (magnifies || (magnified.contains(definition) && !hasExp))
      for (Expr read : definition->reads)
        magnified.insert(read->source);
  }
  return magnified;
}

void algebra::foldScales(Graph &graph, bool strict) {
  UseMap uses = graph.getUses();
  graph.rewriteScalars([&](Expr node, const Definition &map) -> Expr {
    if (!node->is<arith::DivFOp>())
      return nullptr;
    bool exact = strict || !isWorthRounding(graph, map, uses);
    Expr reciprocal = getReciprocalOfDivisor(graph, node, exact);
    return reciprocal ? graph.multiply(node->operands[0], reciprocal) : nullptr;
  });
  if (strict)
    return;
  BaseChanger changer(graph);
  DenseSet<const Definition *> magnified = findMagnified(graph);
  graph.rewriteScalars([&](Expr node, const Definition &map) -> Expr {
    // Scaling an operand of a narrow type would round it once more.
    bool isWide = node->type.isF32() || node->type.isF64();
    return node->is<math::ExpOp>() && isWide && !map.isPinned() &&
                   !magnified.contains(&map)
               ? changer.rewrite(node)
               : nullptr;
  });
}
