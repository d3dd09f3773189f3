//===- SearchPass.cpp - The kernel of one pass of a search ----------------===//
//
// The sample and the full run are two rounds of one loop, so that they share
// their code. The first takes every kSampleStep-th block.
//
//===----------------------------------------------------------------------===//

#include "SearchPass.h"

#include "../Generic.h"
#include "../Kernel.h"
#include "../TileOps.h"
#include "Attempt.h"
#include "Auxiliary.h"
#include "Descent.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Analysis/Combiners.h"
#include "unmat/Planning/Conditions.h"

using namespace mlir;
using namespace mlir::unmat;

/// A prime, so that the sample does not follow the cuts of the order.
static constexpr int64_t kSampleStep = 191;

namespace {

class PassEmitter : IndexBuilder {
public:
  PassEmitter(ImplicitLocOpBuilder &builder, SortedAxes &sorted,
              const Search::Pass &pass, const Node *inner)
      : IndexBuilder(builder), logic(builder), sorted(sorted), pass(pass),
        nest(*pass.nest), summaries(builder, sorted.dense),
        tree(builder, sorted, pass.columns, nest.getTile(pass.columns),
             summaries),
        descent{pass, tree, summaries} {
    descent.inner = inner;
  }

  SearchedRoots run(Value isTried, Value allowance);

private:
  /// What each task notes beside its rows, and how the notes are merged.
  struct Note {
    Combiner combiner;
    Type type;
  };
  enum Noted : uint8_t { kNodes, kLeaves, kExtreme };

  Value createIdentity(Note note) {
    return arith::ConstantOp::create(
        builder, getIdentity(note.combiner, note.type, /*isUnsigned=*/false));
  }
  static Value merge(ImplicitLocOpBuilder &at, Note note, Value lhs,
                     Value rhs) {
    return arith::getReductionOp(
        getMergeKind(note.combiner, note.type, /*isUnsigned=*/false), at,
        at.getLoc(), lhs, rhs);
  }

  void enterBlock(Tiles &tiles, Value block);
  Value findExtreme(Tiles &tiles);
  ValueRange emitTasks(Value count, Value step, ValueRange outputs);
  SmallVector<Value> mergeNotes(Value count, ValueRange tensors);
  Value estimateCycles(Value count, ArrayRef<Value> totals);

  ConditionBuilder logic;
  SortedAxes &sorted;
  const Search::Pass &pass;
  const Nest &nest;
  Summaries summaries;
  Tree tree;
  Descent descent;
  SmallVector<Note> notes;
  /// The blocks of rows in one set, and in all.
  Value rowBlocks, blocks;
  SmallVector<std::pair<Node *, Access>> copies;
  std::array<Value, 2> orders;
};

} // namespace

/// Sets the ranges of the rows and the batch, and what the Loads read.
void PassEmitter::enterBlock(Tiles &tiles, Value block) {
  OpFoldResult length = builder.getIndexAttr(nest.getTile(pass.rows));
  tiles.ranges[pass.rows] = {
      apply<arith::MulIOp>(apply<arith::RemUIOp>(block, rowBlocks), length),
      length};
  Value rest = apply<arith::DivUIOp>(block, rowBlocks);
  for (int axis : llvm::reverse(sorted.search.batch.list())) {
    tiles.enter(axis, apply<arith::RemUIOp>(rest, sorted.axes[axis].extent));
    rest = apply<arith::DivUIOp>(rest, sorted.axes[axis].extent);
  }
  auto getSet = [&](ArrayRef<int> along) {
    return linearize(builder, sorted.axes, along, [&](int axis) {
      return materialize(builder, tiles.ranges[axis].offset);
    });
  };
  for (auto [side, order] : llvm::zip_equal(sorted.search.sides, orders))
    tiles.orders[side.axis] = {order, getSet(side.sets.list())};

  for (const auto &[load, copy] : copies) {
    load->tensor = copy.tensor;
    if (copy.map == load->map)
      continue;
    Slice own = {copy.tensor};
    own.sizes = tensor::getMixedSizes(builder, builder.getLoc(), copy.tensor);
    own.offsets.assign(own.sizes.size(), builder.getIndexAttr(0));
    own.offsets[0] = getSet(llvm::to_vector_of<int>(copy.map[0]));
    own.sizes[0] = builder.getIndexAttr(1);
    own.shape = decomposeMixedValues(ArrayRef(own.sizes).drop_front()).first;
    load->tensor = own.extract(builder);
  }
}

