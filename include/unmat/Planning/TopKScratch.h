//===- TopKScratch.h - What a top-k needs beside its slots ----------------===//

#ifndef UNMAT_PLANNING_TOPKSCRATCH_H
#define UNMAT_PLANNING_TOPKSCRATCH_H

#include "unmat/Planning/Nest.h"

namespace mlir::unmat {

/// The lowering creates each of `tensors` once, and the budget counts them.
struct TopKScratch {
  /// With lanes along the rows: whether any row takes a term, and what each row
  /// is moving down its slots.
  enum AcrossRows : uint8_t { kFlag, kTerms, kPositions };
  /// With lanes along the terms. TopKRows.cpp says what each is for.
  enum ByRow : uint8_t {
    kKeys,
    kWinners,
    kBlockWinners,
    kRunWinners,
    kColumns,
    kColumnRanks,
    kBound,
    kPool,
    kPoolKeys,
    kPoolRanks,
    kFilled,
    kSlotKeys,
    kSlotRanks,
    kTies,
    kMergedTerms,
    kMergedPositions,
  };

  /// The terms of a row that are tested for a winner at once, and then again.
  static constexpr int64_t kBlock = 128, kRun = 16;
  /// The winners from which the pool is merged into `slots` slots.
  static int64_t getBatch(int64_t slots) {
    return static_cast<int64_t>(
        llvm::alignTo(std::max<int64_t>(2 * slots, 64), kRun));
  }

  TopKScratch(const Nest &nest, const Node &topK);
  double getBytes() const;

  bool isByRow;
  /// The axes of `kTerms` and `kPositions`.
  SmallVector<int> layout;
  SmallVector<RankedTensorType> tensors;
};

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_TOPKSCRATCH_H
