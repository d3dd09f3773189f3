//===- Rematerialize.h - Which values are recomputed ----------------------===//
//
// A *large* value is never saved for backward or passed between regions. Each
// region that reads it computes it again from its *sources*, the stored values
// that it comes from. A value is large if
//
// 1. it has grown from its sources, and is cheap to compute;
// 2. it is a product of few terms that does not fit in the cache;
// 3. it has grown, or it is a product that exceeds its sources or is reduced
//    away, and recomputing it lowers the price of time and memory; or
// 4. it is a pointwise function of a large value.
//
// In 3, with `S` the bytes of the sources and `B` those of the value,
//
//   getPrice(4/3, S) < getPrice(1, S + B),  that is,  B > (256 MiB + S) / 3
//
// and `B` counts twice for a value that has grown, whose gradient or next step
// is as big. For a product of `rows` x `inner` and `inner` x `columns` in f32:
//
//   rows    inner   columns   B        S        it is
//   4096    768     3072      48 MiB   21 MiB   stored
//   1024    768     50257     196 MiB  150 MiB  recomputed
//   4096    4096    128256    2 GiB    2 GiB    recomputed, if reduced away
//
// The logits of a scalar loss are not computed twice, because forward takes
// their gradients (see EarlyGradients.h). So 4/3 gives way to the host's lead
// in products, and `B` counts twice. They are large from about
//
//   B > (256 MiB + S) / 11,  if also  B > S / 4.
//
// In 16 bits, their gradients' copy in f32 counts against that.
//
// A product for which the host has matrix tiles is several times slower in a
// region. So it is large only where gigabytes are at stake, and no loop over
// slabs would save them.
//
// Views, and values that are made only from positions and constants, are also
// recomputed, since that costs nothing. So is the conversion to a wider type of
// what only streaming products read, since they convert as they load.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_PARTITION_REMATERIALIZE_H
#define UNMAT_PARTITION_REMATERIALIZE_H

#include "unmat/Partition/HostGraph.h"

namespace mlir::unmat {

/// What the caller imposes on `markRecomputed`.
struct StorageLimits {
  /// Values of more bytes than this are large, however little they have grown.
  double maxBytes = HUGE_VAL;
  /// So are the results of these.
  DenseSet<Operation *> large = {};
  /// The results of these are stored, however much they have grown.
  DenseSet<Operation *> stored = {};
  /// The most ops in a row that are recomputed.
  unsigned maxSteps = UINT_MAX;
  /// Whether forward may take the gradients of a scalar loss.
  bool allowsEarlyGradients = false;
  /// Cleared once no loop over slabs has been found.
  bool expectsLoops = true;
};

/// Sets the marks `recomputed` and `large`, and the requests `open`, `inspect`
/// and `compact`. If an op is to be opened, the other marks are provisional.
void markRecomputed(const HostGraph &graph, const StorageLimits &limits);

} // namespace mlir::unmat

#endif // UNMAT_PARTITION_REMATERIALIZE_H
