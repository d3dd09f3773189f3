//===- RankTopK.cpp - A top-k as parallel steps ---------------------------===//
//
// A few terms are ranked against each other. Many are first cut into chunks.
// The best k terms lie in the k chunks with the best terms, so two smaller
// selections do:
//
//   chunk(s) = the positions of the top k of max_i f(c, i), in rising order
//   result   = the top k of f(chunk(s), i)
//
// Chunks and candidates keep the order of positions, so ties still go to the
// first. Each step has a fixed amount of work, whatever the
// data.
//
//===----------------------------------------------------------------------===//

#include "../Combiners.h"
#include "Keys.h"
#include "Ranks.h"
#include "Reindexer.h"
#include "Rules.h"
#include "unmat/Analysis/Policy.h"
#include "unmat/Planning/Cost.h"

#include <map>

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

/// A dynamic k is at most the number of terms, whatever its hint.
static double countSlots(Graph &graph, const Formula &topK) {
  return std::min(graph.estimate(topK.placed), graph.estimate(topK.reduced));
}

static double countRows(Graph &graph, const Formula &topK) {
  return graph.estimate(subtract(topK.getKept(), topK.placed));
}

namespace {

class Ranker {
public:
  Ranker(Graph &graph, const Target &target, const Formula &topK)
      : graph(graph), slots(countSlots(graph, topK)),
        launch(kLaunchCycles * 128 * static_cast<double>(target.cores) /
               countRows(graph, topK)) {}

  /// Returns both results of `topK`.
  Exprs select(const Formula &topK, const Reindexer::Filter &mayRepeat = {});

private:
  /// In instructions for each row. The length is 0 for no chunks.
  struct Choice {
    double cost;
    int64_t length;
  };

  Choice choose(double terms);
  Expr getKey(const Formula &topK, Expr term);
  Exprs rank(const Formula &topK);
  Exprs filter(const Formula &topK, int64_t length,
               const Reindexer::Filter &mayRepeat);

  Graph &graph;
  double slots, launch;
  Ranks ranks{launch};
  std::map<double, Choice> choices;
};

} // namespace

Ranker::Choice Ranker::choose(double terms) {
  // For a term that is stored and read again.
  constexpr double kTermCost = 60;
  if (auto found = choices.find(terms); found != choices.end())
    return found->second;
  Choice best = {ranks.price(terms, slots), 0};
  for (double length = 2; 1.5 * length * slots <= terms; length *= 2) {
    double chunks = std::ceil(terms / length), candidates = slots * length;
    double cost = launch + (kTermCost * (chunks + candidates)) +
                  choose(chunks).cost + ranks.price(slots, slots) +
                  choose(candidates).cost;
    cost *= policy::kClearGain;
    if (cost < best.cost)
      best = {cost, static_cast<int64_t>(length)};
  }
  return choices[terms] = best;
}

/// Larger for a better term, and equal for a tie.
Expr Ranker::getKey(const Formula &topK, Expr term) {
  if (isa<FloatType>(term->type)) {
    Expr zero = graph.number(0, term->type);
    term = graph.select(graph.compare(arith::CmpFPredicate::OEQ, term, zero),
                        zero, term);
  }
  Expr key = toKey(graph, term, topK.isUnsigned);
  if (topK.combiner == Combiner::Smallest)
    key = graph.apply<arith::XOrIOp>({key, getInteger(graph, -1, key->type)});
  return key;
}

/// The term of `topK` at a row-major position.
static Expr getTerm(Graph &graph, const Formula &topK, Expr position) {
  Exprs digits(topK.reduced.size());
  for (size_t place = digits.size() - 1; place > 0; --place)
    std::tie(position, digits[place]) =
        graph.divide(position, topK.reduced[place]->extent);
  digits.front() = position;
  return graph.substitute(graph.store(graph.multiply(topK.operands)),
                          topK.reduced, digits);
}

Exprs Ranker::rank(const Formula &topK) {
  Builder types(graph.loc.getContext());
  Expr own = graph.newIndex(graph.extent(getCount(graph, topK.reduced)));
  Expr position = ranks.locate(graph, getKey(topK, getTerm(graph, topK, own)),
                               own, topK.placed.front());
  return {getTerm(graph, topK, position),
          graph.convert(position, types.getI64Type())};
}

