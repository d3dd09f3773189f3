//===- HostFusion.h - Whether the host should compile its part ------------===//
//
// An *eager* host runs each op alone, and saves each value that backward reads.
// A *fusing* host compiles its ops: it joins pointwise ops and reductions into
// single passes, and recomputes cheap values in backward. That takes many
// seconds, where a region takes a fraction of one. So it is asked for only if
// the eager host would be left with
//
// 1. several fusible ops whose calls and passes take a noticeable time, both in
//    itself and beside the regions that stream large values; or
// 2. many bytes of saved values that fusible ops give.
//
// The layers of a network meet 1, and often 2. A few ops that normalise the
// operands of a pairwise function meet neither.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_PARTITION_HOSTFUSION_H
#define UNMAT_LIB_PARTITION_HOSTFUSION_H

#include "unmat/Partition/Schedule.h"

namespace mlir::unmat {

/// Adds up what an eager host is left with, over the halves of a graph.
class HostLeftovers {
public:
  /// `saved` are the values that forward keeps for these steps.
  void add(const HostGraph &graph, const Steps &steps, ValueRange saved);

  bool areWorthFusing() const;

private:
  unsigned fusibleOps = 0;
  double fusibleCycles = 0, streamingCycles = 0, savedBytes = 0;
};

/// The ops that are large only because they read a broadcast, such as the
/// gradient of a mean and its product with an activation. A fusing host reads
/// the broadcast in place, so they are no reason for a region. An op that
/// combines two broadcasts into a larger value is not among them.
DenseSet<Operation *> findMereBroadcasts(const HostGraph &graph);

/// Whether a fusing host would do as well as `region`. It would if the region
/// has no product, and no value that is far larger than those it reads or
/// gives.
bool isMatchedByFusion(const HostGraph &graph, const Step &region);

} // namespace mlir::unmat

#endif // UNMAT_LIB_PARTITION_HOSTFUSION_H
