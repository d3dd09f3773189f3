//===- TopKTiles.cpp - The best terms of a tile join those kept -----------===//

#include "TopKTiles.h"

#include "Generic.h"
#include "Scalars.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::unmat;

static Slice createScratch(Tiles &tiles, const TopKScratch &scratch,
                           TopKScratch::AcrossRows role) {
  RankedTensorType type = scratch.tensors[role];
  return tiles.createScratch(
      ArrayRef(scratch.layout).take_front(type.getRank()),
      type.getElementType());
}

/// Passes a candidate down the slots of each row, swapping it with any worse.
static void emitInsertion(Tiles &tiles, const TileOperation &op,
                          const TopKScratch &scratch, const Fixed &fixed,
                          Value position, int slot) {
  const Buffer &state = *op.writes.front();
  const Node &node = *state.node;
  AxisSet rows = op.domain - node.sweeps;
  Slice terms = createScratch(tiles, scratch, TopKScratch::kTerms);
  Slice positions = createScratch(tiles, scratch, TopKScratch::kPositions);

  Generic start(tiles, rows, {}, op.lanes, op.reads, fixed);
  start.update(terms);
  start.update(positions);
  SmallVector<Value> started =
      start.finish({start.evaluate(node.inputs[0]), position});
  terms.tensor = started[0];
  positions.tensor = started[1];

  Generic chain(tiles, node.dims, slot, op.lanes, {});
  Candidate held = {chain.update(state), chain.update(*state.companion)};
  Candidate moving = {chain.update(terms), chain.update(positions)};
  Value wins = createWins(chain.body, node, moving, held);
  Candidate better = createSelect(chain.body, wins, moving, held);
  Candidate worse = createSelect(chain.body, wins, held, moving);
  chain.finish({better.term, better.position, worse.term, worse.position});
}

/// The same where no position is read, which takes a quarter of the work.
static void emitInsertionOfTerms(Tiles &tiles, const TileOperation &op,
                                 const TopKScratch &scratch, const Fixed &fixed,
                                 int slot) {
  const Buffer &state = *op.writes.front();
  const Node &node = *state.node;
  Slice terms = createScratch(tiles, scratch, TopKScratch::kTerms);
  Generic start(tiles, op.domain - node.sweeps, {}, op.lanes, op.reads, fixed);
  start.update(terms);
  terms.tensor = start.finish(start.evaluate(node.inputs[0])).front();

  Generic chain(tiles, node.dims, slot, op.lanes, {});
  ImplicitLocOpBuilder &body = chain.body;
  Value held = chain.update(state), moving = chain.update(terms);
  Value wins = createBeats(body, node, moving, held);
  chain.finish({arith::SelectOp::create(body, wins, moving, held),
                arith::SelectOp::create(body, wins, held, moving)});
}

/// Few terms beat the worst one kept, so test for that before inserting.
static void emitAcrossRows(Tiles &tiles, const TileOperation &op,
                           const TopKScratch &scratch) {
  const Buffer &state = *op.writes.front();
  const Node &node = *state.node;
  ImplicitLocOpBuilder &builder = tiles.builder;
  int slot = node.getSlotAxis();
  AxisSet rows = op.domain - node.sweeps;

  bool keepsPositions = tiles.nest.group.keepsPositions(node);

  auto offer = [&](const Fixed &fixed) {
    Fixed last;
    if (slot != kNoAxis)
      last = last.with(slot,
                       compute<arith::SubIOp>(builder, tiles.ranges[slot].size,
                                              builder.getIndexAttr(1)));
    Slice flag = createScratch(tiles, scratch, TopKScratch::kFlag);
    flag.tensor =
        flag.fill(builder, arith::ConstantIntOp::create(builder, 0, 1));
    Generic test(tiles, rows, rows.list(), op.lanes, op.reads, fixed);
    Value term = test.evaluate(node.inputs[0]);
    Value worst = test.read(tiles.getSlice(state, last));
    Value mayWin = createBeats(test.body, node, term, worst);
    if (keepsPositions)
      mayWin = arith::XOrIOp::create(
          test.body, createBeats(test.body, node, worst, term),
          arith::ConstantIntOp::create(test.body, 1, 1));
    Value any = arith::OrIOp::create(test.body, test.update(flag), mayWin);
    any = tensor::ExtractOp::create(builder, test.finish(any)[0], ValueRange());

    tiles.createIf(any, &state, [&] {
      if (!keepsPositions)
        return emitInsertionOfTerms(tiles, op, scratch, fixed, slot);
      Value position = tiles.linearize(builder, node.reduced, [&](int axis) {
        return cast<Value>(fixed.lookUp(axis));
      });
      emitInsertion(
          tiles, op, scratch, fixed,
          arith::IndexCastOp::create(builder, builder.getI64Type(), position),
          slot);
    });
  };
  auto offerAll = [&] { tiles.forEachElement(node.reduced, state, {}, offer); };
  if (slot == kNoAxis)
    return offerAll();
  const Axis &slots = tiles.nest.group.axes[slot];
  if (slots.isStatic && slots.size == 0)
    return;
  if (slots.isStatic)
    return offerAll();
  tiles.createIf(
      arith::CmpIOp::create(builder, arith::CmpIPredicate::sgt,
                            materialize(builder, slots.extent),
                            arith::ConstantIndexOp::create(builder, 0)),
      &state, offerAll);
}

void unmat::emitTopK(Tiles &tiles, const TileOperation &op) {
  TopKScratch scratch(tiles.nest, *op.writes.front()->node);
  if (scratch.isByRow)
    return emitRowSearches(tiles, op, scratch);
  emitAcrossRows(tiles, op, scratch);
}
