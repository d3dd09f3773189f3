//===- EliminateDeltas.cpp - Sums with a factor [d = p] -------------------===//
//
//   d reduced           sum_d [d = p] f(d)      = f(p), or 0 if out of range
//   d kept, p too       sum_k [d = p] f(d, k)   = [d = p] sum_k f(p, k)
//   d kept, p is not    sum_k [d = p(k)] f(k)   = a scatter of f(k) to p(k)
//
//===----------------------------------------------------------------------===//

#include "Linear.h"
#include "Precision.h"
#include "Products.h"
#include "Rules.h"

#include "unmat/Analysis/Policy.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

using Predicate = arith::CmpIPredicate;

/// The most rewrites of one sum, which distributing could make exponential.
static constexpr unsigned kMaxRewrites = 32;

namespace {

/// A condition that holds exactly if `index` equals `position`, and `rest`.
struct Delta {
  enum class Kind : uint8_t { Reduced, Kept, Scattered };

  Kind kind;
  Expr index;
  Expr position;
  Expr rest;
};

class Eliminator {
public:
  explicit Eliminator(Graph &graph)
      : graph(graph), search(graph, FactorSearch::Reach::Zero) {}

  Expr rewrite(const Formula &formula) {
    rewrites = 0;
    return eliminate(formula);
  }

private:
  Expr isInRange(Expr position, Expr extent);
  std::optional<Delta> solve(Expr lhs, Expr rhs, ArrayRef<Expr> reduced);
  std::optional<Delta> matchDelta(Expr condition, bool isNegated,
                                  ArrayRef<Expr> reduced);
  Expr removeDelta(Expr factor, ArrayRef<Expr> reduced, Delta::Kind kind,
                   std::optional<Delta> &delta);
  Expr exposeDelta(Expr factor, ArrayRef<Expr> reduced);

  Expr applyDelta(Formula formula, unsigned operand, const Delta &delta);
  Expr scatter(Formula formula, const Delta &delta, Expr inRange);
  bool isSparse(Expr node, ArrayRef<Expr> reduced, bool isHidden);
  bool isWorthDistributing(Expr addition, ArrayRef<Expr> reduced);
  Expr mergeScatter(Formula formula, unsigned operand);
  Expr distribute(const Formula &formula, unsigned operand);
  Expr eliminate(const Formula &formula);
  Expr finish(const Formula &formula);

  Graph &graph;
  FactorSearch search;
  unsigned rewrites = 0;
};

} // namespace

Expr Eliminator::isInRange(Expr position, Expr extent) {
  if (position->is<CheckedIndexOp, arith::RemUIOp>() &&
      position->operands[1] == extent)
    return graph.isNonEmpty({});
  return graph.compare(Predicate::ult, position, extent);
}

/// The best index to solve `lhs = rhs` for.
std::optional<Delta> Eliminator::solve(Expr lhs, Expr rhs,
                                       ArrayRef<Expr> reduced) {
  std::optional<Delta> best;
  auto consider = [&](Expr index, Expr position, Expr rest) {
    if (!position || position->uses(index))
      return;
    Delta::Kind kind = Delta::Kind::Scattered;
    if (llvm::is_contained(reduced, index))
      kind = Delta::Kind::Reduced;
    else if (intersect(position->indices, reduced).empty())
      kind = Delta::Kind::Kept;
    if (!best || kind < best->kind ||
        (kind == best->kind &&
         graph.estimate(index) > graph.estimate(best->index)))
      best = {kind, index, position, rest};
  };

  // a * n + b = p says that b = p % n and a = p / n, one delta for each factor.
  for (auto [joined, other] : {std::pair(lhs, rhs), std::pair(rhs, lhs)}) {
    Exprs factors = ExprBuilder::getFactors(joined).value_or(Exprs());
    if (factors.size() < 2)
      continue;
    Expr extent = factors.back()->extent;
    auto [quotient, remainder] = graph.divide(other, extent);
    if (remainder->isIndex() || extent->getInteger().value_or(0) > 0)
      consider(factors.back(), remainder,
               graph.compare(Predicate::eq, graph.divide(joined, extent).first,
                             quotient));
  }
  if (best)
    return best;

  Linear difference = Linear::getDifference(graph, lhs, rhs);
  for (Expr index : unite(lhs->indices, rhs->indices))
    consider(index, difference.solve(graph, index), graph.isNonEmpty({}));
  return best;
}

