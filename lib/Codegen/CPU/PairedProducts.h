//===- PairedProducts.h - Two products of bf16 in one instruction ---------===//

#ifndef UNMAT_LIB_CODEGEN_CPU_PAIREDPRODUCTS_H
#define UNMAT_LIB_CODEGEN_CPU_PAIREDPRODUCTS_H

#include "../Common/TileGraph.h"
#include "unmat/Analysis/Target.h"

namespace mlir::unmat::codegen {

/// A tile with kTensorCoresMark may take its two inputs apart into halves, and
/// add their products in turn. If `target` can do that at once, this replaces
/// the body by one FMA with that mark, whose factors are the pairs as `f32`.
void fusePairedProducts(linalg::LinalgOp tile, const Target &target);

/// Whether `op` is such an FMA.
bool multipliesPairs(Operation *op);
/// The instruction for it, on scalars or vectors. It takes denormals for zero.
Value emitPairedProducts(Emitter &b, ArrayRef<Value> operands);

} // namespace mlir::unmat::codegen

#endif // UNMAT_LIB_CODEGEN_CPU_PAIREDPRODUCTS_H
