//===- TileMarks.h - What a plan tells the GPU back end about a tile ------===//

#ifndef UNMAT_ANALYSIS_TILEMARKS_H
#define UNMAT_ANALYSIS_TILEMARKS_H

namespace mlir::unmat {

// Attributes of a `linalg` tile. None can be derived from the tile alone.

/// Its float sums may be recomputed elsewhere with other tiles, so each adds
/// its terms to the output one by one.
constexpr const char *kInOrderMark = "in_order";

/// It is a sum of products whose two factors may be rounded to this type: f16,
/// bf16 or tf32.
constexpr const char *kTensorCoresMark = "tensor_cores";

/// An `arith::AtomicRMWKind` on integers. The tile has two outputs: a slice of
/// a tensor that other tasks share, and a scalar that is never read. At each
/// point it yields a term and a distance in elements, and the term is merged
/// into the element that lies so far beyond the first output's.
constexpr const char *kAtomicMark = "atomic";

} // namespace mlir::unmat

#endif // UNMAT_ANALYSIS_TILEMARKS_H
