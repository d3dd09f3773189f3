//===- AtomicScatters.cpp - A scatter whose order does not matter ---------===//
//
// A GPU scatters `i32` and `i64` sums and extremes by atomic operations, since
// any order gives the same bits. Other scatters are rewritten into those. A sum
// of floats is taken in fixed point, with a unit for each destination:
//
//   peak(d)  = the largest |f(k)| with p(k) = d
//   unit(d)  = 2^floor(log2 peak(d)) * count / 2^59
//   total(d) = the sum of round(f(k) / unit(d)) with p(k) = d, in i64
//   result   = total(d) * unit(d)
//
// Where that unit is coarser than the float's own, what rounding left over goes
// into a further total.
//
//===----------------------------------------------------------------------===//

#include "../Combiners.h"
#include "Keys.h"
#include "Rules.h"
#include "unmat/Planning/Cost.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "unmat/Analysis/Policy.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

using Predicate = arith::CmpIPredicate;

namespace {

class Scatter {
public:
  Scatter(Graph &graph, const Formula &formula)
      : graph(graph), formula(formula), types(graph.loc.getContext()),
        positions(ArrayRef(formula.operands).take_back(formula.placed.size())),
        term(graph.multiply(
            ArrayRef(formula.operands).drop_back(positions.size()))) {}

  bool isFasterInOrder(const Target &target) const;
  /// Null if the scatter is as it should be.
  Expr rewrite();

private:
  int64_t countCopies() const;
  Expr scatter(Combiner combiner, Expr integer, bool isUnsigned = false);
  Expr atDestination(Expr value);
  Expr scatterNarrow();
  Expr scatterExtremes();
  Expr sumInFixedPoint();
  Expr compact();

  Graph &graph;
  const Formula &formula;
  Builder types;
  Exprs positions;
  Expr term;
};

} // namespace

/// Whether a scatter that takes its terms in order beats atomics. In order, a
/// block waits for memory at each position, and more blocks can share the terms
/// only by each having a copy of the result.
bool Scatter::isFasterInOrder(const Target &target) const {
  constexpr double kThreads = 256;
  auto cores = static_cast<double>(target.cores);
  Exprs steps = getIndices(positions);
  double size = graph.estimate(formula.getKept());
  double points =
      graph.estimate(subtract(formula.getIndices(), formula.placed));
  double bytes = size * static_cast<double>(getElementBytes(term->type));
  double copies =
      std::clamp(static_cast<double>(target.maxPartialBytes) / bytes, 1.0,
                 static_cast<double>(target.wantedTasks));
  double waits =
      std::max(graph.estimate(intersect(steps, formula.reduced)) / copies,
               std::max(graph.estimate(steps), points / kThreads) /
                   (cores * Target::kGpuBlocks));
  // Two passes of atomics, and seven over the result.
  return Target::kGpuLatency * waits <=
         (4 * kLaunchCycles) + (((4 * points) + (bytes / 2)) / cores);
}

/// Atomics on one address take turns, so a small result gets copies.
int64_t Scatter::countCopies() const {
  constexpr double kMaxCopies = 256, kLeastTerms = 64;
  double size = graph.estimate(formula.getKept());
  double terms =
      graph.estimate(formula.reduced) / graph.estimate(formula.placed);
  return static_cast<int64_t>(llvm::bit_floor(static_cast<uint64_t>(
      std::clamp(std::min(policy::kCachedElements / size, terms / kLeastTerms),
                 1.0, kMaxCopies))));
}

Expr Scatter::scatter(Combiner combiner, Expr integer, bool isUnsigned) {
  Formula own = {
      combiner, isUnsigned, {integer}, formula.reduced, formula.placed};
  llvm::append_range(own.operands, positions);
  int64_t copies = countCopies();
  if (copies == 1)
    return graph.define(own).front();
  Expr copy = graph.newIndex(graph.position(copies));
  Expr turn = graph.position(0);
  for (Expr index : intersect(getIndices(positions), formula.reduced))
    turn = graph.add(turn, index);
  own.placed.push_back(copy);
  own.operands.push_back(graph.convert(
      graph.apply<arith::RemUIOp>({turn, copy->extent}), types.getI64Type()));
  return graph.define({combiner, isUnsigned, graph.define(own), {copy}, {}})[0];
}

