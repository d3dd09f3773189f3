//===- Pins.h - The values whose last bits decide something ---------------===//
//
// A *decision* is an op whose result jumps: a comparison, a rounding, a cast to
// an integer, a sign, or the position of an extreme. What it depends on is
// *pinned*, back to the nearest sums:
//
//   %e = exp(%x / 3)        free: no result of exp is exact anyway
//   %t = %d / 60            pinned: it is exact if 60 divides %d
//   %s = sum of %e * %t     pinned, although its terms may be regrouped
//   %m = %s / 100           pinned
//   %r = %m >= 0.4          the decision
//
// A pinned sum is computed once, so every reader gets the same bits in whatever
// order it runs. One that is computed more than once is *repeated*: its order
// is fixed, and its terms are pinned in turn.
//
// Rules and the planner read the pins, and never search for decisions. Where a
// program is split into several functions, `traceSensitivity` follows decisions
// from one to the next.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_TRANSFORMS_NORMALIZE_PINS_H
#define UNMAT_TRANSFORMS_NORMALIZE_PINS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/BitmaskEnum.h"

namespace mlir::unmat {

LLVM_ENABLE_BITMASK_ENUMS_IN_NAMESPACE();

/// Pins the core ops below `root` that a decision or a pinned op depends on.
void pinDecisions(Operation *root);

/// The ways in which a value leads to a decision.
enum class Sensitivity : uint8_t {
  None = 0,
  /// It leads to a root, a logarithm, a divisor or a kink. That decides
  /// something only if the value comes of a cancellation, as `g[i, i] - g[i,
  /// j]` does.
  ToSingularity = 1,
  /// It is in the terms of a pinned sum that is computed once.
  ThroughSum = 2,
  Direct = 4,
  LLVM_MARK_AS_BITMASK_ENUM(Direct)
};

struct SensitivityTrace {
  SmallVector<Sensitivity> arguments;
  /// How many core ops `pinDecisions` would pin.
  size_t numPinned = 0;
};

/// What `pinDecisions` would find in `function`, which is normalised, if it
/// were part of a program in which its results have these sensitivities. With
/// `isRepeated`, its sums are computed more than once. It changes nothing.
SensitivityTrace traceSensitivity(func::FuncOp function,
                                  ArrayRef<Sensitivity> results,
                                  bool isRepeated);

} // namespace mlir::unmat

#endif // UNMAT_TRANSFORMS_NORMALIZE_PINS_H
