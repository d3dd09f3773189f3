//===- TopKRows.cpp - A top-k with lanes along its terms ------------------===//
//
// Each row is searched alone. Its terms become integer keys, which grow with
// merit, and only those that reach a *floor* can get a slot:
//
//   - The floor is just above the worst key in the slots.
//   - Where that lets many through, the tile is folded into 2k columns. The
//     k-th best of their best keys is reached by k terms, and by few more.
//
// These winners wait in a pool, in the order of their positions. A batch is
// merged into the slots by counting, in vectors, what comes before each.
//
//===----------------------------------------------------------------------===//

#include "TopKTiles.h"

#include "Generic.h"
#include "Scalars.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::unmat;
using Predicate = arith::CmpIPredicate;
using enum TopKScratch::ByRow;

static Value createInteger(ImplicitLocOpBuilder &at, Type type, int64_t value) {
  return arith::ConstantOp::create(at, at.getIntegerAttr(type, value));
}

static Value createLowest(ImplicitLocOpBuilder &at, Type type) {
  return createInteger(at, type, llvm::minIntN(type.getIntOrFloatBitWidth()));
}

static Value convert(ImplicitLocOpBuilder &at, Type type, Value value) {
  return at.createOrFold<arith::IndexCastOp>(type, value);
}

/// Larger for a better term, and equal for a tie.
static Value createKey(ImplicitLocOpBuilder &at, const Node &node, Type type,
                       Value term) {
  Value key = term, largest = createLargest(at, type);
  if (isa<FloatType>(node.type)) {
    // A negative float is minus its magnitude, so the zeros tie.
    Value bits = arith::BitcastOp::create(at, type, term);
    Value negated = arith::SubIOp::create(at, createLowest(at, type), bits);
    Value isNegative = arith::CmpIOp::create(at, Predicate::slt, bits,
                                             createInteger(at, type, 0));
    key = arith::SelectOp::create(at, isNegative, negated, bits);
    key = arith::SelectOp::create(
        at, arith::CmpFOp::create(at, arith::CmpFPredicate::UNO, term, term),
        largest, key);
  } else if (node.type != type && node.isUnsigned) {
    key = arith::ExtUIOp::create(at, type, term);
  } else if (node.type != type) {
    key = arith::ExtSIOp::create(at, type, term);
  } else if (node.isUnsigned) {
    key = arith::XOrIOp::create(at, term, createLowest(at, type));
  }
  if (node.combiner == Combiner::Smallest)
    key = arith::XOrIOp::create(at, key, createInteger(at, type, -1));
  return key;
}

static Value createTally(ImplicitLocOpBuilder &at, Value count,
                         Predicate predicate, Value lhs, Value rhs) {
  Value holds = arith::CmpIOp::create(at, predicate, lhs, rhs);
  return arith::AddIOp::create(
      at, count, arith::ExtUIOp::create(at, count.getType(), holds));
}

namespace {

/// The axes of the terms and of the slots also name the two loops of each op
/// here, whatever those range over.
class RowSearch {
public:
  RowSearch(Tiles &tiles, const TileOperation &op, const TopKScratch &scratch,
            Fixed row)
      : tiles(tiles), builder(tiles.builder), op(op), scratch(scratch),
        state(*op.writes.front()), node(*state.node), slot(node.getSlotAxis()),
        slots(tiles.nest.getTile(slot)), batch(TopKScratch::getBatch(slots)),
        keyType(scratch.tensors[kKeys].getElementType()), row(std::move(row)) {}

  void run();

private:
  Value create(TopKScratch::ByRow role) {
    return tensor::EmptyOp::create(builder, scratch.tensors[role],
                                   ValueRange());
  }
  Slice createFilled(TopKScratch::ByRow role, int64_t value);
  Slice getPart(Value tensor, int loop, OpFoldResult size,
                OpFoldResult offset = {});
  Slice getKeys() {
    return tiles.getSlice(keys, op.lanes, AxisSet::of(ArrayRef(op.lanes)), {});
  }
  Value getIndex(int64_t value) {
    return arith::ConstantIndexOp::create(builder, value);
  }
  Value load(Value tensor, ValueRange position = {}) {
    return tensor::ExtractOp::create(builder, tensor, position);
  }
  Value loadIndex(Value tensor, ValueRange position = {}) {
    return convert(builder, builder.getIndexType(), load(tensor, position));
  }
  Value store(Value element, Value tensor, Value position) {
    return Slice{tensor, {position}, {builder.getIndexAttr(1)}}.fill(builder,
                                                                     element);
  }
  Generic along(int loop, ArrayRef<int> reduced = {}) {
    return {tiles, AxisSet::of(ArrayRef(loop)), reduced, loop, op.reads, row};
  }
  void repeat(OpFoldResult count, ArrayRef<Value *> carried,
              function_ref<void(Value)> body);
  Value countPairs(const Slice &counts, const Slice &others,
                   Predicate predicate, const Slice &own);

