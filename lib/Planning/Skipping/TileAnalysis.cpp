//===- TileAnalysis.cpp - Tiles that need not be computed -----------------===//

#include "unmat/Planning/TileAnalysis.h"

#include "TileValues.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "unmat/Analysis/Combiners.h"

#include <cfloat>
#include <numbers>

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

/// The node that reads the terms of `sink`: itself, or the reduction over one
/// tile that it merges.
static const Node &getReaderOfTerms(const Node &sink) {
  if (sink.kind == Kind::ShiftedMerge || sink.isShift)
    return *sink.inputs[0]->inputs[0];
  const Node &first = *sink.inputs[0];
  bool isOfOneTile = first.kind == Kind::Reduce && first.sweeps.empty() &&
                     !first.reduced.empty();
  return isOfOneTile ? first : sink;
}

namespace {

/// Judges one reduction.
class Judge {
public:
  Judge(TileValues &values, TileFacts &facts, const Group &group,
        const Node &sink)
      : values(values), builder(values.builder), facts(facts), group(group),
        sink(sink), reader(getReaderOfTerms(sink)), factors(reader.inputs),
        verdict{values.never(), values.never()} {
    if (sink.kind == Kind::Scatter)
      factors = factors.take_front(cast<ContractOp>(&*sink.op).getNumFactors());
    if (sink.kind == Kind::ShiftedMerge)
      weights = ArrayRef(sink.inputs[1]->inputs).drop_front();
  }

  Verdict run() {
    // The position of an extreme may be that of an identity.
    if (sink.kind != Kind::ArgMerge && sink.kind != Kind::TopK)
      findHidden();
    if (!facts.isByElement()) {
      if (sink.kind == Kind::ShiftedMerge || sink.isShift)
        findSunk();
      return verdict;
    }
    if (sink.kind == Kind::ShiftedMerge) {
      findNegligibleWeights();
    } else if (sink.type.isInteger(1) && sink.kind == Kind::Reduce) {
      findSettled();
    } else if (reader.combiner == Combiner::Sum) {
      findNegligible();
      findUniform();
    } else if (reader.combiner != Combiner::Product) {
      findBeaten();
    }
    return verdict;
  }

private:
  void allow(Value condition, Skip reason) {
    if (isNever(condition))
      return;
    verdict.isIdle = values.either(verdict.isIdle, condition);
    verdict.reasons |= reason;
  }

  Value andAreFinite(Value condition, ArrayRef<const Node *> nodes) {
    for (const Node *node : nodes)
      condition = values.both(condition,
                              values.isFinite(values.program.getElement(node)));
    return condition;
  }

  bool isIdentity(Attribute constant) const {
    if (reader.isShift)
      return isMinusInfinity(constant);
    Attribute identity =
        getIdentity(reader.combiner, reader.type, reader.isUnsigned);
    return constant == identity || (isZero(constant) && isZero(identity));
  }

  void findHidden() {
    if (reader.combiner != Combiner::Sum && factors.size() != 1)
      return;
    for (auto [position, factor] : llvm::enumerate(factors)) {
      SmallVector<const Node *> hidden(factors);
      hidden.erase(hidden.begin() + position);
      llvm::append_range(hidden, weights);
      for (auto [constant, when] :
           values.getCases(values.program.getElement(factor)))
        if (!isAlways(when) && isIdentity(constant))
          allow(andAreFinite(when, hidden), Skip::Hidden);
    }
  }

  /// Exponents far below the shift so far have weights of exactly zero.
  void findSunk() {
    constexpr double kShift = TileValues::kLeastShift;
    Value when = values.isSunk(values.program.getProduct(factors),
                               TileValues::kUnderflow + kShift);
    if (isNever(when))
      return;
    if (Value isIdle =
            facts.createIsAbove(sink.companion ? *sink.companion : sink,
                                builder.getFloatAttr(sink.type, kShift),
                                andAreFinite(when, weights)))
      allow(isIdle, Skip::Hidden);
  }

  /// No term changes an `any` that is true, or an `all` that is false.
  void findSettled() {
    if (verdict.reasons == Skip::None)
      return;
    Value state = facts.getState(sink);
    allow(isIdentity(builder.getBoolAttr(false)) ? state : values.negate(state),
          Skip::Beaten);
  }

  void findBeaten() {
    Interval term = values.getBounds(values.program.getProduct(factors));
    if (!term || term.isCoarse || reader.isUnsigned)
      return;
    bool wantsLarge = reader.combiner == Combiner::Max ||
                      reader.combiner == Combiner::Largest;
    auto isWorse = [&](Value lhs, Value rhs) {
      return wantsLarge ? values.isLess(lhs, rhs) : values.isLess(rhs, lhs);
    };
    Value best = wantsLarge ? term.high : term.low;
    Value state = values.toEnd(
        facts.getState(sink.kind == Kind::ArgMerge ? *sink.companion : sink));
    // A tie may come first, so it matters where positions are kept. A NaN is
    // final in an extreme, but a top-k may yet replace it.
    Value loses = isWorse(best, state);
    if (sink.kind == Kind::Reduce)
      loses = values.negate(isWorse(state, best));
    else if (!group.keepsPositions(sink))
      loses = wantsLarge ? values.isAtMost(best, state)
                         : values.isAtMost(state, best);
    if (Value outer = facts.getOuterExtreme(sink))
      loses = values.either(loses, isWorse(values.toEnd(outer), state));
    allow(values.both(term.isValid, loses), Skip::Beaten);
    if (!isa<FloatType>(best.getType()))
      best =
          arith::SIToFPOp::create(builder, builder.getF64Type(),
                                  values.fromEnd(best, builder.getI64Type()));
    verdict.promise = wantsLarge ? best : arith::NegFOp::create(builder, best);
  }