std::optional<Delta> Eliminator::matchDelta(Expr condition, bool isNegated,
                                            ArrayRef<Expr> reduced) {
  if (!condition->compares(isNegated ? Predicate::ne : Predicate::eq))
    return std::nullopt;
  Type type = condition->operands[0]->type;
  if (!type.isIndex() && type.getIntOrFloatBitWidth() > 64)
    return std::nullopt;
  Expr lhs = graph.toPosition(condition->operands[0]);
  return solve(lhs, graph.toPosition(condition->operands[1]), reduced);
}

/// Finds in `factor` a delta of `kind` or of a better kind, and returns what
/// `factor` equals where that delta holds. Null if there is none.
Expr Eliminator::removeDelta(Expr factor, ArrayRef<Expr> reduced,
                             Delta::Kind kind, std::optional<Delta> &delta) {
  Expr rest = search.run(factor, [&](Expr node, bool isNegated) -> Expr {
    delta = matchDelta(node, isNegated, reduced);
    if (!delta || delta->kind > kind)
      return nullptr;
    return isNegated ? graph.negateCondition(delta->rest) : delta->rest;
  });
  if (!rest || !delta->position->readsData)
    return rest;

  // The position moves out of the branches that guarded its reads of data, so
  // it gets those guards itself.
  for (const Masked &mask : search.masks)
    if (mask.isBranch)
      delta->position = graph.branch(mask.getMask(graph), delta->position,
                                     graph.position(-1));
  if (delta->kind == Delta::Kind::Kept &&
      !intersect(delta->position->indices, reduced).empty())
    delta->kind = Delta::Kind::Scattered;
  return delta->kind > kind || delta->position->uses(delta->index) ? nullptr
                                                                   : rest;
}

/// `factor` with the maps around a delta opened, or null if it has no delta.
Expr Eliminator::exposeDelta(Expr factor, ArrayRef<Expr> reduced) {
  return search.run(factor, [&](Expr node, bool isNegated) {
    return matchDelta(node, isNegated, reduced) ? node : nullptr;
  });
}

Expr Eliminator::scatter(Formula formula, const Delta &delta, Expr inRange) {
  // Terms that fall out of range go to a spare element, which nothing reads.
  Expr extent = delta.index->extent;
  Expr target = graph.newIndex(
      inRange->isOne() ? extent
                       : graph.extent(graph.add(extent, graph.position(1))));
  formula.placed = {target};
  formula.operands.push_back(
      graph.convert(graph.select(inRange, delta.position, extent),
                    IntegerType::get(graph.loc.getContext(), 64)));
  return graph.store(
      graph.substitute(graph.define(formula).front(), target, delta.index));
}

/// `operand` is the factor that the delta was removed from.
Expr Eliminator::applyDelta(Formula formula, unsigned operand,
                            const Delta &delta) {
  Expr zero = graph.number(0, formula.getType());
  Expr inRange = isInRange(delta.position, delta.index->extent);
  if (inRange->isZero())
    return zero;
  for (auto [place, factor] : llvm::enumerate(formula.operands)) {
    if (place != operand && !factor->uses(delta.index))
      continue;
    // Exposes any other delta in this factor first, since it could not be found
    // once the factor is read at a computed position.
    if (Expr exposed = exposeDelta(factor, formula.reduced))
      factor = exposed;
    factor = graph.branch(
        inRange, graph.substitute(factor, delta.index, delta.position), zero);
  }

  if (delta.kind == Delta::Kind::Scattered)
    return scatter(formula, delta, inRange);
  formula.reduced = subtract(formula.reduced, delta.index);
  Expr sum = finish(formula);
  if (delta.kind == Delta::Kind::Reduced)
    return sum;
  return graph.store(graph.select(
      graph.compare(Predicate::eq, delta.index, delta.position), sum, zero));
}