  Value getFloorOfSlots();
  Value holdsWinner(TopKScratch::ByRow role);
  Value findBound();
  void search();
  void collect();
  void merge();

  Tiles &tiles;
  ImplicitLocOpBuilder &builder;
  const TileOperation &op;
  const TopKScratch &scratch;
  const Buffer &state;
  const Node &node;
  int slot;
  int64_t slots, batch;
  Type keyType;
  Fixed row;

  Value keys;
  /// Names for what loops carry: the floor, the winners' places in the tile,
  /// and their number.
  Buffer floor{&node}, pool{&node}, pooled{&node};
};

} // namespace

Slice RowSearch::getPart(Value tensor, int loop, OpFoldResult size,
                         OpFoldResult offset) {
  return {
      tensor,
      {offset ? offset : builder.getIndexAttr(0)},
      {size},
      {loop},
      {isa<Value>(size) ? ShapedType::kDynamic : *getConstantIntValue(size)}};
}

Slice RowSearch::createFilled(TopKScratch::ByRow role, int64_t value) {
  RankedTensorType type = scratch.tensors[role];
  Slice whole = {create(role)};
  if (type.getRank() == 1)
    whole = getPart(whole.tensor, slot,
                    builder.getIndexAttr(type.getNumElements()));
  whole.tensor =
      whole.fill(builder, createInteger(builder, type.getElementType(), value));
  return whole;
}

/// A loop of scalar steps. It counts in `i64`, and so is too short to be
/// polled.
void RowSearch::repeat(OpFoldResult count, ArrayRef<Value *> carried,
                       function_ref<void(Value)> body) {
  auto get = [&] {
    return llvm::map_to_vector(carried, [](Value *value) { return *value; });
  };
  auto set = [&](ValueRange values) {
    for (auto [place, value] : llvm::zip_equal(carried, values))
      *place = value;
  };
  Type wide = builder.getI64Type();
  Value end = convert(builder, wide, materialize(builder, count));
  Value zero = createInteger(builder, wide, 0);
  auto loop = scf::ForOp::create(builder, zero, end,
                                 createInteger(builder, wide, 1), get());
  builder.setInsertionPointToStart(loop.getBody());
  set(loop.getRegionIterArgs());
  body(convert(builder, builder.getIndexType(), loop.getInductionVar()));
  scf::YieldOp::create(builder, get());
  builder.setInsertionPointAfter(loop);
  set(loop.getResults());
}

/// Adds to the count of each of `own` the `others` that compare so with it.
Value RowSearch::countPairs(const Slice &counts, const Slice &others,
                            Predicate predicate, const Slice &own) {
  Generic pairs(tiles, AxisSet::of(std::array{op.lanes, slot}), op.lanes, slot,
                {});
  Value other = pairs.read(others), key = pairs.read(own);
  return pairs.finish(
      createTally(pairs.body, pairs.update(counts), predicate, other, key))[0];
}

/// A later term loses a tie. Letting one through is harmless.
Value RowSearch::getFloorOfSlots() {
  Fixed last = row.with(slot, builder.getIndexAttr(slots - 1));
  Value key = createKey(builder, node, keyType,
                        tiles.getSlice(state, last).getElement(builder));
  Value above = createTally(builder, key, Predicate::ne, key,
                            createLargest(builder, keyType));
  Value position = tiles.getSlice(*state.companion, last).getElement(builder);
  Value isEmpty =
      arith::CmpIOp::create(builder, Predicate::eq, position,
                            createLargest(builder, position.getType()));
  return arith::SelectOp::create(builder, isEmpty,
                                 createLowest(builder, keyType), above);
}

Value RowSearch::holdsWinner(TopKScratch::ByRow role) {
  Slice winners = createFilled(role, 0);
  Generic test = along(op.lanes, op.lanes);
  Value key = test.read(getKeys());
  Value count =
      test.finish(createTally(test.body, test.update(winners), Predicate::sge,
                              key, tiles.tensors[&floor]))[0];
  return arith::CmpIOp::create(builder, Predicate::ne, loadIndex(count),
                               getIndex(0));
}

