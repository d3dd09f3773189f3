//===- DelayGathers.cpp - Multiplies a small table, then looks up ---------===//
//
//   sum_d q[i, d] * table[p(i, j), d]  =  S[i, p(i, j)]
//   where S[i, t] = sum_d q[i, d] * table[t, d]
//
// The table may be read through a window or a reshape, so a look-up in a pooled
// image pools the image once.
//
//===----------------------------------------------------------------------===//

#include "Rules.h"
#include "unmat/Planning/ContractionOrder.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

/// A position in `element` that comes from data and is the same for all terms
/// of a sum over `reduced`, and the number of rows that it picks among. Its
/// check says how many those are, or else its range does.
static std::pair<Expr, Expr> findRow(Graph &graph, Expr element,
                                     ArrayRef<Expr> reduced) {
  Expr checked = nullptr, bounded = nullptr;
  walk(element->operands, [&](Expr node) {
    if (node->type.isIndex() && intersect(node->indices, reduced).empty()) {
      if (!checked && node->is<CheckedIndexOp>() &&
          node->operands[1]->operands.empty())
        checked = node;
      if (!bounded && node->readsData &&
          node->range.getUnsignedMax().isIntN(32))
        bounded = node;
    }
    return !checked && !node->isElement();
  });
  if (checked)
    return {checked, checked->operands[1]};
  if (bounded)
    return {bounded,
            graph.position(bounded->range.getUnsignedMax().getSExtValue() + 1)};
  return {};
}

/// Whether `element` exists for all values of its indices, as that of a window
/// or a reshape does.
static bool isInRange(Graph &graph, Expr element) {
  if (graph.isDirect(element))
    return true;
  Exprs bounds;
  if (element->source)
    for (Expr parameter : element->source->getParameters(element->number))
      bounds.push_back(parameter->extent);
  else
    for (int64_t size : cast<ShapedType>(element->value.getType()).getShape())
      bounds.push_back(graph.position(std::max<int64_t>(size, 0)));
  return llvm::all_of_zip(element->operands, bounds, [](Expr at, Expr bound) {
    return !at->readsData && Graph::isBelow(at, bound, false) == true;
  });
}

namespace {
/// A sum over all rows of a table, and the row that the written sum picks.
struct Delayed {
  Formula formula;
  Expr row, position;
  /// The look-up.
  Location loc;
  /// The multiply-adds that it saves.
  double gain;
};
} // namespace

/// `formula` with the gather in its operand `place` after it, if that pays.
static std::optional<Delayed> delay(Graph &graph, Formula formula,
                                    unsigned place) {
  Expr operand = formula.operands[place];
  // A reordered sum takes its factors in a wider type.
  Expr body = graph.open(operand);
  Expr gathered = body->is<arith::ExtFOp>() ? body->operands[0] : operand;
  Expr element = graph.open(gathered);
  if (element == operand || !element->isElement())
    return std::nullopt;
  auto [position, rows] = findRow(graph, element, formula.reduced);
  if (!position)
    return std::nullopt;

  double elements = graph.estimate(formula.getKept());
  double before = getStepCost(graph.estimate(formula.getIndices()), elements);
  Expr row = graph.newPosition(rows);
  element = graph.transform(
      element, [&](Expr node) { return node == position ? row : nullptr; });
  formula.operands[place] = element->type == operand->type
                                ? element
                                : graph.convert(element, operand->type);
  double stored = graph.estimate(formula.getKept());
  double after = getStepCost(graph.estimate(formula.getIndices()), elements) +
                 getStoreCost(stored);
  if (stored > elements || after >= before || !isInRange(graph, element))
    return std::nullopt;
  return Delayed{std::move(formula), row, position,
                 (gathered->source ? gathered : operand)->source->loc,
                 before - after};
}

double algebra::estimateDelayGain(Graph &graph, Expr element,
                                  ArrayRef<Expr> reduced) {
  std::optional<Delayed> delayed =
      delay(graph, Formula::sum({element}, reduced), 0);
  return delayed ? delayed->gain : 0;
}

void algebra::delayGathers(Graph &graph) {
  graph.rewriteFromInputs([&](const Formula &formula) -> Expr {
    if (!formula.isSum())
      return nullptr;
    for (unsigned place : llvm::seq(formula.operands.size())) {
      std::optional<Delayed> delayed = delay(graph, formula, place);
      if (!delayed)
        continue;
      graph.remark(delayed->loc,
                   "never built: the table is multiplied first, and the "
                   "product is looked up");
      return graph.store(
          graph.substitute(graph.define(delayed->formula).front(),
                           delayed->row->indices, delayed->position));
    }
    return nullptr;
  });
}
