//===- ShortenRowSums.cpp - A long sum, from a product that exists --------===//
//
//   sum_j A[i, j] * G[i, j]  =  sum_d O[i, d] * H[i, d]
//   where G[i, j] = sum_d H[i, d] * V[j, d]
//   and   O[i, d] = sum_j A[i, j] * V[j, d]  is needed anyway
//
// If O is a result and H is its gradient, then G is the gradient of A. The
// gradient of anything that normalises the rows of A has this sum, and every
// other use of G waits for it. So the short form saves a whole sweep.
//
// The derivative of a quotient has A = W / z spelled out, where z is the sum of
// W over j: its terms are W * G / z^2. No other factor may leave the sum, since
// the sum could overflow without it.
//
// Where a row of A is one-hot, its row of O is a row of V, and the sum must
// cancel that element of G exactly. So it adds its terms in the fixed order.
//
//===----------------------------------------------------------------------===//

#include "Rules.h"
#include "unmat/Analysis/Policy.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

namespace {

/// The terms of a sum, as `factors / divisors`.
struct Terms {
  Exprs factors, divisors;
};

class Shortener {
public:
  explicit Shortener(Graph &graph) : graph(graph), uses(graph.getUses()) {}

  std::optional<Formula> rewrite(const Definition &sum);

private:
  Expr findNegated(Expr value);
  void addFactor(Expr factor, bool divides, Terms &terms, unsigned depth);
  Expr findProduct(Expr weights, Expr values, ArrayRef<Expr> reduced);
  Expr shorten(const Definition &sum, Expr weights, Expr gradient);

  Graph &graph;
  UseMap uses;
};

} // namespace

/// The `x` of which `value` is `-x`, or null.
Expr Shortener::findNegated(Expr value) {
  if (!value->source || value->source->isPinned())
    return nullptr;
  Expr body = graph.open(value);
  return body->is<arith::NegFOp>() ? body->operands[0] : nullptr;
}

/// Opens the terms, and the products and quotients that only they need.
void Shortener::addFactor(Expr factor, bool divides, Terms &terms,
                          unsigned depth) {
  constexpr unsigned kMaxDepth = 6;
  const Definition *source = factor->source;
  bool mayOpen = source && !source->isPinned() &&
                 (depth == 0 || uses.lookup(source).isSingle());
  Expr body = mayOpen ? graph.open(factor) : factor;
  bool isQuotient = body->is<arith::DivFOp>();
  if (depth < kMaxDepth && (isQuotient || body->is<arith::MulFOp>())) {
    addFactor(body->operands[0], divides, terms, depth + 1);
    addFactor(body->operands[1], divides != isQuotient, terms, depth + 1);
  } else if (!factor->isOne()) {
    (divides ? terms.divisors : terms.factors).push_back(factor);
  }
}

/// The sum of `weights * values`, if the graph needs it anyway, or else null.
Expr Shortener::findProduct(Expr weights, Expr values, ArrayRef<Expr> reduced) {
  for (const Exprs &factors : {Exprs{weights, values}, Exprs{values, weights}})
    if (Expr product = graph.define(Formula::sum(factors, reduced)).front();
        uses.contains(product->source))
      return product;
  return nullptr;
}

/// The short form of the sum of `weights * gradient`, or null.
Expr Shortener::shorten(const Definition &sum, Expr weights, Expr gradient) {
  const Definition *source = gradient->source;
  if (!source || !source->isSum() || source->operands.size() != 2 ||
      source->isPinned() || !graph.isDirect(gradient))
    return nullptr;
  Formula inner = graph.expand(gradient);
  for (unsigned place : {0, 1}) {
    Expr cotangent = inner.operands[place], values = inner.operands[1 - place];
    if (!intersect(cotangent->indices, sum.reduced).empty())
      continue;
    Expr product = findProduct(weights, values, sum.reduced);
    if (!product)
      continue;
    Formula shorter = Formula::sum({cotangent, product}, inner.reduced);
    if (policy::kGrowth * graph.estimate(shorter.getIndices()) >
        graph.estimate(sum.getIndices()))
      continue;
    shorter.pin = Pin::Copied;
    return graph.define(shorter).front();
  }
  return nullptr;
}

std::optional<Formula> Shortener::rewrite(const Definition &sum) {
  Type type = sum.getType();
  if (!sum.isSum() || sum.isPinned() || !(type.isF32() || type.isF64()) ||
      graph.estimate(sum.getIndices()) < policy::kCachedElements)
    return std::nullopt;
  Exprs operands(sum.operands);
  Expr negated = operands.size() == 1 ? findNegated(operands.front()) : nullptr;
  if (negated)
    operands = {negated};
  Terms terms;
  for (Expr operand : operands)
    addFactor(operand, /*divides=*/false, terms, operands.size() - 1);
  if (terms.factors.size() != 2 || !llvm::all_equal(terms.divisors))
    return std::nullopt;

  for (unsigned place : {0, 1}) {
    Expr weights = terms.factors[place];
    ArrayRef<Expr> divisors = terms.divisors;
    if (!divisors.empty()) {
      Expr total = divisors.consume_front();
      if (total != graph.define(Formula::sum(weights, sum.reduced)).front())
        continue;
      weights = graph.apply<arith::DivFOp>({weights, total});
    }
    Expr result = shorten(sum, weights, terms.factors[1 - place]);
    if (!result)
      continue;
    for (Expr divisor : divisors)
      result = graph.apply<arith::DivFOp>({result, divisor});
    if (negated)
      result = graph.apply<arith::NegFOp>({result});
    // An empty sum is zero, although its divisor is zero too.
    result = graph.select(graph.isNonEmpty(sum.reduced), result,
                          graph.number(0, type));
    graph.remark(sum.loc, "this sum needs no sweep: it is taken from a product "
                          "of the same weights");
    return Formula::map(result);
  }
  return std::nullopt;
}

void algebra::shortenRowSums(Graph &graph) {
  Shortener shortener(graph);
  graph.rewriteFromOutputs(
      [&](const Definition &sum) { return shortener.rewrite(sum); });
}
