//===- TensorCores.h - One step of a product as mma.sync ------------------===//

#ifndef UNMAT_LIB_CODEGEN_GPU_TILES_TENSORCORES_H
#define UNMAT_LIB_CODEGEN_GPU_TILES_TENSORCORES_H

#include "Step.h"

namespace mlir::unmat::simt {

/// Adds the products of `step` to the sums that `getSum` finds. If they are in
/// runs, the step starts where one does.
void emitProducts(Thread &thread, const Tile &tile, Step &step,
                  function_ref<Value &(const Point &)> getSum);

} // namespace mlir::unmat::simt

#endif // UNMAT_LIB_CODEGEN_GPU_TILES_TENSORCORES_H
