//===- TileOps.h - The linalg ops that compute one tile -------------------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_TILEOPS_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_TILEOPS_H

#include "Tiles.h"

namespace mlir::unmat {

/// Builds the steps of `scope`, and leaves its loops to `emitSweep`.
void emitScope(Tiles &tiles, const Scope &scope,
               function_ref<void(const Sweep &)> emitSweep);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_TILEOPS_H
