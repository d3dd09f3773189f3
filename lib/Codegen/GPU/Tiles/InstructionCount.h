//===- InstructionCount.h - A thread's instructions for a tile ------------===//

#ifndef UNMAT_LIB_CODEGEN_GPU_TILES_INSTRUCTIONCOUNT_H
#define UNMAT_LIB_CODEGEN_GPU_TILES_INSTRUCTIONCOUNT_H

#include "Kernel.h"

namespace mlir::unmat::simt {

/// The most unrolled instructions that one tile may have to become.
constexpr double kMaxInstructions = 4096;

/// For each loop of a tile, how many of its indices a thread takes.
using Counts = SmallVector<int64_t>;

Counts countOwn(const Tile &tile, ArrayRef<ThreadLayout> layouts);
/// The product of `counts` over `loops`.
double countPoints(ArrayRef<int64_t> counts, LoopSet loops);

/// A tile's arithmetic, by the loops that it depends on.
class InstructionCount {
public:
  explicit InstructionCount(const Tile &tile);

  /// Each value is computed once for the indices that it depends on.
  double evaluate(ArrayRef<int64_t> counts) const;

private:
  SmallVector<std::pair<LoopSet, double>> parts;
};

/// The loops that must be unrolled whole, since they index registers.
LoopSet getRegisterLoops(const Tile &tile);

/// Whether `use` is read for the second factor of a tensor core's product,
/// whose lanes lie differently from those of the result.
bool isRightFactor(const Tile &tile, const Use &use);

} // namespace mlir::unmat::simt

#endif // UNMAT_LIB_CODEGEN_GPU_TILES_INSTRUCTIONCOUNT_H
