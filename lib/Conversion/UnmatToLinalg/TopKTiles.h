//===- TopKTiles.h - The best terms of a tile join those kept -------------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_TOPKTILES_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_TOPKTILES_H

#include "Tiles.h"
#include "unmat/Planning/TopKScratch.h"

namespace mlir::unmat {

/// With lanes along the reduced axis, each row is searched on its own.
/// Otherwise all rows of the tile take one term at a time, in step.
void emitTopK(Tiles &tiles, const TileOperation &op);

/// The same where the lanes run along the terms.
void emitRowSearches(Tiles &tiles, const TileOperation &op,
                     const TopKScratch &scratch);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_TOPKTILES_H
