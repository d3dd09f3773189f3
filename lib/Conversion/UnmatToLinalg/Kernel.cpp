//===- Kernel.cpp - One nest as loops around linalg tiles -----------------===//

#include "Kernel.h"

#include "LibraryProduct.h"
#include "Scalars.h"
#include "ScatterTiles.h"
#include "Skipping/Auxiliary.h"
#include "Skipping/Masks.h"
#include "TileOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "unmat/Planning/Tiler.h"

using namespace mlir;
using namespace mlir::unmat;

namespace {

class KernelEmitter {
public:
  KernelEmitter(ImplicitLocOpBuilder &builder, const Nest &nest)
      : builder(builder), nest(nest), tiles(builder, nest),
        summaries(builder, nest) {}

  SmallVector<Value> run(ArrayRef<Value> destinations) {
    SmallVector<OpFoldResult> counts;
    if (isSplit())
      counts.push_back(divideIntoChunks());
    for (int axis : nest.getTaskAxes())
      counts.push_back(countTiles(axis));
    if (counts.empty())
      counts.push_back(builder.getIndexAttr(1));
    if (nest.isAtomic())
      return {emitAtomicTasks(counts)};

    auto getDestination = [&](const Node &store) {
      for (auto [root, destination] : llvm::zip(nest.group.roots, destinations))
        if (root.store == &store)
          return ArrayRef(destination);
      return ArrayRef<Value>();
    };
    auto starts = llvm::map_to_vector(nest.stores, [&](const Node *store) {
      if (nest.isPartial(*store))
        return createPartials(*store, counts.front());
      return destinations.empty() ? createRoot(builder, nest, *store)
                                  : getDestination(*store).front();
    });
    ValueRange results =
        nest.rotates() ? emitRounds(counts, starts) : emitTasks(counts, starts);
    summaries.emit();
    return llvm::map_to_vector(
        nest.group.roots, [&](const Group::Root &root) -> Value {
          if (nest.isPartial(*root.store))
            return emitPartialMerge(builder, nest, root, results,
                                    counts.front(),
                                    getDestination(*root.store));
          return results[llvm::find(nest.stores, root.store) -
                         nest.stores.begin()];
        });
  }

private:
  bool isSplit() const { return nest.schedule.split != kNoAxis; }

  bool countsTerms() const {
    return nest.schedule.isBounded && !nest.target.isGpu();
  }

  OpFoldResult countTiles(int axis) {
    return divideUp(builder, nest.group.axes[axis].extent,
                    builder.getIndexAttr(nest.getTile(axis)));
  }

  /// Sets the length of a chunk, and returns their number.
  OpFoldResult divideIntoChunks() {
    int axis = nest.schedule.split;
    auto atLeastOne = [&](OpFoldResult count) {
      return compute<arith::MaxSIOp>(builder, count, builder.getIndexAttr(1));
    };
    OpFoldResult count = countTiles(axis);
    OpFoldResult most = builder.getIndexAttr(nest.schedule.chunks);
    // Each chunk needs a tile of the rotating axis to itself.
    if (nest.rotates())
      most = atLeastOne(
          compute<arith::MinSIOp>(builder, most, countTiles(nest.rotating)));
    OpFoldResult each = atLeastOne(divideUp(builder, count, most));
    chunkLength = compute<arith::MulIOp>(
        builder, each, builder.getIndexAttr(nest.getTile(axis)));
    return atLeastOne(divideUp(builder, count, each));
  }

  Value createPartials(const Node &store, OpFoldResult chunks) {
    SmallVector<OpFoldResult> sizes =
        getFactoredSizes(builder, nest.group, store, /*isLocal=*/true);
    sizes.insert(sizes.begin(), chunks);
    return tensor::EmptyOp::create(builder, store.op->getLoc(), sizes,
                                   store.type);
  }

  ValueRange emitRounds(ArrayRef<OpFoldResult> counts, ValueRange starts) {
    Value zero = arith::ConstantIndexOp::create(builder, 0);
    Value one = arith::ConstantIndexOp::create(builder, 1);
    rounds = scf::ForOp::create(builder, zero,
                                materialize(builder, countTiles(nest.rotating)),
                                one, starts);
    builder.setInsertionPointToStart(rounds.getBody());
    scf::YieldOp::create(builder,
                         emitTasks(counts, rounds.getRegionIterArgs()));
    builder.setInsertionPointAfter(rounds);
    return rounds.getResults();
  }

