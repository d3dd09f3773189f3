//===- Attempt.cpp - A shortcut that the data may rule out ----------------===//

#include "Attempt.h"

#include "../Kernel.h"
#include "../Tiles.h"
#include "Auxiliary.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Planning/Conditions.h"
#include "unmat/Planning/Search.h"

using namespace mlir;
using namespace mlir::unmat;

Value unmat::toReal(ImplicitLocOpBuilder &builder, OpFoldResult index,
                    double factor) {
  Type real = builder.getF64Type();
  Value own = builder.createOrFold<arith::SIToFPOp>(
      real, builder.createOrFold<arith::IndexCastOp>(
                builder.getI64Type(), materialize(builder, index)));
  return builder.createOrFold<arith::MulFOp>(
      own, ConditionBuilder(builder).number(factor, real));
}

Attempt::Attempt(ImplicitLocOpBuilder &builder, const Nest &dense,
                 std::array<int, 2> paired, AxisSet batch,
                 double leastCyclesPerPoint)
    : axes(dense.group.axes) {
  const Group &group = dense.group;
  for (const Group::Root &root : group.roots)
    roots.push_back(tensor::EmptyOp::create(
        builder, root.store->op->getLoc(),
        getFactoredSizes(builder, group, *root.store, /*isLocal=*/false),
        root.store->type));
  AxisSet all = batch | AxisSet::of(paired);
  pairs = getVolume(builder, axes, all);
  cyclesPerPair = estimateCost(dense).cycles *
                  static_cast<double>(dense.target.cores) /
                  std::max(group.getVolume(all), 1.0);

  ConditionBuilder logic(builder);
  Value zero = arith::ConstantIndexOp::create(builder, 0);
  isTried = logic.isLess(zero, materialize(builder, pairs));
  OpFoldResult points = builder.getIndexAttr(0);
  for (int axis : paired) {
    Value extent = materialize(builder, axes[axis].extent);
    points = compute<arith::AddIOp>(builder, points, extent);
    // An order is of 32 bits.
    Value most = arith::ConstantIndexOp::create(builder, llvm::maxIntN(32) -
                                                             Search::kPadding);
    isTried = logic.both(isTried, logic.isLess(extent, most));
  }
  if (isa<Value>(pairs)) {
    points = compute<arith::MulIOp>(builder, points,
                                    getVolume(builder, axes, batch));
    Value least = toReal(builder, points, leastCyclesPerPoint);
    isTried = logic.both(
        isTried, logic.isAtMost(least, toReal(builder, pairs, cyclesPerPair)));
  }
  for (int axis : paired)
    if (auto extent = dyn_cast<Value>(axes[axis].extent))
      axes[axis].extent = axes[axis].fullExtent =
          logic.choose(isTried, extent, zero);
}

/// It is a loop of one trip or none, since that updates tensors of any shape in
/// place.
SmallVector<Value>
unmat::updateIf(ImplicitLocOpBuilder &builder, Value condition,
                ValueRange values,
                function_ref<SmallVector<Value>(SmallVector<Value>)> update) {
  if (isNever(condition))
    return values;
  if (isAlways(condition))
    return update(values);
  Value zero = arith::ConstantIndexOp::create(builder, 0);
  Value one = arith::ConstantIndexOp::create(builder, 1);
  auto loop = scf::ForOp::create(
      builder, zero, arith::SelectOp::create(builder, condition, one, zero),
      one, values);
  builder.setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(builder, update(ValueRange(loop.getRegionIterArgs())));
  builder.setInsertionPointAfter(loop);
  return loop.getResults();
}

SmallVector<Value> unmat::emitFallback(ImplicitLocOpBuilder &builder,
                                       const Nest &dense,
                                       ArrayRef<Value> destinations) {
  // Rotating roots are filled first, in memory of their own.
  return emitKernel(builder, dense,
                    dense.rotates() ? ArrayRef<Value>() : destinations);
}
