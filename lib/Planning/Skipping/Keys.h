//===- Keys.h - What to sort the two axes of a search by ------------------===//

#ifndef UNMAT_LIB_PLANNING_SKIPPING_KEYS_H
#define UNMAT_LIB_PLANNING_SKIPPING_KEYS_H

#include "unmat/Planning/Search.h"

namespace mlir::unmat {

struct Keys {
  /// Those of the two axes, in the order that they were given.
  std::array<SmallVector<Search::Key, 4>, 2> ofSide;
  /// Whether they are subtracted or compared, which gives tight bounds.
  bool areCoordinates = false;
  Skip reasons = Skip::None;
  /// The operations that judge one element against one node of the tree.
  double work = 0;
};

/// The operands of the two axes that meet in the conditions under which
/// `reductions` skip a block of `columns`. Nothing if one of them never does.
std::optional<Keys> findKeys(const Group &group,
                             ArrayRef<const Node *> reductions, int rows,
                             int columns);

} // namespace mlir::unmat

#endif // UNMAT_LIB_PLANNING_SKIPPING_KEYS_H
