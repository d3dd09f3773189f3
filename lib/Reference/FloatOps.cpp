//===- FloatOps.cpp - Pointwise ops on real and complex numbers -----------===//

#include "Arithmetic.h"
#include "Reductions.h"
#include "ScalarOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::reference;

using Numbers = ArrayRef<Complex>;
using enum Function::Course;

template <double (*Compute)(double)>
static Complex unary(Numbers x) {
  return Compute(x[0].real());
}

template <double (*Compute)(double, double)>
static Complex binary(Numbers x) {
  return Compute(x[0].real(), x[1].real());
}

template <Complex (*Compute)(const Complex &)>
static Complex onComplex(Numbers x) {
  return Compute(x[0]);
}

static double reciprocalRoot(double x) { return 1 / std::sqrt(x); }

static Complex complexAtan2(Numbers x) {
  const Complex unit(0, 1);
  return -unit *
         std::log((x[1] + unit * x[0]) / std::sqrt(x[0] * x[0] + x[1] * x[1]));
}

static Complex complexPower(Numbers x) {
  return x[1] == 0.0 ? 1 : std::pow(x[0], x[1]);
}

/// The ops whose tolerance follows from their values alone.
static const llvm::StringMap<Function> &getFunctions() {
  auto onComplexes = [](Complex (*compute)(Numbers)) {
    return Function{compute, Rough, kComplexUlps};
  };
  static const llvm::StringMap<Function> functions = {
      {"arith.maxnumf", {binary<std::fmax>, Monotone, 0}},
      {"arith.minnumf", {binary<std::fmin>, Monotone, 0}},
      {"arith.remf", {binary<std::fmod>, Rough, 0}},
      {"math.absf", {unary<std::fabs>, Gentle, 0}},
      {"math.copysign", {binary<std::copysign>, Monotone, 0}},
      {"math.ceil", {unary<std::ceil>, Monotone, 0}},
      {"math.floor", {unary<std::floor>, Monotone, 0}},
      {"math.round", {unary<std::round>, Monotone, 0}},
      {"math.roundeven", {unary<std::nearbyint>, Monotone, 0}},
      {"math.trunc", {unary<std::trunc>, Monotone, 0}},
      {"math.sqrt", {unary<std::sqrt>, Monotone, 0}},
      {"math.rsqrt", {unary<reciprocalRoot>, Monotone, kMathUlps}},
      {"math.cbrt", {unary<std::cbrt>, Monotone, kMathUlps}},
      {"math.exp2", {unary<std::exp2>, Monotone, kMathUlps}},
      {"math.expm1", {unary<std::expm1>, Monotone, kMathUlps}},
      {"math.log2", {unary<std::log2>, Monotone, kMathUlps}},
      {"math.log10", {unary<std::log10>, Monotone, kMathUlps}},
      {"math.log1p", {unary<std::log1p>, Monotone, kMathUlps}},
      {"math.powf", {binary<std::pow>, Rough, kMathUlps}},
      {"math.sin", {unary<std::sin>, Gentle, kMathUlps}},
      {"math.cos", {unary<std::cos>, Gentle, kMathUlps}},
      {"math.sincos", {unary<std::sin>, Gentle, kMathUlps}},
      {"math.tan", {unary<std::tan>, Rough, kMathUlps}},
      {"math.asin", {unary<std::asin>, Monotone, kMathUlps}},
      {"math.acos", {unary<std::acos>, Monotone, kMathUlps}},
      {"math.atan", {unary<std::atan>, Monotone, kMathUlps}},
      {"math.atan2", {binary<std::atan2>, Rough, kMathUlps}},
      {"math.sinh", {unary<std::sinh>, Monotone, kMathUlps}},
      {"math.cosh", {unary<std::cosh>, Monotone, kMathUlps}},
      {"math.tanh", {unary<std::tanh>, Monotone, kMathUlps}},
      {"math.asinh", {unary<std::asinh>, Monotone, kMathUlps}},
      {"math.acosh", {unary<std::acosh>, Monotone, kMathUlps}},
      {"math.atanh", {unary<std::atanh>, Monotone, kMathUlps}},
      {"math.erf", {unary<std::erf>, Monotone, kMathUlps}},
      {"math.erfc", {unary<std::erfc>, Monotone, kMathUlps}},
      {"complex.abs",
       {[](Numbers x) { return Complex(std::abs(x[0])); }, Gentle,
        kComplexUlps}},
      {"complex.angle",
       onComplexes([](Numbers x) { return Complex(std::arg(x[0])); })},
      {"complex.sign", onComplexes([](Numbers x) {
         return x[0] == 0.0 ? x[0] : x[0] / std::abs(x[0]);
       })},
      {"complex.exp", onComplexes(onComplex<std::exp>)},
      {"complex.expm1", onComplexes([](Numbers x) {
         return 2.0 * std::exp(x[0] / 2.0) * std::sinh(x[0] / 2.0);
       })},
      {"complex.log", onComplexes(onComplex<std::log>)},
      {"complex.log1p",
       onComplexes([](Numbers x) { return std::log(x[0] + 1.0); })},
      {"complex.sqrt", onComplexes(onComplex<std::sqrt>)},
      {"complex.rsqrt",
       onComplexes([](Numbers x) { return 1.0 / std::sqrt(x[0]); })},
      {"complex.pow", onComplexes(complexPower)},
      {"complex.sin", onComplexes(onComplex<std::sin>)},
      {"complex.cos", onComplexes(onComplex<std::cos>)},
      {"complex.tan", onComplexes(onComplex<std::tan>)},
      {"complex.tanh", onComplexes(onComplex<std::tanh>)},
      {"complex.atan2", onComplexes(complexAtan2)}};
  return functions;
}