  Value emitAtomicTasks(ArrayRef<OpFoldResult> counts) {
    Value root = createAtomicRoot(builder, nest);
    tiles.tensors[nest.outputs.front()] = root;
    emitTasks(counts, {});
    summaries.emit();
    return bufferization::ToTensorOp::create(
        builder, memref::getTensorTypeFromMemRefType(root.getType()), root,
        /*restrict=*/true, /*writable=*/true);
  }

  void enterTile(int axis, OpFoldResult position) {
    OpFoldResult tile = builder.getIndexAttr(nest.getTile(axis));
    tiles.enter(axis, materialize(builder, compute<arith::MulIOp>(
                                               builder, position, tile)));
  }

  void enterChunk(Value chunk) {
    int axis = nest.schedule.split;
    tiles.chunkStart = compute<arith::MulIOp>(builder, chunk, chunkLength);
    chunkEnd = compute<arith::MinSIOp>(
        builder, nest.group.axes[axis].extent,
        compute<arith::AddIOp>(builder, tiles.chunkStart, chunkLength));
    // What the task holds of a root that keeps the axis.
    tiles.ranges[axis] = {
        tiles.chunkStart,
        compute<arith::SubIOp>(builder, chunkEnd, tiles.chunkStart)};
    if (!nest.rotates())
      return;
    OpFoldResult turn =
        compute<arith::AddIOp>(builder, chunk, rounds.getInductionVar());
    enterTile(nest.rotating,
              compute<arith::RemUIOp>(builder, turn, rounds.getUpperBound()));
  }

  ValueRange emitTasks(ArrayRef<OpFoldResult> counts, ValueRange outputs) {
    auto loop = scf::ForallOp::create(builder, counts, outputs, std::nullopt);
    builder.setInsertionPointToStart(loop.getBody());
    SmallVector<Value> positions = loop.getInductionVars();
    if (isSplit())
      enterChunk(positions.front());
    for (auto [axis, position] :
         llvm::zip(nest.getTaskAxes(), llvm::drop_begin(positions, isSplit())))
      enterTile(axis, position);

    SmallVector<Slice, 2> parts =
        tiles.takeOutputs(loop.getRegionIterArgs(), positions.front());
    if (countsTerms())
      tiles.tensors[&allTerms] = tiles.tensors[&skippedTerms] =
          arith::ConstantIndexOp::create(builder, 0);
    emitScope(nest.task);
    if (countsTerms())
      createTally(builder, tiles.tensors[&allTerms],
                  tiles.tensors[&skippedTerms]);

    builder.setInsertionPointToStart(loop.getTerminator().getBody());
    for (auto [buffer, part] : llvm::zip(nest.outputs, parts))
      part.insertInParallel(builder, tiles.tensors[buffer]);
    builder.setInsertionPointAfter(loop);
    return loop.getResults();
  }

  void emitScope(const Scope &scope) {
    unmat::emitScope(tiles, scope,
                     [&](const Sweep &sweep) { emitSweep(sweep); });
  }

  void emitSweep(const Sweep &sweep) {
    OpFoldResult begin = builder.getIndexAttr(0);
    OpFoldResult end = nest.group.axes[sweep.axis].extent;
    if (sweep.isChunk)
      std::tie(begin, end) = std::tie(tiles.chunkStart, chunkEnd);
    Tiles::Range outer = tiles.ranges[sweep.axis];
    SmallVector<const Buffer *> carried =
        llvm::filter_to_vector(sweep.carried, [&](const Buffer *buffer) {
          return !buffer->output || !nest.isAtomic();
        });
    if (countsTerms())
      carried.append({&allTerms, &skippedTerms});
    auto emitTile = [&](Value offset) {
      tiles.enter(sweep.axis, offset);
      Value isMasked = createIsMaskedOut(tiles, sweep, summaries);
      if (!isMasked)
        return emitScope(sweep.body);
      unsigned earlier = ++tests;
      Value isNeeded = arith::XOrIOp::create(
          builder, isMasked, arith::ConstantIntOp::create(builder, 1, 1));
      tiles.createIf(isNeeded, carried, [&] { emitScope(sweep.body); });
      if (!countsTerms())
        return;
      // A tile that is entered is counted by the tests inside it, if it has
      // any.
      Value terms = countTerms(tiles, sweep);
      Value skipped = arith::SelectOp::create(
          builder, isMasked, terms, arith::ConstantIndexOp::create(builder, 0));
      for (auto [count, own] :
           {std::pair(&allTerms, tests == earlier ? terms : skipped),
            {&skippedTerms, skipped}})
        tiles.tensors[count] =
            arith::AddIOp::create(builder, tiles.tensors[count], own);
    };
    int64_t step = nest.getTile(sweep.axis);
    if (sweep.isReversed)
      tiles.createReversedLoop(end, step, carried, emitTile);
    else
      tiles.createLoop(begin, end, step, carried, emitTile);
    tiles.ranges[sweep.axis] = outer;
  }

