//===- KeptScratch.h - Scratch that one task leaves for the next ----------===//
//
// The tasks of a product that share a tile of columns all pack the same
// operand. A thread mostly runs several of those in a row, so only the first
// need do it. A kernel can then have enough tasks for many cores, and pack
// seldom on few.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_CODEGEN_CPU_KEPTSCRATCH_H
#define UNMAT_LIB_CODEGEN_CPU_KEPTSCRATCH_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::unmat::codegen {

/// Finds the tiles of `kernel` that fill scratch alike for each value of its
/// last index, and moves them into a branch that is always taken.
void gatherKeptTiles(scf::ForallOp kernel);

/// Makes that branch, if `kernel` has one, depend on `isNewRow`: whether the
/// thread's last task differed in more than the last index.
void skipKeptTiles(scf::ForallOp kernel, function_ref<Value()> isNewRow);

} // namespace mlir::unmat::codegen

#endif // UNMAT_LIB_CODEGEN_CPU_KEPTSCRATCH_H
