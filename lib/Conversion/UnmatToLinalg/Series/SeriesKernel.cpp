//===- SeriesKernel.cpp - A series, or else the direct sum ----------------===//

#include "SeriesKernel.h"

#include "../Kernel.h"
#include "../Skipping/Attempt.h"
#include "../Skipping/SearchKernel.h"
#include "../Tiles.h"
#include "Fields.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Analysis/TileMarks.h"
#include "unmat/Planning/Conditions.h"
#include "unmat/Planning/Tiler.h"
#include "unmat/Runtime/Abi.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::unmat;
using Flag = abi::Series::Flag;

/// The runtime may scale a weight down by exp(-450) before it sums it.
static constexpr double kLeastWeight = 1e-80;

namespace {

class SeriesEmitter {
public:
  SeriesEmitter(ImplicitLocOpBuilder &builder, StreamOp stream, Series &series,
                const Nest &dense)
      : attempt(builder, dense, series.pairs.axes, series.batch,
                stream.getAlways() ? 0 : series.getLeastCyclesPerPoint()),
        builder(builder), logic(builder), stream(stream), series(series),
        dense(dense) {}

  /// `values` has the roots, and then whether they were filled.
  SmallVector<Value> run(SmallVector<Value> values);

  Attempt attempt;

private:
  using ListFields =
      function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, FieldBuilder &)>;

  Type getFieldType(const Series::Call &call) {
    return (call.flags & Flag::kIsWide) != 0 ? builder.getF64Type()
                                             : builder.getF32Type();
  }
  OpFoldResult getPadded(int axis) {
    OpFoldResult padding = builder.getIndexAttr(abi::Series::kPadding);
    return compute<arith::MulIOp>(
        builder, divideUp(builder, attempt.axes[axis].extent, padding),
        padding);
  }

  Value emitFields(const Series::Call &call, int axis, size_t weights,
                   ListFields list);
  Value emitRows(const Series::Pass &pass, const Series::Call &call);
  Value emitColumns(const Series::Pass &pass, const Series::Call &call);
  Value emitScales(const Series::Call &call);
  /// Returns the sums, and updates `isDone`.
  Value emitCall(const Series::Pass &pass, const Series::Call &call,
                 Value &isDone);
  Access emitShift(const Series::Pass &pass);
  /// `sums` has those of each call.
  Value emitRoot(const Series::Pass &pass, size_t position,
                 ArrayRef<Value> sums, const Access &shift, Value destination);

  ImplicitLocOpBuilder &builder;
  ConditionBuilder logic;
  StreamOp stream;
  Series &series;
  const Nest &dense;
  size_t callsLeft = 0;
};

} // namespace

/// The fields of the points along `axis`, the last of which are `weights`.
Value SeriesEmitter::emitFields(const Series::Call &call, int axis,
                                size_t weights, ListFields list) {
  Auxiliary kernel(builder, dense, attempt.axes);
  Factors sets = kernel.addLoops(series.batch);
  size_t bounded = 1 + call.coordinates.size();
  unsigned field = kernel.addLoop(
      builder.getIndexAttr(static_cast<int64_t>(bounded + weights)));
  unsigned place = kernel.addLoop(getPadded(axis));
  return kernel.emitMap(
      FactorMap({sets, {field}, {place}}), [&](ImplicitLocOpBuilder &body) {
        ConditionBuilder inside(body);
        Value position = kernel.getIndex(body, place);
        Value last = materialize(
            body, compute<arith::SubIOp>(body, attempt.axes[axis].extent,
                                         body.getIndexAttr(1)));
        kernel.positions[axis] = arith::MinSIOp::create(body, position, last);
        FieldBuilder fields(body, series, kernel);
        SmallVector<Value> values = list(body, fields);
        for (Value &value : values)
          value = fields.convert(value, getFieldType(call));
        Value isPoint = inside.isAtMost(position, last);
        for (Value &weight : llvm::drop_begin(values, bounded))
          weight = inside.choose(isPoint, weight,
                                 inside.number(0, weight.getType()));
        return fields.choose(kernel.getIndex(body, field), values);
      });
}

/// Whether |value| is below `limit`, which a NaN is not.
static Value isBelow(ImplicitLocOpBuilder &body, Value value, double limit) {
  ConditionBuilder logic(body);
  return logic.isLess(body.createOrFold<math::AbsFOp>(value),
                      logic.number(limit, value.getType()));
}

