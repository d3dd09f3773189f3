//===- Strips.cpp - A loop over strips, around several kernels ------------===//

#include "Strips.h"

#include "Kernel.h"
#include "Tiles.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"
#include "unmat/Planning/Strips.h"

using namespace mlir;
using namespace mlir::unmat;

/// One axis of the panel, as each stream has it.
using Cut = SmallVector<Axis *>;

static FailureOr<SmallVector<Cut>>
findCuts(MutableArrayRef<PlannedStream> streams) {
  auto refuse = [](StreamOp stream) {
    return stream.emitOpError(
        "has strips that do not suit its ops: they must cut the same axes as "
        "those of the streams before it, a panel must keep those axes, and any "
        "other result must keep them or reduce them last");
  };
  for (auto &[stream, group, nest] : streams)
    for (const Group::Root &root : group->roots)
      if (root.store->isPanel && !(group->strips - root.store->dims).empty())
        return refuse(stream);
  const Group *firstGroup = streams.front().group.get();

  // A group that is cut has forgotten how its ops address the panel.
  SizeHints hints;
  auto wholes = llvm::map_to_vector(streams, [&](PlannedStream &planned) {
    Block *body = planned.stream.getBody();
    return Group::build(llvm::to_vector(body->getOps<CoreOp>()),
                        llvm::to_vector(body->getTerminator()->getOperands()),
                        planned.nest->target, hints);
  });
  SmallVector<Cut> cuts;
  SmallVector<AxisSet> found(streams.size());
  for (int cut : firstGroup->strips.list()) {
    StripTracker tracker;
    Cut &axes = cuts.emplace_back();
    for (auto [planned, whole, own] : llvm::zip_equal(streams, wholes, found)) {
      Group &group = *planned.group;
      int axis = tracker.follow(*whole, planned.stream.getResults(),
                                axes.empty() ? cut : kNoAxis);
      if (axis == kNoAxis || own.contains(axis) ||
          group.axes[axis].size != firstGroup->axes[cut].size)
        return refuse(planned.stream);
      own.insert(axis);
      axes.push_back(&group.axes[axis]);
    }
  }
  for (auto [planned, own] : llvm::zip_equal(streams, found))
    if (own != planned.group->strips)
      return refuse(planned.stream);
  return cuts;
}

static OpFoldResult countStrips(ImplicitLocOpBuilder &builder,
                                const Axis &axis) {
  return divideUp(builder, axis.fullExtent, builder.getIndexAttr(axis.size));
}

/// Sets the start and the extent of each axis, for the strip `number`.
static void enterStrip(ImplicitLocOpBuilder &builder, ArrayRef<Cut> cuts,
                       OpFoldResult number) {
  for (const Cut &cut : llvm::reverse(cuts)) {
    const Axis &first = *cut.front();
    OpFoldResult own = number, size = builder.getIndexAttr(first.size);
    if (&cut != cuts.begin()) {
      // An empty axis has no strips, but must not divide by 0 either.
      OpFoldResult count = compute<arith::MaxSIOp>(
          builder, countStrips(builder, first), builder.getIndexAttr(1));
      own = compute<arith::RemUIOp>(builder, number, count);
      number = compute<arith::DivUIOp>(builder, number, count);
    }
    Value start =
        materialize(builder, compute<arith::MulIOp>(builder, own, size));
    std::optional<int64_t> full = getConstantIntValue(first.fullExtent);
    if (!full || *full == 0 || *full % first.size != 0)
      size = compute<arith::MinSIOp>(
          builder, compute<arith::SubIOp>(builder, first.fullExtent, start),
          size);
    for (Axis *axis : cut)
      std::tie(axis->start, axis->extent) = std::tie(start, size);
  }
}

/// The current strip of `tensor`, which `store` writes.
static Slice getStrip(Builder &builder, const Group &group, const Node &store,
                      Value tensor) {
  Slice strip = {tensor};
  for (int axis : getFactoredLayout(store.map)) {
    strip.offsets.push_back(group.strips.contains(axis)
                                ? OpFoldResult(group.axes[axis].start)
                                : builder.getIndexAttr(0));
    strip.sizes.push_back(axis == kNoAxis ? builder.getIndexAttr(1)
                                          : group.axes[axis].extent);
  }
  strip.shape = decomposeMixedValues(strip.sizes).first;
  return strip;
}

