//===- SortedAxes.cpp - The two axes of a search, in their new order ------===//

#include "SortedAxes.h"

#include "Auxiliary.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Analysis/TileMarks.h"
#include "unmat/Runtime/Abi.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::unmat;

/// Appends what `load` reads, in words that do not say which its `sorted` axis
/// is.
static void describe(ArrayRef<Axis> axes, const Node &load, const Fixed &fixed,
                     int sorted, Summaries::Key &words) {
  constexpr uint64_t kSorted = AxisSet::kCapacity, kFixed = kSorted + 1;
  words.push_back(getKey(load.tensor.getAsOpaquePointer()));
  for (const Factors &dim : load.map.getDims()) {
    words.push_back(dim.size());
    for (int axis : llvm::to_vector_of<int>(dim)) {
      if (OpFoldResult position = fixed.lookUp(axis))
        words.append({kFixed + *getConstantIntValue(position),
                      static_cast<uint64_t>(axes[axis].size)});
      else
        words.push_back(axis == sorted ? kSorted : axis);
    }
  }
}

OpFoldResult SortedAxes::getPadded(int axis) {
  OpFoldResult padding = builder.getIndexAttr(Search::kPadding);
  return compute<arith::MulIOp>(
      builder, divideUp(builder, axes[axis].extent, padding), padding);
}

/// Keys are `f32`. One of 64 bits, such as a time stamp, may differ only in its
/// low bits, so the median of three of them is taken off first.
static Value createKey(ImplicitLocOpBuilder &body, Auxiliary &kernel,
                       const Node &load, int axis, OpFoldResult extent) {
  auto read = [&](Type type) {
    return convertScalarToDtype(
        body, body.getLoc(),
        widen(body, kernel.read(body, {load.tensor, load.map})), type,
        /*isUnsignedCast=*/false);
  };
  if (load.type.getIntOrFloatBitWidth() < 64)
    return read(body.getF32Type());
  Value own = kernel.positions[axis], key = read(body.getF64Type());
  OpFoldResult last =
      compute<arith::SubIOp>(body, extent, body.getIndexAttr(1));
  SmallVector<Value, 3> samples;
  for (OpFoldResult position :
       {OpFoldResult(body.getIndexAttr(0)), last,
        compute<arith::DivUIOp>(body, last, body.getIndexAttr(2))}) {
    kernel.positions[axis] = materialize(body, position);
    samples.push_back(read(body.getF64Type()));
  }
  kernel.positions[axis] = own;
  Value low = arith::MinNumFOp::create(body, samples[0], samples[1]);
  Value high = arith::MaxNumFOp::create(body, samples[0], samples[1]);
  Value median = arith::MaxNumFOp::create(
      body, low, arith::MinNumFOp::create(body, high, samples[2]));
  return arith::TruncFOp::create(body, body.getF32Type(),
                                 arith::SubFOp::create(body, key, median));
}

Value SortedAxes::emitKeys(const Search::Side &side) {
  Auxiliary kernel(builder, dense, axes);
  Factors sets = kernel.addLoops(side.sets);
  Factors points = kernel.addLoops(AxisSet::of(ArrayRef(side.axis)));
  unsigned coordinate =
      kernel.addLoop(builder.getIndexAttr(std::ssize(side.keys)));
  return kernel.emitMap(
      FactorMap({sets, points, {coordinate}}), [&](ImplicitLocOpBuilder &body) {
        Value chosen;
        for (auto [position, key] : llvm::enumerate(side.keys)) {
          llvm::SaveAndRestore restorer(kernel.positions);
          for (int axis : key.load->dims.list())
            if (OpFoldResult fixed = key.fixed.lookUp(axis))
              kernel.positions[axis] = materialize(body, fixed);
          Value own = createKey(body, kernel, *key.load, side.axis,
                                axes[side.axis].extent);
          Value isOwn = arith::CmpIOp::create(
              body, arith::CmpIPredicate::eq, kernel.getIndex(body, coordinate),
              arith::ConstantIndexOp::create(body,
                                             static_cast<int64_t>(position)));
          chosen =
              chosen ? arith::SelectOp::create(body, isOwn, own, chosen) : own;
        }
        return chosen;
      });
}