  /// Whether all terms of the sum, at this `size` each, would add up to less
  /// than the rounding of what it has reached.
  Value isBelowRounding(Value size) {
    Type type = size.getType();
    Value scale =
        values.number(2 / (type.isF64() ? DBL_EPSILON : FLT_EPSILON), type);
    for (int axis : sink.reduced) {
      Value extent = getValueOrCreateConstantIndexOp(
          builder, builder.getLoc(), group.axes[axis].fullExtent);
      scale = builder.createOrFold<arith::MulFOp>(
          scale, builder.createOrFold<arith::SIToFPOp>(
                     type, values.fromEnd(extent, builder.getI64Type())));
    }
    Value total = arith::MulFOp::create(builder, size, scale);
    return values.isLess(
        total,
        math::AbsFOp::create(builder, values.toEnd(facts.getState(sink))));
  }

  void findNegligible() {
    if (!isa<FloatType>(sink.type) || verdict.reasons == Skip::None)
      return;
    Interval term = values.getBounds(values.program.getProduct(factors));
    if (!term || !term.decays)
      return;
    verdict.reasons |= Skip::Negligible;
    if (facts.isDraft())
      return;
    verdict.promise = values.fold(term).high;
    allow(values.both(term.isValid, isBelowRounding(verdict.promise)),
          Skip::Negligible);
  }

  /// The same for the terms `exp(s - shift) * g` of a shifted sum.
  void findNegligibleWeights() {
    Interval exponent = values.getBounds(values.program.getProduct(factors));
    if (!exponent || exponent.isCoarse || !exponent.isFolded)
      return;
    verdict.promise = exponent.high;
    Value power = arith::MulFOp::create(
        builder,
        arith::SubFOp::create(builder, exponent.high,
                              facts.getState(*sink.companion)),
        values.number(std::numbers::log2e, sink.type));
    allow(andAreFinite(values.both(exponent.isValid, values.underflows(power)),
                       weights),
          Skip::Negligible);
    if (facts.isDraft())
      return;
    // The factor 2 covers the error of the exponentials.
    Value size =
        arith::MulFOp::create(builder, math::Exp2Op::create(builder, power),
                              values.number(2, sink.type));
    Value isValid = values.both(
        exponent.isValid, values.isAtMost(power, values.number(0, sink.type)));
    if (!weights.empty()) {
      Interval weight = values.getBounds(values.program.getProduct(weights));
      if (!weight)
        return;
      // A weight that is denormal here may have been rounded to zero.
      size = arith::AddFOp::create(
          builder, size,
          values.number(sink.type.isF64() ? DBL_MIN : FLT_MIN, sink.type));
      size = arith::MulFOp::create(builder, size, values.fold(weight).high);
      isValid = values.both(isValid, weight.isValid);
    }
    allow(values.both(isValid, isBelowRounding(size)), Skip::Negligible);
  }

  void findUniform() {
    Value term = values.program.getProduct(factors);
    TileValues::Uniform uniform = values.getUniform(term);
    if (!uniform.factor || isNever(uniform.when) || isAlways(uniform.when))
      return;
    // Zeros alone are hidden already.
    TileValues::Cases cases = values.getCases(term);
    if (cases.size() == 1 && isZero(cases[0].constant) &&
        uniform.when == cases[0].when)
      return;
    Value sum = facts.getSum(sink, uniform.loads);
    if (!sum)
      return;
    verdict.isUniform = uniform.when;
    verdict.reasons |= Skip::Uniform;
    if (!isa<FloatType>(sink.type)) {
      verdict.total = arith::MulIOp::create(builder, uniform.factor, sum);
      return;
    }
    verdict.total = arith::MulFOp::create(builder, uniform.factor, sum);
    if (!facts.isDraft())
      verdict.isUniform = values.both(
          uniform.when,
          values.isLess(math::AbsFOp::create(builder, verdict.total),
                        values.number(HUGE_VAL, sink.type)));
  }

  TileValues &values;
  ImplicitLocOpBuilder &builder;
  TileFacts &facts;
  const Group &group;
  const Node &sink, &reader;
  /// The factors of a term. A shifted sum has its exponent here, and its other
  /// factors in `weights`.
  ArrayRef<const Node *> factors, weights;
  Verdict verdict;
};

} // namespace

SmallVector<Verdict> unmat::judgeTile(ImplicitLocOpBuilder &builder,
                                      TileFacts &facts, const Group &group,
                                      ArrayRef<const Node *> reductions) {
  TileValues values(builder, facts, group);
  return llvm::map_to_vector(reductions, [&](const Node *node) -> Verdict {
    if (node->sweeps.empty() || node->inputs.empty())
      return {values.never(), values.never()};
    return Judge(values, facts, group, *node).run();
  });
}
