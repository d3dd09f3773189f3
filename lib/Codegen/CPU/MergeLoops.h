//===- MergeLoops.h - Adjacent loops of a tile that act as one ------------===//

#ifndef UNMAT_LIB_CODEGEN_CPU_MERGELOOPS_H
#define UNMAT_LIB_CODEGEN_CPU_MERGELOOPS_H

#include "../Common/TileGraph.h"

namespace mlir::unmat::codegen {

/// Where every access steps over two adjacent loops as over one, gives the
/// inner loop all the steps and the outer loop one. A register tile can then
/// take 6 of 32 x 4 rows. The lane loop and the order of steps stay.
void mergeLoops(Emitter &b, TileGraph &graph);

} // namespace mlir::unmat::codegen

#endif // UNMAT_LIB_CODEGEN_CPU_MERGELOOPS_H
