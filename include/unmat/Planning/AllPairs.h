//===- AllPairs.h - Reductions over all pairs of two long axes ------------===//

#ifndef UNMAT_PLANNING_ALLPAIRS_H
#define UNMAT_PLANNING_ALLPAIRS_H

#include "unmat/Planning/Group.h"

#include <array>

namespace mlir::unmat {

/// A group of which each root reduces one of two axes, and keeps the other.
struct AllPairs {
  /// The roots that keep `rows`, by their positions.
  struct Direction {
    int rows, columns;
    SmallVector<unsigned> roots = {};
  };

  /// Nothing unless only the roots reduce those axes, nothing reads them, and
  /// no operand has both.
  static std::optional<AllPairs> find(const Group &group);

  /// Adds to `batch` the other axes that are dynamic or longer than `longest`.
  /// Fails unless all of `batch` is dividable.
  LogicalResult completeBatch(const Group &group, int64_t longest,
                              AxisSet &batch) const;

  std::array<int, 2> axes;
  AxisSet both;
  SmallVector<Direction, 2> directions = {};
  /// The other axes that every root keeps, and nothing reduces.
  AxisSet dividable = {};
};

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_ALLPAIRS_H
