//===- Intervals.cpp - The rules that all types share ---------------------===//

#include "Intervals.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::unmat;

bool unmat::isSquare(Operation *op) {
  return isa<arith::MulFOp, arith::MulIOp, math::FmaOp>(op) &&
         op->getOperand(0) == op->getOperand(1);
}

Value IntervalBuilder::toEnd(Value value) {
  Type type = value.getType();
  if (isa<IntegerType>(type))
    return builder.createOrFold<arith::IndexCastOp>(builder.getIndexType(),
                                                    value);
  if (isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 32)
    return builder.createOrFold<arith::ExtFOp>(builder.getF32Type(), value);
  return value;
}

Value IntervalBuilder::fromEnd(Value end, Type type) {
  if (end.getType() == type)
    return end;
  if (isa<IntegerType>(type))
    return builder.createOrFold<arith::IndexCastOp>(type, end);
  return builder.createOrFold<arith::TruncFOp>(type, end);
}

Interval IntervalBuilder::between(Value low, Value high) {
  Interval interval = {.low = toEnd(low), .isValid = always()};
  interval.high = low == high ? interval.low : toEnd(high);
  if (!isa<FloatType>(low.getType()))
    return interval;
  if (APFloat real(0.0);
      low == high && matchPattern(low, m_ConstantFloat(&real))) {
    interval.isValid = real.isNaN() ? never() : always();
    interval.isFinite = real.isFinite();
    interval.isNonNegative = real.isZero() || !real.isNegative();
    return interval;
  }
  interval.isValid = arith::CmpFOp::create(builder, arith::CmpFPredicate::ORD,
                                           interval.low, interval.high);
  return interval;
}

Interval IntervalBuilder::ofType(Type type) {
  if (!type.isIntOrIndex())
    return {};
  int64_t bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  return {.low = arith::ConstantIndexOp::create(builder, llvm::minIntN(bits)),
          .high = arith::ConstantIndexOp::create(builder, llvm::maxIntN(bits)),
          .isValid = always(),
          .isCoarse = true};
}

Interval IntervalBuilder::require(Interval interval, Value condition) {
  interval.isValid = both(interval.isValid, condition);
  return interval;
}

Value IntervalBuilder::apply(Operation *op, ArrayRef<Value> ends) {
  IRMapping mapping;
  SmallVector<Value> operands;
  for (auto [end, type] : llvm::zip_equal(ends, op->getOperandTypes()))
    operands.push_back(fromEnd(end, type));
  Operation *copy = builder.clone(*op, mapping);
  copy->setOperands(operands);
  SmallVector<Value> folded;
  if (succeeded(builder.tryFold(copy, folded)) && !folded.empty())
    return folded.front();
  return copy->getResult(0);
}

Interval IntervalBuilder::applyAtEnds(Operation *op,
                                      ArrayRef<Interval> operands,
                                      bool increases) {
  auto ends = llvm::map_to_vector(
      operands, [](const Interval &operand) { return operand.low; });
  Value atLow = toEnd(apply(op, ends));
  ends.front() = operands.front().high;
  Value atHigh = toEnd(apply(op, ends));
  if (!increases)
    std::swap(atLow, atHigh);
  return {atLow, atHigh, always()};
}

Interval IntervalBuilder::applyAtCorners(const Interval &lhs,
                                         const Interval &rhs, Binary forLow,
                                         Binary forHigh) {
  if (lhs.isNonNegative && rhs.isNonNegative)
    return {forLow(lhs.low, rhs.low), forHigh(lhs.high, rhs.high), always()};
  Interval all = {.isValid = always()};
  for (Value left : llvm::SetVector<Value>(llvm::from_range,
                                           std::array{lhs.low, lhs.high})) {
    for (Value right : llvm::SetVector<Value>(llvm::from_range,
                                              std::array{rhs.low, rhs.high})) {
      Value low = forLow(left, right), high = forHigh(left, right);
      all.low = all.low ? getLesser(all.low, low) : low;
      all.high = all.high ? getGreater(all.high, high) : high;
    }
  }
  return all;
}

Interval IntervalBuilder::fold(const Interval &interval) {
  if (interval.isNonNegative)
    return interval;
  Value zero = number(0, interval.low.getType());
  auto flip = [&](Value end) -> Value {
    if (isa<FloatType>(end.getType()))
      return builder.createOrFold<arith::NegFOp>(end);
    return builder.createOrFold<arith::SubIOp>(zero, end);
  };
  Interval result = interval;
  result.low = getGreater(getGreater(interval.low, flip(interval.high)), zero);
  result.high = getGreater(interval.high, flip(interval.low));
  result.isNonNegative = true;
  result.parts.clear();
  return result;
}

Interval IntervalBuilder::takeExtreme(const Interval &lhs, const Interval &rhs,
                                      bool isMax) {
  auto pick = [&](Value left, Value right) {
    return isMax ? getGreater(left, right) : getLesser(left, right);
  };
  return {.low = pick(lhs.low, rhs.low),
          .high = pick(lhs.high, rhs.high),
          .isValid = always(),
          .isNonNegative = isMax ? lhs.isNonNegative || rhs.isNonNegative
                                 : lhs.isNonNegative && rhs.isNonNegative};
}

