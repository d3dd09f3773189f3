//===- Tree.h - Bounds and sums above the leaves of a search --------------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_TREE_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_TREE_H

#include "SortedAxes.h"

namespace mlir::unmat {

/// A full binary tree above the sorted columns. Node 1 is the root, and node n
/// has the children 2n and 2n + 1. The leaves fill the last level from the
/// left, and a node with none below it holds nothing.
class Tree {
public:
  Tree(ImplicitLocOpBuilder &builder, SortedAxes &sorted, int columns,
       int64_t leafLength, Summaries &summaries);

  /// What `combiner` makes of the product of the `copies` below `node`, in a
  /// wide type. `getPosition` gives their other axes.
  Value read(ImplicitLocOpBuilder &body, Combiner combiner,
             ArrayRef<Access> copies, Value node,
             function_ref<Value(int)> getPosition);

  const int64_t leafLength;
  /// The leaves, the places in the last level, and the levels above that.
  OpFoldResult leaves, width, height;

private:
  Value emitLeaves(ImplicitLocOpBuilder &builder, Combiner combiner,
                   ArrayRef<Access> copies, AxisSet batch, AxisSet whole);
  Value emitLevels(ImplicitLocOpBuilder &builder, Combiner combiner,
                   Value bottom, AxisSet batch, AxisSet whole);

  SortedAxes &sorted;
  int columns;
  Summaries &summaries;
};

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_TREE_H
