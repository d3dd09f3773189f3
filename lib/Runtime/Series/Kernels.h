//===- Kernels.h - The vector code of a series ----------------------------===//

#ifndef UNMAT_LIB_RUNTIME_SERIES_KERNELS_H
#define UNMAT_LIB_RUNTIME_SERIES_KERNELS_H

#include "Polynomials.h"
#include "unmat/Runtime/Abi.h"

#include <cstddef>

namespace mlir::unmat::series {

constexpr int kMaxCoordinates = abi::Series::kMaxCoordinates;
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
  Fields rows, columns, sums;
  int coordinates, squares, weights;
  Coordinates scales;
  bool isShifted;
  const Basis &basis;
};

/// A run of padded points.
struct Span {
  int64_t begin, end;
};

/// For one box of rows and one of columns, the exponent of a pair is
///
///   rows.exponent(i) + columns.exponent(j) + radius * t(i, j)
///
/// where t is the dot product of the two sides' variables, and |t| <= 1.
struct Expansion {
  /// With d = x[k] - origin[k], the exponent is the point's offset, plus
  /// `base`, plus the sum of (curve[k] * d + slope[k]) * d. Variable k is (x[k]
  /// - centre[k]) * scale[k].
  struct Side {
    Coordinates origin, curve, slope, centre, scale;
    double base;
  };

  Side rows, columns;
  Approximation approximation;
};

/// They compute in doubles. `moments` has each weight for each term of the
/// basis. The first pair of boxes that a row meets sets its sums, and the
/// others add to them.
struct Kernels {
  /// The bytes at the start of a task's scratch that they use.
  static constexpr int64_t kScratchBytes = 832 << 10;

  /// The fastest that the processor can run.
  static const Kernels &get();

  /// Adds what the columns of `span` give for each term of the basis.
  void (*addMoments)(const Problem &problem, const Expansion &expansion,
                     Span span, double *moments, void *scratch);
  /// `moments` now has the factor of each term as well.
  void (*evaluate)(const Problem &problem, const Expansion &expansion,
                   Span span, const double *moments, bool isFirst,
                   void *scratch);
  void (*sumDirectly)(const Problem &problem, Span rows, Span columns,
                      bool isFirst);
  /// The doubles in one vector.
  int lanes;
};

} // namespace mlir::unmat::series

#endif // UNMAT_LIB_RUNTIME_SERIES_KERNELS_H
