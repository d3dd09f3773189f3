//===- Masks.cpp - The test that lets a sweep skip a tile -----------------===//

#include "Masks.h"

#include "Auxiliary.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Planning/Conditions.h"
#include "unmat/Planning/TileAnalysis.h"

using namespace mlir;
using namespace mlir::unmat;

/// The extreme of each block of `load`, which is a tile along the `blockAxes`.
static Value emitBlockExtremes(ImplicitLocOpBuilder &builder, const Nest &nest,
                               const Node &load, AxisSet blockAxes,
                               Combiner combiner) {
  ArrayRef<Axis> axes = nest.group.axes;
  Auxiliary kernel(builder, nest, axes);
  SmallVector<int> blocked = blockAxes.list();
  SmallVector<unsigned> blocks, steps;
  for (int axis : blocked) {
    OpFoldResult tile = builder.getIndexAttr(nest.getTile(axis));
    blocks.push_back(
        kernel.addLoop(divideUp(builder, axes[axis].fullExtent, tile)));
    steps.push_back(kernel.addLoop(tile));
  }
  kernel.addLoops(load.dims - blockAxes);
  return kernel.emitReduction(
      combiner, FactorMap::ofIndices(blocks), [&](ImplicitLocOpBuilder &body) {
        for (auto [axis, block, step] :
             llvm::zip_equal(blocked, blocks, steps)) {
          int64_t tile = nest.getTile(axis);
          OpFoldResult position = compute<arith::MulIOp>(
              body, kernel.getIndex(body, block), body.getIndexAttr(tile));
          position = compute<arith::AddIOp>(body, position,
                                            kernel.getIndex(body, step));
          // A short last block takes its last element again.
          if (!axes[axis].isStatic || axes[axis].size % tile != 0)
            position = compute<arith::MinSIOp>(
                body, position,
                compute<arith::SubIOp>(body, axes[axis].fullExtent,
                                       body.getIndexAttr(1)));
          kernel.positions[axis] = materialize(body, position);
        }
        return widen(body, kernel.read(body, {load.tensor, load.map}));
      });
}

namespace {

/// The tile that the code is about to compute.
class CurrentTile : public TileFacts {
public:
  CurrentTile(Tiles &tiles, const Sweep &sweep, Summaries &summaries)
      : tiles(tiles), builder(tiles.builder), sweep(sweep),
        unentered(sweep.getInnerAxes()), summaries(summaries) {}

  Ends getRange(int axis) override {
    Tiles::Range range = {builder.getIndexAttr(0), builder.getIndexAttr(1)};
    if (unentered.contains(axis))
      range.size = tiles.nest.group.axes[axis].extent;
    else
      range = tiles.ranges[axis];
    range.offset = tiles.addStripStart(builder, axis, range.offset);
    OpFoldResult end =
        compute<arith::AddIOp>(builder, range.offset, range.size);
    Value first = materialize(builder, range.offset);
    return {first,
            materialize(builder, compute<arith::SubIOp>(
                                     builder, end, builder.getIndexAttr(1)))};
  }

  Ends getBounds(const Node &load, const Fixed &) override {
    const Nest &nest = tiles.nest;
    std::optional<AxisSet> axes = nest.getBlockAxes(sweep, load);
    if (!axes)
      return {};
    if (nest.isOneElement(load, *axes)) {
      Value element = tiles.readElement(builder, load, [&](int) -> Value {
        return arith::ConstantIndexOp::create(builder, 0);
      });
      return {element, element};
    }
    auto block = llvm::map_to_vector(axes->list(), [&](int axis) {
      return materialize(
          builder,
          compute<arith::DivUIOp>(builder, tiles.ranges[axis].offset,
                                  builder.getIndexAttr(nest.getTile(axis))));
    });
    auto getEnd = [&](Combiner combiner) {
      Value extremes = summaries.request(
          {getKey(&load), axes->getBits(), llvm::to_underlying(combiner)},
          block.size(), getWideType(load.type),
          [&nest, &load, axes, combiner](ImplicitLocOpBuilder &before) {
            return emitBlockExtremes(before, nest, load, *axes, combiner);
          });
      return narrowBound(builder,
                         tensor::ExtractOp::create(builder, extremes, block),
                         load.type);
    };
    return {getEnd(Combiner::Min), getEnd(Combiner::Max)};
  }

  Value getMagnitude(const Node &load) override {
    return summaries.getMagnitude(builder, load);
  }
  Value getMagnitude(Value gathered) override {
    return summaries.getMagnitude(builder, gathered);
  }

  Value createIsAbove(const Node &node, TypedAttr least, Value when) override {
    bool isState = node.kind != Node::Kind::Load;
    if (node.isPanel || !(node.dims & unentered).empty() ||
        (isState && tiles.nest.target.isGpu()))
      return nullptr;
    return testAbove(node, least, node.dims.list(), {}, when);
  }

private:
  Value read(const Node &node, const Fixed &fixed) {
    if (node.kind != Node::Kind::Load)
      return tiles.getSlice(sweep.getState(node), fixed).getElement(builder);
    return tiles.readElement(builder, node, [&](int axis) {
      return cast<Value>(fixed.lookUp(axis));
    });
  }

  /// Whether `isAbove` holds, and `node` is above `least` all over its tile
  /// along `axes`. It is at `fixed` along the others.
  Value testAbove(const Node &node, TypedAttr least, ArrayRef<int> axes,
                  const Fixed &fixed, Value isAbove) {
    if (axes.empty()) {
      Value element = read(node, fixed);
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
        builder, testAbove(node, least, axes.drop_front(),
                           fixed.with(axes.front(), loop.getInductionVar()),
                           loop.getRegionIterArg(0)));
    builder.setInsertionPointAfter(loop);
    return loop.getResult(0);
  }

  Tiles &tiles;
  ImplicitLocOpBuilder &builder;
  const Sweep &sweep;
  /// The loops over these axes lie inside the test.
  AxisSet unentered;
  Summaries &summaries;
};

} // namespace

Value unmat::createIsMaskedOut(Tiles &tiles, const Sweep &sweep,
                               Summaries &summaries) {
  SmallVector<const Node *> reductions = tiles.nest.getSkippable(sweep);
  if (!tiles.nest.group.mask || reductions.empty())
    return nullptr;
  CurrentTile tile(tiles, sweep, summaries);
  ConditionBuilder conditions(tiles.builder);
  Value all = conditions.always();
  for (const Verdict &verdict :
       judgeTile(tiles.builder, tile, tiles.nest.group, reductions))
    all = conditions.both(all, verdict.isIdle);
  return isNever(all) ? nullptr : all;
}

Value unmat::countTerms(Tiles &tiles, const Sweep &sweep) {
  const Node &first = *sweep.carried.front()->node;
  AxisSet axes = first.dims | first.sweeps;
  OpFoldResult terms = tiles.builder.getIndexAttr(1);
  for (int axis : axes.list())
    terms =
        compute<arith::MulIOp>(tiles.builder, terms, tiles.ranges[axis].size);
  return materialize(tiles.builder, terms);
}
