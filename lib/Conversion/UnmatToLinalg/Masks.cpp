//===- Masks.cpp - The test that lets a sweep skip a tile -----------------===//

#include "Masks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "unmat/Planning/MaskAnalysis.h"

using namespace mlir;
using namespace mlir::unmat;

namespace {

/// The tile that the code is about to compute.
class CurrentTile : public TileFacts {
public:
  /// The loops over the `unentered` axes lie inside the test.
  CurrentTile(Tiles &tiles, AxisSet unentered, Magnitudes &magnitudes)
      : tiles(tiles), builder(tiles.builder), unentered(unentered),
        bounds(builder, tiles.nest, magnitudes) {}

  std::pair<Value, Value> getRange(int axis) override {
    Tiles::Range range = {builder.getIndexAttr(0), builder.getIndexAttr(1)};
    if (unentered.contains(axis))
      range.size = tiles.nest.group.axes[axis].extent;
    else if (axis != kNoAxis)
      range = tiles.ranges[axis];
    range.offset = tiles.addStripStart(builder, axis, range.offset);
    OpFoldResult end =
        compute<arith::AddIOp>(builder, range.offset, range.size);
    Value first = materialize(builder, range.offset);
    return {first,
            materialize(builder, compute<arith::SubIOp>(
                                     builder, end, builder.getIndexAttr(1)))};
  }

  Value getScalar(Value index) override { return index; }

  Value createIsFinite(const Node &node, Value scalar) override {
    return scalar ? bounds.createIsFinite(node, scalar)
                  : bounds.createIsFinite(node);
  }

  Value createIsAbove(const Node &load, TypedAttr least, Value when) override {
    if (load.isPanel || !(load.dims & unentered).empty())
      return nullptr;
    return testAbove(load, least, load.dims.list(), {}, when);
  }

private:
  /// Whether `isAbove` holds, and `load` is above `least` all over its tile
  /// along `axes`. It is at `fixed` along the others.
  Value testAbove(const Node &load, TypedAttr least, ArrayRef<int> axes,
                  const Fixed &fixed, Value isAbove) {
    if (axes.empty()) {
      Value element = tiles.readElement(builder, load, [&](int axis) {
        return cast<Value>(fixed.lookUp(axis));
      });
      Value bound = arith::ConstantOp::create(builder, least);
      return arith::AndIOp::create(
          builder, isAbove,
          arith::CmpFOp::create(builder, arith::CmpFPredicate::OGT, element,
                                bound));
    }
    // Tiles that the mask does not hide pay nothing.
    Value zero = arith::ConstantIndexOp::create(builder, 0);
    Value one = arith::ConstantIndexOp::create(builder, 1);
    Value size = materialize(builder, tiles.ranges[axes.front()].size);
    auto loop = scf::ForOp::create(
        builder, zero, arith::SelectOp::create(builder, isAbove, size, zero),
        one, isAbove);
    builder.setInsertionPointToStart(loop.getBody());
    scf::YieldOp::create(
        builder, testAbove(load, least, axes.drop_front(),
                           fixed.with(axes.front(), loop.getInductionVar()),
                           loop.getRegionIterArg(0)));
    builder.setInsertionPointAfter(loop);
    return loop.getResult(0);
  }

  Tiles &tiles;
  ImplicitLocOpBuilder &builder;
  AxisSet unentered;
  Bounds bounds;
};

} // namespace

Value unmat::createIsMaskedOut(Tiles &tiles, const Sweep &sweep,
                               Magnitudes &magnitudes) {
  CurrentTile tile(tiles, sweep.getInnerAxes(), magnitudes);
  Value all;
  for (Value idle :
       createAreIdle(tiles.builder, tile, tiles.nest.getSkippable(sweep))) {
    if (!idle)
      return nullptr;
    all = all ? arith::AndIOp::create(tiles.builder, all, idle) : idle;
  }
  return all;
}
