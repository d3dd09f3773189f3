//===- Masks.h - The test that lets a sweep skip a tile -------------------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_MASKS_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_MASKS_H

#include "Bounds.h"
#include "Tiles.h"

namespace mlir::unmat {

/// Builds a test of whether the current tile of `sweep` adds only identities to
/// all that the sweep accumulates. Returns null if no test can tell.
Value createIsMaskedOut(Tiles &tiles, const Sweep &sweep,
                        Magnitudes &magnitudes);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_MASKS_H