  ImplicitLocOpBuilder &builder;
  const Nest &nest;
  Tiles tiles;
  Summaries summaries;
  /// Names for the counts that a task reports, and the tests of masks so far.
  Buffer allTerms{nullptr}, skippedTerms{nullptr};
  unsigned tests = 0;
  OpFoldResult chunkLength, chunkEnd;
  scf::ForOp rounds;
};

} // namespace

SmallVector<OpFoldResult> unmat::getFactoredSizes(Builder &builder,
                                                  const Group &group,
                                                  const Node &store,
                                                  bool isLocal) {
  return llvm::map_to_vector(
      getFactoredLayout(store.map), [&](int axis) -> OpFoldResult {
        if (axis == kNoAxis)
          return builder.getIndexAttr(1);
        if (isLocal && group.strips.contains(axis))
          return builder.getIndexAttr(group.axes[axis].size);
        return group.axes[axis].fullExtent;
      });
}

Value unmat::createRoot(ImplicitLocOpBuilder &builder, const Nest &nest,
                        const Node &store) {
  const Node &value = *store.inputs.front();
  SmallVector<OpFoldResult> sizes =
      getFactoredSizes(builder, nest.group, store, store.isPanel);
  if (!nest.isFilledFirst(value))
    return tensor::EmptyOp::create(builder, store.op->getLoc(), sizes,
                                   store.type);
  auto fill = MapOp::create(
      builder, store.op->getLoc(), sizes, ArrayRef<Access>(),
      FactorMap::identity(sizes.size()),
      [&](OpBuilder &body, Location loc, ValueRange) -> Value {
        return arith::ConstantOp::create(body, loc, getIdentity(value));
      });
  return emitAuxiliary(builder, nest, CoreOp(fill));
}

SmallVector<ReassociationIndices> unmat::getFactorGroups(const FactorMap &map) {
  SmallVector<ReassociationIndices> groups;
  int64_t next = 0;
  for (const Factors &dim : map.getDims()) {
    int64_t first = next;
    next += std::max<int64_t>(static_cast<int64_t>(dim.size()), 1);
    groups.push_back(llvm::to_vector<2>(llvm::seq(first, next)));
  }
  return groups;
}

Value unmat::joinFactors(ImplicitLocOpBuilder &builder, const Node &store,
                         Value factored) {
  if (getFactoredLayout(store.map).size() != store.map.getRank())
    factored = tensor::CollapseShapeOp::create(builder, factored,
                                               getFactorGroups(store.map));
  return builder.createOrFold<tensor::CastOp>(store.tensor.getType(), factored);
}

SmallVector<Value> unmat::emitKernel(ImplicitLocOpBuilder &builder,
                                     const Nest &nest,
                                     ArrayRef<Value> destinations) {
  if (nest.schedule.isLibrary)
    return {emitLibraryProduct(builder, nest,
                               destinations.empty()
                                   ? createRoot(builder, nest, *nest.stores[0])
                                   : destinations.front())};
  return KernelEmitter(builder, nest).run(destinations);
}

Value unmat::emitAuxiliary(ImplicitLocOpBuilder &builder, const Nest &nest,
                           ArrayRef<CoreOp> ops, ArrayRef<Value> destination,
                           double partialBytes) {
  SizeHints hints;
  std::unique_ptr<Group> group =
      Group::build(ops, ops.back()->getResult(0), nest.target, hints);
  Tiling tiling =
      Tiler(*group, nest.target, [](Operation *) { return false; })
          .findFastest({nest.target.isGpu()
                            ? Tiler::Limit::of(nest.target).scratchBytes
                            : nest.getScratchBytes(),
                        partialBytes})
          .value();
  Value result =
      emitKernel(builder, *Nest::build(*group, tiling.schedule, nest.target),
                 destination)[0];
  if (const Node &store = *group->roots.front().store;
      getFactoredLayout(store.map).size() != store.map.getRank())
    result = joinFactors(builder, store, result);
  ops.back()->getResult(0).replaceAllUsesWith(result);
  for (CoreOp op : llvm::reverse(ops))
    op.erase();
  return result;
}

void unmat::eraseDeadScalars(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    bool isScalarLoop =
        isa<scf::ForOp>(op) &&
        llvm::none_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
    if ((op->getNumRegions() == 0 || isScalarLoop) && isOpTriviallyDead(op))
      op->erase();
  });
}
