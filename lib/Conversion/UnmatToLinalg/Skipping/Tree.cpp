//===- Tree.cpp - Bounds and sums above the leaves of a search ------------===//

#include "Tree.h"

#include "Auxiliary.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "unmat/Analysis/Combiners.h"
#include "unmat/Planning/Accumulate.h"
#include "unmat/Planning/Conditions.h"

using namespace mlir;
using namespace mlir::unmat;

Tree::Tree(ImplicitLocOpBuilder &builder, SortedAxes &sorted, int columns,
           int64_t leafLength, Summaries &summaries)
    : leafLength(leafLength),
      leaves(divideUp(builder, sorted.axes[columns].extent,
                      builder.getIndexAttr(leafLength))),
      sorted(sorted), columns(columns), summaries(summaries) {
  // The root is never a leaf.
  OpFoldResult one = builder.getIndexAttr(1);
  OpFoldResult last = compute<arith::MaxSIOp>(
      builder, compute<arith::SubIOp>(builder, leaves, one), one);
  Value zeros = builder.createOrFold<math::CountLeadingZerosOp>(
      builder.createOrFold<arith::IndexCastOp>(builder.getI64Type(),
                                               materialize(builder, last)));
  height = compute<arith::SubIOp>(
      builder, builder.getIndexAttr(64),
      builder.createOrFold<arith::IndexCastOp>(builder.getIndexType(), zeros));
  width = compute<arith::ShLIOp>(builder, one, height);
}

Value Tree::emitLeaves(ImplicitLocOpBuilder &builder, Combiner combiner,
                       ArrayRef<Access> copies, AxisSet batch, AxisSet whole) {
  Auxiliary kernel(builder, sorted.dense, sorted.axes);
  Factors sets = kernel.addLoops(batch);
  unsigned leaf = kernel.addLoop(leaves);
  Factors values = kernel.addLoops(whole);
  OpFoldResult length = builder.getIndexAttr(leafLength);
  unsigned step = kernel.addLoop(length);
  return kernel.emitReduction(
      combiner, FactorMap({sets, {leaf}, values}),
      [&](ImplicitLocOpBuilder &body) {
        Value position = arith::AddIOp::create(
            body,
            materialize(body, compute<arith::MulIOp>(
                                  body, kernel.getIndex(body, leaf), length)),
            kernel.getIndex(body, step));
        kernel.positions[columns] = position;
        Value term = createProduct(
            body, llvm::map_to_vector(copies, [&](const Access &copy) {
              return widen(body, kernel.read(body, copy));
            }));
        if (combiner != Combiner::Sum)
          return term;
        // The padding repeats the last column, which only a sum would show.
        ConditionBuilder conditions(body);
        Value isColumn = conditions.isLess(
            position, materialize(body, sorted.axes[columns].extent));
        return conditions.choose(isColumn, term,
                                 conditions.number(0, term.getType()));
      });
}

