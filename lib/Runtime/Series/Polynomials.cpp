//===- Polynomials.cpp - The exponential as a polynomial ------------------===//

#include "Polynomials.h"

#include <algorithm>
#include <cmath>

using namespace mlir::unmat::series;

namespace {

/// The radii are powers of 2^(1/8), from 2^-12 to 2^3.
constexpr int kStepsPerOctave = 8, kOctavesBelowOne = 12;
constexpr int kSteps = (kStepsPerOctave * (kOctavesBelowOne + 3)) + 1;
using ByDegree = std::array<double, kMaxDegree + 1>;

struct Tables {
  explicit Tables(bool isWave);

  std::array<double, kSteps> radii = {};
  /// The factor of each T_n, and the relative error of stopping there.
  std::array<ByDegree, kSteps> factors = {}, errors = {};
  /// The coefficients of each T_n.
  std::array<ByDegree, kMaxDegree + 1> chebyshev = {};
};

} // namespace

/// I_n(x) is the sum over m of (x / 2)^(2m + n) / (m! * (m + n)!). In J_n
/// the signs alternate.
static double getBessel(bool isWave, int order, double x) {
  long double term = 1, sum = 0, half = x / 2;
  for (int factor = 1; factor <= order; ++factor)
    term *= half / factor;
  for (int m = 1; sum + term != sum; ++m) {
    sum += term;
    term *= (isWave ? -half : half) * half / (m * (m + order));
  }
  return static_cast<double>(sum);
}

Tables::Tables(bool isWave) {
  for (int step = 0; step < kSteps; ++step) {
    double radius = radii[step] = std::exp2(
        (static_cast<double>(step) / kStepsPerOctave) - kOctavesBelowOne);
    // Each I_n beyond the last is less than half of the one before, and no less
    // than |J_n|.
    double tail = 4 * getBessel(/*isWave=*/false, kMaxDegree + 1, radius);
    for (int n = kMaxDegree; n >= 0; --n) {
      errors[step][n] = isWave ? tail : tail * std::exp(radius);
      double factor = (n == 0 ? 1 : 2) * getBessel(isWave, n, radius);
      factors[step][n] = isWave && n % 4 >= 2 ? -factor : factor;
      tail += std::abs(factor);
    }
  }
  chebyshev[0][0] = chebyshev[1][1] = 1;
  for (int n = 2; n <= kMaxDegree; ++n)
    for (int power = 0; power <= n; ++power)
      chebyshev[n][power] = (power > 0 ? 2 * chebyshev[n - 1][power - 1] : 0) -
                            chebyshev[n - 2][power];
}

static const Tables &getTables(bool isWave) {
  static const std::array tables = {Tables(false), Tables(true)};
  return tables[isWave ? 1 : 0];
}

std::optional<Approximation> Approximation::find(bool isWave, double radius,
                                                 double tolerance) {
  const Tables &tables = getTables(isWave);
  if (!(radius <= tables.radii.back()))
    return std::nullopt;
  auto step = static_cast<int>(std::ranges::lower_bound(tables.radii, radius) -
                               tables.radii.begin());
  for (int degree = 0; degree <= kMaxDegree; ++degree)
    if (tables.errors[step][degree] <= tolerance)
      return Approximation{isWave, tables.radii[step], degree, step};
  return std::nullopt;
}

ByDegree Approximation::getCoefficients() const {
  const Tables &tables = getTables(isWave);
  ByDegree coefficients = {};
  for (int n = degree; n >= 0; --n)
    for (int power = n; power >= 0; power -= 2)
      coefficients[power] +=
          tables.factors[step][n] * tables.chebyshev[n][power];
  return coefficients;
}

Monomials::Monomials(int first, int variables, int64_t most)
    : first(first), variables(variables), all{{0, first, 0, 0, 1}}, ends{1} {
  for (int64_t begin = 0; getMaxDegree() < kMaxDegree;) {
    int64_t end = ends.back();
    // Variables are taken in increasing order, so no product comes twice.
    for (int64_t parent = begin; parent < end; ++parent) {
      Monomial own = all[parent];
      for (int earlier = first; earlier < own.variable; ++earlier)
        products.push_back(static_cast<int32_t>(
            times(times(own.parent, earlier), own.variable)));
      for (int next = own.variable; next < first + variables; ++next) {
        int32_t power = next == own.variable ? own.power + 1 : 1;
        products.push_back(static_cast<int32_t>(all.size()));
        all.push_back({static_cast<int32_t>(parent), next, own.degree + 1,
                       power, own.scale / power});
      }
    }
    if (std::ssize(all) > most)
      return;
    ends.push_back(std::ssize(all));
    begin = end;
  }
}

Basis::Basis(int coordinates)
    : outer(0, coordinates / 2, kMaxHalf),
      inner(coordinates / 2, coordinates - (coordinates / 2), kMaxHalf) {
  for (int degree = 0; degree <= inner.getMaxDegree(); ++degree) {
    int64_t &count = terms.emplace_back();
    for (int64_t position = 0; position < outer.count(degree); ++position)
      count += inner.count(degree - outer[position].degree);
  }
}
