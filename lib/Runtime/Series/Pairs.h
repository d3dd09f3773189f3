//===- Pairs.h - What to do with each pair of boxes -----------------------===//
//
// Each of the three errors of a series is a few epsilons of a sum's magnitude:
//
// - Truncation. Each term of an expansion is off by a relative tolerance.
// - Neglect. Far boxes are left out, or get a lower degree. Each may take its
//   share, by its number of columns, of an error that all rows can bear.
// - Rounding. The monomials of a term may add up to exp(2 * radius) times that
//   term, so the radius has a limit. A difference or a sine may be smaller
//   still, so its rounding is charged against the magnitude.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_RUNTIME_SERIES_PAIRS_H
#define UNMAT_LIB_RUNTIME_SERIES_PAIRS_H

#include "Magnitudes.h"

#include <functional>

namespace mlir::unmat::series {

struct Limits {
  static Limits of(const Problem &problem);

  double epsilon, radius;
  /// Of how far the columns' own argument varies within a box.
  double swing;
};

/// Walks the tree of the columns for one box of rows.
class PairWalk {
public:
  /// What to do with a box of columns.
  struct Choice {
    enum Kind : uint8_t { kSkip, kExpand, kSumDirectly, kSplit };

    Kind kind;
    Box box;
    Expansion expansion = {};
    /// In the units of abi::Series::directCost.
    double cost = 0;
    /// The share of the magnitudes that its rounding may take.
    double rounding = 0;
  };
  /// Takes each box that is expanded or summed directly.
  using Visit = std::function<void(const Choice &)>;

  /// No expansion has more than `moments` moments and coefficients.
  PairWalk(const Problem &problem, const Boxes &rows, const Boxes &columns,
           Box rowBox, int64_t moments);

  /// The columns must have been weighed.
  void run(const Visit &visit);
  /// One choice for all columns. They must have been weighed only if the
  /// problem `cancels`.
  Choice chooseForAll();

private:
  /// Sets the sides of the expansion for `box`, and returns its radius. That is
  /// infinite if the expansion would be inaccurate at any degree.
  double placeSides(Box box, const Ranges &ranges, Expansion &expansion) const;
  /// The expansion with those sides within a relative `tolerance`, if there is
  /// one and it is cheaper than the direct sum.
  Choice fit(Box box, Expansion expansion, double radius,
             double tolerance) const;
  Choice leaveUnexpanded(Box box) const;
  Choice choose(Box box) const;
  double getCost(Box box, const Approximation *approximation) const;
  /// The relative error that the terms of `box` may have. `most` bounds what
  /// they add to each sum.
  double findAllowance(Box box, const Magnitudes &most) const;
  void walk(const Choice &choice, const Visit &visit);

  const Problem &problem;
  const Boxes &rows, &columns;
  Box rowBox;
  Limits limits;
  int64_t mostMoments;
  /// The magnitudes that every row has at least, and the share of them that
  /// rounding may still take.
  Magnitudes least;
  double roundingLeft;
};

} // namespace mlir::unmat::series

#endif // UNMAT_LIB_RUNTIME_SERIES_PAIRS_H