/// Whether `node` reads a scatter into zeros that has fewer terms than
/// elements, and a sum over `reduced` would be rid of its deltas. One that
/// `isHidden` in a product must gain more, since the other factors are then
/// gathered.
bool Eliminator::isSparse(Expr node, ArrayRef<Expr> reduced, bool isHidden) {
  const Definition *source = node->source;
  if (!source || source->combiner != Combiner::Sum || !source->isScatter())
    return false;
  double size = graph.estimate(source->getKept());
  double terms = graph.estimate(source->reduced);
  if (isHidden && size < policy::kHugeElements)
    terms *=
        size < policy::kCachedElements ? HUGE_VAL : policy::kGatheredSparsity;
  if (terms >= graph.estimate(source->placed))
    return false;

  unsigned scattered = 0;
  for (auto [position, parameter] :
       llvm::zip_equal(node->operands, source->getKept())) {
    std::optional<Exprs> factors = ExprBuilder::getFactors(position);
    if (!factors)
      return false;
    if (llvm::is_contained(source->placed, parameter))
      scattered += subtract(*factors, reduced).size();
  }
  return scattered <= 1;
}

/// A scatter into zeros is a sum with a delta. Where it is sparse, the consumer
/// takes over its terms.
Expr Eliminator::mergeScatter(Formula formula, unsigned operand) {
  Expr factor = formula.operands[operand];
  Exprs reduced;
  formula.operands[operand] =
      FactorSearch(graph, FactorSearch::Reach::Linear)
          .run(factor, [&](Expr node, bool) -> Expr {
            if (!isSparse(node, formula.reduced, node != factor))
              return nullptr;
            Formula terms = graph.expand(node);
            // With nothing to reduce, it is defined as a map with a delta.
            reduced = std::exchange(terms.reduced, {});
            return graph.define(terms).front();
          });
  if (!formula.operands[operand])
    return nullptr;
  formula.reduced = unite(formula.reduced, reduced);
  return finish(formula);
}

static bool findFactor(Graph &graph, Expr product,
                       function_ref<bool(Expr)> matches) {
  return FactorSearch(graph, FactorSearch::Reach::Linear)
      .run(product,
           [&](Expr node, bool) { return matches(node) ? node : nullptr; });
}

/// Whether some addend has a delta or is sparse, and taking the addends apart
/// saves an order of work. A delta beside a dense addend does not: adding it
/// element by element costs less than a wider sum would.
bool Eliminator::isWorthDistributing(Expr addition, ArrayRef<Expr> reduced) {
  constexpr unsigned kMaxDepth = 3;
  bool isWidened =
      survivesCancellation(addition->type) && !isa<ComplexType>(addition->type);
  bool hasDelta = false, hasScatter = false, hasDense = false;
  auto visit = [&](auto &self, Expr term, unsigned depth) -> void {
    Expr node = graph.open(term);
    if (node->isAddition() && depth < kMaxDepth &&
        llvm::none_of(
            node->operands,
            [&](Expr addend) { return isNegative(graph, addend); })) {
      for (Expr addend : node->operands)
        self(self, addend, depth + 1);
    } else if (depth > 0 && exposeDelta(term, reduced)) {
      hasDelta = true;
    } else if (depth > 0 && findFactor(graph, term, [&](Expr factor) {
                 return isSparse(factor, reduced, true);
               })) {
      hasScatter = true;
    } else {
      // A sum or an outer product may still be applied factor by factor.
      hasDense |= !isWidened || !findFactor(graph, term, [&](Expr factor) {
        auto isSmaller = [&](Expr own) {
          return own->indices.size() < addition->indices.size();
        };
        return (factor->source && factor->source->isSum() &&
                factor->source->operands.size() > 1) ||
               (factor->indices == term->indices &&
                (isSmaller(factor) ||
                 (factor->isProduct() &&
                  llvm::all_of(factor->operands, isSmaller))));
      });
    }
  };
  visit(visit, addition, 0);
  return hasScatter || (hasDelta && !hasDense);
}