namespace {

/// The formats of an op's first operand and of its result.
struct Formats {
  Format from, to;
};

using Rule = Scalar (*)(Scalars, const Formats &);

} // namespace

static Scalar fromInteger(double real, const Scalar &integer,
                          const Format &format) {
  return convert(openIf(integer.isOpen(), Scalar::ofNumber(real)), format);
}

/// An integer that `compute` makes of a real, and that is open unless it is the
/// same throughout that real's tolerance.
static Scalar toInteger(const Scalar &operand,
                        function_ref<int64_t(double)> compute) {
  double real = operand.real(), error = operand.tolerance.error;
  int64_t integer = compute(real);
  bool isFixed = operand.tolerance.kind == Tolerance::Kind::Bounded &&
                 compute(real - error) == integer &&
                 compute(real + error) == integer;
  return openIf(!isFixed, Scalar::ofInteger(integer));
}

/// Truncates and saturates. NaN gives zero.
template <bool IsUnsigned>
static Scalar truncate(Scalars x, const Formats &formats) {
  return toInteger(x[0], [&](double real) {
    APSInt integer(formats.to.width, IsUnsigned);
    bool isExact = false;
    APFloat(real).convertToInteger(integer, APFloat::rmTowardZero, &isExact);
    return integer.getSExtValue();
  });
}

template <bool (*Test)(double)>
static Scalar classify(Scalars x, const Formats &) {
  return toInteger(x[0], [](double real) { return Test(real); });
}

static Scalar isNormal(Scalars x, const Formats &formats) {
  Scalar size = x[0];
  size.number = std::abs(size.real());
  return toInteger(size, [&](double real) {
    return std::isfinite(real) && real >= formats.from.smallest;
  });
}

static Scalar extreme(Combiner combiner, Scalars x, const Format &format) {
  Scalar result = Reducer{combiner, format}.reduce(x);
  // Here -0 is less than +0.
  if (x[0].real() == 0 && x[1].real() == 0 &&
      std::signbit(x[0].real()) == (combiner == Combiner::Max))
    result.number = x[1].number;
  return result;
}

static Scalar integerPower(Scalars x, const Formats &formats) {
  Scalar exponent = openIf(x[1].isOpen(),
                           Scalar::ofNumber(static_cast<double>(x[1].integer)));
  if (formats.to.isComplex())
    return apply({complexPower, Rough, kComplexUlps}, {x[0], exponent},
                 formats.to);
  // Repeated squaring rounds about once for each factor.
  double ulps = kMathUlps + std::abs(exponent.real()) + 0.5;
  return apply({binary<std::pow>, Rough, ulps}, {x[0], exponent}, formats.to);
}

static Scalar bitcast(Scalars x, const Formats &formats) {
  auto [from, to] = formats;
  uint64_t bits = from.isInteger() ? from.toUnsigned(x[0].integer)
                                   : encodeReal(x[0].real(), from);
  if (from.isComplex())
    bits |= encodeReal(x[0].number.imag(), from) << 32;
  Scalar result = Scalar::ofInteger(static_cast<int64_t>(bits));
  if (to.isComplex())
    result = Scalar::ofNumber(
        {decodeReal(bits & UINT32_MAX, to), decodeReal(bits >> 32, to)});
  else if (!to.isInteger())
    result = Scalar::ofNumber(decodeReal(bits, to));
  // The bits of a computed zero, and of any NaN, are not fixed.
  const Tolerance &tolerance = x[0].tolerance;
  bool hasFixedBits =
      from.isInteger() || (tolerance.error == 0 && !std::isnan(x[0].real()) &&
                           (tolerance.isInput || x[0].real() != 0));
  return openIf(x[0].isOpen() || !hasFixedBits, result);
}

/// `number`, which is `operand` with its parts moved, dropped or negated.
static Scalar rearrange(Scalar operand, Complex number) {
  operand = openIf(!std::isfinite(getSize(operand.number)), operand);
  operand.number = number;
  operand.tolerance.identity = 0;
  operand.tolerance.isInput = false;
  return operand;
}

