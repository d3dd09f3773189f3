//===- TileMarks.h - What a plan tells the back ends about a tile ---------===//

#ifndef UNMAT_ANALYSIS_TILEMARKS_H
#define UNMAT_ANALYSIS_TILEMARKS_H

namespace mlir::unmat {

// Attributes of a `linalg` tile. None can be derived from the tile alone, and a
// tool that ignores them still computes the right values.

/// Its float sums may be recomputed elsewhere with other tiles, so each adds
/// its terms to the output one by one.
constexpr const char *kInOrderMark = "in_order";

/// It is a sum of products whose two factors may be rounded to this type: f16,
/// bf16 or tf32. On a CPU, each factor is a pair of bf16 in an `i32`.
constexpr const char *kTensorCoresMark = "tensor_cores";

/// Tensor cores truncate their sums, so that the error grows with the length.
/// With this mark they take the terms in runs of kTensorCoreRun. Each run
/// starts from zero, and joins the sum by an ordinary addition.
constexpr const char *kInRunsMark = "in_runs";
constexpr int kTensorCoreRun = 64;

/// The `library_call` of a whole matrix product that is left to cuBLAS.
constexpr const char *kCublasCall = "cublasGemmEx";

/// The `library_call` of an op that fills an abi::Ordering. It reads the keys
/// and `newUnits`, and writes the order, the ranks and the spare words. Its
/// body gives the order as written.
constexpr const char *kOrderCall = "unmat_order";

/// The `library_call` of an op that fills an abi::Series. It reads the scales,
/// `rowCount`, `columnCount`, `squares`, `powers`, `flags` and `directCost`,
/// and writes the rows, the columns, the sums, the spare bytes and `isDone`.
/// Its body declines.
constexpr const char *kSeriesCall = "unmat_series";

/// The `library_call` of an op that adds its two scalars to the counts of all
/// terms and of those skipped, in abi::Context. Nothing reads its result.
constexpr const char *kTallyCall = "unmat_tally";

} // namespace mlir::unmat

#endif // UNMAT_ANALYSIS_TILEMARKS_H
