//===- WidenCentres.cpp - A mean that is taken from its own terms ---------===//
//
// `x - mean(x)` keeps only the last digits of the mean, and a long sum in lanes
// loses some of those. So such a sum is taken in a wider type.
//
//===----------------------------------------------------------------------===//

#include "Precision.h"
#include "Rules.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

/// The sum whose mean is one `side` of `difference`, if the other is one of its
/// terms. Otherwise null.
static const Definition *matchCentre(Graph &graph, Expr difference,
                                     unsigned side) {
  if (!difference->is<arith::SubFOp>())
    return nullptr;
  Expr term = difference->operands[1 - side];
  Expr mean = graph.open(difference->operands[side]);
  if (!term->isElement() || !mean->is<arith::DivFOp, arith::MulFOp>())
    return nullptr;
  const Definition *sum = mean->operands[0]->source;
  bool matches = sum && sum->isSum() && sum->operands.size() == 1 &&
                 readsSameValue(sum->operands.front(), term);
  return matches ? sum : nullptr;
}

void algebra::widenCentres(Graph &graph) {
  DenseSet<const Definition *> centres;
  for (const Definition *definition : graph.getDefinitions())
    walk(definition->operands, [&](Expr node) {
      for (unsigned side : {0, 1})
        centres.insert(matchCentre(graph, node, side));
      return true;
    });
  graph.rewriteFromOutputs(
      [&](const Definition &sum) -> std::optional<Formula> {
        Type type = sum.getType();
        // A sum with copies is not widened: another copy may feed no such
        // difference, and would stay in f32 with other bits.
        if (!centres.contains(&sum) || !type.isF32() || hasCopies(sum.pin))
          return std::nullopt;
        graph.remark(sum.loc, "this sum is taken in f64, since its mean is "
                              "subtracted from its terms");
        Expr terms = graph.convert(sum.operands.front(), getWorkingType(type));
        return Formula::map(graph.convert(
            graph.define(Formula::sum(terms, sum.reduced)).front(), type));
      });
}
