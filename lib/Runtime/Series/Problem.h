//===- Problem.h - One set of a series, and its expansions ----------------===//

#ifndef UNMAT_LIB_RUNTIME_SERIES_PROBLEM_H
#define UNMAT_LIB_RUNTIME_SERIES_PROBLEM_H

#include "Polynomials.h"
#include "unmat/Runtime/Abi.h"

#include <cstddef>

namespace mlir::unmat::series {

using Flag = abi::Series::Flag;
constexpr int kMaxCoordinates = abi::Series::kMaxCoordinates;
constexpr int kMaxSums = abi::Series::kMaxSums;
using Coordinates = std::array<double, kMaxCoordinates>;

/// The fields of one side of one set, or its sums.
struct Fields {
  std::byte *getAddress(int64_t field, int64_t point) const {
    return data + (((field * padded) + point) * (isWide ? 8 : 4));
  }
  double get(int64_t field, int64_t point) const {
    void *address = getAddress(field, point);
    return isWide ? *static_cast<double *>(address)
                  : *static_cast<float *>(address);
  }

  std::byte *data;
  bool isWide;
  int64_t count, points, padded;
};

/// One set of an abi::Series.
struct Problem {
  bool has(Flag flag) const { return (flags & flag) != 0; }
  /// Sum number `weight * parts + part` is that part, times that weight.
  int countSums() const { return weights * parts; }
  /// The part that has `power` of gap `k`.
  int getPart(int k, int power) const { return (k * powers) + power; }
  /// The moments of each monomial. Those of a gap follow from higher ones.
  int countMomentsOfTerm() const {
    return has(Flag::kIsWave) ? 2 * weights : weights;
  }
  /// Whether a term may be far smaller than the monomials that stand for it.
  bool cancels() const { return powers > 0 || has(Flag::kReadsSines); }

  Fields rows, columns, sums;
  int coordinates, squares, gaps, powers, weights, parts;
  int64_t flags;
  Coordinates scales;
  const Basis &basis;
};

/// A run of padded points.
struct Span {
  int64_t size() const { return end - begin; }

  int64_t begin, end;
};

/// For one box of rows and one of columns, the argument of a pair is
///
///   rows.argument(i) + columns.argument(j) + radius * t(i, j)
///
/// where t is the dot product of the two sides' variables, and |t| <= 1.
struct Expansion {
  /// With d = x[k] - origin[k], the argument is the point's offset, plus
  /// `base`, plus the sum of (curve[k] * d + slope[k]) * d. Variable k is
  /// (x[k] - centre[k]) * scale[k]. A square has one origin on both sides.
  /// The variables of the columns reach from -1 to 1.
  struct Side {
    Coordinates origin, curve, slope, centre, scale;
    double base;
  };

  Side rows, columns;
  /// Half the extent of the columns.
  Coordinates widths;
  Approximation approximation;
};

} // namespace mlir::unmat::series

#endif // UNMAT_LIB_RUNTIME_SERIES_PROBLEM_H
