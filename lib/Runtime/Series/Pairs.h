//===- Pairs.h - What to do with each pair of boxes -----------------------===//
//
// A sum's *magnitude* is what it would be with every weight positive. The error
// of the direct sum is bounded by a multiple of that, and so is each of these:
//
//   truncation   Each term of an expansion is off by a relative tolerance.
//   neglect      A box may be left out, or get a lower degree, at an error of
//   up
//                to its share of the columns times a small part of the
//                magnitude that is already known to have been reached.
//   rounding     The terms of a series add up to exp(radius) where their sum
//   may
//                be exp(-radius). So the radius has a limit, as have the parts
//                of the exponent.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_RUNTIME_SERIES_PAIRS_H
#define UNMAT_LIB_RUNTIME_SERIES_PAIRS_H

#include "Boxes.h"

#include <functional>

namespace mlir::unmat::series {

struct Limits {
  static Limits of(int64_t flags);

  double truncation, neglect, radius;
  /// Of how far the columns' own exponent varies within a box.
  double swing;
};

/// Walks the tree of the columns for one box of rows, the largest terms first.
class PairWalk {
public:
  /// Takes a box of columns, and its expansion or else null.
  using Visit = std::function<void(Box, const Expansion *)>;

  /// No expansion has a radius over `radius`, or more than `moments` moments.
  PairWalk(const Problem &problem, const Boxes &rows, const Boxes &columns,
           Box rowBox, Limits limits, double radius, int64_t moments);

  void run(const Visit &visit) { walk(columns.getRoot(), visit); }
  /// The expansion for `box` within a relative `tolerance`, if there is one.
  std::optional<Expansion> expand(Box box, double tolerance) const;
  /// The cost of `box`, by `expansion` or else directly, in the units of
  /// abi::Series::directCost.
  double getCost(Box box, const Expansion *expansion) const;

private:
  /// Of the form, over all pairs.
  std::pair<double, double> findRange(Box box) const;
  double findAllowance(Box box, double high) const;
  void walk(Box box, const Visit &visit);

  const Problem &problem;
  const Boxes &rows, &columns;
  Box rowBox;
  Limits limits;
  int64_t mostMoments;
  /// For each weight, the logarithm of a magnitude that every row has reached.
  std::array<double, abi::Series::kMaxWeights> reached;
};

} // namespace mlir::unmat::series

#endif // UNMAT_LIB_RUNTIME_SERIES_PAIRS_H
