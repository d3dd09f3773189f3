//===- StackCopy.h - Broadcast operands that go to the stack --------------===//

#ifndef UNMAT_LIB_CODEGEN_CPU_STACKCOPY_H
#define UNMAT_LIB_CODEGEN_CPU_STACKCOPY_H

#include "RegisterTile.h"

namespace mlir::unmat::codegen {

/// A product that reads a few adjacent scalars from each row of a large matrix
/// uses few of the cache's sets, and would miss them all again for each step of
/// the lanes. So it copies those scalars once, just outside the lane loop.
struct StackCopy {
  unsigned read;
  /// The unrolled loop along which the scalars are adjacent.
  unsigned loop;
  /// Elements in each row of the copy, and the size of all rows.
  int64_t width, bytes;
};

std::optional<StackCopy> planStackCopy(const TileGraph &graph,
                                       const RegisterTile &tile);

} // namespace mlir::unmat::codegen

#endif // UNMAT_LIB_CODEGEN_CPU_STACKCOPY_H
