//===- Slabs.h - Scratch that is laid out for products --------------------===//

#ifndef UNMAT_LIB_CODEGEN_CPU_SLABS_H
#define UNMAT_LIB_CODEGEN_CPU_SLABS_H

#include "../Common/TileGraph.h"
#include "unmat/Analysis/Target.h"

namespace mlir::unmat::codegen {

/// A register tile that reduces the rows of a buffer walks down a few of its
/// columns. It would use few of the cache's sets, and a new page every few
/// steps. So such scratch is cut into *slabs* of one cache line's columns,
/// which lie one after another, and the walk is contiguous:
///
///   position(row, column) = (column / width * rows + row) * width
///                           + column % width
class Slabs {
public:
  /// Chooses among the buffers below `root`, before any tile is lowered.
  Slabs(Operation *root, const Target &target);

  /// Redirects the accesses of `graph` to those buffers.
  void apply(Emitter &b, TileGraph &graph) const;

private:
  void apply(Emitter &b, Access &access) const;

  /// The columns in each slab of a buffer.
  DenseMap<Value, int64_t> widths;
};

} // namespace mlir::unmat::codegen

#endif // UNMAT_LIB_CODEGEN_CPU_SLABS_H
