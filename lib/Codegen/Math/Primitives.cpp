//===- Primitives.cpp - The steps that math functions are made of ---------===//

#include "Primitives.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::unmat::vmath {

/// The maximum of x86 is a comparison and a selection.
static bool maximumKeepsNaN(Real x) {
  return x.getTarget().isa == Target::Isa::NEON ||
         (x.getTarget().isGpu() && x.isF32());
}

Real atLeast(Real x, Real bound) {
  bound = x.adopt(bound);
  if (maximumKeepsNaN(x))
    return x.emit<Real, arith::MaximumFOp>(x.getValue(), bound.getValue());
  return select(x < bound, bound, x);
}

Real atMost(Real x, Real bound) {
  bound = x.adopt(bound);
  if (maximumKeepsNaN(x))
    return x.emit<Real, arith::MinimumFOp>(x.getValue(), bound.getValue());
  return select(x > bound, bound, x);
}

Real clamp(Real x, Real low, Real high) {
  return atMost(atLeast(x, low), high);
}

static bool hasRounding(Real x) {
  return x.getTarget().isa != Target::Isa::SSE;
}

Real roundEven(Real x) {
  if (hasRounding(x))
    return x.emit<Real, math::RoundEvenOp>(x.getValue());
  // From here on every number is whole, so a sum that lands here is rounded.
  double whole = x.pick(0x1p23, 0x1p52);
  Real a = abs(x);
  return select(a < whole, copySign((a + whole) - whole, x), x);
}

Real floor(Real x) {
  if (hasRounding(x))
    return x.emit<Real, math::FloorOp>(x.getValue());
  Real nearest = roundEven(x);
  return select(nearest > x, nearest - 1, nearest);
}

Real ceil(Real x) {
  if (hasRounding(x))
    return x.emit<Real, math::CeilOp>(x.getValue());
  return -floor(-x);
}

Real trunc(Real x) {
  if (hasRounding(x))
    return x.emit<Real, math::TruncOp>(x.getValue());
  return copySign(floor(abs(x)), x);
}

Real flipSign(Real x, Bits sign) {
  return (x.asBits() ^ (sign & x.adopt(-0.0).asBits())).asReal();
}

Real evaluate(const Table &polynomial, Real x) {
  ArrayRef<double> coefficients = x.pick(polynomial);
  Real sum = coefficients.back();
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = mulAdd(sum, x, coefficient);
  return sum;
}

Real evaluateOdd(const Table &polynomial, Real x, Real square) {
  return mulAdd(evaluate(polynomial, square) * square, x, x);
}

Real approximateExp2(Real x) {
  ImplicitLocOpBuilder &builder = x.getBuilder();
  auto call = [&](Value lane) {
    return LLVM::CallIntrinsicOp::create(
               builder, lane.getType(),
               builder.getStringAttr("llvm.nvvm.ex2.approx.ftz.f32"), lane)
        .getResult(0);
  };
  if (!isa<VectorType>(x.getType()))
    return {x.getEmitter(), call(x.getValue())};
  auto lanes = vector::ToElementsOp::create(builder, x.getValue());
  return x.emit<Real, vector::FromElementsOp>(
      x.getType(), ValueRange(llvm::map_to_vector(lanes.getResults(), call)));
}

Real powerOfTwoFromBiased(Real biased) {
  return (biased.asBits() << biased.getFractionBits()).asReal();
}

Real powerOfTwo(Real n) {
  return powerOfTwoFromBiased(n + (n.getRounder() + n.getBias()));
}

Real scale(Real x, Real n) {
  if (hasAvx512(x))
    return callAvx512("scalef", {x, n});
  // 2^n itself may be out of range, but its two halves are not.
  double offset = n.getRounder() + n.getBias();
  Real biasedHalf = mulAdd(n, 0.5, offset);
  Real rest = n - (biasedHalf - offset);
  return x * powerOfTwoFromBiased(biasedHalf) * powerOfTwo(rest);
}

/// Decomposes a positive finite number. Any other gets a mantissa in range.
static Decomposed decomposeByBits(Real x) {
  int fractionBits = x.getFractionBits();
  Mask denormal = x < x.getSmallestNormal();
  Bits bits = select(denormal, x * 0x1p64, x).asBits();

  // Half a unit added to the fraction carries into the exponent from 1.5 on.
  int64_t unit = int64_t{1} << fractionBits;
  Bits carried = bits + bits.constant(unit / 2);
  Real mantissa = ((carried & (unit - 1)) + x.adopt(0.75).asBits()).asReal();

  // AVX2 cannot convert i64, so the exponent is planted in a float's low bits.
  Real rounder = x.adopt(x.getRounder());
  Real biased = ((carried >> fractionBits) | rounder.asBits()).asReal();
  double offset = x.getRounder() + x.getBias();
  return {mantissa, biased - select(denormal, offset + 64, x.adopt(offset))};
}

Decomposed decompose(Real x) {
  if (hasAvx512(x)) {
    constexpr int32_t kAroundOneAndNaNIfNegative = 0b1111;
    Real mantissa = callAvx512("getmant", {x}, kAroundOneAndNaNIfNegative);
    return {mantissa,
            callAvx512("getexp", {x}) - callAvx512("getexp", {mantissa})};
  }
  auto [mantissa, exponent] = decomposeByBits(x);
  exponent = select(x < kInfinity, exponent, x);
  exponent = select(x == 0, -kInfinity, exponent);
  return {mantissa, select(x < 0, kNaN, exponent)};
}

Pair splitFraction(Real x) {
  int64_t lowBits = x.getFractionBits() / 2 + 1;
  Real high = (x.asBits() & -(int64_t{1} << lowBits)).asReal();
  return {high, x - high};
}

Pair exactSum(Real a, Real b) {
  Real sum = a + b;
  Real fromB = sum - a;
  return {sum, (a - (sum - fromB)) + (b - fromB)};
}

/// Veltkamp's split. It rounds, so both parts fit in half the precision.
static Pair splitEvenly(Real x) {
  Real scaled = x * x.pick(0x1p12 + 1, 0x1p27 + 1);
  Real high = scaled - (scaled - x);
  return {high, x - high};
}

Pair exactProduct(Real a, Real b) {
  Real product = a * b;
  if (a.getTarget().hasFma)
    return {product, mulAdd(a, b, -product)};
  auto [aHigh, aLow] = splitEvenly(a);
  auto [bHigh, bLow] = splitEvenly(a.adopt(b));
  Real error = (aHigh * bHigh - product) + aHigh * bLow + aLow * bHigh;
  return {product, error + aLow * bLow};
}

} // namespace mlir::unmat::vmath
