//===- ThreadLayout.h - Which thread takes which index of a loop ----------===//

#ifndef UNMAT_LIB_CODEGEN_GPU_TILES_THREADLAYOUT_H
#define UNMAT_LIB_CODEGEN_GPU_TILES_THREADLAYOUT_H

// A thread layout says which bits of an index are bits of the thread's number.
// The other bits range over what each thread does itself, its *own* positions.
// With index bits 2 and 3 taken from thread bits 0 and 1:
//
//   index    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 ...
//   thread   0 0 0 0 1 1 1 1 2 2  2  2  3  3  3  3  0  0 ...
//
// The own positions are 0, 1, 2, 3, 16, 17, ..., and a thread's indices are
// those plus its start: 0, 4, 8 or 12. Runs of vector accesses, tiles of warps
// and the fragments of `mma.sync` are all of this form. Threads that differ
// only in bits that no loop takes do the same work.

#include "../../Common/Support.h"

namespace mlir::unmat::simt {

using namespace codegen;

/// The low bits of a thread's number, which tell the lanes of a warp apart.
constexpr unsigned kLaneBits = 5;
constexpr unsigned kLaneMask = (1U << kLaneBits) - 1;

class ThreadLayout {
public:
  /// Takes `count` index bits, from `indexBit` up, from `threadBit` up. They
  /// must lie above those that it has.
  ThreadLayout &add(unsigned indexBit, unsigned threadBit, unsigned count = 1);

  bool empty() const { return bits.empty(); }
  unsigned getThreadMask() const;
  /// The same without the bits of the lane.
  ThreadLayout getWarpPart() const;
  /// The indices that all threads cover before any takes a second run.
  int64_t getPeriod() const;
  /// The consecutive indices that a thread takes, or 0 for all.
  int64_t getRun() const;

  SmallVector<int64_t> listOwn(int64_t limit) const;
  /// The number of own positions below `limit`.
  int64_t countOwn(int64_t limit) const;

  /// The start of `thread`. Both are `i32`.
  Value emitStart(Emitter &b, Value thread) const;

  bool operator==(const ThreadLayout &other) const = default;

private:
  struct Bit {
    unsigned index, thread;
    bool operator==(const Bit &other) const = default;
  };

  /// By rising index bit.
  SmallVector<Bit, 8> bits;
};

} // namespace mlir::unmat::simt

#endif // UNMAT_LIB_CODEGEN_GPU_TILES_THREADLAYOUT_H
