//===- Coefficients.cpp - From the moments to the polynomials -------------===//
//
// The power (x . y)^n is the sum of each monomial of x times that of y, times
// n! over the factorials of their powers. One more factor y[k] in a term makes
// its moments those of the next monomials.
//
//===----------------------------------------------------------------------===//

#include "Coefficients.h"

using namespace mlir::unmat;
using namespace mlir::unmat::series;

namespace {

/// A term of the basis.
struct Term {
  Term times(const Basis &basis, int variable) const {
    if (variable < basis.inner.first)
      return {basis.outer.times(outer, variable), inner};
    return {outer, basis.inner.times(inner, variable)};
  }

  int64_t outer, inner;
};

} // namespace

void series::findCoefficients(const Problem &problem,
                              const Expansion &expansion, const double *moments,
                              double *coefficients) {
  const Basis &basis = problem.basis;
  int degree = expansion.approximation.degree;
  std::array<double, kMaxDegree + 1> factors =
      expansion.approximation.getCoefficients();
  double factorial = 1;
  for (int n = 1; n <= degree; ++n)
    factors[n] *= factorial *= n;

  int64_t each = problem.countMomentsOfTerm();
  std::array<const double *, Basis::kMaxHalf> starts;
  int highest = degree + problem.powers;
  for (int64_t outer = 0; outer < basis.outer.count(highest); ++outer) {
    starts[outer] = moments;
    moments += each * basis.inner.count(highest - basis.outer[outer].degree);
  }
  auto getMoments = [&](Term term) {
    return starts[term.outer] + (term.inner * each);
  };

  auto fill = [&](Term term) {
    const Monomials::Monomial &outer = basis.outer[term.outer];
    const Monomials::Monomial &inner = basis.inner[term.inner];
    int n = outer.degree + inner.degree;
    double factor = factors[n] * outer.scale * inner.scale;
    const double *own = getMoments(term);
    if (problem.has(Flag::kIsWave)) {
      // The factor of an odd power is imaginary.
      for (int64_t real = 0; real < each; real += 2) {
        coefficients[real] = factor * (n % 2 == 0 ? own[real] : -own[real + 1]);
        coefficients[real + 1] = factor * own[n % 2 == 0 ? real + 1 : real];
      }
      return;
    }
    auto setPart = [&](int part, double scale, const double *values) {
      for (int weight = 0; weight < problem.weights; ++weight)
        coefficients[(weight * problem.parts) + part] = scale * values[weight];
    };
    setPart(0, factor, own);
    for (int k = 0; k < problem.gaps; ++k) {
      Term next = term;
      double scale = factor;
      for (int power = 1; power <= problem.powers; ++power) {
        next = next.times(basis, k);
        scale *= expansion.widths[k];
        setPart(problem.getPart(k, power), scale, getMoments(next));
      }
    }
  };
  for (int64_t outer = 0; outer < basis.outer.count(degree); ++outer) {
    int64_t count = basis.inner.count(degree - basis.outer[outer].degree);
    for (int64_t inner = 0; inner < count; ++inner) {
      fill({outer, inner});
      coefficients += problem.countSums();
    }
  }
}