SortedAxes::Order SortedAxes::getOrder(int axis) {
  const Search::Side &side = search.getSide(axis);
  Summaries::Key words;
  int64_t newUnits = 0;
  for (auto [position, key] : llvm::enumerate(side.keys)) {
    describe(axes, *key.load, key.fixed, axis, words);
    if (position == 0 ||
        key.load->tensor != side.keys[position - 1].load->tensor)
      newUnits |= int64_t{1} << position;
  }
  for (const auto &[other, order] : orders)
    if (other == words)
      return order;

  SmallVector<Value> inputs = {
      emitKeys(side), arith::ConstantIntOp::create(builder, newUnits, 64)};
  OpFoldResult sets = getVolume(builder, axes, side.sets);
  OpFoldResult points = axes[axis].extent;
  OpFoldResult spare = compute<arith::MulIOp>(
      builder, compute<arith::MulIOp>(builder, sets, points),
      builder.getIndexAttr(abi::kSpareWordsPerPoint));
  spare = compute<arith::AddIOp>(builder, spare,
                                 builder.getIndexAttr(abi::kSpareWords));
  Type word = builder.getI32Type();
  auto create = [&](ArrayRef<OpFoldResult> sizes) -> Value {
    return tensor::EmptyOp::create(builder, sizes, word);
  };
  SmallVector<Value> outputs = {create({sets, getPadded(axis)}),
                                create({sets, points}), create(spare)};
  AffineExpr set, point, coordinate, place, spared;
  bindDims(builder.getContext(), set, point, coordinate, place, spared);
  SmallVector<AffineMap> maps = AffineMap::inferFromExprList(
      ArrayRef<ArrayRef<AffineExpr>>{
          {set, point, coordinate}, {}, {set, place}, {set, point}, {spared}},
      builder.getContext());
  Value last =
      materialize(builder, compute<arith::SubIOp>(builder, points,
                                                  builder.getIndexAttr(1)));
  auto call = linalg::GenericOp::create(
      builder, ValueRange(outputs).getTypes(), inputs, outputs, maps,
      SmallVector<utils::IteratorType>(maps[0].getNumDims(),
                                       utils::IteratorType::reduction),
      /*doc=*/"", kOrderCall, [&](OpBuilder &nested, Location loc, ValueRange) {
        ImplicitLocOpBuilder body(loc, nested);
        auto getIndex = [&](AffineExpr loop) -> Value {
          return linalg::IndexOp::create(
              body, cast<AffineDimExpr>(loop).getPosition());
        };
        Value order = arith::IndexCastOp::create(
            body, word, arith::MinSIOp::create(body, getIndex(place), last));
        Value rank = arith::IndexCastOp::create(body, word, getIndex(point));
        linalg::YieldOp::create(body, ValueRange{order, rank, rank});
      });
  return orders.emplace_back(words, Order{call.getResult(0), call.getResult(1)})
      .second;
}

/// Moves the axis of `side` to the position that `permutation` has for its own.
static void permute(ImplicitLocOpBuilder &body, Auxiliary &kernel,
                    const Search::Side &side, Value permutation) {
  Value &position = kernel.positions[side.axis];
  Value moved = tensor::ExtractOp::create(
      body, permutation,
      ValueRange{kernel.linearize(body, side.sets), position});
  position = arith::IndexCastOp::create(body, body.getIndexType(), moved);
}

Access SortedAxes::getCopy(const Node &load, const FactorMap &layout) {
  const Search::Side &side = search.getSide(search.getSortedAxis(load));
  SmallVector<Factors> dims(layout.getDims());
  AxisSet lacking = side.sets - load.dims;
  if (!lacking.empty())
    dims.insert(dims.begin(), llvm::to_vector_of<unsigned, 2>(lacking.list()));
  Value order = getOrder(side.axis).order;
  Summaries::Key words = {getKey(order.getAsOpaquePointer())};
  describe(axes, load, {}, side.axis, words);
  for (const auto &[other, copy] : copies)
    if (other == words)
      return {copy, FactorMap(dims)};

  Auxiliary kernel(builder, dense, axes);
  unsigned place = kernel.addLoop(getPadded(side.axis));
  auto loops = llvm::map_to_vector(dims, [&](const Factors &dim) {
    AxisSet along = AxisSet::of(dim);
    return along.contains(side.axis) ? Factors{place} : kernel.addLoops(along);
  });
  Value copy =
      kernel.emitMap(FactorMap(loops), [&](ImplicitLocOpBuilder &body) {
        kernel.positions[side.axis] = kernel.getIndex(body, place);
        permute(body, kernel, side, order);
        return kernel.read(body, {load.tensor, load.map});
      });
  copies.emplace_back(words, copy);
  return {copy, FactorMap(dims)};
}

Value SortedAxes::restore(const Node &store, int rows, Value sorted,
                          Value destination) {
  Value ranks = getOrder(rows).ranks;
  Auxiliary kernel(builder, dense, axes);
  SmallVector<Factors> dims, loops;
  for (int axis : getFactoredLayout(store.map)) {
    AxisSet along = AxisSet::of(ArrayRef(axis));
    dims.push_back(llvm::to_vector_of<unsigned, 2>(along.list()));
    loops.push_back(kernel.addLoops(along));
  }
  return kernel.emitMap(
      FactorMap(loops),
      [&](ImplicitLocOpBuilder &body) {
        permute(body, kernel, search.getSide(rows), ranks);
        return kernel.read(body, {sorted, FactorMap(dims)});
      },
      destination);
}
