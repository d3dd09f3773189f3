//===- TileOps.cpp - The linalg ops that compute one tile -----------------===//

#include "TileOps.h"

#include "Generic.h"
#include "PairTiles.h"
#include "Scalars.h"
#include "ScanTiles.h"
#include "ScatterTiles.h"
#include "TopKTiles.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Analysis/TileMarks.h"
#include "unmat/Planning/GpuSums.h"

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

static void emitReset(Tiles &tiles, const Buffer &buffer) {
  if (buffer.node->kind == Kind::Scan)
    return emitScanReset(tiles, buffer);
  if (buffer.companion)
    emitReset(tiles, *buffer.companion);
  tiles.tensors[&buffer] = tiles.getSlice(buffer).fill(
      tiles.builder,
      arith::ConstantOp::create(tiles.builder, getIdentity(*buffer.node)));
}

static void markSum(const Nest &nest, const Node &node, NamedAttrList &marks) {
  if (!nest.target.isGpu())
    return;
  if (Type type = getTensorCoreType(nest, node))
    marks.set(kTensorCoresMark, TypeAttr::get(type));
  if (isSummedInRuns(nest, node))
    marks.set(kInRunsMark, UnitAttr::get(node.type.getContext()));
  if (findRecomputedSums(nest).contains(&node))
    marks.set(kInOrderMark, UnitAttr::get(node.type.getContext()));
}

static void emitPlain(Tiles &tiles, const TileOperation &op) {
  if (op.writes.front()->paired != kNoAxis)
    return emitPairs(tiles, op);
  if (getPairedAxis(tiles.nest, *op.writes.front()->node) != kNoAxis)
    return emitPairedSum(tiles, op);
  ArrayRef<int> reduced;
  for (const Buffer *write : op.writes)
    if (tiles.nest.hasState(write->node))
      reduced = write->node->reduced;
  Generic generic(tiles, op.domain, reduced, op.lanes, op.reads);
  SmallVector<Value> elements;
  for (const Buffer *write : op.writes) {
    if (!write->isUsed)
      continue;
    const Node *node = write->node;
    Value state = generic.update(*write);
    if (tiles.nest.hasState(node)) {
      markSum(tiles.nest, *node, generic.marks);
      SmallVector<Value> factors = generic.evaluate(node->inputs);
      generic.body.setLoc(node->op->getLoc());
      elements.push_back(createAccumulate(generic.body, *node, state, factors));
    } else {
      elements.push_back(generic.evaluate(node));
    }
  }
  generic.finish(elements);
}

static void emitInBlocks(Tiles &tiles, const TileOperation &op) {
  int axis = tiles.nest.getBlockedAxis(op);
  if (axis == kNoAxis)
    return emitPlain(tiles, op);
  SmallVector<const Buffer *> carried(llvm::make_filter_range(
      op.writes, [](const Buffer *write) { return write->isUsed; }));
  tiles.createBlocks(axis, tiles.nest.getBlock(op, axis), /*isReversed=*/false,
                     carried, [&] { emitPlain(tiles, op); });
}

/// With m' = max(m, top):  sum' = sum * exp(m - m') + part * exp(top - m').
static void emitShiftedMerge(Tiles &tiles, const TileOperation &op) {
  const Buffer &sum = *op.writes.front(), &shift = *sum.companion;
  const Node *topNode = sum.node->inputs[0];

  Generic sums(tiles, op.domain, {}, op.lanes, op.reads);
  ImplicitLocOpBuilder &body = sums.body;
  Value top = sums.evaluate(topNode);
  Value old = sums.read(tiles.getSlice(shift));
  Value next = arith::MaxNumFOp::create(body, old, top);
  Value part = sums.evaluate(sum.node->inputs[1]);
  part = arith::MulFOp::create(body, part, createWeight(body, top, next));
  Value state = sums.update(sum);
  Value merged =
      math::FmaOp::create(body, state, createWeight(body, old, next), part);
  sums.finish(merged);

  Generic shifts(tiles, topNode->dims, {}, op.lanes, op.reads);
  old = shifts.update(shift);
  next = arith::MaxNumFOp::create(shifts.body, old, shifts.evaluate(topNode));
  shifts.finish(next);
}

static void emitArgMerge(Tiles &tiles, const TileOperation &op) {
  const Buffer &state = *op.writes.front();
  const Node &node = *state.node;
  Generic generic(tiles, op.domain, {}, op.lanes, op.reads);
  ImplicitLocOpBuilder &body = generic.body;
  Candidate own = {generic.evaluate(node.inputs[0]),
                   generic.evaluate(node.inputs[1])};
  if (node.reduced.size() == 1 && tiles.isSorted(node.reduced[0])) {
    own.position = arith::ExtSIOp::create(body, node.type, own.position);
  } else if (node.reduced.size() == 1) {
    Value offset = arith::IndexCastOp::create(
        body, node.type,
        materialize(body, tiles.ranges[node.reduced[0]].offset));
    own.position = arith::AddIOp::create(
        body, offset, arith::ExtSIOp::create(body, node.type, own.position));
  }
  Candidate best = {generic.update(*state.companion), generic.update(state)};
  best = createSelect(body, createWins(body, node, own, best), own, best);
  generic.finish({best.term, best.position});
}

static void emitTileOp(Tiles &tiles, const TileOperation &op) {
  const Node &node = *op.writes.back()->node;
  tiles.builder.setLoc(node.op->getLoc());
  switch (node.kind) {
  case Kind::ShiftedMerge:
    return emitShiftedMerge(tiles, op);
  case Kind::ArgMerge:
    return emitArgMerge(tiles, op);
  case Kind::TopK:
    return emitTopK(tiles, op);
  case Kind::Scatter:
    return emitScatter(tiles, op);
  case Kind::Scan:
    return emitScan(tiles, op);
  default:
    return emitInBlocks(tiles, op);
  }
}

void unmat::emitScope(Tiles &tiles, const Scope &scope,
                      function_ref<void(const Sweep &)> emitSweep) {
  for (const Buffer *first : scope.scratch)
    for (const Buffer *buffer = first; buffer && first->isUsed;
         buffer = buffer->companion)
      tiles.tensors[buffer] = tensor::EmptyOp::create(
          tiles.builder, buffer->shape, buffer->getType());
  for (const Scope::Step &step : scope.steps) {
    if (step.reset)
      emitReset(tiles, *step.reset);
    else if (step.compute)
      emitTileOp(tiles, *step.compute);
    else
      emitSweep(*step.sweep);
  }
}
