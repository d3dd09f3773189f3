//===- IntegerIntervals.cpp - Integer ops on bounds -----------------------===//
//
// An interval is valid only where its op neither overflows in 64 bits nor wraps
// in its own type.
//
//===----------------------------------------------------------------------===//

#include "Intervals.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::unmat;

Interval IntervalBuilder::requireBits(const Interval &interval, unsigned bits) {
  if (bits >= 64)
    return interval;
  Value least = arith::ConstantIndexOp::create(builder, llvm::minIntN(bits));
  Value most = arith::ConstantIndexOp::create(builder, llvm::maxIntN(bits));
  return require(interval, both(isAtMost(least, interval.low),
                                isAtMost(interval.high, most)));
}

/// The bits of a float grow with its magnitude, and flipping all but the sign
/// reverses the integers of one sign. A total order of floats is made of these.
Interval IntervalBuilder::transferBits(Operation *op,
                                       ArrayRef<Interval> operands) {
  const Interval &own = operands.front();
  Type type = op->getResult(0).getType();
  bool isFloat = isa<FloatType>(own.low.getType());
  APInt mask;
  if (isFloat ? own.low.getType() != op->getOperand(0).getType()
              : !isa<arith::XOrIOp>(op) ||
                    !matchPattern(op->getOperand(1), m_ConstantInt(&mask)) ||
                    !mask.isMaxSignedValue())
    return {};
  Value zero = number(0, own.low.getType());
  Value isPositive = isLess(zero, own.low);
  Value hasOneSign = either(isPositive, isLess(own.high, zero));
  Value increases = isFloat ? isPositive : never();
  Interval ends = applyAtEnds(op, operands, /*increases=*/true),
           all = ofType(type);
  return {choose(hasOneSign, choose(increases, ends.low, ends.high), all.low),
          choose(hasOneSign, choose(increases, ends.high, ends.low), all.high),
          always()};
}

Interval IntervalBuilder::transferInteger(Operation *op,
                                          ArrayRef<Interval> operands) {
  const Interval &lhs = operands.front(), &rhs = operands.back();
  Type type = op->getResult(0).getType(), index = builder.getIndexType();
  if (isa<arith::BitcastOp, arith::XOrIOp>(op) && isa<IntegerType>(type))
    return transferBits(op, operands);
  if (!type.isIntOrIndex() || !lhs.low.getType().isIndex())
    return {};
  // The result, for operands of at most `bits` bits.
  auto finish = [&](Interval result, unsigned bits) {
    for (const Interval &operand : operands)
      result = require(result, requireBits(operand, bits).isValid);
    return requireBits(result,
                       type.isIndex() ? 64 : type.getIntOrFloatBitWidth());
  };
  auto minus = [&](Value left, Value right) {
    return builder.createOrFold<arith::SubIOp>(left, right);
  };
  auto plus = [&](Value left, Value right) {
    return builder.createOrFold<arith::AddIOp>(left, right);
  };
  auto times = [&](Value left, Value right) {
    return builder.createOrFold<arith::MulIOp>(left, right);
  };
  Value zero = number(0, index), one = number(1, index);

  if (isa<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>(op))
    return finish({lhs.low, lhs.high, always()}, 64);
  if (isa<arith::ExtUIOp, arith::IndexCastUIOp>(op))
    return finish({lhs.low, lhs.high, isAtMost(zero, lhs.low)}, 64);
  if (isa<arith::MaxSIOp, arith::MinSIOp>(op))
    return takeExtreme(lhs, rhs, isa<arith::MaxSIOp>(op));
  if (isa<arith::AddIOp>(op))
    return finish({plus(lhs.low, rhs.low), plus(lhs.high, rhs.high), always()},
                  63);
  if (isa<arith::SubIOp>(op))
    return finish(
        {minus(lhs.low, rhs.high), minus(lhs.high, rhs.low), always()}, 63);
  if (isa<math::AbsIOp>(op))
    return finish(fold(lhs), 63);
  if (isSquare(op))
    return finish(applyAtCorners(fold(lhs), fold(lhs), times, times), 32);
  if (isa<arith::MulIOp>(op))
    return finish(applyAtCorners(lhs, rhs, times, times), 32);
  if (!isa<arith::DivSIOp, arith::FloorDivSIOp>(op))
    return {};
  // Both ways to round agree if the divisor is positive, and the dividend is
  // not negative.
  auto over = [&](Value left, Value right) {
    return builder.createOrFold<arith::DivSIOp>(left, getGreater(right, one));
  };
  return {over(lhs.low, rhs.high), over(lhs.high, rhs.low),
          both(isAtMost(zero, lhs.low), isAtMost(one, rhs.low))};
}
