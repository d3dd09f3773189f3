//===- ScatterTiles.h - The terms of a tile go to their destinations ------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_SCATTERTILES_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_SCATTERTILES_H

#include "Tiles.h"

namespace mlir::unmat {

void emitScatter(Tiles &tiles, const TileOperation &op);

/// The root of a nest that is atomic, filled with its identity. It is a memref,
/// since no two tasks may update one element of a tensor.
Value createAtomicRoot(ImplicitLocOpBuilder &builder, const Nest &nest);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_SCATTERTILES_H
