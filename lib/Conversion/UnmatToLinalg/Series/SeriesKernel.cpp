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

  Type getFieldType(const Series::Pass &pass) {
    return (pass.flags & Flag::kIsWide) != 0 ? builder.getF64Type()
                                             : builder.getF32Type();
  }
  OpFoldResult getPadded(int axis) {
    OpFoldResult padding = builder.getIndexAttr(abi::Series::kPadding);
    return compute<arith::MulIOp>(
        builder, divideUp(builder, attempt.axes[axis].extent, padding),
        padding);
  }

  Value emitFields(const Series::Pass &pass, int axis, size_t weights,
                   ListFields list);
  Value emitRows(const Series::Pass &pass);
  Value emitColumns(const Series::Pass &pass);
  Value emitScales(const Series::Pass &pass);
  /// Returns the sums, and updates `isDone`.
  Value emitCall(const Series::Pass &pass, Value &isDone);
  Access emitShift(const Series::Pass &pass);
  Value emitRoot(const Series::Pass &pass, size_t position, Value sums,
                 const Access &shift, Value destination);

  ImplicitLocOpBuilder &builder;
  ConditionBuilder logic;
  StreamOp stream;
  Series &series;
  const Nest &dense;
};

} // namespace

/// The fields of the points along `axis`, the last of which are `weights`.
Value SeriesEmitter::emitFields(const Series::Pass &pass, int axis,
                                size_t weights, ListFields list) {
  Auxiliary kernel(builder, dense, attempt.axes);
  Factors sets = kernel.addLoops(series.batch);
  size_t bounded = 1 + pass.coordinates.size();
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
        FieldBuilder fields(body, series, kernel, pass.rows);
        SmallVector<Value> values = list(body, fields);
        for (Value &value : values)
          value = fields.convert(value, getFieldType(pass));
        Value isPoint = inside.isAtMost(position, last);
        for (Value &weight : llvm::drop_begin(values, bounded))
          weight = inside.choose(isPoint, weight,
                                 inside.number(0, weight.getType()));
        return fields.choose(kernel.getIndex(body, field), values);
      });
}

/// NaN if `isUnfit`, and else `value`. The runtime declines a NaN.
static Value spoilIf(ImplicitLocOpBuilder &body, Value isUnfit, Value value) {
  ConditionBuilder logic(body);
  return logic.choose(isUnfit, logic.number(NAN, value.getType()), value);
}

Value SeriesEmitter::emitRows(const Series::Pass &pass) {
  SmallVector<Series::Product> products;
  for (ArrayRef<Series::Element> elements : pass.elements)
    for (const Series::Element &element : elements)
      for (const Series::Product &product : llvm::make_second_range(element))
        if (!llvm::is_contained(products, product))
          products.push_back(product);
  // They multiply the sums afterwards. Each must be finite, and must not lift
  // into sight what a narrow sum has lost to underflow.
  double limit = (pass.flags & Flag::kIsWide) != 0 ? HUGE_VAL : 0x1p24;
  return emitFields(
      pass, pass.rows, 0,
      [&](ImplicitLocOpBuilder &body, FieldBuilder &fields) {
        ConditionBuilder inside(body);
        Value isFit = inside.always();
        for (const Series::Product &product : products) {
          Value size = body.createOrFold<math::AbsFOp>(fields.get(product));
          isFit = inside.both(
              isFit, inside.isLess(size, inside.number(limit, size.getType())));
        }
        SmallVector<Value> values = {
            spoilIf(body, inside.negate(isFit), fields.get(pass.rowOffset))};
        for (const Series::Coordinate &coordinate : pass.coordinates)
          values.push_back(fields.get(coordinate.ofRows));
        return values;
      });
}

Value SeriesEmitter::emitColumns(const Series::Pass &pass) {
  return emitFields(
      pass, pass.columns, pass.weights.size(),
      [&](ImplicitLocOpBuilder &body, FieldBuilder &fields) {
        SmallVector<Value> values = {fields.get(pass.columnOffset)};
        for (const Series::Coordinate &coordinate : pass.coordinates)
          values.push_back(fields.get(coordinate.ofColumns));
        for (const Series::Product &weight : pass.weights) {
          Value &own = values.emplace_back(fields.get(weight));
          if ((pass.flags & Flag::kIsWide) != 0 || weight.factors.empty() ||
              (weight.factors.size() == 1 && !weight.factors.front().isInverse))
            continue;
          // The program may never have formed this product, so it must not
          // underflow.
          ConditionBuilder inside(body);
          Value size = math::AbsFOp::create(body, own);
          Value isNonzero =
              inside.isLess(inside.number(0, own.getType()), size);
          own = spoilIf(
              body,
              inside.both(
                  isNonzero,
                  inside.isLess(size, inside.number(FLT_MIN, own.getType()))),
              own);
        }
        return values;
      });
}

