//===- Policy.h - The thresholds of the partitioner -----------------------===//
//
// They pick the candidates, which the planner's costs then judge. After a
// change, run tools/torch-cases/planned.py on each file of cases, and `./dev
// bench`.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_PARTITION_POLICY_H
#define UNMAT_LIB_PARTITION_POLICY_H

#include <array>

namespace mlir::unmat::policy {

// Sizes, in elements.

/// The host's calls on smaller values cost no more than the call of a region.
constexpr double kTinyElements = 1 << 8;
/// Smaller values stay in a core's cache, where the host handles them well.
constexpr double kCachedElements = 1 << 16;
/// From here on, a pass over a value that is only reduced takes longer than the
/// call of a region.
constexpr double kFusedElements = 1 << 18;
/// Larger values leave the shared cache too.
constexpr double kUncachedElements = 1 << 20;

// Ratios of elements.

/// A value has *grown* if it is this many times its stored sources.
constexpr double kGrowth = 4;
/// A value is *reduced away* if it is this many times what it ends in.
constexpr double kShrinkage = 8;

// Terms in each element of a product or a reduction.

/// With so few, recomputing takes no longer than reading from memory.
constexpr double kFewTerms = 16;
/// With more, recomputing takes longer than the host's passes over the value.
constexpr double kCheapTerms = 128;

// Steps in the graph.

/// The most products in a row that are recomputed. Without a limit, the
/// activations of a deep network on a small input would all count as large.
constexpr unsigned kMaxDepth = 2;
/// The most ops between a region and a product that it may reorder with.
constexpr unsigned kNeighbourSteps = 2;
/// The most ops in a chain that starts at a small value.
constexpr size_t kChainSteps = 32;

// Ratios of time.

/// A product takes one pass in forward and two in backward, and recomputing it
/// adds a fourth.
constexpr double kRecomputedTime = 4.0 / 3;
/// The parts of a tuned op, compiled, against the host's kernel.
constexpr double kUntunedTime = 3;

// Shares of memory.

/// Under a budget, values of over `budget / n` bytes are recomputed. Each `n`
/// is tried in turn, until the stored values take at most half the budget. The
/// second `n` also serves ops that store many medium values.
constexpr std::array<double, 3> kStoredShares = {8, 64, 1024};

// The host, in cycles of the planner's nominal machine.

/// A region may lose this much to the host, about 30 microseconds. A short
/// chain of products then gives the same bits wherever its parentheses are.
constexpr double kNegligibleCycles = 1e5;
/// The time of the host's matrix products, as a share of unmat's.
constexpr double kHostProductTime = 0.85;

} // namespace mlir::unmat::policy

#endif // UNMAT_LIB_PARTITION_POLICY_H
