//===- Legalize.h - The steps of --unmat-legalize-types -------------------===//

#ifndef UNMAT_LIB_TRANSFORMS_NORMALIZE_LEGALIZE_H
#define UNMAT_LIB_TRANSFORMS_NORMALIZE_LEGALIZE_H

#include "unmat/Dialect/CoreOps.h"
#include "unmat/Dialect/Scalars.h"

namespace mlir::unmat {

// In the order in which they run. Each may build what a later one expands.

/// Replaces a contraction of narrow floats or of complex numbers.
void legalizeContraction(ContractOp op);
LogicalResult legalizeComplexOps(Operation *root);
/// The results of an `arith.*_extended` op, and nothing for any other op.
SmallVector<Value> expandExtended(ImplicitLocOpBuilder &builder, Operation *op);

/// Calls `expand` before each op under `root`. If it returns any values, they
/// replace the op's results.
void expandOps(
    Operation *root,
    function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, Operation *)>
        expand);

} // namespace mlir::unmat

#endif // UNMAT_LIB_TRANSFORMS_NORMALIZE_LEGALIZE_H
