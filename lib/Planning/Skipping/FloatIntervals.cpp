//===- FloatIntervals.cpp - Float ops on bounds ---------------------------===//
//
// An end may be infinite. Each rule adds to the interval's validity what rules
// out a new NaN, such as that of inf - inf or of 0 * inf.
//
//===----------------------------------------------------------------------===//

#include "Intervals.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::unmat;

/// The value of `interval`, if that is a finite constant other than zero.
static std::optional<double> getScale(const Interval &interval) {
  APFloat real(0.0);
  if (!interval.isExact() ||
      !matchPattern(interval.low, m_ConstantFloat(&real)) ||
      !real.isFiniteNonZero())
    return std::nullopt;
  return real.convertToDouble();
}

Value IntervalBuilder::createIsFinite(const Interval &interval) {
  if (!interval)
    return never();
  Type type = interval.low.getType();
  if (interval.isFinite || !isa<FloatType>(type))
    return interval.isValid;
  Value size = interval.isExact() ? math::AbsFOp::create(builder, interval.low)
                                  : fold(interval).high;
  return both(interval.isValid, isLess(size, number(HUGE_VAL, type)));
}

Interval IntervalBuilder::add(const Interval &lhs, const Interval &rhs,
                              bool subtracts) {
  bool isNonNegative = !subtracts && lhs.isNonNegative && rhs.isNonNegative;
  Value isValid = isNonNegative || lhs.isFinite || rhs.isFinite
                      ? always()
                      : createIsFinite(lhs.isExact() ? lhs : rhs);
  if (subtracts)
    return {arith::SubFOp::create(builder, lhs.low, rhs.high),
            arith::SubFOp::create(builder, lhs.high, rhs.low), isValid};
  return {.low = arith::AddFOp::create(builder, lhs.low, rhs.low),
          .high = arith::AddFOp::create(builder, lhs.high, rhs.high),
          .isValid = isValid,
          .isNonNegative = isNonNegative};
}

/// With an `addend`, it is an FMA.
Interval IntervalBuilder::multiply(const Interval &lhs, const Interval &rhs,
                                   bool isSquare, const Interval &addend) {
  auto times = [&](Value left, Value right, Value plus) -> Value {
    if (plus)
      return math::FmaOp::create(builder, left, right, plus);
    return arith::MulFOp::create(builder, left, right);
  };
  if (!addend && getScale(lhs) && !getScale(rhs))
    return multiply(rhs, lhs, false);
  if (std::optional<double> scale = getScale(rhs); scale && !addend) {
    Value first = times(lhs.low, rhs.low, {});
    Value second = times(lhs.high, rhs.low, {});
    return {.low = *scale > 0 ? first : second,
            .high = *scale > 0 ? second : first,
            .isValid = always(),
            .isNonNegative = *scale > 0 && lhs.isNonNegative};
  }
  Interval left = isSquare ? fold(lhs) : lhs, right = isSquare ? left : rhs;
  Interval product = applyAtCorners(
      left, right, [&](Value x, Value y) { return times(x, y, addend.low); },
      [&](Value x, Value y) { return times(x, y, addend.high); });
  product.isNonNegative = left.isNonNegative && right.isNonNegative &&
                          (!addend || addend.isNonNegative);
  product.isFolded = isSquare;
  if (isSquare && product.isNonNegative)
    return product;
  // Without an FMA, the product may overflow and meet the opposite infinity.
  if (addend)
    product = require(product, createIsFinite(addend));
  return require(product, both(createIsFinite(lhs), createIsFinite(rhs)));
}

Interval IntervalBuilder::divide(const Interval &lhs, const Interval &rhs) {
  auto over = [&](Value left, Value right) -> Value {
    return arith::DivFOp::create(builder, left, right);
  };
  bool isNonNegative = lhs.isNonNegative && rhs.isNonNegative;
  Interval quotient;
  if (std::optional<double> scale = getScale(rhs)) {
    quotient = {over(lhs.low, rhs.low), over(lhs.high, rhs.low), always()};
    if (*scale < 0)
      std::swap(quotient.low, quotient.high);
  } else {
    // A larger divisor gives a smaller quotient.
    Interval reversed = rhs;
    std::swap(reversed.low, reversed.high);
    Value zero = number(0, lhs.low.getType());
    quotient =
        require(applyAtCorners(lhs, reversed, over, over),
                both(createIsFinite(lhs),
                     either(isLess(zero, rhs.low), isLess(rhs.high, zero))));
  }
  quotient.isNonNegative = isNonNegative;
  return quotient;
}

