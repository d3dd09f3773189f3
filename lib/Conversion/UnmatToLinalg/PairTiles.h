//===- PairTiles.h - Products of bf16, two terms at a time ----------------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_PAIRTILES_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_PAIRTILES_H

#include "Tiles.h"

namespace mlir::unmat {

/// For an `op` that writes a Buffer in pairs.
void emitPairs(Tiles &tiles, const TileOperation &op);
/// For an `op` whose sum has a paired axis.
void emitPairedSum(Tiles &tiles, const TileOperation &op);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_PAIRTILES_H