Value RowSearch::findBound() {
  int64_t lowest = llvm::minIntN(keyType.getIntOrFloatBitWidth());
  OpFoldResult width = builder.getIndexAttr(batch);
  Slice columns = createFilled(kColumns, lowest);
  repeat(compute<arith::DivUIOp>(builder, tiles.ranges[op.lanes].size, width),
         &columns.tensor, [&](Value line) {
           Slice part = getPart(keys, slot, width,
                                compute<arith::MulIOp>(builder, line, width));
           Generic fold = along(slot);
           Value key = fold.read(part);
           columns.tensor = fold.finish({arith::MaxSIOp::create(
               fold.body, fold.update(columns), key)})[0];
         });
  Slice ranks = createFilled(kColumnRanks, 0);
  ranks.tensor = countPairs(ranks, getPart(columns.tensor, op.lanes, width),
                            Predicate::sge, columns);

  Slice bound = createFilled(kBound, lowest);
  Generic pick = along(slot, slot);
  ImplicitLocOpBuilder &body = pick.body;
  Value rank = pick.read(ranks), key = pick.read(columns);
  Value isReached = arith::CmpIOp::create(
      body, Predicate::sge, rank, createInteger(body, rank.getType(), slots));
  key = arith::SelectOp::create(body, isReached, key,
                                createLowest(body, keyType));
  return load(
      pick.finish({arith::MaxSIOp::create(body, pick.update(bound), key)})[0]);
}

/// Every term of the range goes to the end of the pool, and a winner stays.
void RowSearch::collect() {
  Tiles::Range range = tiles.ranges[op.lanes];
  Value least = tiles.tensors[&floor];
  Value places = tiles.tensors[&pool], count = tiles.tensors[&pooled];
  repeat(range.size, {&places, &count}, [&](Value step) {
    Value place = arith::AddIOp::create(builder, range.blockStart, step);
    places = store(convert(builder, builder.getI32Type(), place), places,
                   convert(builder, builder.getIndexType(), count));
    count =
        createTally(builder, count, Predicate::sge, load(keys, place), least);
  });
  tiles.tensors[&pool] = places;
  tiles.tensors[&pooled] = count;
}

void RowSearch::merge() {
  Type index = builder.getIndexType();
  Value places = tiles.tensors[&pool];
  Value count = convert(builder, index, tiles.tensors[&pooled]);
  OpFoldResult all = builder.getIndexAttr(slots);

  Generic gather = along(slot);
  Value place =
      convert(gather.body, index, gather.read(getPart(places, slot, count)));
  gather.update(getPart(create(kPoolKeys), slot, count));
  gather.update(getPart(create(kPoolRanks), slot, count));
  SmallVector<Value> fresh =
      gather.finish({tensor::ExtractOp::create(gather.body, keys, place),
                     createInteger(gather.body, builder.getI32Type(), 0)});

  // The merged slots start as a copy, for the sake of those that stay empty.
  Slice filled = createFilled(kFilled, 0);
  Generic copy = along(slot, slot);
  Candidate own = {copy.read(tiles.getSlice(state, row)),
                   copy.read(tiles.getSlice(*state.companion, row))};
  for (auto role : {kMergedTerms, kMergedPositions, kSlotKeys, kSlotRanks})
    copy.update(getPart(create(role), slot, all));
  SmallVector<Value> held = copy.finish(
      {own.term, own.position, createKey(copy.body, node, keyType, own.term),
       convert(copy.body, builder.getI32Type(),
               linalg::IndexOp::create(copy.body, 0)),
       createTally(copy.body, copy.update(filled), Predicate::ne, own.position,
                   createLargest(copy.body, own.position.getType()))});
  Candidate merged = {held[0], held[1]};
  Value used = loadIndex(held[4]);

  Value slotRanks = countPairs(getPart(held[3], slot, used),
                               getPart(fresh[0], op.lanes, count),
                               Predicate::sgt, getPart(held[2], slot, used));
  Slice poolKeys = getPart(fresh[0], slot, count);
  Value poolRanks =
      countPairs(getPart(fresh[1], slot, count),
                 getPart(held[2], op.lanes, used), Predicate::sge, poolKeys);
  poolRanks =
      countPairs(getPart(poolRanks, slot, count),
                 getPart(fresh[0], op.lanes, count), Predicate::sgt, poolKeys);

  auto put = [&](Value rank, Value term, Value position) {
    merged = {store(term, merged.term, rank),
              store(position, merged.position, rank)};
  };
  repeat(used, {&merged.term, &merged.position}, [&](Value from) {
    Fixed fixed = row.with(slot, from);
    Value term = tiles.getSlice(state, fixed).getElement(builder);
    Value position =
        tiles.getSlice(*state.companion, fixed).getElement(builder);
    put(loadIndex(slotRanks, from), term, position);
  });
  // Winners that tie have one rank, and take the places from there in turn.
  Value ties = createFilled(kTies, 0).tensor;
  repeat(count, {&merged.term, &merged.position, &ties}, [&](Value winner) {
    Value rank = loadIndex(poolRanks, winner), earlier = load(ties, rank);
    Value one = createInteger(builder, earlier.getType(), 1);
    ties = store(arith::AddIOp::create(builder, earlier, one), ties, rank);
    Value from = loadIndex(places, winner);
    Value term = tiles.getSlice(*op.reads.front(), row.with(op.lanes, from))
                     .getElement(builder);
    Value position =
        tiles.linearize(builder, op.lanes, [&](int) { return from; });
    position = convert(builder, builder.getI64Type(), position);
    put(arith::AddIOp::create(builder, rank, convert(builder, index, earlier)),
        term, position);
  });

  Generic back = along(slot);
  Candidate best = {back.read(getPart(merged.term, slot, all)),
                    back.read(getPart(merged.position, slot, all))};
  back.update(state);
  back.update(*state.companion);
  back.finish({best.term, best.position});
  Value above = getFloorOfSlots();
  tiles.tensors[&floor] =
      arith::MaxSIOp::create(builder, tiles.tensors[&floor], above);
  tiles.tensors[&pooled] = createInteger(builder, builder.getI64Type(), 0);
}