/// Builds one stream's work on the current strip. It reads `latest` and adds to
/// it, and takes the tensors that it updates from the front of `carried`.
static SmallVector<Value> emitStrip(ImplicitLocOpBuilder &builder,
                                    PlannedStream &planned, IRMapping &latest,
                                    ValueRange &carried) {
  auto &[stream, group, nest] = planned;
  builder.setLoc(stream.getLoc());
  for (const std::unique_ptr<Node> &node : group->nodes)
    if (node->kind == Node::Kind::Load)
      node->tensor = latest.lookupOrDefault(node->tensor);

  SmallVector<Slice, 2> strips;
  SmallVector<Value> destinations;
  for (const Group::Root &root : group->roots) {
    if (root.store->isPanel) {
      destinations.push_back(createRoot(builder, *nest, *root.store));
      continue;
    }
    strips.push_back(getStrip(builder, *group, *root.store, carried.front()));
    carried = carried.drop_front();
    destinations.push_back(strips.back().extract(builder));
  }

  SmallVector<Value> updated;
  for (auto [root, result, written] :
       llvm::zip_equal(group->roots, stream.getResults(),
                       emitKernel(builder, *nest, destinations))) {
    if (root.store->isPanel) {
      latest.map(result, written);
      continue;
    }
    updated.push_back(strips[updated.size()].insert(builder, written));
    latest.map(result, joinFactors(builder, *root.store, updated.back()));
  }
  return updated;
}

/// The workspace is laid out before the loop runs, so the sizes of the tensors
/// that it makes have to be known by then.
static void hoistSizes(scf::ForOp loop) {
  moveLoopInvariantCode(
      &loop.getRegion(),
      [&](Value value, Region *) { return loop.isDefinedOutsideOfLoop(value); },
      [](Operation *op, Region *) {
        return isa<arith::ArithDialect>(op->getDialect());
      },
      [&](Operation *op, Region *) { op->moveBefore(loop); });
}

LogicalResult unmat::emitStrips(StripsOp op,
                                MutableArrayRef<PlannedStream> streams) {
  FailureOr<SmallVector<Cut>> cuts = findCuts(streams);
  if (failed(cuts))
    return failure();
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  SmallVector<std::pair<const Node *, Value>> results;
  SmallVector<Value> starts;
  for (auto &[stream, group, nest] : streams) {
    for (auto [root, result] :
         llvm::zip_equal(group->roots, stream.getResults())) {
      if (root.store->isPanel)
        continue;
      results.emplace_back(root.store, getOutsideLoop(result));
      starts.push_back(createRoot(builder, *nest, *root.store));
    }
  }

  OpFoldResult count = builder.getIndexAttr(1);
  for (const Cut &cut : *cuts)
    count = compute<arith::MulIOp>(builder, count,
                                   countStrips(builder, *cut.front()));
  Value zero = arith::ConstantIndexOp::create(builder, 0);
  Value one = arith::ConstantIndexOp::create(builder, 1);
  auto loop = scf::ForOp::create(builder, zero, materialize(builder, count),
                                 one, starts, [](auto &&...) {});
  builder.setInsertionPointToStart(loop.getBody());
  enterStrip(builder, *cuts, loop.getInductionVar());
  IRMapping latest;
  ValueRange carried = loop.getRegionIterArgs();
  SmallVector<Value> updated;
  for (PlannedStream &planned : streams)
    updated.append(emitStrip(builder, planned, latest, carried));
  scf::YieldOp::create(builder, updated);
  hoistSizes(loop);

  builder.setInsertionPointAfter(loop);
  for (auto [result, factored] : llvm::zip_equal(results, loop.getResults()))
    result.second.replaceAllUsesWith(
        joinFactors(builder, *result.first, factored));
  return success();
}