Exprs Ranker::filter(const Formula &topK, int64_t length,
                     const Reindexer::Filter &mayRepeat) {
  Type index = IndexType::get(graph.loc.getContext());
  Expr count = graph.extent(getCount(graph, topK.reduced));
  Expr slot = topK.placed.front();
  Chunks chunks = Chunks::ofLength(graph, count, length);
  // However long the axis turns out to be, there must be a chunk for each slot.
  if (!count->isConstant() || !slot->extent->isConstant())
    chunks = Chunks::ofCount(
        graph, count,
        graph.extent(graph.apply<arith::MaxUIOp>(
            {slot->extent, graph.position(static_cast<int64_t>(
                               std::ceil(graph.estimate(topK.reduced) /
                                         static_cast<double>(length))))})));
  auto getTerms = [&](Expr chunk) {
    return Reindexer(graph, topK.reduced, chunks, chunk, mayRepeat)
        .rewrite(graph.multiply(topK.operands), getIdentity(graph, topK));
  };

  Expr best = graph.define({Combiner::Max,
                            false,
                            {getKey(topK, getTerms(chunks.outer))},
                            {chunks.inner},
                            {}})[0];
  Expr byMerit = graph.newIndex(slot->extent);
  Expr byPosition = graph.newIndex(slot->extent);
  Expr chunk =
      select({Combiner::Largest, false, {best}, {chunks.outer}, {byMerit}})[1];
  chunk = graph.store(
      rank({Combiner::Smallest, false, {chunk}, {byMerit}, {byPosition}})[0]);
  chunk = graph.convert(chunk, index);

  Formula candidates = topK;
  candidates.reduced = {graph.newIndex(
      graph.extent(getCount(graph, {byPosition, chunks.inner})))};
  auto locate = [&](Expr expr, Expr candidate) {
    auto [place, offset] = graph.divide(candidate, chunks.inner->extent);
    return graph.substitute(expr, {byPosition, chunks.inner}, {place, offset});
  };
  candidates.operands = {
      graph.store(locate(graph.store(getTerms(chunk)), candidates.reduced[0]))};
  Exprs results = select(candidates);
  Expr position = graph.join({chunk, chunks.inner}, {byPosition, chunks.inner});
  return {results[0],
          graph.convert(locate(position, graph.convert(results[1], index)),
                        results[1]->type)};
}

Exprs Ranker::select(const Formula &topK, const Reindexer::Filter &mayRepeat) {
  int64_t length = choose(graph.estimate(topK.reduced)).length;
  Exprs results = length == 0 ? rank(topK) : filter(topK, length, mayRepeat);
  for (Expr &result : results)
    result = graph.store(result);
  return results;
}

void algebra::rankTopK(Graph &graph, const Target &target, bool isForced) {
  constexpr double kSlotBytes = 32;
  // Recomputing a sum may change its bits, so only a sum with no other reader
  // may be recomputed.
  UseMap uses = graph.getUses();
  DenseSet<const Definition *> unshared;
  SmallVector<const Definition *> definitions = graph.getDefinitions();
  for (const Definition *definition : llvm::reverse(definitions)) {
    const Uses &own = uses[definition];
    if (!own.isOutput && llvm::all_equal(own.users) &&
        (unshared.contains(own.users.front()) ||
         isTopK(own.users.front()->combiner.value_or(Combiner::Sum))))
      unshared.insert(definition);
  }

  graph.replaceFromInputs([&](const Formula &formula) -> Exprs {
    if (formula.isMap() || !isTopK(*formula.combiner) ||
        formula.reduced.empty() || graph.isNonEmpty(formula.placed)->isZero() ||
        !subtract(formula.reduced, getIndices(formula.operands)).empty())
      return {};
    double slots = countSlots(graph, formula), rows = countRows(graph, formula);
    bool pays = slots > policy::kFewSlots ||
                (graph.estimate(formula.reduced) >= policy::kCheapTerms &&
                 8 * rows <= getWantedRows(target));
    bool overflows =
        formula.placed.front()->extent->isConstant() &&
        slots * kSlotBytes > static_cast<double>(target.maxScratchBytes);
    if (!pays)
      return {};
    if (isForced && !overflows) {
      graph.remark(
          graph.loc,
          "this top-k inserts its terms one at a time, to save memory");
      return {};
    }
    graph.remark(graph.loc, "this top-k ranks its best terms by counting");
    return Ranker(graph, target, formula)
        .select(formula, [&](const Definition *definition) {
          return unshared.contains(definition);
        });
  });
}
