//===- Intrinsics.h - The instructions that only a GPU has ----------------===//

#ifndef UNMAT_LIB_CODEGEN_GPU_TILES_INTRINSICS_H
#define UNMAT_LIB_CODEGEN_GPU_TILES_INTRINSICS_H

#include "ThreadLayout.h"

namespace mlir::unmat::simt {

struct LaunchValues {
  Operation *op;
  /// The number of the block, as an `index`, and of the thread, as an `i32`.
  Value block, thread;
  /// A pointer to shared memory, if there is any.
  Value shared;
};

/// Leaves `b` inside the new launch.
LaunchValues createLaunch(Emitter &b, Value blocks, int64_t threads,
                          int64_t sharedBytes);

void createBarrier(Emitter &b);

/// The scalar `value` of the lane whose number differs in `laneBit`.
Value createShuffle(Emitter &b, Value value, unsigned laneBit);

/// Whether `condition` holds in any lane of the warp.
Value createAny(Emitter &b, Value condition);

/// Starts to copy 4, 8 or 16 bytes from global to shared memory.
void createCopy(Emitter &b, Value destination, Value source, int64_t bytes);
/// Waits for all the copies that this thread has started.
void createWaitForCopies(Emitter &b);

/// Loads `count` matrices of 8 by 8 elements of 16 bits, as one `i32` each.
/// Lanes 8 * i to 8 * i + 7 point to the rows of matrix i.
SmallVector<Value> createLoadMatrices(Emitter &b, Value row, unsigned count,
                                      bool transposes);

/// The bits of an `f32`, rounded to TF32.
Value createRoundToTf32(Emitter &b, Value value);

/// Adds one product of fragments of `type` to the four `sums`. The factors are
/// four and two `i32`.
SmallVector<Value> createMma(Emitter &b, Type type, ArrayRef<Value> lhs,
                             ArrayRef<Value> rhs, ArrayRef<Value> sums);

/// Merges `value` into global memory, in no order with any other access.
void createAtomic(Emitter &b, LLVM::AtomicBinOp op, Value pointer, Value value);

} // namespace mlir::unmat::simt

#endif // UNMAT_LIB_CODEGEN_GPU_TILES_INTRINSICS_H
