//===- Policy.h - The thresholds that steer plans -------------------------===//
//
// The partitioner, the algebra and the planner read these. The facts of a
// machine are in Target.h and OpCosts.h, and the prices of a kernel's parts in
// Cost.cpp and GpuCost.cpp. A bound that only limits the time of a search
// stands beside that search.
//
// "Decides" names a program of tools/torch-cases/baseline.py whose plan changes
// if the threshold is doubled or halved. Time it after changing the threshold.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_ANALYSIS_POLICY_H
#define UNMAT_ANALYSIS_POLICY_H

#include <array>
#include <cstdint>

namespace mlir::unmat::policy {

//===--- Sizes, in elements -----------------------------------------------===//

/// The host's calls on smaller values cost no more than the call of a region.
constexpr double kTinyElements = 1 << 8;
/// Smaller values stay in a core's cache, so nothing is computed twice to avoid
/// them.
/// Decides indexed/written_in_place.
constexpr double kCachedElements = 1 << 16;
/// From here on, one pass over a value takes longer than a call or a launch.
/// Decides unseen/arcface_loss.
constexpr double kFusedElements = 1 << 18;
/// Larger values leave the shared cache too.
/// Decides field/gp_predictive_std.
constexpr double kUncachedElements = 1 << 20;
/// Up to this, the parallel form of a scan or a top-k may store a value.
constexpr double kStorableElements = 1 << 22;
/// From here on, the algebra does much more work to keep a value out of memory.
/// Decides unseen/volume_render.
constexpr double kHugeElements = 1 << 25;
/// The least row of a table that is copied so that look-ups fill vectors.
/// Decides indexed/sampled_pyramid.
constexpr int64_t kCopiedRow = 16;
/// With fewer rows in a strip, products spend their time loading their other
/// operands.
constexpr double kStripRows = 32;
/// A tile spans about this much of an axis, and computes once what does not
/// depend on that axis.
/// Decides field/bilinear_pair_scores.
constexpr double kTileReach = 512;

//===--- Sizes, in bytes --------------------------------------------------===//

/// A larger intermediate is streamed even at some cost. It is also the first
/// size of a panel that is tried.
/// Decides core/linear_cross_entropy_train.
constexpr double kLargeBytes = 16 << 20;
/// The largest value in one slab of a loop. A few such values stay in the
/// shared cache, and the host's calls take a small share of their time.
constexpr double kSlabBytes = 2 << 20;
/// The same on a GPU, where a slab has to outlast the launches of its kernels.
constexpr double kGpuSlabBytes = 128 << 20;
/// The largest table that is copied for its look-ups.
constexpr double kCopiedBytes = 64 << 20;

//===--- Ratios of sizes --------------------------------------------------===//

/// A value has *grown* if it is this many times what it is compared with: its
/// stored sources, its reductions, or the last panel that was tried.
/// Decides field/cosine_matrix.
constexpr double kGrowth = 4;
/// A value is *reduced away* if it is this many times what it ends in. Such a
/// ratio outweighs how well a kernel runs.
/// Decides unseen/full_sort_ndcg.
constexpr double kShrinkage = 8;
/// A value that is this many times smaller than the memory in use is not worth
/// a plan of its own.
constexpr double kMinorValue = 128;
/// The elements of a scatter for each of its terms, from which gathers beat a
/// dense product.
constexpr double kGatheredSparsity = 8;
/// The same, from which its pages take a quarter of the memory.
constexpr double kPagedSparsity = 64;
/// Under a budget, values of over `budget / n` bytes are recomputed. Each `n`
/// is tried in turn, until the stored values take at most half the budget. The
/// second `n` also serves ops that store many medium values.
constexpr std::array<double, 3> kStoredShares = {8, 64, 1024};
/// An MLIR host's region is compiled if it stores this many times less.
constexpr double kHostMemoryRatio = 2;

//===--- Terms in each element --------------------------------------------===//

/// A sum of so few is unrolled into registers, and recomputing it takes no
/// longer than reading it from memory.
/// Decides field/kron_matvec.
constexpr double kFewTerms = 16;
/// With more, the arithmetic of a row outweighs the passes over memory.
/// Decides field/cosine_matrix.
constexpr double kCheapTerms = 128;
/// A scatter streams if each element searches at most this many terms.
constexpr double kSearchedTerms = 8;
/// The same for a huge scatter that could be paged instead.
constexpr double kUnpagedTerms = 32;
/// The same for any huge scatter.
constexpr double kHugeSearchedTerms = 256;
/// A GPU's thread takes this many steps of a scan in the time of a launch.
constexpr double kGpuScanSteps = 512;
/// The shortest chunk of a scan.
constexpr double kScanChunk = 32;
/// A GPU's thread keeps this many slots of a top-k in registers.
constexpr double kFewSlots = 32;

//===--- Reads of each element --------------------------------------------===//

/// A contiguous tile that is read this often is packed.
/// Decides core/exp_matmul_train.
constexpr double kPackedReuse = 32;
/// A tile that a product would gather from this often gets a second layout.
/// Decides unseen/prototype_episode.
constexpr double kRelaidReuse = 16;
/// On a GPU, a tile that is read more often goes to shared memory.
/// Decides core/diag_scale_train.
constexpr double kSharedReuse = 8;
/// A table that is looked up this often is copied.
constexpr double kCopiedReuse = 8;
/// How often a huge value may be computed, to avoid storing it.
/// Decides unseen/volume_render.
constexpr double kHugeRepeats = 32;

//===--- Counts of ops ----------------------------------------------------===//

/// The most products in a row that a host's graph recomputes, and the most ops
/// between a region and a product that joins it. Without a limit, all the
/// activations of a deep network on a small input would count as large.
/// Decides unseen/linear_blend_skinning.
constexpr unsigned kMaxDepth = 2;
/// The most ops in a row that are recomputed where memory is not at stake.
constexpr unsigned kChainSteps = 32;
/// In a kernel of more ops, small values are stored.
/// Decides indexed/many_pieces.
constexpr unsigned kManyOps = 128;
/// The most scalar operations that a reduction unrolls to.
/// Decides indexed/pooled_product.
constexpr double kUnrolledWork = 128;
/// Dense pieces of a concatenation only save a copy, and each is a kernel.
constexpr unsigned kDensePieces = 8;

//===--- Ratios of time ---------------------------------------------------===//

/// A gain that errors in the cost model cannot explain.
/// Decides field/routed_experts.
constexpr double kClearGain = 1.5;
/// The gain that it takes to distribute over an addition, or to give up the
/// canonical order of integers for the written one.
constexpr double kDecisiveGain = 10;
/// Reordered floats are computed in a wider type, with half the lanes, or else
/// need a pass that finds their scales.
/// Decides field/cosine_matrix.
constexpr double kPrecisionCost = 2;
/// A product takes one pass in forward and two in backward, and recomputing it
/// adds a fourth.
/// Decides indexed/solve_in_the_middle.
constexpr double kRecomputedTime = 4.0 / 3;
/// The parts of a host's tuned op, compiled, against its own kernel.
constexpr double kUntunedTime = 3;
/// The host's matrix products against unmat's.
constexpr double kHostProductTime = 0.85;
/// The same on AMX. It is an estimate from published rates.
constexpr double kMatrixTileTime = 0.2;
/// A scan is stored if its readers take this many times as long.
constexpr double kMinorScan = 16;
/// A product becomes a panel if recomputing it is this share of all the work.
/// Decides unseen/arcface_loss.
constexpr double kSharedWork = 0.1;
/// A plan that recomputes more than this would look like a hang.
constexpr double kMaxSlowdown = 20;

//===--- Amounts of work --------------------------------------------------===//

/// In cycles: a plan this short looks like no hang, whatever its slowdown.
constexpr double kTolerableCycles = 1e9;
/// In cycles: what a plan for one call's sizes must save, about 0.2 ms.
constexpr double kCompiledCycles = 6e5;
/// In cycles: what a region may lose to the host, about 30 microseconds. A
/// short chain of products then gives the same bits wherever its parentheses
/// are.
constexpr double kNegligibleCycles = 1e5;
/// In multiply-adds: what takes about as long as the call of a function.
constexpr double kNegligibleWork = 1 << 21;
/// In operations for each byte: with less, reading a panel back is no faster
/// than recomputing it.
/// Decides unseen/arcface_loss.
constexpr double kPanelWorkPerByte = 8;
/// In bytes or operations: what a region of an MLIR host must save.
constexpr double kHostLeastSaving = 4096;

//===--- What is worth a host's compile time ------------------------------===//

/// In cycles: an eager host's call of one op, about 2 microseconds.
constexpr double kHostCallCycles = 6e3;
/// What an eager host's op reads and writes in a cycle.
constexpr double kHostBytesPerCycle = 4;
/// The scalar operations of a region in a cycle.
constexpr double kStreamedWorkPerCycle = 16;
/// Fewer ops than this leave a host little to fuse.
constexpr unsigned kFusibleOps = 4;
/// In cycles: what those ops must take, about 0.3 ms.
constexpr double kFusibleCycles = 1e6;
/// The same, as a share of the time that streaming large values takes.
constexpr double kFusibleShare = 0.1;
/// Recomputing so many saved bytes lowers the price of memory by a fifth.
constexpr double kFusibleSavedBytes = 64 << 20;

} // namespace mlir::unmat::policy

#endif // UNMAT_ANALYSIS_POLICY_H
