//===- ScatterTiles.h - The terms of a tile go to their destinations ------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_SCATTERTILES_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_SCATTERTILES_H

#include "Tiles.h"

namespace mlir::unmat {

void emitScatter(Tiles &tiles, const TileOperation &op);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_SCATTERTILES_H
