//===- ScanParts.cpp - Some elements of a scan, without the others --------===//
//
// With S(t) = sum of f(s) over s <= t, and likewise for other combiners:
//
//   S(c + i)   = the sum over s < c,  plus a scan of f(c + i) along i
//   S(c - i)   = the sum of the terms before its last, plus a reversed scan
//   S(p)       = a plain sum over s <= p, where there are few positions p
//
// So flip(cumsum(flip(x))) is one reversed scan of x, the shifted cumprod of
// volume rendering is a scan of shifted terms, and cumsum(x)[-1] is a sum.
//
// These regroup the terms. A part that must have the whole scan's bits, as in
// `c / c[-1]`, runs the same scan again and keeps one element of it.
//
//===----------------------------------------------------------------------===//

#include "ScanParts.h"

#include "Linear.h"
#include "unmat/Planning/Nest.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

using Predicate = arith::CmpIPredicate;

namespace {

class ScanPart {
public:
  ScanPart(ExprBuilder &builder, Expr read, unsigned place, Pin pin)
      : builder(builder), read(read), scan(*read->source), pin(pin),
        place(place), position(read->operands[place]),
        length(scan.placed.front()->extent),
        isReversed(scan.scan == Formula::Scan::Reversed) {}

  Expr run(Expr guard);

private:
  Expr findInRange() const;
  bool isAtStart(Expr at) const;
  std::optional<Formula> getTerms(Expr at, Expr counts) const;
  bool keepsOrder() const { return hasCopies(pin) && scan.roundsTerms(); }
  /// Whether a partial product could overflow where the running one does not.
  bool multipliesFloats() const {
    return scan.combiner == Combiner::Product && scan.roundsTerms();
  }
  Expr pick(Expr at, Expr guard) const;
  Expr continueProduct(Formula terms, Expr first, Expr start, Expr guard) const;
  Expr reduceUpTo(Expr end, bool includesEnd, Expr guard) const;
  Expr scanAlong(Expr index, bool isMirrored, Expr guard) const;

  ExprBuilder &builder;
  Expr read;
  const Definition &scan;
  Pin pin;
  /// Which of the read's positions is along the scan, and that position.
  unsigned place;
  Expr position, length;
  bool isReversed;
};

} // namespace

/// Whether the other positions are in range, or null if asking is not safe.
Expr ScanPart::findInRange() const {
  Expr inRange = builder.isNonEmpty({});
  for (auto [number, at, parameter] :
       llvm::enumerate(read->operands, scan.getParameters(read->number))) {
    if (at->readsData)
      return nullptr;
    if (number != place)
      inRange = builder.multiply(
          inRange, builder.compare(Predicate::ult, at, parameter->extent));
  }
  return inRange;
}

/// Whether it is known that no term comes before `at`, which may be out of
/// range.
bool ScanPart::isAtStart(Expr at) const {
  Expr last = builder.add(length, builder.position(-1));
  std::optional<int64_t> before =
      Linear::getDifference(builder, isReversed ? last : at,
                            isReversed ? at : builder.position(0))
          .getConstant();
  return before && *before <= 0;
}

/// The scan's formula with its terms taken at `at`, and only where `counts`.
std::optional<Formula> ScanPart::getTerms(Expr at, Expr counts) const {
  Exprs positions = read->operands;
  positions[place] = at;
  Formula terms = builder.expand(builder.withOperands(read, positions));
  terms.pin = pin;
  if (counts->isOne())
    return terms;
  if (*scan.combiner > Combiner::Product)
    return std::nullopt;
  Expr identity =
      builder.number(scan.combiner == Combiner::Sum ? 0 : 1, scan.getType());
  for (Expr &factor : terms.operands)
    factor = builder.branch(counts, factor, identity);
  return terms;
}

Expr ScanPart::pick(Expr at, Expr guard) const {
  Expr index = builder.newIndex(length);
  std::optional<Formula> terms = getTerms(index, guard);
  if (!terms || !isa<FloatType>(scan.getType()))
    return nullptr;
  terms->placed = {index};
  Expr element = builder.select(builder.compare(Predicate::eq, index, at),
                                builder.define(*terms)[read->number],
                                builder.number(-HUGE_VAL, scan.getType()));
  return builder.define({Combiner::Max, false, {element}, {index}, {}}).front();
}

