//===- Blocks.h - Arithmetic on a few vectors of points -------------------===//
//
// It is written once, for any width of vector, and inlined into a function for
// each instruction set. No vector is passed by value, since the way to do that
// depends on the instruction set.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_RUNTIME_SERIES_BLOCKS_H
#define UNMAT_LIB_RUNTIME_SERIES_BLOCKS_H

#include "Problem.h"

#include <cmath>
#include <cstring>
#include <numbers>

#define INLINE [[gnu::always_inline]] inline

namespace mlir::unmat::series {

/// A double for each of the points in four vectors.
template <int kLanes>
struct Block {
  static constexpr int kVectors = 4, kPoints = kVectors * kLanes;
  // NOLINTBEGIN(modernize-use-using,modernize-avoid-c-arrays): GCC drops the
  // attributes from an alias, and from the argument of a template.
  typedef double Vector __attribute__((vector_size(kLanes * 8)));
  typedef float Floats __attribute__((vector_size(kLanes * 4)));
  typedef uint64_t Bits __attribute__((vector_size(kLanes * 8)));
  Vector vectors[kVectors];
  // NOLINTEND(modernize-use-using,modernize-avoid-c-arrays)

  INLINE Vector &operator[](int own) { return vectors[own]; }
  INLINE const Vector &operator[](int own) const { return vectors[own]; }

  INLINE void load(const Fields &fields, int64_t field, int64_t point) {
    const std::byte *address = fields.getAddress(field, point);
    if (fields.isWide) {
      std::memcpy(vectors, address, sizeof(vectors));
      return;
    }
    for (int own = 0; own < kVectors; ++own) {
      Floats narrow;
      std::memcpy(&narrow, address + (own * sizeof(narrow)), sizeof(narrow));
      vectors[own] = __builtin_convertvector(narrow, Vector);
    }
  }
  /// The `fields` must be wide.
  INLINE void store(const Fields &fields, int64_t field, int64_t point) const {
    std::memcpy(fields.getAddress(field, point), vectors, sizeof(vectors));
  }

  INLINE void fill(double value) {
    for (Vector &vector : vectors)
      vector = value - Vector();
  }
  INLINE void add(double term) {
    for (Vector &vector : vectors)
      vector += term;
  }
  INLINE void addTimes(const Block &block, double factor) {
    for (int own = 0; own < kVectors; ++own)
      vectors[own] += block[own] * factor;
  }
  INLINE void setProduct(const Block &lhs, const Block &rhs) {
    for (int own = 0; own < kVectors; ++own)
      vectors[own] = lhs[own] * rhs[own];
  }
  INLINE void addProduct(const Block &lhs, const Block &rhs, double sign = 1) {
    for (int own = 0; own < kVectors; ++own)
      vectors[own] += sign * lhs[own] * rhs[own];
  }
  INLINE void raiseTo(const Block &block) {
    for (int own = 0; own < kVectors; ++own)
      vectors[own] = vectors[own] < block[own] ? block[own] : vectors[own];
  }

  /// exp(x) = 2^n * exp(x - n * log(2)), by Taylor's series. A denormal is
  /// scaled in two steps.
  INLINE void exponentiate() {
    constexpr double kLogHigh = 0x1.62e42fee00000p-1;
    constexpr double kLogLow = 0x1.a39ef35793c76p-33;
    constexpr int kDegree = 13, kFractionBits = 52;
    for (Vector &x : vectors) {
      Vector rounded = (x * std::numbers::log2e) + kRounder;
      Vector n = rounded - kRounder;
      Vector rest = (x - (n * kLogHigh)) - (n * kLogLow);
      Vector sum = Vector() + kInverseFactorials[kDegree];
      for (int power = kDegree - 1; power >= 0; --power)
        sum = (sum * rest) + kInverseFactorials[power];
      rounded = x < -700.0 ? rounded + 64.0 : rounded;
      // NOLINTNEXTLINE(*-cstyle-cast): it keeps the bits of a vector.
      sum = (Vector)((Bits)sum + ((Bits)rounded << kFractionBits));
      sum = x < -746.0 ? Vector() : sum;
      sum *= x < -700.0 ? Vector() + 0x1p-64 : Vector() + 1.0;
      x = x < 709.0 ? sum : Vector() + HUGE_VAL;
    }
  }

  /// Takes off the nearest multiple n of pi, which changes both signs if n is
  /// odd, and sums Taylor's series. The angles must be well below 2^51.
  INLINE void getWave(Block &cosine, Block &sine) const {
    constexpr double kPiLow = 0x1.1a62633145c07p-53;
    constexpr int kDegree = 22, kSignBit = 63;
    for (int own = 0; own < kVectors; ++own) {
      Vector rounded = (vectors[own] * std::numbers::inv_pi) + kRounder;
      Vector n = rounded - kRounder;
      Vector rest = (vectors[own] - (n * std::numbers::pi)) - (n * kPiLow);
      Vector square = -rest * rest, even = {}, odd = {};
      for (int power = kDegree; power > 0; power -= 2) {
        even = (even * square) + kInverseFactorials[power - 2];
        odd = (odd * square) + kInverseFactorials[power - 1];
      }
      // NOLINTBEGIN(*-cstyle-cast): it keeps the bits of a vector.
      Bits sign = (Bits)rounded << kSignBit;
      cosine[own] = (Vector)((Bits)even ^ sign);
      sine[own] = (Vector)((Bits)(odd * rest) ^ sign);
      // NOLINTEND(*-cstyle-cast)
    }
  }

private:
  /// A sum with this has the nearest integer in its low bits.
  static constexpr double kRounder = 0x1.8p52;
  static constexpr auto kInverseFactorials = [] {
    std::array<double, 22> inverses = {1};
    double factorial = 1;
    for (int n = 1; n < std::ssize(inverses); ++n)
      inverses[n] = 1 / (factorial *= n);
    return inverses;
  }();
};

} // namespace mlir::unmat::series

#endif // UNMAT_LIB_RUNTIME_SERIES_BLOCKS_H
