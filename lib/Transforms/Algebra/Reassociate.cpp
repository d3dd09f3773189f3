//===- Reassociate.cpp - Each sum of products in its cheapest order -------===//

#include "FuseFactors.h"
#include "NetworkSearch.h"
#include "Precision.h"
#include "Products.h"
#include "Rules.h"
#include "unmat/Analysis/Policy.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

namespace {

class Reassociator {
public:
  explicit Reassociator(Graph &graph)
      : graph(graph), uses(graph.getUses()), search(graph, uses) {}

  std::optional<Formula> rewrite(const Definition &root);

private:
  Expr reorder(const Definition &root);
  bool beatsWritten(const Definition &root, const Candidate &candidate);
  Distribution chooseTerms(const Definition &root, const Candidate &whole);
  Factor multiply(Factor lhs, Factor rhs, ArrayRef<Expr> reduced);
  Expr build(const Candidate &candidate, Type type);
  void report(const Network &network, const DefinitionSet &built);

  Graph &graph;
  UseMap uses;
  NetworkSearch search;
  /// Definitions whose order has been decided as a part of another's.
  DenseSet<const Definition *> settled;
};

} // namespace

static bool isTooWide(const Candidate &candidate) {
  return candidate.order.widestStep > kMaxIndices;
}

static Exprs getReduced(const Candidate &candidate,
                        const ContractionStep &step) {
  return llvm::map_to_vector(
      step.reduced, [&](unsigned index) { return candidate.indices[index]; });
}

/// Whether the written form of `formula` cannot be negative.
static bool isSumOfSquares(const Formula &formula) {
  Expr body = formula.operands.front();
  ArrayRef<Expr> factors =
      formula.isMap() && body->isProduct() ? body->operands : formula.operands;
  if (factors.size() == 2 && factors[0] == factors[1])
    return true;
  if (std::optional<Scaled> scaled = matchScaled(body);
      scaled && scaled->factor > 0)
    body = scaled->value;
  return formula.operands.size() == 1 && body->source &&
         (body->source->isSum() || body->source->isMap()) &&
         isSumOfSquares(*body->source);
}

/// Whether an expanded square could lose its sign. Only a plain sum of squares
/// can be kept from going below zero.
static bool mayLoseSign(const Definition &root, const Network &network) {
  return network.squaresSum && isa<FloatType>(root.getType()) &&
         !isSumOfSquares(root);
}

bool Reassociator::beatsWritten(const Definition &root,
                                const Candidate &candidate) {
  const Network &network = candidate.network;
  // An exact search is never worse than the written order, but a greedy one may
  // be.
  if (root.getType().isIntOrIndex())
    return network.factors.size() <= kMaxExactOperands ||
           candidate.order.cost <= network.writtenCost * policy::kDecisiveGain;
  double cost = policy::kPrecisionCost * candidate.order.cost;
  for (const Factor &factor : network.factors)
    cost += graph.estimate(factor.value->indices);
  // A look-up that is summed by itself will be summed in its table instead.
  for (const ContractionStep &step : candidate.order.steps)
    if (!step.rhs && step.lhs < network.factors.size() &&
        !network.factors[step.lhs].divides)
      cost -= (policy::kPrecisionCost + 1) *
              estimateDelayGain(graph, network.factors[step.lhs].value,
                                getReduced(candidate, step));
  // Where that costs nothing to speak of, a chain takes the canonical order
  // even if it was written so. Its bits then do not depend on its parentheses.
  bool isChain = llvm::any_of(network.merged, [](const Definition *merged) {
    return merged->isSum() && merged->operands.size() > 1;
  });
  return cost < network.writtenCost || (isChain && root.operands.size() > 1 &&
                                        cost < policy::kNegligibleWork);
}

Distribution Reassociator::chooseTerms(const Definition &root,
                                       const Candidate &whole) {
  Distribution best = search.distribute(root, whole);
  bool pays = best.cost * policy::kDecisiveGain <= best.wholeCost &&
              llvm::none_of(best.terms, isTooWide);
  for (const Definition *addition : best.additions) {
    if (pays)
      graph.remark(
          addition->loc,
          Twine(uses.lookup(addition).isSingle() ? "never built: " : "") +
              "a product is distributed over this sum");
    else if (graph.estimate(addition->getKept()) >= policy::kCachedElements)
      graph.remark(addition->loc,
                   "this sum stays a factor: distributing over it would not "
                   "save an order of magnitude");
  }
  if (pays)
    return best;
  return {{whole}, {}};
}

Factor Reassociator::multiply(Factor lhs, Factor rhs, ArrayRef<Expr> reduced) {
  auto getValue = [&](const Factor &factor) {
    if (!factor.divides)
      return factor.value;
    return graph.apply<arith::DivFOp>(
        {graph.number(1, factor.value->type), factor.value});
  };
  if (lhs.divides || lhs.value->isConstant())
    std::swap(lhs, rhs);
  Exprs operands = {getValue(lhs), getValue(rhs)};
  // Dividing is closer to what was written than multiplying by a reciprocal.
  if (rhs.divides && (reduced.empty() ||
                      subtract(rhs.value->indices, lhs.value->indices).empty()))
    operands = {graph.apply<arith::DivFOp>({operands[0], rhs.value})};
  return {graph.define(Formula::sum(operands, reduced)).front(), false};
}

