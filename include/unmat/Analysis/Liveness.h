//===- Liveness.h - When values are in memory -----------------------------===//

#ifndef UNMAT_ANALYSIS_LIVENESS_H
#define UNMAT_ANALYSIS_LIVENESS_H

#include "mlir/IR/Value.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::unmat {

/// The values that a sequence of steps keeps in memory. A value is alive from
/// the step that writes it to the last one that reads it:
///
///   step   reads   writes   alive
///   0      x       a        a
///   1      a       b        a, b
///   2      b, x    c        b, c
///
/// No step writes `x`, so it is the caller's and does not count.
class Liveness {
public:
  struct Range {
    size_t first, last;
  };

  void addStep(ArrayRef<Value> reads, ArrayRef<Value> writes);

  /// In the order of the writes.
  const llvm::MapVector<Value, Range> &getRanges() const { return ranges; }
  SmallVector<Value> getAliveAt(size_t step) const;
  /// The sum of `getBytes` over the values that are alive in each step.
  SmallVector<double>
  getBytesByStep(function_ref<double(Value)> getBytes) const;
  double getPeakBytes(function_ref<double(Value)> getBytes) const;

private:
  llvm::MapVector<Value, Range> ranges;
  size_t numSteps = 0;
};

} // namespace mlir::unmat

#endif // UNMAT_ANALYSIS_LIVENESS_H