/// `value` if it `isFit`, and else a NaN, which the runtime declines.
static Value spoilUnless(ImplicitLocOpBuilder &body, Value isFit, Value value) {
  ConditionBuilder logic(body);
  return logic.choose(isFit, value, logic.number(NAN, value.getType()));
}

/// The runtime declines an offset of which any part is large.
static Value getOffset(ImplicitLocOpBuilder &body, FieldBuilder &fields,
                       const Series::Call &call, const Series::Sum &offset) {
  constexpr double kMostAngle = 0x1p24, kMostPreciseHalf = 32;
  double limit = (call.flags & Flag::kIsWave) != 0 ? kMostAngle
                                                   : abi::Series::kMostExponent;
  // The halves of a difference are rounded as doubles, which must not show.
  if (call.splitsOffsets && (call.flags & Flag::kIsPrecise) != 0)
    limit = kMostPreciseHalf;
  Value own = fields.get(offset);
  for (const Series::Product &part : offset)
    own = spoilUnless(body, isBelow(body, fields.get(part), limit), own);
  return own;
}

Value SeriesEmitter::emitRows(const Series::Pass &pass,
                              const Series::Call &call) {
  SmallVector<Series::Product> products;
  for (ArrayRef<Series::Element> elements : pass.elements)
    for (const Series::Element &element : elements)
      for (const Series::Term &term : element)
        if (&pass.calls[term.call] == &call &&
            !llvm::is_contained(products, term.ofRows))
          products.push_back(term.ofRows);
  return emitFields(
      call, pass.rows, 0,
      [&](ImplicitLocOpBuilder &body, FieldBuilder &fields) {
        // They multiply the sums afterwards, and must not lift into sight what
        // those have lost to underflow.
        Value offset = getOffset(body, fields, call, call.rowOffset);
        for (const Series::Product &product : products)
          offset = spoilUnless(
              body, isBelow(body, fields.get(product), 1 / kLeastWeight),
              offset);
        SmallVector<Value> values = {offset};
        for (const Series::Coordinate &coordinate : call.coordinates)
          values.push_back(fields.get(coordinate.ofRows));
        return values;
      });
}

Value SeriesEmitter::emitColumns(const Series::Pass &pass,
                                 const Series::Call &call) {
  bool isWide = (call.flags & Flag::kIsWide) != 0;
  return emitFields(
      call, pass.columns, call.weights.size(),
      [&](ImplicitLocOpBuilder &body, FieldBuilder &fields) {
        SmallVector<Value> values = {
            getOffset(body, fields, call, call.columnOffset)};
        for (const Series::Coordinate &coordinate : call.coordinates)
          values.push_back(fields.get(coordinate.ofColumns));
        for (const Series::Product &weight : call.weights) {
          Value &own = values.emplace_back(fields.get(weight));
          if (!isWide && weight.factors.size() == 1 &&
              !weight.factors.front().isInverse)
            continue;
          // The program may never have formed this product, so it must not
          // underflow.
          ConditionBuilder inside(body);
          Value isTiny = isBelow(body, own, isWide ? kLeastWeight : FLT_MIN);
          for (const Series::Factor &factor : weight.factors)
            isTiny = inside.both(
                isTiny,
                inside.isLess(inside.number(0, own.getType()),
                              math::AbsFOp::create(body, fields.get(factor))));
          own = spoilUnless(body, inside.negate(isTiny), own);
        }
        return values;
      });
}

Value SeriesEmitter::emitScales(const Series::Call &call) {
  Auxiliary kernel(builder, dense, attempt.axes);
  Factors sets = kernel.addLoops(series.batch);
  unsigned coordinate =
      kernel.addLoop(builder.getIndexAttr(std::ssize(call.coordinates)));
  return kernel.emitMap(
      FactorMap({sets, {coordinate}}), [&](ImplicitLocOpBuilder &body) {
        FieldBuilder fields(body, series, kernel);
        auto values = llvm::map_to_vector(call.coordinates,
                                          [&](const Series::Coordinate &own) {
                                            return fields.get(own.scale);
                                          });
        return fields.choose(kernel.getIndex(body, coordinate), values);
      });
}