Interval IntervalBuilder::select(Decision decision, const Interval &onTrue,
                                 const Interval &onFalse) {
  if (!onTrue || !onFalse)
    return {};
  // An arm that is not taken is replaced by the other.
  auto getPart = [&](Value isOther, const Interval &own,
                     const Interval &other) {
    return std::pair(choose(isOther, other.low, own.low),
                     choose(isOther, other.high, own.high));
  };
  auto first = getPart(decision.whenFalse, onTrue, onFalse);
  auto second = getPart(decision.whenTrue, onFalse, onTrue);
  return {.low = getLesser(first.first, second.first),
          .high = getGreater(first.second, second.second),
          .isValid = both(either(decision.whenFalse, onTrue.isValid),
                          either(decision.whenTrue, onFalse.isValid)),
          .isFinite = onTrue.isFinite && onFalse.isFinite,
          .isNonNegative = onTrue.isNonNegative && onFalse.isNonNegative,
          .isCoarse = (onTrue.isCoarse || isNever(decision.whenTrue)) &&
                      (onFalse.isCoarse || isNever(decision.whenFalse)) &&
                      (onTrue.isCoarse || onFalse.isCoarse),
          .isFolded = onTrue.isFolded || onFalse.isFolded,
          .decays = onTrue.decays || onFalse.decays,
          .parts = {first, second}};
}

Interval IntervalBuilder::transferWhole(Operation *op,
                                        ArrayRef<Interval> operands) {
  Interval result;
  if (llvm::all_of(operands, std::mem_fn(&Interval::isExact))) {
    Value exact = apply(op, llvm::map_to_vector(operands, [](const auto &own) {
                          return own.low;
                        }));
    result = between(exact, exact);
  } else if (isa<FloatType>(op->getResult(0).getType())) {
    result = transferFloat(op, operands);
  } else {
    result = transferInteger(op, operands);
  }
  if (!result)
    return {};
  for (const Interval &operand : operands) {
    result.isValid = both(result.isValid, operand.isValid);
    result.isCoarse |= operand.isCoarse;
    result.isFolded |= operand.isFolded;
    result.decays |= operand.decays;
  }
  return result;
}

Interval IntervalBuilder::transfer(Operation *op, ArrayRef<Interval> operands) {
  Interval result = transferWhole(op, operands);
  const Interval *parted = llvm::find_if(
      operands.take_front(2), [](auto &own) { return !own.parts.empty(); });
  bool folds = isSquare(op) || isa<math::AbsFOp>(op);
  bool keepsParts =
      isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::NegFOp>(op);
  if (!result || parted == operands.take_front(2).end() ||
      !(folds || keepsParts) || !isa<FloatType>(result.low.getType()))
    return result;

  // Each part lies within the whole, and so is valid if that is.
  Value value = op->getOperand(parted - operands.begin());
  SmallVector<std::pair<Value, Value>, 2> parts;
  for (auto [low, high] : parted->parts) {
    SmallVector<Interval, 3> narrowed(operands);
    for (auto [own, operand] : llvm::zip_equal(narrowed, op->getOperands()))
      if (operand == value)
        std::tie(own.low, own.high) = std::tie(low, high);
    Interval part = transferWhole(op, narrowed);
    parts.emplace_back(part.low, part.high);
  }
  if (!folds) {
    result.parts = parts;
    return result;
  }
  result.low = getLesser(parts[0].first, parts[1].first);
  return result;
}

/// The relation that a comparison tests, as that of signed integers. Without a
/// NaN, ordered and unordered predicates agree.
static std::optional<arith::CmpIPredicate> getRelation(Operation *comparison) {
  using enum arith::CmpIPredicate;
  if (auto integers = dyn_cast<arith::CmpIOp>(comparison)) {
    constexpr std::array kSigned = {eq,  ne,  slt, sle, sgt,
                                    sge, slt, sle, sgt, sge};
    return kSigned[llvm::to_underlying(integers.getPredicate())];
  }
  using enum arith::CmpFPredicate;
  switch (cast<arith::CmpFOp>(comparison).getPredicate()) {
  case OEQ:
  case UEQ:
    return eq;
  case ONE:
  case UNE:
    return ne;
  case OLT:
  case ULT:
    return slt;
  case OLE:
  case ULE:
    return sle;
  case OGT:
  case UGT:
    return sgt;
  case OGE:
  case UGE:
    return sge;
  default:
    return std::nullopt;
  }
}

Decision IntervalBuilder::compare(Operation *comparison, const Interval &lhs,
                                  const Interval &rhs) {
  std::optional<arith::CmpIPredicate> relation = getRelation(comparison);
  if (!relation || !lhs || !rhs || lhs.isCoarse || rhs.isCoarse)
    return undecided();
  using enum arith::CmpIPredicate;
  Value isValid = both(lhs.isValid, rhs.isValid);
  // Unsigned and signed agree on what is not negative.
  if (auto integers = dyn_cast<arith::CmpIOp>(comparison);
      integers && integers.getPredicate() >= ult)
    isValid = both(isValid, isAtMost(number(0, builder.getIndexType()),
                                     getLesser(lhs.low, rhs.low)));
  auto holds = [&](arith::CmpIPredicate own) -> Value {
    switch (own) {
    case slt:
      return isLess(lhs.high, rhs.low);
    case sle:
      return isAtMost(lhs.high, rhs.low);
    case sgt:
      return isLess(rhs.high, lhs.low);
    case sge:
      return isAtMost(rhs.high, lhs.low);
    case eq:
      return both(isAtMost(lhs.high, rhs.low), isAtMost(rhs.high, lhs.low));
    default:
      return either(isLess(lhs.high, rhs.low), isLess(rhs.high, lhs.low));
    }
  };
  return {both(isValid, holds(*relation)),
          both(isValid, holds(arith::invertPredicate(*relation)))};
}
