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
// Rules and the planner read the pins, and never search for decisions. A front
// end that splits a program into several functions must pin what crosses them.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_TRANSFORMS_NORMALIZE_PINS_H
#define UNMAT_LIB_TRANSFORMS_NORMALIZE_PINS_H

#include "mlir/IR/Operation.h"

namespace mlir::unmat {

/// Pins the core ops below `root` that a decision or a pinned op depends on.
void pinDecisions(Operation *root);

} // namespace mlir::unmat

#endif // UNMAT_LIB_TRANSFORMS_NORMALIZE_PINS_H