/// The element of `value` that each term goes to.
Expr Scatter::atDestination(Expr value) {
  return graph.substitute(
      value, formula.placed, llvm::map_to_vector(positions, [&](Expr position) {
        return graph.convert(position, types.getIndexType());
      }));
}

Expr Scatter::scatterNarrow() {
  Formula wide = formula;
  if (term->type.isInteger(1) && formula.combiner <= Combiner::Product)
    wide.combiner =
        formula.combiner == Combiner::Sum ? Combiner::Max : Combiner::Min;
  wide.isUnsigned = false;
  Expr merged =
      combine(graph, wide,
              scatter(*wide.combiner, widen(graph, term, formula.isUnsigned)),
              widen(graph, getIdentity(graph, formula), formula.isUnsigned));
  return graph.apply<arith::TruncIOp>(merged, term->type);
}

Expr Scatter::scatterExtremes() {
  auto orient = [&](Expr real) {
    return formula.combiner == Combiner::Max ? real
                                             : graph.apply<arith::NegFOp>(real);
  };
  Expr key = graph.apply<arith::MaxSIOp>(
      {scatter(Combiner::Max, toKey(graph, orient(term))),
       toKey(graph, graph.number(-HUGE_VAL, term->type))});
  return orient(fromKey(graph, key, term->type));
}

Expr Scatter::sumInFixedPoint() {
  // Terms are under 4 in units of their peak's power of two, and under twice as
  // many as the count's, so no total reaches 2^62.
  constexpr int kTotalBits = 59, kLikelyCountBits = 32, kHalfBits = 32;
  auto type = cast<FloatType>(term->type);
  Type wide = types.getI64Type();
  Expr own = graph.store(term), bits = getBits(graph, own);
  auto integer = [&](int64_t value) {
    return getInteger(graph, value, bits->type);
  };
  auto asFloat = [&](Expr of) {
    return graph.apply<arith::BitcastOp>(of, type);
  };
  int64_t step = int64_t{1} << (type.getFPMantissaWidth() - 1);
  int64_t infinity = llvm::maxIntN(type.getWidth()) - (step - 1);
  // A normal power of two, whose reciprocal is normal too.
  auto getPower = [&](Expr of) {
    of = graph.apply<arith::MaxSIOp>({of, integer(step)});
    of = graph.apply<arith::MinSIOp>({of, integer(infinity - (2 * step))});
    return graph.apply<arith::AndIOp>({of, integer(infinity)});
  };
  auto invert = [&](Expr power) {
    return graph.apply<arith::SubIOp>({integer(infinity - step), power});
  };
  Expr count = graph.add(getCount(graph, formula.reduced), graph.position(1));
  Expr room = getPower(getBits(
      graph, graph.apply<arith::SIToFPOp>(graph.convert(count, wide), type)));
  Expr scale = graph.multiply(asFloat(invert(room)),
                              graph.number(std::ldexp(1.0, kTotalBits), type));
  Expr fraction = graph.multiply(
      asFloat(room), graph.number(std::ldexp(1.0, -kTotalBits), type));

  // As integers, magnitudes rise from the finite to infinity and on to NaN.
  Expr peak = scatter(Combiner::Max,
                      graph.apply<arith::AndIOp>(
                          {bits, integer(llvm::maxIntN(type.getWidth()))}));
  Expr ownPeak = atDestination(peak);
  Expr isFinite = graph.compare(Predicate::slt, ownPeak, integer(infinity));
  Expr zero = graph.number(0, type);
  Expr rest = graph.select(
      isFinite, graph.multiply(own, asFloat(invert(getPower(ownPeak)))), zero);
  // Where the peak is not finite, the two halves of the first total count the
  // infinities of each sign instead.
  auto countIf = [&](double value, int64_t one, Expr otherwise) {
    return graph.select(graph.compare(arith::CmpFPredicate::OEQ, own,
                                      graph.number(value, type)),
                        getInteger(graph, one, wide), otherwise);
  };

  double countBits = std::log2(graph.estimate(formula.reduced) + 1);
  if (!count->isConstant())
    countBits = std::max<double>(countBits, kLikelyCountBits);
  Exprs totals;
  for (double left = type.getFPMantissaWidth(); left > 0;
       left -= std::max(kTotalBits - countBits, 8.0)) {
    Expr scaled = graph.multiply(rest, scale);
    Expr whole = graph.apply<math::RoundEvenOp>(scaled);
    rest = graph.apply<arith::SubFOp>({scaled, whole});
    whole = graph.apply<arith::FPToSIOp>(whole, wide);
    if (totals.empty())
      whole = countIf(HUGE_VAL, 1,
                      countIf(-HUGE_VAL, int64_t{1} << kHalfBits, whole));
    totals.push_back(scatter(Combiner::Sum, whole));
  }

  Expr sum = zero;
  for (Expr total : llvm::reverse(totals))
    sum = graph.multiply(
        graph.add(sum, graph.apply<arith::SIToFPOp>(total, type)), fraction);
  sum = graph.multiply(sum, asFloat(getPower(peak)));
  auto addIf = [&](int64_t half, double value) {
    Expr counted = graph.apply<arith::AndIOp>(
        {totals.front(), getInteger(graph, half, wide)});
    return graph.select(
        graph.compare(Predicate::ne, counted, graph.number(0, wide)),
        graph.number(value, type), zero);
  };
  int64_t low = (int64_t{1} << kHalfBits) - 1;
  Expr special =
      graph.select(graph.compare(Predicate::eq, peak, integer(infinity)),
                   graph.add(addIf(low, HUGE_VAL), addIf(~low, -HUGE_VAL)),
                   graph.number(NAN, type));
  return graph.select(graph.compare(Predicate::slt, peak, integer(infinity)),
                      sum, special);
}

