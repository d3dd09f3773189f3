//===- Cost.h - What a kernel costs ---------------------------------------===//

#ifndef UNMAT_PLANNING_COST_H
#define UNMAT_PLANNING_COST_H

#include "unmat/Planning/Nest.h"

namespace mlir::unmat {

/// Costs are in cycles of a core that finishes one vector operation in each.
/// They rank plans; they do not predict times.
struct KernelCost {
  /// From start to end on a nominal machine with a few cores. Plans must not
  /// depend on the real thread count, or results would.
  double cycles = 0;
  /// Scalar operations in all, recomputation included.
  double arithmetic = 0;
  double tasks = 1;
  /// For each thread.
  double scratchBytes = 0;
  /// The partial results of a split, and what skipping needs to know of data.
  double partialBytes = 0;
};

/// What it costs to start a kernel and wait for it, on one core's clock.
constexpr double kLaunchCycles = 8000;

/// What a process is taken to hold beside the tensors of a call.
constexpr double kProcessBytes = 256 << 20;

/// Memory has a price. A way to compute something costs the memory that is in
/// use while it runs, times how long that is:
///
///   cycles * (kProcessBytes + bytes)
///
/// `bytes` has the arguments, the results and the intermediates. Beside small
/// arguments, a panel of 16 MiB therefore has to save 6% of the time, and a
/// stored value of 1 GiB has to make the plan five times faster.
inline double getPrice(double cycles, double bytes) {
  return cycles * (kProcessBytes + bytes);
}

/// Told of each place where a node is computed, and at how many points in all.
using NodeVisitor = function_ref<void(const Node &, double points)>;

KernelCost estimateCost(const Nest &nest, NodeVisitor visit = nullptr);

/// The cycles to move one byte of a tensor of `bytes` bytes to or from a core.
double getCyclesPerByte(double bytes, const Target &target);

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_COST_H
