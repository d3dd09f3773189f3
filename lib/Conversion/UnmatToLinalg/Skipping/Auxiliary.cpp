//===- Auxiliary.cpp - Small kernels over the axes of a group -------------===//

#include "Auxiliary.h"

#include "../Kernel.h"
#include "../Tiles.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Analysis/TileMarks.h"

using namespace mlir;
using namespace mlir::unmat;

Value unmat::linearize(ImplicitLocOpBuilder &builder, ArrayRef<Axis> axes,
                       ArrayRef<int> along,
                       function_ref<Value(int)> getPosition) {
  OpFoldResult linear = builder.getIndexAttr(0);
  for (int axis : along) {
    linear = compute<arith::MulIOp>(builder, linear, axes[axis].fullExtent);
    linear = compute<arith::AddIOp>(builder, linear, getPosition(axis));
  }
  return materialize(builder, linear);
}

OpFoldResult unmat::getVolume(ImplicitLocOpBuilder &builder,
                              ArrayRef<Axis> axes, AxisSet along) {
  OpFoldResult volume = builder.getIndexAttr(1);
  for (int axis : along.list())
    volume = compute<arith::MulIOp>(builder, volume, axes[axis].fullExtent);
  return volume;
}

Type unmat::getWideType(Type type) {
  if (type.getIntOrFloatBitWidth() >= 32)
    return type;
  Builder builder(type.getContext());
  return isa<FloatType>(type) ? Type(builder.getF32Type())
                              : builder.getI32Type();
}

Value unmat::widen(ImplicitLocOpBuilder &builder, Value value) {
  Type type = value.getType(), wide = getWideType(type);
  if (wide == type)
    return value;
  if (isa<FloatType>(type))
    return arith::ExtFOp::create(builder, wide, value);
  if (type.isInteger(1))
    return arith::ExtUIOp::create(builder, wide, value);
  return arith::ExtSIOp::create(builder, wide, value);
}

Value unmat::narrowBound(ImplicitLocOpBuilder &builder, Value bound,
                         Type type) {
  if (isa<FloatType>(type) || bound.getType() == type)
    return bound;
  return arith::TruncIOp::create(builder, type, bound);
}

unsigned Auxiliary::addLoop(OpFoldResult extent) {
  extents.push_back(extent);
  return extents.size() - 1;
}

Factors Auxiliary::addLoops(AxisSet along) {
  Factors added;
  for (int axis : along.list())
    loops.emplace_back(axis,
                       added.emplace_back(addLoop(axes[axis].fullExtent)));
  return added;
}

Value Auxiliary::getIndex(ImplicitLocOpBuilder &body, unsigned loop) const {
  return IndexOp::create(body, body.getIndexType(), loop);
}

Value Auxiliary::linearize(ImplicitLocOpBuilder &body, AxisSet along) const {
  return unmat::linearize(body, axes, along.list(),
                          [&](int axis) { return positions[axis]; });
}

Value Auxiliary::read(ImplicitLocOpBuilder &body, const Access &access) const {
  auto indices =
      llvm::map_to_vector(access.map.getDims(), [&](const Factors &dim) {
        return unmat::linearize(body, axes, llvm::to_vector_of<int>(dim),
                                [&](int axis) { return positions[axis]; });
      });
  return tensor::ExtractOp::create(body, access.tensor, indices);
}

MapOp Auxiliary::createMap(const FactorMap &result, Body body) {
  return MapOp::create(builder, extents, ArrayRef<Access>(), result,
                       [&](OpBuilder &nested, Location loc, ValueRange) {
                         ImplicitLocOpBuilder own(loc, nested);
                         for (auto [axis, loop] : loops)
                           positions[axis] = getIndex(own, loop);
                         return body(own);
                       });
}

Value Auxiliary::emitMap(const FactorMap &result, Body body,
                         ArrayRef<Value> destination) {
  return emitAuxiliary(builder, nest, CoreOp(createMap(result, body)),
                       destination);
}

Value Auxiliary::emitReduction(Combiner combiner, const FactorMap &result,
                               Body body, double partialBytes) {
  FactorMap all = FactorMap::identity(extents.size());
  MapOp terms = createMap(all, body);
  auto reduction = ContractOp::create(builder, Reduction{combiner}, extents,
                                      Access{terms, all}, result);
  return emitAuxiliary(builder, nest, {terms, reduction}, {}, partialBytes);
}

void unmat::createTally(ImplicitLocOpBuilder &builder, Value all,
                        Value skipped) {
  Type wide = builder.getI64Type();
  SmallVector<Value> counts = {
      builder.createOrFold<arith::IndexCastOp>(wide, all),
      builder.createOrFold<arith::IndexCastOp>(wide, skipped)};
  Value unread = tensor::EmptyOp::create(builder, ArrayRef<int64_t>(), wide);
  linalg::GenericOp::create(
      builder, unread.getType(), counts, unread,
      SmallVector<AffineMap>(3, AffineMap::get(builder.getContext())),
      ArrayRef<utils::IteratorType>(), /*doc=*/"", kTallyCall,
      [](OpBuilder &body, Location loc, ValueRange elements) {
        linalg::YieldOp::create(body, loc, elements[1]);
      });
}