void RowSearch::search() {
  Type wide = builder.getI64Type();
  tiles.tensors[&pool] = create(kPool);
  tiles.tensors[&pooled] = createInteger(builder, wide, 0);
  Value size = materialize(builder, tiles.ranges[op.lanes].size);
  auto searchBlock = [&] {
    tiles.createIf(holdsWinner(kBlockWinners), {&pool, &pooled}, [&] {
      tiles.createBlocks(op.lanes, TopKScratch::kRun, /*isReversed=*/false,
                         {&pool, &pooled}, [&] {
                           tiles.createIf(holdsWinner(kRunWinners),
                                          {&pool, &pooled}, [&] { collect(); });
                         });
    });
    Value end =
        arith::AddIOp::create(builder, tiles.ranges[op.lanes].blockStart,
                              getIndex(TopKScratch::kBlock));
    Value isLast = arith::CmpIOp::create(builder, Predicate::sge, end, size);
    Value one = createInteger(builder, wide, 1);
    Value least = arith::SelectOp::create(builder, isLast, one,
                                          createInteger(builder, wide, batch));
    tiles.createIf(arith::CmpIOp::create(builder, Predicate::sge,
                                         tiles.tensors[&pooled], least),
                   {&state, &floor, &pooled}, [&] { merge(); });
  };
  tiles.createBlocks(op.lanes, TopKScratch::kBlock, /*isReversed=*/false,
                     {&state, &floor, &pool, &pooled}, searchBlock);
}

void RowSearch::run() {
  Value least = getFloorOfSlots();
  keys = create(kKeys);
  Slice counter = createFilled(kWinners, 0);
  Generic start = along(op.lanes, op.lanes);
  Value key =
      createKey(start.body, node, keyType, start.evaluate(node.inputs[0]));
  start.update(getKeys());
  SmallVector<Value> started =
      start.finish({key, createTally(start.body, start.update(counter),
                                     Predicate::sge, key, least)});
  keys = started[0];
  Value winners = loadIndex(started[1]);
  auto hasOver = [&](int64_t count) -> Value {
    return arith::CmpIOp::create(builder, Predicate::sgt, winners,
                                 getIndex(count));
  };

  tiles.tensors[&floor] = least;
  if (tiles.nest.getTile(op.lanes) > batch)
    tiles.createIf(hasOver(batch), &floor, [&] {
      Value bound = findBound();
      tiles.tensors[&floor] = arith::MaxSIOp::create(builder, least, bound);
    });
  tiles.createIf(hasOver(0), &state, [&] { search(); });
  for (const Buffer *name : {&floor, &pool, &pooled})
    tiles.tensors.erase(name);
}

void unmat::emitRowSearches(Tiles &tiles, const TileOperation &op,
                            const TopKScratch &scratch) {
  const Buffer &state = *op.writes.front();
  tiles.forEachElement(
      (op.domain - state.node->sweeps).list(), state, {},
      [&](const Fixed &row) { RowSearch(tiles, op, scratch, row).run(); });
}
