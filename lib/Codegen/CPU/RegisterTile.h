//===- RegisterTile.h - How much of each loop one step covers -------------===//

#ifndef UNMAT_LIB_CODEGEN_CPU_REGISTERTILE_H
#define UNMAT_LIB_CODEGEN_CPU_REGISTERTILE_H

#include "Fission.h"
#include "unmat/Analysis/Target.h"

namespace mlir::unmat::codegen {

struct RegisterTile {
  /// The indices that one copy of the body covers along `loop`.
  int64_t getStep(unsigned loop) const {
    return only(loop) == laneLoop ? lanes : 1;
  }

  /// The number of loops in `nest`, from the outermost, that must be open to
  /// compute something that depends on `loops`.
  unsigned getDepth(LoopSet loops) const;

  /// The copies of something that depends on `loops`, in a full step.
  int64_t countCopies(LoopSet loops) const;

  /// Holds the last loop, or none when the code is scalar.
  LoopSet laneLoop = 0;
  int64_t lanes = 1;
  /// Copies of the body along each loop.
  SmallVector<int64_t> unroll;
  /// The order in which those copies run: reduced loops innermost.
  SmallVector<unsigned> order;
  /// The same, but with the loops that one step covers whole first, since they
  /// leave no loop in the code.
  SmallVector<unsigned> nest;
  Fission fission;
};

/// Picks the tile of least estimated time that fits the registers.
RegisterTile chooseRegisterTile(const TileGraph &graph, const Target &target);

/// The loop along which `access` is contiguous, if it is far from that along
/// the lanes and can be moved in transposed blocks.
std::optional<unsigned> findTransposedLoop(const Access &access,
                                           LoopSet laneLoop);

} // namespace mlir::unmat::codegen

#endif // UNMAT_LIB_CODEGEN_CPU_REGISTERTILE_H
