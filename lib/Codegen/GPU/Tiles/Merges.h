//===- Merges.h - Merges partial results across threads -------------------===//

#ifndef UNMAT_LIB_CODEGEN_GPU_TILES_MERGES_H
#define UNMAT_LIB_CODEGEN_GPU_TILES_MERGES_H

#include "Thread.h"

namespace mlir::unmat::simt {

// Below, `step` is the op by which an output accumulates.

Value merge(Emitter &b, Operation *step, Value lhs, Value rhs);

/// Replaces each of `parts` by its merge over the threads that differ only in
/// `mask`. The order is fixed, and all of those threads get the same bits.
void mergeThreads(Thread &thread, Operation *step, unsigned mask,
                  MutableArrayRef<Value> parts);

} // namespace mlir::unmat::simt

#endif // UNMAT_LIB_CODEGEN_GPU_TILES_MERGES_H
