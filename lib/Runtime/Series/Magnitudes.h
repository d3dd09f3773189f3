//===- Magnitudes.h - Bounds on the sums of a box of rows -----------------===//
//
// A sum's *magnitude* is the sum of the sizes of its terms, and the error of
// the direct sum is bounded by a multiple of that. The size of a cosine is
// taken to be 1, and that of a sine the lesser of 1 and its argument, since
// the direct sum rounds that argument.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_RUNTIME_SERIES_MAGNITUDES_H
#define UNMAT_LIB_RUNTIME_SERIES_MAGNITUDES_H

#include "Boxes.h"

#include <cmath>

namespace mlir::unmat::series {

/// What holds for all pairs of a box of rows and a box of columns.
struct Ranges {
  Ranges(const Problem &problem, const Boxes &rows, Box rowBox,
         const Boxes &columns, Box box);

  /// Of the argument without its offsets.
  double low = 0, high = 0;
  /// The absolute values of its terms add up to at least this.
  double leastSize = 0;
  /// The most by which the rows alone change it, and the columns alone.
  double rowSwing = 0, columnSwing = 0;
  /// Of the size of each gap.
  Coordinates near, far;
};

/// A number for each sum.
class Magnitudes {
public:
  /// All are zero.
  explicit Magnitudes(const Problem &problem) : count(problem.countSums()) {
    std::fill_n(factors.begin(), count, 0);
  }

  /// What the columns of `box` give to each row at most, and at least.
  static Magnitudes getMost(const Problem &problem, const Boxes &columns,
                            Box box, const Ranges &ranges);
  static Magnitudes getLeast(const Problem &problem, const Boxes &columns,
                             Box box, const Ranges &ranges);
  /// Like getMost, for the terms of the `expansion` of an exponential without
  /// its polynomial. It bounds the parts of a difference as well.
  static Magnitudes getMostOfSides(const Problem &problem, const Boxes &rows,
                                   Box rowBox, const Boxes &columns, Box box,
                                   Ranges ranges, const Expansion &expansion);
  /// What all columns give to each row of `rowBox` at least.
  static Magnitudes findLeast(const Problem &problem, const Boxes &rows,
                              Box rowBox, const Boxes &columns);

  void add(Magnitudes other);
  void lowerTo(Magnitudes other);
  /// The least quotient of any sum for which `other` is not zero.
  double divide(const Magnitudes &other) const;

private:
  void raiseExponent(double wanted);

  int count;
  /// Each number is its factor times the exponential of this.
  double exponent = -HUGE_VAL;
  std::array<double, kMaxSums> factors;
};

} // namespace mlir::unmat::series

#endif // UNMAT_LIB_RUNTIME_SERIES_MAGNITUDES_H
