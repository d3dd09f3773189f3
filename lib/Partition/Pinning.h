//===- Pinning.h - The same bits in every step ----------------------------===//
//
// The compiler pins what a decision in the same region depends on (see Pins.h).
// It cannot see the decisions of other regions, of backward or of the host. So
// the same search runs here on the whole graph, and tells each region two
// things: which of its results are pinned, and which of its values another step
// repeats. The host never repeats such a value, since its bits would differ.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_PARTITION_PINNING_H
#define UNMAT_LIB_PARTITION_PINNING_H

#include "unmat/Partition/Schedule.h"

namespace mlir::unmat {

/// Sets the mark `pinned`. The recomputed ops must be marked.
void markPinned(const HostGraph &graph);

/// Counts the steps that compute each op.
class Repetitions {
public:
  /// `getOriginal` gives the op that counts for an op of `steps`.
  void add(const Steps &steps,
           function_ref<Operation *(Operation *)> getOriginal);

  /// Sets `repeated` and `compiled` on the ops of `graph`. Returns whether the
  /// steps have to change.
  bool mark(const HostGraph &graph) const;

private:
  DenseMap<Operation *, unsigned> regions;
  DenseSet<Operation *> onHost;
};

} // namespace mlir::unmat

#endif // UNMAT_LIB_PARTITION_PINNING_H