/// Where wide rows are more than their terms, totals are kept only for those
/// that get one, under the number of their last term. Null otherwise.
Expr Scatter::compact() {
  Exprs steps = getIndices(positions);
  double destinations = graph.estimate(formula.placed);
  if (!subtract(steps, formula.reduced).empty() ||
      destinations < 2 * graph.estimate(steps) ||
      graph.estimate(formula.getKept()) < 4 * destinations)
    return nullptr;
  Type wide = types.getI64Type();
  Formula owners = {Combiner::Max,
                    false,
                    {graph.convert(graph.join(steps, steps), wide)},
                    steps,
                    formula.placed};
  llvm::append_range(owners.operands, positions);
  Expr owner = graph.define(owners).front();

  Expr row = graph.newIndex(graph.extent(getCount(graph, steps)));
  Formula rows = {Combiner::Sum,
                  false,
                  {term, graph.store(atDestination(owner))},
                  formula.reduced,
                  {row}};
  Expr sums = Scatter(graph, rows).sumInFixedPoint();
  return graph.branch(
      graph.compare(Predicate::sge, owner, graph.number(0, wide)),
      graph.substitute(sums, row, graph.convert(owner, types.getIndexType())),
      graph.number(0, term->type));
}

Expr Scatter::rewrite() {
  Type type = term->type;
  if (formula.combiner == Combiner::Product && !type.isInteger(1))
    return nullptr;
  if (type.isInteger() && type.getIntOrFloatBitWidth() < 32)
    return scatterNarrow();
  if (type.isInteger())
    return countCopies() == 1
               ? nullptr
               : scatter(*formula.combiner, term, formula.isUnsigned);
  if (formula.combiner != Combiner::Sum)
    return scatterExtremes();
  graph.remark(graph.loc, "this scatter adds its terms in fixed point");
  Expr compacted = compact();
  return compacted ? compacted : sumInFixedPoint();
}

void algebra::makeScattersAtomic(Graph &graph, const Target &target) {
  graph.rewriteFromInputs([&](const Formula &formula) -> Expr {
    if (formula.isMap() || !formula.isScatter() ||
        graph.isNonEmpty(formula.getIndices())->isZero())
      return nullptr;
    Scatter scatter(graph, formula);
    if (!formula.getType().isInteger(32) && !formula.getType().isInteger(64) &&
        scatter.isFasterInOrder(target))
      return nullptr;
    Expr result = scatter.rewrite();
    return result ? graph.store(result) : nullptr;
  });
}