Value SeriesEmitter::emitCall(const Series::Pass &pass,
                              const Series::Call &call, Value &isDone) {
  Type wide = builder.getI64Type(), real = builder.getF64Type();
  auto toWide = [&](OpFoldResult index) {
    return builder.createOrFold<arith::IndexCastOp>(
        wide, materialize(builder, index));
  };
  // To decline costs the whole of the direct kernel, whatever earlier calls
  // have spent. So the calls that are left share that. A cost of zero declines
  // at once.
  double cost = stream.getAlways()
                    ? HUGE_VAL
                    : attempt.cyclesPerPair / static_cast<double>(callsLeft--);
  int64_t flags = call.flags | (stream.getSearch() ? Flag::kDirectSkips : 0);
  SmallVector<Value> inputs = {
      emitScales(call),
      toWide(attempt.axes[pass.rows].extent),
      toWide(attempt.axes[pass.columns].extent),
      toWide(builder.getIndexAttr(call.countSquares())),
      toWide(builder.getIndexAttr(call.powers)),
      toWide(builder.getIndexAttr(flags)),
      logic.choose(isDone, logic.number(cost, real), logic.number(0, real))};

  SmallVector<OpFoldResult> sums = {
      getVolume(builder, attempt.axes, series.batch),
      builder.getIndexAttr(call.countSums() + (pass.shift ? 1 : 0)),
      getPadded(pass.rows)};
  OpFoldResult spare = compute<arith::MulIOp>(
      builder,
      compute<arith::AddIOp>(builder, sums.back(), getPadded(pass.columns)),
      builder.getIndexAttr(abi::Series::getSpareBytes(
          std::ssize(call.coordinates), call.countSums())));
  spare = compute<arith::AddIOp>(
      builder, spare, builder.getIndexAttr(abi::Series::kSpareBytes));
  SmallVector<Value> outputs = {
      emitRows(pass, call), emitColumns(pass, call),
      tensor::EmptyOp::create(builder, sums, real),
      tensor::EmptyOp::create(builder, spare, builder.getI8Type()),
      tensor::EmptyOp::create(builder, ArrayRef<int64_t>(), wide)};

  // Each dimension of each operand has a loop to itself.
  SmallVector<SmallVector<AffineExpr, 4>> dims;
  unsigned loops = 0;
  for (Value operand : llvm::concat<Value>(inputs, outputs)) {
    auto type = dyn_cast<RankedTensorType>(operand.getType());
    dims.push_back(llvm::map_to_vector<4>(
        llvm::seq(type ? type.getRank() : 0),
        [&](int64_t) { return builder.getAffineDimExpr(loops++); }));
  }
  auto op = linalg::GenericOp::create(
      builder, ValueRange(outputs).getTypes(), inputs, outputs,
      AffineMap::inferFromExprList(dims, builder.getContext()),
      SmallVector<utils::IteratorType>(loops, utils::IteratorType::reduction),
      /*doc=*/"", kSeriesCall,
      [&](OpBuilder &body, Location loc, ValueRange elements) {
        SmallVector<Value> kept = elements.take_back(outputs.size());
        kept.back() = arith::ConstantIntOp::create(body, loc, wide, 0);
        linalg::YieldOp::create(body, loc, kept);
      });
  Value answer =
      tensor::ExtractOp::create(builder, op.getResults().back(), ValueRange());
  isDone = logic.isLess(logic.number(0, wide), answer);
  return op.getResult(2);
}

/// The shift of a shifted sum is the exact maximum, which a search finds.
Access SeriesEmitter::emitShift(const Series::Pass &pass) {
  SizeHints hints;
  std::unique_ptr<Group> group =
      Group::build(llvm::to_vector(stream.getBody()->getOps<CoreOp>()),
                   pass.shift->op->getResult(1), dense.target, hints);
  Tiling tiling = Tiler(*group, dense.target, [](Operation *) { return true; })
                      .findFastest({abi::Series::kScratchBytes, 0})
                      .value();
  std::unique_ptr<Nest> nest =
      Nest::build(*group, tiling.schedule, dense.target);
  std::unique_ptr<Search> search = Search::plan(*group, dense.target);
  SmallVector<Value> roots =
      search ? emitSearch(builder, *search, *nest, stream.getAlways(), {})
             : emitKernel(builder, *nest);
  return {joinFactors(builder, *group->roots.front().store, roots.front()),
          pass.shift->map};
}