/// The scan of `terms`, whose element `first` is the whole scan's at `start`.
/// It goes on from the running product there, so it overflows only if that
/// does.
Expr ScanPart::continueProduct(Formula terms, Expr first, Expr start,
                               Expr guard) const {
  Expr before = builder.add(start, builder.position(isReversed ? 1 : -1));
  Expr head = pick(before, guard);
  if (!head)
    return nullptr;
  Expr applies = builder.multiply(
      builder.compare(Predicate::eq, terms.placed.front(), first),
      builder.compare(Predicate::ult, before, length));
  Expr term = builder.multiply(terms.operands);
  terms.operands = {
      builder.select(applies, builder.multiply(head, term), term)};
  return builder.define(terms).front();
}

Expr ScanPart::reduceUpTo(Expr end, bool includesEnd, Expr guard) const {
  if (!isPlain(*scan.combiner))
    return nullptr;
  Expr index = builder.newIndex(length);
  Expr finish = isReversed ? builder.position(0)
                           : builder.add(length, builder.position(-1));
  bool isAll = includesEnd &&
               Linear::getDifference(builder, end, finish).getConstant() == 0;
  if (!isAll)
    guard = builder.multiply(
        guard,
        builder.compare(includesEnd ? Predicate::sle : Predicate::slt,
                        isReversed ? end : index, isReversed ? index : end));
  std::optional<Formula> terms = getTerms(index, guard);
  if (!terms)
    return nullptr;
  terms->scan = Formula::Scan::None;
  terms->placed = {};
  terms->reduced = {index};
  return builder.define(*terms).front();
}

/// `position` is `index`, or minus that if `isMirrored`, plus a constant.
Expr ScanPart::scanAlong(Expr index, bool isMirrored, Expr guard) const {
  // An element of the scan also needs the terms at positions that are not read,
  // so a guard along `index` cannot mask the terms.
  Expr counts = guard;
  if (guard->uses(index)) {
    guard = findInRange();
    if (!guard)
      return nullptr;
    counts = builder.multiply(
        guard, builder.compare(Predicate::ult, position, length));
  }
  std::optional<Formula> terms = getTerms(position, counts);
  if (!terms)
    return nullptr;
  bool runsBack = isReversed != isMirrored;
  terms->scan = runsBack ? Formula::Scan::Reversed : Formula::Scan::Forward;
  terms->placed = {index};

  Expr first = runsBack ? builder.add(index->extent, builder.position(-1))
                        : builder.position(0);
  Expr start = builder.substitute(position, index, first);
  // A long sum starts a new block at fixed positions. Shifting or reversing the
  // scan would move those, and change its bits.
  bool isInBlocks = scan.combiner != Combiner::Product &&
                    length->getInteger().value_or(INT64_MAX) >= kSumBlock;
  if (keepsOrder() && isInBlocks && (isReversed || position != index))
    return nullptr;
  Expr part = builder.define(*terms)[read->number];
  if (isAtStart(start))
    return part;
  // Merging two rounded halves would round a narrow float twice.
  if (*scan.combiner > Combiner::Product || isNarrowFloat(scan.getType()))
    return nullptr;
  if (multipliesFloats())
    return continueProduct(*terms, first, start, guard);
  if (keepsOrder())
    return nullptr;
  Expr head = reduceUpTo(start, /*includesEnd=*/false, guard);
  return builder.store(scan.combiner == Combiner::Sum
                           ? builder.add(head, part)
                           : builder.multiply(head, part));
}

Expr ScanPart::run(Expr guard) {
  Exprs others = read->operands;
  others.erase(others.begin() + place);
  if (position->indices.size() == 1 && !position->readsData &&
      intersect(position->indices, getIndices(others)).empty()) {
    Expr index = position->indices.front();
    Linear offset =
        Linear::getDifference(builder, position, builder.position(0));
    std::optional<int64_t> step = offset.getSlope(index);
    if (step == 1 || step == -1)
      return scanAlong(index, step == -1, guard);
  }
  if (builder.estimate(read->indices) * builder.estimate(scan.placed) >
      builder.estimate(scan.getKept()))
    return nullptr;
  if (keepsOrder() || multipliesFloats())
    return pick(position, guard);
  return reduceUpTo(position, /*includesEnd=*/true, guard);
}

Expr algebra::computeScanPart(ExprBuilder &builder, Expr read, Expr guard,
                              Pin pin) {
  Exprs parameters = read->source->getParameters(read->number);
  const Expr *along = llvm::find(parameters, read->source->placed.front());
  if (along == parameters.end())
    return nullptr;
  return ScanPart(builder, read, along - parameters.begin(), pin).run(guard);
}
