//===- ShiftSums.cpp - Sums of exponentials that need not wait ------------===//
//
//   sum_j exp(s - c) * g  =  exp(m - c) * sum_j exp(s - m) * g
//
// holds for any c that is constant along j. The sum on the right takes m as its
// own running maximum, so it does not wait for the reduction that computes c.
//
//===----------------------------------------------------------------------===//

#include "Products.h"
#include "Rules.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "unmat/Analysis/Policy.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

/// How many definitions a search for a dependence looks at.
static constexpr unsigned kMaxAncestors = 64;

namespace {

/// A sum with the factor `exp(exponent - shift)`.
struct Match {
  Expr exponent = nullptr;
  Expr shift = nullptr;
  /// The other factors.
  Exprs weights;
  /// Where the term counts.
  Expr mask = nullptr;
  /// The maps from the exponential to the sum.
  SmallVector<const Definition *> maps;
};

class Shifter {
public:
  explicit Shifter(Graph &graph) : graph(graph), uses(graph.getUses()) {}

  std::optional<Formula> rewrite(const Definition &sum);

private:
  std::optional<Match> match(const Definition &sum);
  bool waitsFor(ArrayRef<Expr> values, Expr exponent);
  bool isOnlySummed(const Definition *definition, unsigned depth);
  StringRef findObstacle(const Definition &sum, const Match &match);
  Expr build(const Definition &sum, const Match &match);

  Graph &graph;
  UseMap uses;
};

} // namespace

std::optional<Match> Shifter::match(const Definition &sum) {
  Match found;
  auto takeExponential = [&](Expr node, bool) -> Expr {
    Expr argument =
        node->is<math::ExpOp>() ? graph.open(node->operands[0]) : node;
    if (argument == node || !argument->is<arith::SubFOp>())
      return nullptr;
    found.exponent = argument->operands[0];
    found.shift = argument->operands[1];
    if (!intersect(found.shift->indices, sum.reduced).empty() ||
        intersect(found.exponent->indices, sum.reduced).empty())
      return nullptr;
    return graph.number(1, node->type);
  };

  FactorSearch search(graph, FactorSearch::Reach::Linear);
  for (auto [place, operand] : llvm::enumerate(sum.operands)) {
    Expr rest = search.run(operand, takeExponential);
    if (!rest)
      continue;
    found.weights = sum.operands;
    found.weights[place] = rest;
    found.maps = search.maps;
    found.mask = graph.isNonEmpty({});
    for (const Masked &masked : search.masks)
      found.mask = graph.multiply(found.mask, masked.getMask(graph));
    return found;
  }
  return std::nullopt;
}

/// Visits the nearest elements that `values` are computed from, breadth first.
/// `visit` gets each with whether a reduction over `large` points lies between.
static void visitAncestors(Graph &graph, ArrayRef<Expr> values, double large,
                           function_ref<void(const void *, bool)> visit) {
  SmallVector<std::pair<const Definition *, bool>> queue;
  auto add = [&](ArrayRef<Expr> exprs, bool isReduced) {
    walk(exprs, [&](Expr node) {
      if (node->isElement() && graph.estimate(node->indices) >= large)
        visit(node->source ? node->source : node->value.getAsOpaquePointer(),
              isReduced);
      if (node->source &&
          !llvm::is_contained(queue, std::pair(node->source, isReduced)))
        queue.emplace_back(node->source, isReduced);
      return true;
    });
  };
  add(values, false);
  for (size_t next = 0; next < queue.size() && next < kMaxAncestors; ++next) {
    auto [definition, isReduced] = queue[next];
    bool reduces = graph.estimate(definition->getKept()) < large &&
                   graph.estimate(definition->getIndices()) >= large;
    // The inputs of a reduction are finished before it starts, so the search
    // does not go on through the small values behind one.
    if (!isReduced || graph.estimate(definition->getKept()) >= large)
      add(definition->operands, isReduced || reduces);
  }
}

/// Whether `values` come from a reduction over the data of `exponent`, which
/// `exponent` does not itself wait for.
bool Shifter::waitsFor(ArrayRef<Expr> values, Expr exponent) {
  double large = graph.estimate(exponent->indices);
  DenseSet<const void *> data;
  visitAncestors(graph, exponent, large,
                 [&](const void *value, bool isReduced) {
                   if (!isReduced)
                     data.insert(value);
                 });
  bool waits = false;
  visitAncestors(graph, values, large, [&](const void *value, bool isReduced) {
    waits |= isReduced && data.contains(value);
  });
  return waits;
}

