//===- Pressure.h - Many medium values at once ----------------------------===//

#ifndef UNMAT_LIB_PARTITION_PRESSURE_H
#define UNMAT_LIB_PARTITION_PRESSURE_H

#include "Cut.h"
#include "unmat/Partition/HeldValues.h"

namespace mlir::unmat {

/// Finds the ops to recompute where a graph stores too much at once, although
/// no stored value is large. A loop over 64 shifts of an image is an example.
///
/// A *cluster* is a connected set of ops that unmat can compile, between opaque
/// ops and the products that have nothing to do with a large value. So a layer
/// of a network is never in a cluster with the next, and what happens to a
/// cluster does not depend on the rest of the graph. One that has a large value
/// may store
///
///   kProcessBytes / 2 + 2 * (bytes of its inputs and outputs).
///
/// If it stores more, its cheap values of over 1/64 of that are recomputed.
class Pressure {
public:
  explicit Pressure(const HostGraph &graph);

  /// Notes what one half of the graph stores.
  void add(const Half &half, const HeldValues &held);
  DenseSet<Operation *> findOpsToRecompute() const;

private:
  struct Cluster {
    SmallVector<Operation *> ops;
    double allowedBytes = 0;
    bool storesTooMuch = false;
  };

  size_t findAvoider(Operation *op) const;

  const HostGraph &graph;
  std::vector<Cluster> clusters;
  DenseMap<Operation *, size_t> clusterOf;
};

} // namespace mlir::unmat

#endif // UNMAT_LIB_PARTITION_PRESSURE_H
