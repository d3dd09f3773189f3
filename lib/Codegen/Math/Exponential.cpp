//===- Exponential.cpp - exp and the functions built on it ----------------===//

#include "Functions.h"
#include "Tables.h"

#include "llvm/Support/MathExtras.h"

namespace mlir::unmat::vmath {

using llvm::numbers::ln2;
using llvm::numbers::log2e;

/// 2^f for f in [0, 1]. It is exactly 1 at 0, so whole powers are exact.
static Real exp2OfFraction(Real f) { return mulAdd(evaluate(kExp2, f), f, 1); }

Real exp2(Real x) {
  if (hasExp2(x))
    return approximateExp2(x);
  if (hasAvx512(x)) {
    // `reduce` takes an infinity to 0, and `scalef` floors its exponent and
    // saturates, so nothing needs clamping.
    constexpr int32_t kRoundDownQuietly = 0b1001;
    Real fraction = callAvx512("reduce", {x}, kRoundDownQuietly);
    return callAvx512("scalef", {exp2OfFraction(fraction), x});
  }
  x = clamp(x, -x.getBias(), x.getBias() + 1);
  Real whole = floor(x);
  return exp2OfFraction(x - whole) * powerOfTwo(whole);
}

namespace {
/// e^x = 2^n (1 + excess), with |excess| under 0.42.
struct Reduced {
  Real n;
  /// n + rounder + bias.
  Real biased;
  Real excess;
};
} // namespace

/// Reduces e^(x + tail) for a bounded x.
static Reduced reduce(Real x, std::optional<Real> tail = std::nullopt) {
  double offset = x.getRounder() + x.getBias();
  Real biased = mulAdd(x, log2e, offset);
  Real n = biased - offset;
  ArrayRef<double> parts = x.pick(kLn2);
  Real r = mulAdd(n, -parts[0], x);
  r = tail ? r + mulAdd(n, -parts[1], *tail) : mulAdd(n, -parts[1], r);
  return {n, biased, mulAdd(evaluate(kExpm1, r), r * r, r)};
}

/// Beyond this in either direction, e^x and e^x / 2 are 0 or infinite.
static double getSaturation(Real x) { return x.pick(110, 750); }

/// The shortest f32 sequence, given FMA.
static Real expByFlooring(Real x) {
  x = clamp(x, -getSaturation(x), 89);
  ArrayRef<double> parts = x.pick(kLog2OfE);
  Real whole = floor(x * parts[0]);
  Real fraction = mulAdd(x, parts[1], mulAdd(x, parts[0], -whole));
  return scale(exp2OfFraction(fraction), whole);
}

/// 2^n 2^f, with an f that is exact enough for the instruction. Only n is
/// bounded: an f far from 0 saturates by itself.
static Real expByInstruction(Real x) {
  ArrayRef<double> parts = x.pick(kLog2OfE);
  double offset = x.getRounder() + x.getBias();
  Real biased = clamp(mulAdd(x, parts[0], offset), offset - x.getBias() + 1,
                      offset + x.getBias());
  Real f = mulAdd(x, parts[1], mulAdd(x, parts[0], offset - biased));
  return approximateExp2(f) * powerOfTwoFromBiased(biased);
}

Real exp(Real x) {
  if (hasExp2(x))
    return expByInstruction(x);
  if (x.isF32() && x.getTarget().hasFma)
    return expByFlooring(x);
  Reduced e = reduce(clamp(x, -getSaturation(x), getSaturation(x)));
  return scale(e.excess + 1, e.n);
}

Real expOfPair(Pair x) {
  double limit = getSaturation(x.high);
  Reduced e = reduce(clamp(x.high, -limit, limit),
                     select(abs(x.high) < limit, x.low, 0));
  return scale(e.excess + 1, e.n);
}

Real expm1(Real x) {
  // 2 (h excess + h - 1/2) with h = 2^(n - 1), since 2^n may overflow alone.
  Reduced e = reduce(clamp(x, -40, (x.getBias() + 1.25) * ln2));
  Real h = powerOfTwoFromBiased(e.biased - 1);
  Real result = mulAdd(h, e.excess, h - 0.5) * 2;
  return select(e.n == 0, copySign(e.excess, x), result);
}

/// e^a / 2 for a >= 0, which is finite a little longer than e^a.
static Real halfExp(Real a) {
  Reduced e = reduce(atMost(a, getSaturation(a)));
  return scale(e.excess + 1, e.n - 1);
}

Real sinh(Real x) {
  Real a = abs(x);
  Real h = halfExp(a);
  return copySign(select(a < 1, evaluateOdd(kSinh, a, a * a), h - 0.25 / h), x);
}

Real cosh(Real x) {
  Real h = halfExp(abs(x));
  return h + 0.25 / h;
}

Real tanh(Real x) {
  // tanh(a) = m / (m + 2) with m = e^2a - 1. At the bound it rounds to 1.
  Real a = atMost(abs(x), x.pick(10, 20));
  Reduced e = reduce(a + a);
  Real power = powerOfTwoFromBiased(e.biased);
  Real m = mulAdd(power, e.excess, power - 1);
  return copySign(m / (m + 2), x);
}

/// erf(x) for |x| <= 1.
static Real erfNearZero(Real x) { return mulAdd(evaluate(kErf, x * x), x, x); }

/// erfc(a) for a >= 1/2.
static Real erfcOfTail(Real a) {
  a = atMost(a, a.pick(10.5, 28));
  Real p = evaluate(kErfc, (a - 3) / (a + 3));
  // The exponential would magnify the rounding of a^2 by a^2.
  Pair square = exactProduct(a, a);
  Reduced e = reduce(-square.high, -square.low);
  Real product = (mulAdd(e.excess, p, p) + e.excess) + 1;
  return scale(product / mulAdd(a, 2, 1), e.n);
}

Real erf(Real x) {
  // The tail is subtracted from 1, so in f32 a rough one is enough.
  Real a = abs(x);
  Real tail =
      x.isF32() ? exp2(evaluate(kLog2Erfc, atMost(a, 4) - 1)) : erfcOfTail(a);
  return copySign(select(a < 1, erfNearZero(a), 1 - tail), x);
}

Real erfc(Real x) {
  Real a = abs(x);
  Real tail = erfcOfTail(a);
  return select(a < 0.5, 1 - erfNearZero(x), select(x < 0, 2 - tail, tail));
}

} // namespace mlir::unmat::vmath
