//===- PairTiles.cpp - Products of bf16, two terms at a time --------------===//

#include "PairTiles.h"

#include "Generic.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "unmat/Analysis/TileMarks.h"
#include "unmat/Planning/GpuSums.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::unmat;

/// A bf16 has the high half of the bits of an f32.
static constexpr int64_t kHalfBits = 16, kHighHalf = -(1 << kHalfBits);

template <typename Op>
static Value apply(ImplicitLocOpBuilder &body, Value bits, int64_t number) {
  return Op::create(body, bits,
                    arith::ConstantIntOp::create(body, bits.getType(), number));
}

/// The bits of the element of `node` as an f32, rounded to those of a bf16.
static Value getBits(Generic &generic, const Node *node) {
  ImplicitLocOpBuilder &body = generic.body;
  Value value = generic.evaluate(node);
  if (node->kind == Node::Kind::Weight)
    value = arith::ExtFOp::create(
        body, value.getType(),
        arith::TruncFOp::create(body, body.getBF16Type(), value).getResult());
  return arith::BitcastOp::create(body, body.getI32Type(), value);
}

/// The pairs in the current range of `axis`, with a last half if `roundsUp`.
static Tiles::Pairs getPairs(Tiles &tiles, int axis, bool roundsUp) {
  OpFoldResult size = tiles.ranges[axis].size;
  OpFoldResult two = tiles.builder.getIndexAttr(2);
  return {axis, roundsUp ? divideUp(tiles.builder, size, two)
                         : compute<arith::DivUIOp>(tiles.builder, size, two)};
}

void unmat::emitPairs(Tiles &tiles, const TileOperation &op) {
  const Buffer &buffer = *op.writes.front();
  int axis = buffer.paired;
  bool isCopy = !op.reads.empty() && op.reads.front()->paired != kNoAxis;
  if (Tiles::Pairs pairs = getPairs(tiles, axis, isCopy);
      !isZeroInteger(pairs.count)) {
    llvm::SaveAndRestore restorer(tiles.pairs, pairs);
    Generic generic(tiles, op.domain, {}, op.lanes, op.reads);
    generic.update(buffer);
    if (isCopy) {
      generic.finish(generic.evaluate(buffer.node));
      return;
    }
    Value high = getBits(generic, buffer.node);
    tiles.pairs.half = 1;
    generic.forget();
    Value low = apply<arith::ShRUIOp>(generic.body,
                                      getBits(generic, buffer.node), kHalfBits);
    generic.finish({arith::OrIOp::create(generic.body, high, low)});
  }

  ImplicitLocOpBuilder &builder = tiles.builder;
  OpFoldResult size = tiles.ranges[axis].size, one = builder.getIndexAttr(1);
  OpFoldResult isOdd = compute<arith::AndIOp>(builder, size, one);
  auto emitLast = [&] {
    Generic generic(
        tiles, op.domain, {}, op.lanes, op.reads,
        Fixed().with(axis, compute<arith::SubIOp>(builder, size, one)));
    generic.update(buffer);
    generic.finish(getBits(generic, buffer.node));
  };
  if (auto condition = dyn_cast<Value>(isOdd))
    tiles.createIf(
        arith::IndexCastOp::create(builder, builder.getI1Type(), condition),
        &buffer, emitLast);
  else if (!isZeroInteger(isOdd))
    emitLast();
}

void unmat::emitPairedSum(Tiles &tiles, const TileOperation &op) {
  const Buffer &sum = *op.writes.front();
  const Node &node = *sum.node;
  llvm::SaveAndRestore restorer(
      tiles.pairs,
      getPairs(tiles, getPairedAxis(tiles.nest, node), /*roundsUp=*/true));
  Generic generic(tiles, op.domain, node.reduced, op.lanes, op.reads);
  ImplicitLocOpBuilder &body = generic.body;
  generic.marks.set(kTensorCoresMark, TypeAttr::get(body.getBF16Type()));
  Value total = generic.update(sum);
  SmallVector<Value> pairs = generic.evaluate(node.inputs);
  for (bool isHigh : {true, false}) {
    auto factors = llvm::map_to_vector(pairs, [&](Value pair) -> Value {
      return arith::BitcastOp::create(
          body, node.type,
          isHigh ? apply<arith::AndIOp>(body, pair, kHighHalf)
                 : apply<arith::ShLIOp>(body, pair, kHalfBits));
    });
    total = math::FmaOp::create(body, factors[0], factors[1], total);
  }
  generic.finish(total);
}