/// (a + b) * c = a * c + b * c, when a or b has a delta or is sparse. The two
/// may cancel, so their sums are taken in a wider type.
Expr Eliminator::distribute(const Formula &formula, unsigned operand) {
  // Converting a complex number would hide its delta.
  Type wide = isa<FloatType>(formula.getType())
                  ? getWorkingType(formula.getType())
                  : formula.getType();
  Exprs sums;
  for (unsigned side : {0, 1}) {
    Formula part = formula;
    FactorSearch own(graph, FactorSearch::Reach::Linear);
    part.operands[operand] =
        own.run(formula.operands[operand], [&](Expr node, bool) -> Expr {
          return node->isAddition() &&
                         isWorthDistributing(node, formula.reduced)
                     ? node->operands[side]
                     : nullptr;
        });
    if (!part.operands[operand])
      return nullptr;
    for (Expr &factor : part.operands)
      factor = widenProduct(graph, factor, wide);
    sums.push_back(finish(part));
  }
  if (const Definition *source = formula.operands[operand]->source)
    graph.remark(source->loc, "never built: the diagonal part of this sum is "
                              "multiplied by itself");
  return graph.store(
      graph.convert(graph.add(sums[0], sums[1]), formula.getType()));
}

static StringRef describe(const Delta &delta) {
  if (delta.kind == Delta::Kind::Scattered)
    return "the sum over it becomes a scatter";
  if (delta.kind == Delta::Kind::Kept)
    return "the sum over it is computed only where it is not zero";
  return delta.position->readsData ? "the sum over it becomes a look-up"
                                   : "it removes an index from the sum over it";
}

Expr Eliminator::eliminate(const Formula &formula) {
  if (!formula.isSum() || formula.reduced.empty() || ++rewrites > kMaxRewrites)
    return nullptr;
  for (Delta::Kind kind :
       {Delta::Kind::Reduced, Delta::Kind::Kept, Delta::Kind::Scattered}) {
    for (auto [operand, factor] : llvm::enumerate(formula.operands)) {
      std::optional<Delta> delta;
      Formula rest = formula;
      rest.operands[operand] =
          removeDelta(factor, formula.reduced, kind, delta);
      if (!rest.operands[operand])
        continue;
      // What is left of the maps around the delta is as pinned as they were.
      llvm::SaveAndRestore pin(graph.pin);
      for (const Definition *map : search.maps)
        graph.pin = std::max(graph.pin, map->pin);
      if (factor->source)
        graph.remark(factor->source->loc,
                     "never built: this value is zero off a diagonal, so " +
                         describe(*delta));
      return applyDelta(rest, operand, *delta);
    }
  }
  // Another copy of this sum may read the scatter or the addition from memory,
  // and would then have other bits than a rewritten sum.
  if (hasCopies(formula.pin))
    return nullptr;
  for (unsigned operand : llvm::seq(formula.operands.size())) {
    if (Expr merged = mergeScatter(formula, operand))
      return merged;
    if (Expr distributed = distribute(formula, operand))
      return distributed;
  }
  return nullptr;
}

Expr Eliminator::finish(const Formula &formula) {
  Expr result = eliminate(formula);
  return result ? result : graph.define(formula).front();
}

void algebra::eliminateDeltas(Graph &graph) {
  Eliminator eliminator(graph);
  graph.rewriteFromInputs(
      [&](const Formula &formula) { return eliminator.rewrite(formula); });
}
