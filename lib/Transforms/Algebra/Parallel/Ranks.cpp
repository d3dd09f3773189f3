//===- Ranks.cpp - Orders a row of integers -------------------------------===//
//
//   rank(j)     = the number of keys that beat key j, or tie and come first
//   position(s) = the j with rank(j) = s
//
// A few keys are simply counted. Many are ranked within short runs, which are
// then merged: with each run in order, a binary search says how many of its
// keys come before one of another run.
//
//===----------------------------------------------------------------------===//

#include "Ranks.h"

#include "Reindexer.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

using Predicate = arith::CmpIPredicate;

/// The length of the first runs, and the runs that are merged at once.
static constexpr int64_t kRun = 256, kWays = 16;
static constexpr double kPairCost = 5, kProbeCost = 25;

double Ranks::priceCounting(double keys, double slots) const {
  return (kPairCost * keys * (keys + slots)) + (3 * launch);
}

double Ranks::priceMerging(double keys) const {
  double cost = (2 * kPairCost * kRun * keys) + (5 * launch);
  for (double run = kRun; run == kRun || run < keys; run *= kWays)
    cost += (kProbeCost * std::log2(run) * std::min<double>(kWays, keys / run) *
             keys) +
            (3 * launch);
  return cost;
}

double Ranks::price(double keys, double slots) const {
  return std::min(priceCounting(keys, slots), priceMerging(keys));
}

namespace {

class Row {
public:
  Row(ExprBuilder &builder, Expr key, Expr index)
      : builder(builder), types(builder.loc.getContext()),
        key(builder.store(key)), index(index) {}

  Expr count(Expr slot);
  Expr merge(Expr slot);

private:
  Expr precedes(Expr other, Expr isEarlier) {
    return builder.select(isEarlier,
                          builder.compare(Predicate::sge, other, key),
                          builder.compare(Predicate::sgt, other, key));
  }
  /// Whether `keys` has an element at `position`, and it precedes `key`.
  Expr probe(Expr keys, Expr position, Expr isEarlier) {
    return builder.branch(
        builder.compare(Predicate::ult, position, index->extent),
        precedes(builder.substitute(keys, index, position), isEarlier),
        builder.number(0, types.getI1Type()));
  }
  Expr getStart(int64_t run) {
    Expr length = builder.position(run);
    return builder.multiply(builder.divide(index, length).first, length);
  }
  Expr toIndex(Expr integer) {
    return builder.convert(integer, types.getIndexType());
  }
  Expr permute(Expr value, Expr position);
  Expr mergeRuns(Expr rank, int64_t run, bool isLast);

  ExprBuilder &builder;
  Builder types;
  Expr key, index;
};

} // namespace

Expr Row::count(Expr slot) {
  Type type = types.getI32Type();
  Expr other = builder.newIndex(index->extent);
  Expr own = builder.convert(index, type);
  Expr counts = precedes(
      builder.substitute(key, index, other),
      builder.compare(Predicate::slt, builder.convert(other, type), own));
  Expr rank = builder.define(
      Formula::sum(builder.apply<arith::ExtUIOp>(counts, type), other))[0];
  Expr isOwn =
      builder.compare(Predicate::eq, rank, builder.convert(slot, type));
  return toIndex(builder.define(Formula::sum(
      builder.select(isOwn, own, builder.number(0, type)), index))[0]);
}

/// Moves each element of `value` to a position that no other has.
Expr Row::permute(Expr value, Expr position) {
  Expr target = builder.newIndex(index->extent);
  Expr moved =
      builder.define({Combiner::Sum,
                      false,
                      {value, builder.convert(position, types.getI64Type())},
                      {index},
                      {target}})[0];
  return builder.substitute(moved, target, index);
}

/// From ranks within runs to ranks within `kWays` of them, or within all.
Expr Row::mergeRuns(Expr rank, int64_t run, bool isLast) {
  Expr ownStart = getStart(run);
  Expr sorted = permute(key, builder.add(ownStart, toIndex(rank)));
  Expr way = isLast ? Chunks::ofLength(builder, index->extent, run).outer
                    : builder.newIndex(builder.position(kWays));
  Expr start = builder.multiply(way, builder.position(run));
  if (!isLast)
    start = builder.add(start, getStart(run * kWays));
  Expr isEarlier = builder.compare(Predicate::ult, start, ownStart);

  Expr found = builder.number(0, rank->type);
  // The last step of 1 reaches the end of the run.
  for (int64_t span = run; span > 0; span /= 2) {
    int64_t step = std::max<int64_t>(span / 2, 1);
    Expr next = builder.add(
        found, builder.number(static_cast<double>(step), rank->type));
    Expr last =
        builder.add(builder.add(start, toIndex(next)), builder.position(-1));
    found = builder.store(
        builder.select(probe(sorted, last, isEarlier), next, found));
  }
  Expr isOwn = builder.compare(Predicate::eq, start, ownStart);
  return builder.define(
      Formula::sum(builder.select(isOwn, rank, found), way))[0];
}

Expr Row::merge(Expr slot) {
  Type type = types.getI64Type();
  Expr step = builder.newIndex(builder.position(kRun));
  Expr other = builder.add(getStart(kRun), step);
  Expr counts =
      probe(key, other, builder.compare(Predicate::ult, other, index));
  Expr rank = builder.define(
      Formula::sum(builder.apply<arith::ExtUIOp>(counts, type), step))[0];
  bool isLast = false;
  for (int64_t run = kRun; !isLast; run *= kWays) {
    isLast = static_cast<double>(run) * kWays >= builder.estimate(index);
    rank = mergeRuns(rank, run, isLast);
  }
  return toIndex(builder.substitute(
      permute(builder.convert(index, type), toIndex(rank)), index, slot));
}

Expr Ranks::locate(ExprBuilder &builder, Expr key, Expr index,
                   Expr slot) const {
  Row row(builder, key, index);
  double keys = builder.estimate(index);
  return priceCounting(keys, builder.estimate(slot)) <= priceMerging(keys)
             ? row.count(slot)
             : row.merge(slot);
}
