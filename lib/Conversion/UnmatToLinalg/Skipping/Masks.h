//===- Masks.h - The test that lets a sweep skip a tile -------------------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_MASKS_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_MASKS_H

#include "../Tiles.h"
#include "Summaries.h"

namespace mlir::unmat {

/// A condition under which the current tile of `sweep` changes nothing that the
/// sweep carries, or null if there is none.
Value createIsMaskedOut(Tiles &tiles, const Sweep &sweep, Summaries &summaries);

/// The terms of the first reduction of `sweep` within the current ranges.
Value countTerms(Tiles &tiles, const Sweep &sweep);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_MASKS_H