/// A remainder is exact, and grows with its dividend between two jumps. An
/// interval that is narrower than half the divisor holds a jump exactly when
/// its ends come out in the wrong order.
Interval IntervalBuilder::takeRemainder(const Interval &lhs,
                                        const Interval &rhs) {
  if (!rhs.isExact())
    return {};
  Type type = lhs.low.getType();
  Value period = math::AbsFOp::create(builder, rhs.low);
  Value first = arith::RemFOp::create(builder, lhs.low, period);
  Value last = arith::RemFOp::create(builder, lhs.high, period);
  Value width = arith::SubFOp::create(builder, lhs.high, lhs.low);
  Value half = arith::MulFOp::create(builder, period, number(0.5, type));
  Value isSmooth = both(isLess(width, half), isAtMost(first, last));
  return {choose(isSmooth, first, arith::NegFOp::create(builder, period)),
          choose(isSmooth, last, period),
          both(createIsFinite(lhs), isLess(number(0, type), period))};
}

Interval IntervalBuilder::sum(const Interval &term, Value count) {
  if (!term)
    return {};
  Type type = term.low.getType();
  Value terms = arith::SIToFPOp::create(builder, type,
                                        fromEnd(count, builder.getI64Type()));
  Value most = arith::MulFOp::create(builder, terms, number(2, type));
  Value high = arith::MulFOp::create(builder, fold(term).high, most);
  Interval total = {.low = term.isNonNegative
                               ? number(0, type)
                               : arith::NegFOp::create(builder, high),
                    .high = high,
                    .isValid = term.isValid,
                    .isNonNegative = term.isNonNegative,
                    .isCoarse = true};
  return require(total, createIsFinite(total));
}

/// A function is within 4 ULP, both at an end and at a point inside, and may
/// give zero for a denormal result.
Interval IntervalBuilder::widen(Interval interval) {
  Type type = interval.low.getType();
  double error = 16 * (type.isF64() ? DBL_EPSILON : FLT_EPSILON);
  double tiny = 2 * (type.isF64() ? DBL_MIN : FLT_MIN);
  double largest = type.isF64() ? DBL_MAX : FLT_MAX;
  Value zero = number(0, type);
  auto move = [&](Value end, double direction) -> Value {
    Value outwards = number(1 + (direction * error), type);
    Value factor = interval.isNonNegative
                       ? outwards
                       : choose(isLess(zero, end), outwards,
                                number(1 - (direction * error), type));
    return math::FmaOp::create(builder, end, factor,
                               number(direction * tiny, type));
  };
  interval.low = move(getLesser(interval.low, number(largest, type)), -1);
  interval.high = move(getGreater(interval.high, number(-largest, type)), 1);
  if (interval.isNonNegative)
    interval.low = getGreater(interval.low, zero);
  return interval;
}