/// The outer extreme of the block's results for the inner reduction.
Value PassEmitter::findExtreme(Tiles &tiles) {
  const Buffer *state = &pass.sweep->getState(*descent.inner);
  Note note = notes[kExtreme];
  Slice extreme = tiles.createScratch({}, note.type);
  extreme.tensor = extreme.fill(builder, createIdentity(note));
  AxisSet axes = descent.inner->dims;
  Generic generic(tiles, axes, axes.list(), pass.rows, state);
  Value own = generic.evaluate(descent.inner);
  Value merged = merge(generic.body, note, generic.update(extreme), own);
  return tensor::ExtractOp::create(builder, generic.finish(merged).front(),
                                   ValueRange());
}

/// `outputs` has the roots, and then a tensor for each note.
ValueRange PassEmitter::emitTasks(Value count, Value step, ValueRange outputs) {
  auto loop = scf::ForallOp::create(builder, OpFoldResult(count), outputs,
                                    std::nullopt);
  builder.setInsertionPointToStart(loop.getBody());
  Value task = loop.getInductionVar(0);
  Value block = apply<arith::AddIOp>(apply<arith::MulIOp>(task, step),
                                     apply<arith::ShRUIOp>(step, number(1)));
  Tiles tiles(builder, nest);
  enterBlock(tiles, apply<arith::MinSIOp>(
                        block, apply<arith::SubIOp>(blocks, number(1))));
  ValueRange shared = loop.getRegionIterArgs();
  SmallVector<Slice, 2> parts =
      tiles.takeOutputs(shared.drop_back(notes.size()));
  SmallVector<Value> noted;
  emitScope(tiles, nest.task, [&](const Sweep &) {
    Descent::Counts counts = descent.emit(tiles);
    for (Value own : {counts.nodes, counts.leaves})
      noted.push_back(
          arith::IndexCastOp::create(builder, builder.getI64Type(), own));
    if (descent.inner)
      noted.push_back(findExtreme(tiles));
  });
  auto values = llvm::map_to_vector(nest.outputs, [&](const Buffer *output) {
    return tiles.tensors[output];
  });
  for (auto [whole, own] :
       llvm::zip_equal(shared.take_back(notes.size()), noted)) {
    Slice &part =
        parts.emplace_back(Slice{whole, {task}, {builder.getIndexAttr(1)}});
    values.push_back(Slice{part.extract(builder)}.fill(builder, own));
  }
  builder.setInsertionPointToStart(loop.getTerminator().getBody());
  for (auto [part, value] : llvm::zip_equal(parts, values))
    part.insertInParallel(builder, value);
  builder.setInsertionPointAfter(loop);
  return loop.getResults();
}

SmallVector<Value> PassEmitter::mergeNotes(Value count, ValueRange tensors) {
  auto starts = llvm::map_to_vector(
      notes, [&](Note note) { return createIdentity(note); });
  Value begin = number(0);
  auto loop = scf::ForOp::create(builder, begin, count, number(1), starts);
  builder.setInsertionPointToStart(loop.getBody());
  SmallVector<Value> totals;
  for (auto [note, tensor, total] :
       llvm::zip_equal(notes, tensors, loop.getRegionIterArgs()))
    totals.push_back(merge(
        builder, note, total,
        tensor::ExtractOp::create(builder, tensor, loop.getInductionVar())));
  scf::YieldOp::create(builder, totals);
  builder.setInsertionPointAfter(loop);
  totals = loop.getResults();
  for (Noted own : {kNodes, kLeaves})
    totals[own] = arith::IndexCastOp::create(builder, builder.getIndexType(),
                                             totals[own]);
  return totals;
}