Value Tree::emitLevels(ImplicitLocOpBuilder &builder, Combiner combiner,
                       Value bottom, AxisSet batch, AxisSet whole) {
  Type type = getElementTypeOrSelf(bottom);
  OpFoldResult zero = builder.getIndexAttr(0), one = builder.getIndexAttr(1);
  OpFoldResult sets = getVolume(builder, sorted.axes, batch);
  OpFoldResult values = getVolume(builder, sorted.axes, whole);
  OpFoldResult nodes = compute<arith::AddIOp>(builder, width, leaves);
  Value empty = tensor::EmptyOp::create(
      builder, ArrayRef<OpFoldResult>{sets, nodes, values}, type);
  auto tasks = scf::ForallOp::create(builder, sets, empty, std::nullopt);
  builder.setInsertionPointToStart(tasks.getBody());
  auto getPart = [&](Value tensor, const SmallVector<OpFoldResult> &offsets,
                     const SmallVector<OpFoldResult> &sizes) {
    return Slice{tensor, offsets, sizes, {}, decomposeMixedValues(sizes).first};
  };
  Value set = tasks.getInductionVar(0);
  Slice part = getPart(tasks.getRegionIterArgs().front(), {set, zero, zero},
                       {one, nodes, values});
  Value tree =
      getPart(part.extract(builder), {zero, width, zero}, {one, leaves, values})
          .insert(builder,
                  getPart(bottom, {set, zero, zero}, {one, leaves, values})
                      .extract(builder));

  auto repeat = [&](OpFoldResult count, function_ref<void(Value)> body) {
    Value begin = materialize(builder, zero), end = materialize(builder, count);
    auto loop = scf::ForOp::create(builder, begin, end,
                                   materialize(builder, one), tree);
    builder.setInsertionPointToStart(loop.getBody());
    tree = loop.getRegionIterArg(0);
    body(loop.getInductionVar());
    scf::YieldOp::create(builder, tree);
    builder.setInsertionPointAfter(loop);
    tree = loop.getResult(0);
  };
  auto plus = [&](OpFoldResult lhs, OpFoldResult rhs) {
    return compute<arith::AddIOp>(builder, lhs, rhs);
  };
  auto shift = [&](OpFoldResult value, OpFoldResult bits) {
    return compute<arith::ShRUIOp>(builder, value, bits);
  };
  ConditionBuilder conditions(builder);
  repeat(height, [&](Value level) {
    // The first and the last node in use, among the children.
    OpFoldResult first = shift(width, level);
    OpFoldResult last =
        shift(compute<arith::SubIOp>(builder, nodes, one), level);
    OpFoldResult pairs =
        plus(shift(compute<arith::SubIOp>(builder, last, first), one), one);
    repeat(pairs, [&](Value pair) {
      OpFoldResult left = plus(first, plus(pair, pair));
      OpFoldResult right =
          compute<arith::MinSIOp>(builder, plus(left, one), last);
      repeat(values, [&](Value value) {
        auto at = [&](OpFoldResult node) {
          return Slice{tree, {zero, node, value}, {one, one, one}};
        };
        Value lhs = at(left).getElement(builder);
        Value merged = arith::getReductionOp(
            getMergeKind(combiner, type, /*isUnsigned=*/false), builder,
            builder.getLoc(), lhs, at(right).getElement(builder));
        Value hasTwo = conditions.isLess(materialize(builder, left),
                                         materialize(builder, last));
        tree = at(shift(left, one))
                   .fill(builder, conditions.choose(hasTwo, merged, lhs));
      });
    });
  });
  builder.setInsertionPointToStart(tasks.getTerminator().getBody());
  part.insertInParallel(builder, tree);
  builder.setInsertionPointAfter(tasks);
  return tasks.getResult(0);
}

Value Tree::read(ImplicitLocOpBuilder &body, Combiner combiner,
                 ArrayRef<Access> copies, Value node,
                 function_ref<Value(int)> getPosition) {
  AxisSet axes;
  Summaries::Key key = {llvm::to_underlying(combiner)};
  for (const Access &copy : copies) {
    axes = axes | AxisSet::of(copy.map.flatten()).without(columns);
    key.push_back(getKey(copy.tensor.getAsOpaquePointer()));
    llvm::append_range(key, copy.map.flatten());
  }
  AxisSet batch = axes & sorted.search.batch, whole = axes - batch;
  Value tree = summaries.request(
      key, 3, getWideType(getElementTypeOrSelf(copies.front().tensor)),
      [this, combiner, batch, whole,
       own = llvm::to_vector(copies)](ImplicitLocOpBuilder &before) {
        return emitLevels(before, combiner,
                          emitLeaves(before, combiner, own, batch, whole),
                          batch, whole);
      });
  Value set = linearize(body, sorted.axes, batch.list(), getPosition);
  Value value = linearize(body, sorted.axes, whole.list(), getPosition);
  return tensor::ExtractOp::create(body, tree, ValueRange{set, node, value});
}
