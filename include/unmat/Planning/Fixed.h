//===- Fixed.h - Axes that are held at one position -----------------------===//

#ifndef UNMAT_PLANNING_FIXED_H
#define UNMAT_PLANNING_FIXED_H

#include "unmat/Planning/Group.h"

namespace mlir::unmat {

/// Axes that are held at one position, counted from the start of their tile.
class Fixed {
public:
  Fixed with(int axis, OpFoldResult position) const;
  Fixed restrictTo(AxisSet axes) const;
  /// Null if `axis` is free.
  OpFoldResult lookUp(int axis) const;
  bool operator==(const Fixed &other) const = default;

private:
  SmallVector<std::pair<int, OpFoldResult>, 2> positions;
};

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_FIXED_H