Value SeriesEmitter::emitScales(const Series::Pass &pass) {
  Auxiliary kernel(builder, dense, attempt.axes);
  Factors sets = kernel.addLoops(series.batch);
  unsigned coordinate =
      kernel.addLoop(builder.getIndexAttr(std::ssize(pass.coordinates)));
  return kernel.emitMap(
      FactorMap({sets, {coordinate}}), [&](ImplicitLocOpBuilder &body) {
        FieldBuilder fields(body, series, kernel, pass.rows);
        auto values = llvm::map_to_vector(pass.coordinates,
                                          [&](const Series::Coordinate &own) {
                                            return fields.get(own.scale);
                                          });
        return fields.choose(kernel.getIndex(body, coordinate), values);
      });
}

Value SeriesEmitter::emitCall(const Series::Pass &pass, Value &isDone) {
  Type wide = builder.getI64Type(), real = builder.getF64Type();
  auto toWide = [&](OpFoldResult index) {
    return builder.createOrFold<arith::IndexCastOp>(
        wide, materialize(builder, index));
  };
  // A cost of zero declines at once.
  double cost =
      stream.getAlways()
          ? HUGE_VAL
          : attempt.cyclesPerPair / static_cast<double>(series.passes.size());
  int64_t flags = pass.flags | (stream.getSearch() ? Flag::kDirectSkips : 0);
  SmallVector<Value> inputs = {
      emitScales(pass),
      toWide(attempt.axes[pass.rows].extent),
      toWide(attempt.axes[pass.columns].extent),
      toWide(builder.getIndexAttr(pass.countSquares())),
      toWide(builder.getIndexAttr(flags)),
      logic.choose(isDone, logic.number(cost, real), logic.number(0, real))};

  int64_t weights = std::ssize(pass.weights);
  SmallVector<OpFoldResult> sums = {
      getVolume(builder, attempt.axes, series.batch),
      builder.getIndexAttr(weights + (pass.shift ? 1 : 0)),
      getPadded(pass.rows)};
  OpFoldResult spare = compute<arith::MulIOp>(
      builder,
      compute<arith::AddIOp>(builder, sums.back(), getPadded(pass.columns)),
      builder.getIndexAttr(
          abi::Series::getSpareBytes(std::ssize(pass.coordinates), weights)));
  spare = compute<arith::AddIOp>(
      builder, spare, builder.getIndexAttr(abi::Series::kSpareBytes));
  SmallVector<Value> outputs = {
      emitRows(pass), emitColumns(pass),
      tensor::EmptyOp::create(builder, sums, getFieldType(pass)),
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
  auto call = linalg::GenericOp::create(
      builder, ValueRange(outputs).getTypes(), inputs, outputs,
      AffineMap::inferFromExprList(dims, builder.getContext()),
      SmallVector<utils::IteratorType>(loops, utils::IteratorType::reduction),
      /*doc=*/"", kSeriesCall,
      [&](OpBuilder &body, Location loc, ValueRange elements) {
        SmallVector<Value> kept = elements.take_back(outputs.size());
        kept.back() = arith::ConstantIntOp::create(body, loc, wide, 0);
        linalg::YieldOp::create(body, loc, kept);
      });
  Value answer = tensor::ExtractOp::create(builder, call.getResults().back(),
                                           ValueRange());
  isDone = logic.isLess(logic.number(0, wide), answer);
  return call.getResult(2);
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
                              Value sums, const Access &shift,
                              Value destination) {
  const Node &store = *series.group.roots[pass.roots[position]].store;
  Auxiliary kernel(builder, dense, attempt.axes);
  auto loops = llvm::map_to_vector(getFactoredLayout(store.map), [&](int axis) {
    return kernel.addLoops(AxisSet::of(ArrayRef(axis)));
  });
  auto compute = [&](ImplicitLocOpBuilder &body) -> Value {
    if (pass.elements[position].empty())
      return kernel.read(body, shift);
    FieldBuilder fields(body, series, kernel, pass.rows);
    Type real = body.getF64Type();
    Value set = kernel.linearize(body, series.batch);
    auto getSum = [&](size_t field) {
      Value number =
          arith::ConstantIndexOp::create(body, static_cast<int64_t>(field));
      return fields.convert(
          tensor::ExtractOp::create(
              body, sums, ValueRange{set, number, kernel.positions[pass.rows]}),
          real);
    };
    SmallVector<Value> elements;
    for (const Series::Element &element : pass.elements[position]) {
      Value &total =
          elements.emplace_back(ConditionBuilder(body).number(0, real));
      for (const auto &[weight, product] : element) {
        Value factor = fields.get(product);
        total = math::FmaOp::create(body, factor, getSum(weight), total);
      }
    }
    Value own = fields.choose(
        kernel.linearize(body, store.dims - series.pairs.both - series.batch),
        elements);
    if (pass.shift) {
      Value theirs = getSum(pass.weights.size());
      Value excess = arith::SubFOp::create(
          body, theirs, fields.convert(kernel.read(body, shift), real));
      own = arith::MulFOp::create(body, own, math::ExpOp::create(body, excess));
    }
    return fields.convert(own, store.type);
  };
  return kernel.emitMap(FactorMap(loops), compute, destination);
}

SmallVector<Value> SeriesEmitter::run(SmallVector<Value> values) {
  values.pop_back();
  Value isDone = logic.always();
  auto sums = llvm::map_to_vector(series.passes, [&](const Series::Pass &pass) {
    return emitCall(pass, isDone);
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
