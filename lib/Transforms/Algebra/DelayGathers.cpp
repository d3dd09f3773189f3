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

/// `formula` with the gather in its operand `place` after it, or null.
static Expr delayGather(Graph &graph, Formula formula, unsigned place) {
  Expr gathered = formula.operands[place];
  Expr element = graph.open(gathered);
  if (element == gathered || !element->isElement())
    return nullptr;
  auto [position, rows] = findRow(graph, element, formula.reduced);
  if (!position)
    return nullptr;

  double elements = graph.estimate(formula.getKept());
  double before = getStepCost(graph.estimate(formula.getIndices()), elements);
  Expr row = graph.newPosition(rows);
  formula.operands[place] = graph.transform(
      element, [&](Expr node) { return node == position ? row : nullptr; });
  double stored = graph.estimate(formula.getKept());
  double after = getStepCost(graph.estimate(formula.getIndices()), elements) +
                 getStoreCost(stored);
  if (stored > elements || after >= before ||
      !isInRange(graph, formula.operands[place]))
    return nullptr;

  graph.remark(gathered->source->loc,
               "never built: the table is multiplied first, and the product "
               "is looked up");
  return graph.store(
      graph.substitute(graph.define(formula).front(), row->indices, position));
}

void algebra::delayGathers(Graph &graph) {
  graph.rewriteFromInputs([&](const Formula &formula) -> Expr {
    if (formula.isSum())
      for (unsigned place : llvm::seq(formula.operands.size()))
        if (Expr delayed = delayGather(graph, formula, place))
          return delayed;
    return nullptr;
  });
}
