//===- Kernel.h - One nest as loops around linalg tiles -------------------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_KERNEL_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_KERNEL_H

#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"
#include "mlir/IR/Builders.h"
#include "unmat/Planning/Nest.h"

namespace mlir::unmat {

// The tensors here are *factored*: they have a dimension for each factor of
// their root.

/// The sizes of the factored tensor that `store` writes: along strips, one
/// strip's if `isLocal`.
SmallVector<OpFoldResult> getFactoredSizes(Builder &builder, const Group &group,
                                           const Node &store, bool isLocal);

/// A new tensor for the root that `store` writes, filled if it has to be.
Value createRoot(ImplicitLocOpBuilder &builder, const Nest &nest,
                 const Node &store);

/// For each dimension of `map`, those of the factored tensor that make it up.
SmallVector<ReassociationIndices> getFactorGroups(const FactorMap &map);

/// Gives `factored` the type of the root that `store` writes.
Value joinFactors(ImplicitLocOpBuilder &builder, const Node &store,
                  Value factored);

/// Builds the kernel of `nest`, and any that merge its partial results. Returns
/// the value of each root, written into `destinations` unless that is empty.
SmallVector<Value> emitKernel(ImplicitLocOpBuilder &builder, const Nest &nest,
                              ArrayRef<Value> destinations = {});

/// Builds the kernel of the last of `ops`, which are no part of the plan, in at
/// most the scratch of `nest`, and `partialBytes` for a split. Replaces `ops`,
/// and returns the first result, written into `destination` unless that is
/// empty.
Value emitAuxiliary(ImplicitLocOpBuilder &builder, const Nest &nest,
                    ArrayRef<CoreOp> ops, ArrayRef<Value> destination = {},
                    double partialBytes = 0);

/// Erases the scalar ops that were built in vain. Tensors stay as they are:
/// merging equal `tensor.empty` ops would make bufferization copy.
void eraseDeadScalars(Operation *root);

/// Merges what the `chunks` of a split wrote for `root`. `partials` has a
/// tensor for each of the nest's stores, with a first dimension for the chunk.
Value emitPartialMerge(ImplicitLocOpBuilder &builder, const Nest &nest,
                       const Group::Root &root, ValueRange partials,
                       OpFoldResult chunks, ArrayRef<Value> destination);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_KERNEL_H
