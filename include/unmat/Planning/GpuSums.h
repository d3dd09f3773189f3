//===- GpuSums.h - What a plan decides about a GPU's sums -----------------===//

#ifndef UNMAT_PLANNING_GPUSUMS_H
#define UNMAT_PLANNING_GPUSUMS_H

#include "unmat/Planning/Nest.h"

namespace mlir::unmat {

/// The 16-bit float that `node` only widens, or null.
Type getWidenedType(const Node &node);

/// The type in which tensor cores take the factors of `node`, or null if it is
/// not for them. It depends on no tile size, so that a recomputed product has
/// the same bits.
Type getTensorCoreType(const Nest &nest, const Node &node);

/// On a CPU, AVX512-BF16 stands for them, and takes two terms at once. This is
/// the axis along which it pairs them, or kNoAxis.
int getPairedAxis(const Nest &nest, const Node &node);

/// Whether tensor cores take `node` in runs, as kInRunsMark describes.
bool isSummedInRuns(const Nest &nest, const Node &node);

/// The least tile along `axis` that gives a GPU's sums the same bits as any
/// larger power of two does.
int64_t getLeastOrderedTile(const Group &group, const Target &target, int axis);

/// The sums and products of `nest` whose bits must not depend on how threads
/// share them, since they are computed in more than one place.
SmallPtrSet<const Node *, 4> findRecomputedSums(const Nest &nest);

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_GPUSUMS_H
