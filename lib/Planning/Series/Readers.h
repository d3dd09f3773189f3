//===- Readers.h - Who else reads the terms of a series -------------------===//

#ifndef UNMAT_LIB_PLANNING_SERIES_READERS_H
#define UNMAT_LIB_PLANNING_SERIES_READERS_H

#include "unmat/Dialect/CoreOps.h"

namespace mlir::unmat {

/// Whether the results of the entire functions in `map` are only scaled and
/// summed. Any other reader may rely on a sum of the terms as they are rounded.
/// In sqrt(1 - e / sum(e)), for example, no term may exceed its sum.
bool hasOnlySummedFunctions(MapOp map);

} // namespace mlir::unmat

#endif // UNMAT_LIB_PLANNING_SERIES_READERS_H
