//===- Auxiliary.h - Small kernels over the axes of a group ---------------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_AUXILIARY_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_AUXILIARY_H

#include "mlir/IR/Builders.h"
#include "unmat/Planning/Nest.h"

namespace mlir::unmat {

/// The row-major position along `along`, which are among `axes`.
Value linearize(ImplicitLocOpBuilder &builder, ArrayRef<Axis> axes,
                ArrayRef<int> along, function_ref<Value(int)> getPosition);
/// The product of the extents of `along`.
OpFoldResult getVolume(ImplicitLocOpBuilder &builder, ArrayRef<Axis> axes,
                       AxisSet along);

/// Kernels do no arithmetic in fewer than 32 bits. `widen` takes a value to the
/// type that they use, and keeps its order.
Type getWideType(Type type);
Value widen(ImplicitLocOpBuilder &builder, Value value);
/// The reverse, but for a float, whose bounds stay wide.
Value narrowBound(ImplicitLocOpBuilder &builder, Value bound, Type type);

/// Builds one kernel that is no part of the plan. Its loops are added first.
/// Its body then says where each axis stands, and reads tensors there.
class Auxiliary {
public:
  using Body = function_ref<Value(ImplicitLocOpBuilder &)>;

  /// It takes no more scratch than `nest`.
  Auxiliary(ImplicitLocOpBuilder &builder, const Nest &nest,
            ArrayRef<Axis> axes)
      : positions(axes.size()), builder(builder), nest(nest), axes(axes) {}

  /// These return the numbers of the new loops.
  unsigned addLoop(OpFoldResult extent);
  /// A loop over all of each axis, which sets its position.
  Factors addLoops(AxisSet along);

  // For the body.
  Value getIndex(ImplicitLocOpBuilder &body, unsigned loop) const;
  Value linearize(ImplicitLocOpBuilder &body, AxisSet along) const;
  /// The map of `access` is over axes.
  Value read(ImplicitLocOpBuilder &body, const Access &access) const;

  /// `result` is over loops. With a `destination`, it has one for each
  /// dimension.
  Value emitMap(const FactorMap &result, Body body,
                ArrayRef<Value> destination = {});
  /// Reduces along the loops that `result` omits.
  Value emitReduction(Combiner combiner, const FactorMap &result, Body body,
                      double partialBytes = 0);

  SmallVector<Value> positions;

private:
  MapOp createMap(const FactorMap &result, Body body);

  ImplicitLocOpBuilder &builder;
  const Nest &nest;
  ArrayRef<Axis> axes;
  SmallVector<OpFoldResult> extents;
  /// The loop that sets each axis.
  SmallVector<std::pair<int, unsigned>> loops;
};

/// Reports to the run that `skipped` of `all` terms were. Both are indices.
void createTally(ImplicitLocOpBuilder &builder, Value all, Value skipped);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_AUXILIARY_H
