//===- Cut.h - The halves of a joint graph --------------------------------===//

#ifndef UNMAT_LIB_PARTITION_CUT_H
#define UNMAT_LIB_PARTITION_CUT_H

#include "unmat/Partition/HostGraph.h"

namespace mlir::unmat {

/// Forward or backward, or all of a graph that has no backward, as a graph of
/// its own.
struct Half {
  /// Gives each op the marks that its original has now.
  void copyMarks() const;

  OwningOpRef<GraphOp> graph;
  /// The op that each op stands for. For a saved value, that is its producer.
  DenseMap<Operation *, Operation *> originals;
  /// The intermediates of the joint graph that stay in memory throughout it.
  SmallVector<Value> saved;
};

/// Sets the mark `saved`, and returns the halves of `graph`. Backward repeats
/// the recomputed ops, the views and the user's checkpoints, from the values
/// that forward saves: inputs, small results, and those of opaque ops.
SmallVector<Half, 2> cut(const HostGraph &graph);

} // namespace mlir::unmat

#endif // UNMAT_LIB_PARTITION_CUT_H
