//===- Attempt.h - A shortcut that the data may rule out ------------------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_ATTEMPT_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_ATTEMPT_H

#include "mlir/IR/Builders.h"
#include "unmat/Planning/Nest.h"

#include <array>

namespace mlir::unmat {

/// What a search and a series share around their kernels.
struct Attempt {
  /// It is tried if the visit to every pair by `dense` takes one core at least
  /// `leastCyclesPerPoint` for each position along the two `paired` axes. The
  /// planner has judged that for static sizes.
  Attempt(ImplicitLocOpBuilder &builder, const Nest &dense,
          std::array<int, 2> paired, AxisSet batch, double leastCyclesPerPoint);

  /// An empty factored tensor for each root.
  SmallVector<Value> roots;
  /// The pairs in all, and what that visit spends on each.
  OpFoldResult pairs;
  double cyclesPerPair;
  Value isTried;
  /// Those of the group, but with no points unless it is tried, so that it then
  /// takes no memory.
  SmallVector<Axis> axes;
};

/// The `values` as `update` leaves them if `condition` holds.
SmallVector<Value>
updateIf(ImplicitLocOpBuilder &builder, Value condition, ValueRange values,
         function_ref<SmallVector<Value>(SmallVector<Value>)> update);

/// The kernel of `dense`, into `destinations` if it can use them.
SmallVector<Value> emitFallback(ImplicitLocOpBuilder &builder,
                                const Nest &dense,
                                ArrayRef<Value> destinations);

/// An index as an `f64`, times `factor`.
Value toReal(ImplicitLocOpBuilder &builder, OpFoldResult index,
             double factor = 1);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_ATTEMPT_H