Interval IntervalBuilder::transferFunction(Operation *op,
                                           ArrayRef<Interval> operands) {
  const Interval &argument = operands.front();
  Type type = argument.low.getType();
  Value zero = number(0, type);
  auto over = [&](const Interval &own, bool increases, bool isNonNegative) {
    SmallVector<Interval, 2> all(operands);
    all.front() = own;
    Interval result = applyAtEnds(op, all, increases);
    // Each domain is an interval, so the ends tell whether a NaN lies between.
    result = between(result.low, result.high);
    result.isNonNegative = isNonNegative;
    return widen(result);
  };

  if (isa<math::ExpOp, math::Exp2Op>(op)) {
    Interval result = over(argument, true, true);
    result.decays = argument.isFolded;
    return result;
  }
  if (isa<math::ExpM1Op, math::LogOp, math::Log2Op, math::Log10Op,
          math::Log1pOp, math::TanhOp, math::ErfOp, math::AtanOp, math::AsinOp,
          math::AsinhOp, math::AcoshOp, math::AtanhOp, math::CbrtOp>(op))
    return over(argument, true, false);
  if (isa<math::AcosOp, math::ErfcOp>(op))
    return over(argument, false, true);
  if (isa<math::RsqrtOp>(op))
    return require(over(argument, false, true), isLess(zero, argument.low));
  if (isa<math::SinOp, math::CosOp>(op)) {
    // The sine rises up to pi / 2, and the cosine falls up to pi.
    bool isSine = isa<math::SinOp>(op);
    Interval size = fold(argument);
    Interval near = over(isSine ? argument : size, isSine, false);
    Value isNear = isLess(size.high, number(isSine ? 1.57 : 3.14, type));
    return {.low = choose(isNear, near.low, number(-1.001, type)),
            .high = choose(isNear, near.high, number(1.001, type)),
            .isValid = createIsFinite(argument),
            .isFinite = true};
  }
  std::optional<double> power = getScale(operands.back());
  if (!isa<math::PowFOp>(op) || !power)
    return {};
  bool isEven = std::fmod(*power, 2) == 0;
  Interval base = isEven ? fold(argument) : argument;
  Interval result = over(base, *power > 0, true);
  result.isFolded = isEven;
  return require(result, *power > 0 ? isAtMost(zero, base.low)
                                    : isLess(zero, base.low));
}

Interval IntervalBuilder::transferFloat(Operation *op,
                                        ArrayRef<Interval> operands) {
  const Interval &lhs = operands.front(), &rhs = operands.back();
  Type type = op->getResult(0).getType();
  if (isa<arith::SIToFPOp>(op))
    return applyAtEnds(op, operands, true);
  if (isa<arith::UIToFPOp>(op))
    return require(applyAtEnds(op, operands, true),
                   isAtMost(number(0, builder.getIndexType()), lhs.low));
  if (!isa<FloatType>(lhs.low.getType()))
    return {};
  if (isa<arith::ExtFOp, arith::TruncFOp>(op)) {
    Interval result = applyAtEnds(op, operands, true);
    result.isNonNegative = lhs.isNonNegative;
    return result;
  }
  // Kernels do no arithmetic in 16 bits.
  if (type != lhs.low.getType())
    return {};

  if (isa<arith::AddFOp, arith::SubFOp>(op))
    return add(lhs, rhs, isa<arith::SubFOp>(op));
  if (isa<arith::MulFOp>(op))
    return multiply(lhs, rhs, isSquare(op));
  if (isa<math::FmaOp>(op))
    return multiply(lhs, operands[1], isSquare(op), rhs);
  if (isa<arith::DivFOp>(op))
    return divide(lhs, rhs);
  if (isa<arith::RemFOp>(op))
    return takeRemainder(lhs, rhs);
  if (isa<arith::MaximumFOp, arith::MaxNumFOp>(op))
    return takeExtreme(lhs, rhs, /*isMax=*/true);
  if (isa<arith::MinimumFOp, arith::MinNumFOp>(op))
    return takeExtreme(lhs, rhs, /*isMax=*/false);
  if (isa<arith::NegFOp>(op))
    return applyAtEnds(op, operands, false);
  if (isa<math::ClampFOp>(op))
    return require(takeExtreme(takeExtreme(lhs, operands[1], /*isMax=*/true),
                               rhs, /*isMax=*/false),
                   isAtMost(operands[1].high, rhs.low));
  if (isa<math::AbsFOp>(op)) {
    Interval result = fold(lhs);
    result.isFolded = true;
    return result;
  }
  if (isa<math::SqrtOp>(op)) {
    Interval result = applyAtEnds(op, operands, true);
    result.isNonNegative = true;
    return lhs.isNonNegative
               ? result
               : require(result, isAtMost(number(0, type), lhs.low));
  }
  if (isa<math::RoundEvenOp, math::RoundOp, math::FloorOp, math::CeilOp,
          math::TruncOp>(op)) {
    Interval result = applyAtEnds(op, operands, true);
    Value next = arith::AddFOp::create(builder, result.low, number(1, type));
    result.parts = {{result.low, result.low},
                    {getLesser(next, result.high), result.high}};
    return result;
  }
  return transferFunction(op, operands);
}
