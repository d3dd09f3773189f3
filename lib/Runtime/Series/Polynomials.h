//===- Polynomials.h - The exponential as a polynomial --------------------===//

#ifndef UNMAT_LIB_RUNTIME_SERIES_POLYNOMIALS_H
#define UNMAT_LIB_RUNTIME_SERIES_POLYNOMIALS_H

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace mlir::unmat::series {

constexpr int kMaxDegree = 30;

/// The first terms of the Chebyshev series of exp(radius * t), for |t| <= 1:
///
///   I_0(radius) + 2 * sum over n of I_n(radius) * T_n(t)
///
/// No T_n exceeds 1, so the error is at most twice the sum of the Bessel
/// functions I_n that are left out. The exponential is at least exp(-radius).
/// For the wave exp(i * radius * t), i^n * J_n takes the place of I_n.
class Approximation {
public:
  /// The one of least degree whose radius is at least `radius`, and whose
  /// relative error is at most `tolerance`.
  static std::optional<Approximation> find(bool isWave, double radius,
                                           double tolerance);

  /// Of each power of t. Those of a wave's odd powers are imaginary.
  std::array<double, kMaxDegree + 1> getCoefficients() const;

  bool isWave;
  double radius;
  int degree;
  /// Radii are rounded up to a few steps, whose Bessel functions are kept.
  int step;
};

/// The products of powers of a few variables, by increasing degree.
class Monomials {
public:
  /// It is the earlier one `parent`, times one variable. The first is 1.
  struct Monomial {
    int32_t parent, variable, degree;
    /// The power of `variable`, and one over the factorials of all powers.
    int32_t power;
    double scale;
  };

  /// Those of the `variables` from `first` on, up to the highest degree for
  /// which they are at most `most`.
  Monomials(int first, int variables, int64_t most);

  int getMaxDegree() const { return static_cast<int>(ends.size()) - 1; }
  /// How many have at most `degree`.
  int64_t count(int degree) const { return ends[degree]; }
  const Monomial &operator[](int64_t position) const { return all[position]; }
  /// The position of a product, whose degree must be at most the highest.
  int64_t times(int64_t position, int variable) const {
    return products[(position * variables) + variable - first];
  }

  int first, variables;

private:
  std::vector<Monomial> all;
  std::vector<int32_t> products;
  std::vector<int64_t> ends;
};

/// The monomials of all coordinates, each as the product of one of the first
/// half and one of the second. Only the two short lists are ever computed.
struct Basis {
  /// The most in either list.
  static constexpr int64_t kMaxHalf = 1000;

  explicit Basis(int coordinates);

  int getMaxDegree() const { return static_cast<int>(terms.size()) - 1; }

  Monomials outer, inner;
  /// The monomials in all, up to each degree.
  std::vector<int64_t> terms;
};

} // namespace mlir::unmat::series

#endif // UNMAT_LIB_RUNTIME_SERIES_POLYNOMIALS_H