bool Shifter::isOnlySummed(const Definition *definition, unsigned depth) {
  const Uses &own = uses[definition];
  return !own.isOutput && llvm::all_of(own.users, [&](const Definition *user) {
    Expr body = user->operands.front();
    bool passesOn = isProductLike(body) || body->is<arith::ExtFOp>() ||
                    body->is<arith::AddFOp>() || body->is<arith::SubFOp>();
    return user->isSum() || (user->isMap() && passesOn && depth > 0 &&
                             isOnlySummed(user, depth - 1));
  });
}

StringRef Shifter::findObstacle(const Definition &sum, const Match &match) {
  constexpr unsigned kMaxProducts = 4;
  if (hasCopies(sum.pin) ||
      llvm::any_of(match.maps, std::mem_fn(&Definition::isPinned)))
    return "the bits of its terms are pinned";
  if (!waitsFor(match.shift, match.exponent))
    return "what is subtracted is known before the sum starts";
  if (waitsFor(match.weights, match.exponent))
    return "another factor needs a sweep over the same data first";
  if (graph.estimate(sum.reduced) < policy::kFewTerms)
    return "it has too few terms";
  if (!match.maps.empty() && !isOnlySummed(match.maps.front(), kMaxProducts))
    return "the exponentials are needed anyway";
  return {};
}

Expr Shifter::build(const Definition &sum, const Match &match) {
  Type type = sum.getType();
  Type wide = isNarrowFloat(type) ? Float32Type::get(type.getContext()) : type;
  // A term that does not count must not raise the maximum.
  Expr exponent = graph.select(match.mask, graph.convert(match.exponent, wide),
                               graph.number(-HUGE_VAL, wide));
  Formula shifted = Formula::sum(exponent, sum.reduced);
  shifted.combiner = Combiner::ShiftedSum;
  for (Expr weight : match.weights)
    if (!weight->isOne())
      shifted.operands.push_back(graph.convert(weight, wide));
  Exprs results = graph.define(shifted);

  Expr rescale = graph.apply<math::ExpOp>(graph.apply<arith::SubFOp>(
      {results[1], graph.convert(match.shift, wide)}));
  // With no terms the sum is zero, although the factor may be infinite.
  Expr hasTerms = graph.isNonEmpty(sum.reduced);
  if (!match.mask->isOne())
    hasTerms = graph.define(Formula::sum(match.mask, sum.reduced)).front();
  rescale = graph.select(hasTerms, rescale, graph.number(0, wide));
  return graph.convert(graph.multiply(rescale, results[0]), type);
}

std::optional<Formula> Shifter::rewrite(const Definition &sum) {
  std::optional<Match> found = sum.isSum() ? match(sum) : std::nullopt;
  if (!found)
    return std::nullopt;
  StringRef obstacle = findObstacle(sum, *found);
  if (!obstacle.empty()) {
    graph.remark(sum.loc,
                 "this sum of exponentials keeps its shift: " + obstacle);
    return std::nullopt;
  }
  graph.remark(
      found->maps.empty() ? sum.loc : found->maps.front()->loc,
      "never built: these exponentials are summed under a running maximum");
  return Formula::map(build(sum, *found));
}

/// The maximum of `s` from the shifted sum of `s` alone, if the graph has that.
/// Its `m` is the maximum unless that is not finite, and then the sum says so:
/// it is NaN, inf or 0 where the maximum is NaN, inf or -inf.
static std::optional<Formula> reuseMaximum(Graph &graph, const UseMap &uses,
                                           const Definition &maximum) {
  Type type = maximum.getType();
  if (maximum.combiner != Combiner::Max || maximum.operands.size() != 1 ||
      !maximum.placed.empty() || !isa<FloatType>(type))
    return std::nullopt;
  Formula shifted = maximum;
  shifted.combiner = Combiner::ShiftedSum;
  Exprs results = graph.define(shifted);
  Expr sum = results[0];
  if (!uses.contains(sum->source))
    return std::nullopt;

  Expr isFinite = graph.compare(arith::CmpFPredicate::OLT, sum,
                                graph.number(HUGE_VAL, type));
  Expr isZero =
      graph.compare(arith::CmpFPredicate::OEQ, sum, graph.number(0, type));
  return Formula::map(graph.select(isZero, graph.number(-HUGE_VAL, type),
                                   graph.select(isFinite, results[1], sum)));
}

void algebra::shiftSums(Graph &graph) {
  Shifter shifter(graph);
  graph.rewriteFromOutputs([&](const Definition &definition) {
    return shifter.rewrite(definition);
  });
  UseMap uses = graph.getUses();
  graph.rewriteFromOutputs([&](const Definition &definition) {
    return reuseMaximum(graph, uses, definition);
  });
}