/// What one core spent on `count` blocks, whose notes add up to `totals`.
Value PassEmitter::estimateCycles(Value count, ArrayRef<Value> totals) {
  Type real = builder.getF64Type();
  Value cycles = logic.number(0, real);
  for (auto [times, each] : {std::pair(count, pass.blockCycles),
                             {totals[kNodes], pass.nodeCycles},
                             {totals[kLeaves], pass.leafCycles}}) {
    cycles =
        arith::AddFOp::create(builder, cycles, toReal(builder, times, each));
  }
  return cycles;
}

SearchedRoots PassEmitter::run(Value isTried, Value allowance) {
  for (auto [side, order] : llvm::zip_equal(sorted.search.sides, orders))
    order = sorted.getOrder(side.axis).order;
  for (const std::unique_ptr<Node> &node : pass.group->nodes)
    if (sorted.search.getSortedAxis(*node) != kNoAxis)
      descent.copies[node.get()] =
          copies
              .emplace_back(
                  node.get(),
                  sorted.getCopy(*pass.originals[node->id], node->map))
              .second;
  for (auto [own, axis] : llvm::zip_equal(pass.group->axes, sorted.axes))
    own.extent = own.fullExtent = axis.extent;
  Axis &rows = pass.group->axes[pass.rows];
  int64_t length = nest.getTile(pass.rows);
  rowBlocks = materialize(
      builder, divideUp(builder, rows.extent, builder.getIndexAttr(length)));
  blocks = apply<arith::MulIOp>(
      rowBlocks, getVolume(builder, sorted.axes, sorted.search.batch));
  rows.extent = rows.fullExtent = sorted.getPadded(pass.rows);

  notes.assign(2, {Combiner::Sum, builder.getI64Type()});
  if (const Node *inner = descent.inner)
    notes.push_back(
        {inner->combiner == Combiner::Min ? Combiner::Max : Combiner::Min,
         inner->type});
  auto carried = llvm::map_to_vector(nest.stores, [&](const Node *store) {
    return createRoot(builder, nest, *store);
  });
  for (Note note : notes)
    carried.push_back(
        tensor::EmptyOp::create(builder, getAsOpFoldResult(blocks), note.type));
  size_t outputs = carried.size();
  // The rounds also carry whether it pays, the leaves that were computed, and
  // the outer extreme. The last is unused unless there is an inner reduction.
  carried.append({isTried, number(0), createIdentity(notes.back())});
  Value begin = number(0), end = number(2);
  auto rounds = scf::ForOp::create(builder, begin, end, number(1), carried);
  builder.setInsertionPointToStart(rounds.getBody());
  ValueRange before = rounds.getRegionIterArgs();
  Value isFull = logic.isLess(number(0), rounds.getInductionVar());
  Value step = logic.choose(isFull, number(1), number(kSampleStep));
  Value pays = before[outputs];
  Value count = materialize(builder, divideUp(builder, blocks, step));
  count = logic.choose(pays, count, number(0));
  descent.outerExtreme = before.back();
  carried = emitTasks(count, step, before.take_front(outputs));
  SmallVector<Value> totals =
      mergeNotes(count, ValueRange(carried).take_back(notes.size()));
  Value spent = estimateCycles(count, totals);
  spent = arith::MulFOp::create(builder, spent, toReal(builder, blocks));
  Value allowed =
      arith::MulFOp::create(builder, allowance, toReal(builder, count));
  pays = logic.both(pays, logic.either(isFull, logic.isAtMost(spent, allowed)));
  carried.append({pays, totals[kLeaves],
                  descent.inner ? totals[kExtreme] : before.back()});
  scf::YieldOp::create(builder, carried);
  builder.setInsertionPointAfter(rounds);
  summaries.emit();
  return {rounds.getResults().take_front(nest.stores.size()),
          rounds.getResult(outputs),
          apply<arith::MulIOp>(rounds.getResult(outputs + 1),
                               number(length * tree.leafLength))};
}

SearchedRoots unmat::emitPass(ImplicitLocOpBuilder &builder, SortedAxes &sorted,
                              const Search::Pass &pass, Value isTried,
                              Value allowance, const Node *inner) {
  return PassEmitter(builder, sorted, pass, inner).run(isTried, allowance);
}
