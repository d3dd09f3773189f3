//===- Prefetch.h - Reads that the processor would not foresee ------------===//

#ifndef UNMAT_LIB_CODEGEN_CPU_PREFETCH_H
#define UNMAT_LIB_CODEGEN_CPU_PREFETCH_H

#include "RegisterTile.h"

namespace mlir::unmat::codegen {

/// Processors follow a run of addresses, but not the jump to the next row of a
/// large tensor. A tile reads short runs, so it asks for later rows itself.
struct Prefetch {
  unsigned read;
  /// The loop that jumps, and how many of its indices ahead to look.
  unsigned loop;
  int64_t distance;
  /// The innermost loop's steps that one line lasts. If more than one, that
  /// loop runs in chunks and asks once in each.
  int64_t period;
};

SmallVector<Prefetch> planPrefetches(const TileGraph &graph,
                                     const RegisterTile &tile);

/// Whether to ask for `output`, which is far from the core, at the start of the
/// loops that reduce into it.
bool prefetchesOutput(const TileGraph &graph, const RegisterTile &tile,
                      const Output &output);

} // namespace mlir::unmat::codegen

#endif // UNMAT_LIB_CODEGEN_CPU_PREFETCH_H
