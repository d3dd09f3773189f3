//===- Schedule.h - Regions, and their order ------------------------------===//
//
// A *region* is a connected set of ops that is compiled as one function. It is
// a subgraph, and has nothing to do with mlir::Region.
//
// One walk follows the graph's order. A region stays open, and grows, until
// something needs its results, so no path leaves it and comes back. A pure op
// of the host waits for an open region instead of closing it. Ops with effects
// keep their order, and earlier checks run before them. With `sort` opaque and
// `s` large:
//
//   s = a @ b         recomputed by both regions
//   m = max(s)        region 1: s, m
//   t = sort(m)       waits, until r needs it
//   r = sum(s * t)    region 2: s, r
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_PARTITION_SCHEDULE_H
#define UNMAT_PARTITION_SCHEDULE_H

#include "unmat/Partition/HostGraph.h"

namespace mlir::unmat {

/// The ops to compile.
struct Selection {
  /// Those that are computed once, in one region. Recomputed ops are not among
  /// them, since each goes wherever its readers go.
  DenseSet<Operation *> taken;
  /// A region is a candidate if it keeps one of these out of memory.
  DenseSet<Operation *> intermediates;
};

/// One op that the host runs, or one region.
struct Step {
  /// In the graph's order.
  SmallVector<Operation *, 1> ops;
  /// For a region these are its inputs and outputs, in the graph's order. No
  /// output is a view: the host makes those, so that they alias their bases.
  SmallVector<Value> reads, writes;
  bool isRegion = false;
};

using Steps = std::vector<Step>;

/// Every step of `graph`, whose recomputed ops are marked, from its inputs to
/// its terminator. The host runs the regions that `isWorthCompiling` refuses.
Steps schedule(const HostGraph &graph, const Selection &selection,
               function_ref<bool(const Step &)> isWorthCompiling);

} // namespace mlir::unmat

#endif // UNMAT_PARTITION_SCHEDULE_H