Expr Reassociator::build(const Candidate &candidate, Type type) {
  const Network &network = candidate.network;
  SmallVector<Factor> values;
  Rescaler rescaler(graph, network.reduced, network.factors.size());
  for (auto [value, divides] : network.factors) {
    value = !survivesCancellation(value->type)
                ? rescaler.takeScale(value, divides)
                : graph.convert(value, type);
    values.push_back({graph.store(value), divides});
  }
  Factor one = {graph.number(1, type), false};
  Exprs remaining = network.reduced, reduced;
  for (const ContractionStep &step : candidate.order.steps) {
    reduced = getReduced(candidate, step);
    values.push_back(multiply(values[step.lhs],
                              step.rhs ? values[*step.rhs] : one, reduced));
    remaining = subtract(remaining, reduced);
  }
  Expr result =
      rescaler.restoreScale(multiply(values.back(), one, remaining).value);

  // An empty sum is zero, even if a factor that has now left it is not finite,
  // as the divisor of an empty softmax is. Only 0 / 0 must stay what it is.
  Exprs inner = subtract(subtract(network.reduced, reduced), network.divided);
  if (type.isInteger())
    return result;
  return graph.select(graph.isNonEmpty(inner), result, graph.number(0, type));
}

void Reassociator::report(const Network &network, const DefinitionSet &built) {
  for (const Definition *merged : network.merged) {
    if (built.contains(merged))
      continue;
    Uses own = uses.lookup(merged);
    graph.remark(merged->loc,
                 own.users.size() > 1 || own.isOutput
                     ? "a sum of products uses this value's factors instead, "
                       "in a cheaper order"
                     : "never built: merged into a sum of products, which runs "
                       "in its cheapest order");
  }
  for (const Definition *choice : network.choices)
    if (!network.merged.contains(choice) &&
        graph.estimate(choice->getKept()) >= policy::kCachedElements)
      graph.remark(choice->loc, "this value stays a factor: no order of its "
                                "own factors is cheaper");
}

/// `root` in a cheaper order, or null.
Expr Reassociator::reorder(const Definition &root) {
  std::optional<Candidate> whole = search.findOrder(root);
  if (!whole || mayLoseSign(root, whole->network))
    return nullptr;
  const Network &network = whole->network;
  Distribution sum =
      isTooWide(*whole) ? Distribution() : chooseTerms(root, *whole);
  if (sum.additions.empty() && network.merged.empty() &&
      whole->order.steps.size() <= 1) {
    report(network, {});
    return nullptr;
  }
  if (sum.additions.empty() &&
      (isTooWide(*whole) || !beatsWritten(root, *whole))) {
    if (network.writtenCost >= policy::kCachedElements)
      graph.remark(root.loc, "this sum of products keeps its written order: no "
                             "other is cheaper at the precision that it needs");
    // If reordering a long network gains little, its parts are not searched
    // again.
    if (network.factors.size() > kMaxExactOperands &&
        (isTooWide(*whole) || whole->order.cost >= network.writtenCost / 2))
      settled.insert_range(network.merged);
    return nullptr;
  }

  Expr result = nullptr;
  Network all;
  DenseSet<const Definition *> leaves;
  for (const Candidate &term : sum.terms) {
    Expr value = build(term, getWorkingType(root.getType()));
    result = result ? graph.add(result, value) : value;
    all.merged.insert_range(term.network.merged);
    all.choices.insert_range(term.network.choices);
    for (const Factor &factor : term.network.factors)
      leaves.insert(factor.value->source);
  }
  // Where the squares are all zero, their expansion leaves rounding errors.
  if (isa<FloatType>(result->type) && isSumOfSquares(root))
    result =
        graph.apply<arith::MaximumFOp>({result, graph.number(0, result->type)});
  result = graph.store(graph.convert(result, root.getType()));

  DefinitionSet built;
  built.insert_range(Graph::sort(result, [&](const Definition *definition) {
    return leaves.contains(definition) ||
           (uses.contains(definition) && definition != &root &&
            !all.merged.contains(definition));
  }));
  settled.insert_range(built);
  report(all, built);
  return built.contains(&root) ? nullptr : result;
}

std::optional<Formula> Reassociator::rewrite(const Definition &root) {
  if (!uses.contains(&root) || !canBeRoot(root))
    return std::nullopt;
  Expr result = settled.contains(&root) ? nullptr : reorder(root);
  if (!result && root.isSum())
    result = fuseFactors(graph, uses, root);
  return result ? std::optional(Formula::map(result)) : std::nullopt;
}

void algebra::reassociate(Graph &graph) {
  Reassociator reassociator(graph);
  graph.rewriteFromOutputs(
      [&](const Definition &root) { return reassociator.rewrite(root); });
}