Value SeriesEmitter::emitRoot(const Series::Pass &pass, size_t position,
                              ArrayRef<Value> sums, const Access &shift,
                              Value destination) {
  const Node &store = *series.group.roots[pass.roots[position]].store;
  Auxiliary kernel(builder, dense, attempt.axes);
  auto loops = llvm::map_to_vector(getFactoredLayout(store.map), [&](int axis) {
    return kernel.addLoops(AxisSet::of(ArrayRef(axis)));
  });
  auto compute = [&](ImplicitLocOpBuilder &body) -> Value {
    if (pass.elements[position].empty())
      return kernel.read(body, shift);
    FieldBuilder fields(body, series, kernel);
    Type real = body.getF64Type();
    Value set = kernel.linearize(body, series.batch);
    auto getSum = [&](unsigned call, int64_t field) -> Value {
      Value number = arith::ConstantIndexOp::create(body, field);
      return tensor::ExtractOp::create(
          body, sums[call],
          ValueRange{set, number, kernel.positions[pass.rows]});
    };
    ConditionBuilder inside(body);
    Value rescaling;
    if (pass.shift)
      rescaling = math::ExpOp::create(
          body, arith::SubFOp::create(
                    body, getSum(0, pass.calls.front().countSums()),
                    fields.convert(kernel.read(body, shift), real)));
    SmallVector<Value> elements;
    for (const Series::Element &element : pass.elements[position]) {
      Value &total = elements.emplace_back(inside.number(0, real));
      for (const Series::Term &term : element) {
        const Series::Call &call = pass.calls[term.call];
        Value sum = getSum(term.call, term.getSum(call));
        if (rescaling) {
          sum = arith::MulFOp::create(body, sum, rescaling);
          // The largest term is exactly 1, so no probability exceeds 1.
          if (call.weights[term.weight].factors.empty() && term.power == 0)
            sum = arith::MaximumFOp::create(body, sum, inside.number(1, real));
        }
        total = math::FmaOp::create(body, fields.get(term.ofRows), sum, total);
      }
    }
    Value own = fields.choose(
        kernel.linearize(body, store.dims - series.pairs.both - series.batch),
        elements);
    return fields.convert(own, store.type);
  };
  return kernel.emitMap(FactorMap(loops), compute, destination);
}

SmallVector<Value> SeriesEmitter::run(SmallVector<Value> values) {
  values.pop_back();
  Value isDone = logic.always();
  for (const Series::Pass &pass : series.passes)
    callsLeft += pass.calls.size();
  auto sums = llvm::map_to_vector(series.passes, [&](const Series::Pass &pass) {
    return llvm::map_to_vector<1>(pass.calls, [&](const Series::Call &call) {
      return emitCall(pass, call, isDone);
    });
  });
  values = updateIf(builder, isDone, values, [&](SmallVector<Value> roots) {
    for (auto [pass, own] : llvm::zip_equal(series.passes, sums)) {
      Access shift = pass.shift ? emitShift(pass) : Access();
      for (auto [position, root] : llvm::enumerate(pass.roots))
        roots[root] = emitRoot(pass, position, own, shift, roots[root]);
    }
    return roots;
  });
  values.push_back(isDone);
  return values;
}

SmallVector<Value> unmat::emitShortcuts(ImplicitLocOpBuilder &builder,
                                        StreamOp stream,
                                        const Shortcuts &shortcuts,
                                        const Nest &dense) {
  auto emitDirect = [&](ArrayRef<Value> destinations) {
    if (!shortcuts.search)
      return emitFallback(builder, dense, destinations);
    return emitSearch(builder, *shortcuts.search, dense, stream.getAlways(),
                      stream.getResults());
  };
  if (!shortcuts.series)
    return emitDirect({});
  ConditionBuilder logic(builder);
  SeriesEmitter emitter(builder, stream, *shortcuts.series, dense);
  SmallVector<Value> values = emitter.attempt.roots;
  values.push_back(logic.never());
  values = updateIf(
      builder, emitter.attempt.isTried, values,
      [&](SmallVector<Value> own) { return emitter.run(std::move(own)); });
  Value isDone = values.pop_back_val();
  return updateIf(builder, logic.negate(isDone), values, emitDirect);
}