static Scalar createComplex(Scalars x, const Formats &formats) {
  Scalar parts = sum({x[0], rearrange(x[1], {0, x[1].real()})}, formats.to);
  parts.number = {x[0].real(), x[1].real()};
  return parts;
}

template <bool IsEqual>
static Scalar compareComplex(Scalars x, const Formats &) {
  double error = x[0].tolerance.error + x[1].tolerance.error;
  bool isOpen = x[0].isOpen() || x[1].isOpen() ||
                (error > 0 && getSize(x[0].number - x[1].number) <= error);
  return openIf(isOpen,
                Scalar::ofBool((x[0].number == x[1].number) == IsEqual));
}

/// The ops that have a rule of their own for tolerances.
static const llvm::StringMap<Rule> &getRules() {
  using F = const Formats &;
  Rule add = [](Scalars x, F f) { return sum(x, f.to); };
  Rule sub = [](Scalars x, F f) { return subtract(x[0], x[1], f.to); };
  Rule mul = [](Scalars x, F f) { return multiply(x[0], x[1], f.to); };
  Rule div = [](Scalars x, F f) { return divide(x[0], x[1], f.to); };
  Rule neg = [](Scalars x, F) { return negate(x[0]); };
  Rule resize = [](Scalars x, F f) { return convert(x[0], f.to); };
  static const llvm::StringMap<Rule> rules = {
      {"arith.extf", resize},
      {"arith.truncf", resize},
      {"math.log", [](Scalars x, F f) { return logarithm(x[0], f.to); }},
      {"arith.addf", add},
      {"arith.subf", sub},
      {"arith.mulf", mul},
      {"arith.divf", div},
      {"arith.negf", neg},
      {"arith.maximumf",
       [](Scalars x, F f) { return extreme(Combiner::Max, x, f.to); }},
      {"arith.minimumf",
       [](Scalars x, F f) { return extreme(Combiner::Min, x, f.to); }},
      {"arith.select",
       [](Scalars x, F) {
         return openIf(x[0].isOpen(), x[0].integer ? x[1] : x[2]);
       }},
      {"arith.sitofp",
       [](Scalars x, F f) {
         return fromInteger(static_cast<double>(x[0].integer), x[0], f.to);
       }},
      {"arith.uitofp",
       [](Scalars x, F f) {
         uint64_t integer = f.from.toUnsigned(x[0].integer);
         return fromInteger(static_cast<double>(integer), x[0], f.to);
       }},
      {"arith.fptosi", truncate<false>},
      {"arith.fptoui", truncate<true>},
      {"arith.bitcast", bitcast},
      {"math.exp", [](Scalars x, F f) { return exponential(x[0], f.to); }},
      {"math.fpowi", integerPower},
      {"math.fma",
       [](Scalars x, F f) {
         Scalar result = sum({multiply(x[0], x[1], f.to), x[2]}, f.to);
         result.number = std::fma(x[0].real(), x[1].real(), x[2].real());
         return result;
       }},
      {"math.clampf",
       [](Scalars x, F f) {
         Scalar capped = extreme(Combiner::Min, {x[0], x[2]}, f.to);
         return extreme(Combiner::Max, {capped, x[1]}, f.to);
       }},
      {"math.isnan", classify<std::isnan>},
      {"math.isinf", classify<std::isinf>},
      {"math.isfinite", classify<std::isfinite>},
      {"math.isnormal", isNormal},
      {"complex.add", add},
      {"complex.sub", sub},
      {"complex.mul", mul},
      {"complex.div", div},
      {"complex.neg", neg},
      {"complex.powi", integerPower},
      {"complex.bitcast", bitcast},
      {"complex.create", createComplex},
      {"complex.re", [](Scalars x, F) { return rearrange(x[0], x[0].real()); }},
      {"complex.im",
       [](Scalars x, F) { return rearrange(x[0], x[0].number.imag()); }},
      {"complex.conj",
       [](Scalars x, F) { return rearrange(x[0], std::conj(x[0].number)); }},
      {"complex.eq", compareComplex<true>},
      {"complex.neq", compareComplex<false>}};
  return rules;
}

ScalarFunction reference::getFloatFunction(OpResult result) {
  Operation *op = result.getOwner();
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return [predicate = compare.getPredicate()](Scalars x) {
      bool holds = arith::applyCmpPredicate(predicate, APFloat(x[0].real()),
                                            APFloat(x[1].real()));
      return openIf(isOrderOpen(x[0], x[1]), Scalar::ofBool(holds));
    };
  Formats formats = {*Format::of(op->getOperand(0).getType()),
                     *Format::of(result.getType())};
  StringRef name = op->getName().getStringRef();
  if (name == "math.sincos" && result.getResultNumber() == 1)
    name = "math.cos";
  if (Rule rule = getRules().lookup(name))
    return [=](Scalars x) { return rule(x, formats); };
  auto found = getFunctions().find(name);
  if (found == getFunctions().end())
    return {};
  return [function = found->second, formats](Scalars x) {
    return apply(function, x, formats.to);
  };
}
