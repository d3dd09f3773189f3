//===- Rules.h - The rewrites that make work for many threads -------------===//
//
// Passes.td says what each does, and when. They run once types are legal, so
// they meet no narrow or complex contraction.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_TRANSFORMS_ALGEBRA_PARALLEL_RULES_H
#define UNMAT_LIB_TRANSFORMS_ALGEBRA_PARALLEL_RULES_H

#include "../Graph.h"
#include "unmat/Analysis/Target.h"

namespace mlir::unmat::algebra {

/// The independent rows that keep `target` busy.
inline double getWantedRows(const Target &target) {
  return static_cast<double>(target.isGpu() ? 512 * target.cores
                                            : 16 * target.wantedTasks);
}

void divideScans(Graph &graph, const Target &target);
/// If `isForced`, only those whose slots would not fit on the chip.
void rankTopK(Graph &graph, const Target &target, bool isForced);
void makeScattersAtomic(Graph &graph, const Target &target);

} // namespace mlir::unmat::algebra

#endif // UNMAT_LIB_TRANSFORMS_ALGEBRA_PARALLEL_RULES_H
