//===- SearchKernel.cpp - A search, or else a visit to every pair ---------===//

#include "SearchKernel.h"

#include "../Kernel.h"
#include "Auxiliary.h"
#include "SearchPass.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Planning/Conditions.h"

using namespace mlir;
using namespace mlir::unmat;

/// The `values` as `update` leaves them if `condition` holds. It is a loop of
/// one trip or none, since that updates tensors of any shape in place.
static SmallVector<Value>
updateIf(ImplicitLocOpBuilder &builder, Value condition, ValueRange values,
         function_ref<SmallVector<Value>(SmallVector<Value>)> update) {
  if (isNever(condition))
    return values;
  if (isAlways(condition))
    return update(values);
  Value zero = arith::ConstantIndexOp::create(builder, 0);
  Value one = arith::ConstantIndexOp::create(builder, 1);
  auto loop = scf::ForOp::create(
      builder, zero, arith::SelectOp::create(builder, condition, one, zero),
      one, values);
  builder.setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(builder, update(ValueRange(loop.getRegionIterArgs())));
  builder.setInsertionPointAfter(loop);
  return loop.getResults();
}

/// Whether all that reads `result`, which has the extremes of `reduction`, is
/// the opposite extreme of all its elements.
static bool isOnlyBound(const Node &reduction, Value result) {
  Combiner own = reduction.combiner;
  if (reduction.kind != Node::Kind::Reduce || reduction.isShift ||
      reduction.isUnsigned || (own != Combiner::Min && own != Combiner::Max))
    return false;
  return llvm::all_of(result.getUsers(), [&](Operation *user) {
    auto outer = dyn_cast<ContractOp>(user);
    if (!outer || outer.getInputs().size() != 1 || outer.getIsUnsigned())
      return false;
    SmallVector<unsigned> read = outer.getInputMap(0).flatten();
    return outer.getCombiner() ==
               (own == Combiner::Min ? Combiner::Max : Combiner::Min) &&
           outer.getReducedIndices().size() == outer.getNumIndices() &&
           read.size() == outer.getNumIndices() &&
           llvm::SmallDenseSet<unsigned>(llvm::from_range, read).size() ==
               read.size();
  });
}

namespace {

class SearchEmitter {
public:
  SearchEmitter(ImplicitLocOpBuilder &builder, StreamOp stream,
                const Search &search, const Nest &dense)
      : builder(builder), logic(builder), stream(stream), search(search),
        dense(dense), group(search.group) {}

  SmallVector<Value> run() {
    auto values = llvm::map_to_vector(group.roots, [&](Group::Root root) {
      return Value(tensor::EmptyOp::create(
          builder, root.store->op->getLoc(),
          getFactoredSizes(builder, group, *root.store, /*isLocal=*/false),
          root.store->type));
    });
    AxisSet paired = search.batch;
    for (const Search::Side &side : search.sides)
      paired.insert(side.axis);
    OpFoldResult pairs = getVolume(builder, group.axes, paired);
    denseCycles = times(toReal(builder, pairs),
                        estimateCost(dense).cycles *
                            static_cast<double>(search.target.cores) /
                            std::max(search.countPairs(), 1.0));
    Value isTried = createIsTried(pairs);
    // A search that is not tried takes no memory.
    SmallVector<Axis> axes = group.axes;
    Value zero = arith::ConstantIndexOp::create(builder, 0);
    for (const Search::Side &side : search.sides)
      if (auto extent = dyn_cast<Value>(axes[side.axis].extent))
        axes[side.axis].extent = axes[side.axis].fullExtent =
            logic.choose(isTried, extent, zero);

    values.append({logic.never(), zero});
    values = updateIf(builder, isTried, values, [&](SmallVector<Value> own) {
      return emitPasses(axes, own);
    });
    Value computed = values.pop_back_val(), pays = values.pop_back_val();
    Value all = materialize(
        builder,
        compute<arith::MulIOp>(
            builder, pairs, builder.getIndexAttr(std::ssize(search.passes))));
    Value skipped = arith::MaxSIOp::create(
        builder, arith::SubIOp::create(builder, all, computed), zero);
    createTally(builder, all, logic.choose(pays, skipped, zero));
    return updateIf(builder, logic.negate(pays), values,
                    [&](SmallVector<Value> own) {
                      // Rotating roots are filled first, in memory of their
                      // own.
                      if (dense.rotates())
                        own.clear();
                      return emitKernel(builder, dense, own);
                    });
  }

private:
  Value times(Value real, double factor) {
    return builder.createOrFold<arith::MulFOp>(
        real, logic.number(factor, real.getType()));
  }

  /// The planner has judged static sizes.
  Value createIsTried(OpFoldResult pairs) {
    Value isTried = logic.isLess(logic.number(0, builder.getIndexType()),
                                 materialize(builder, pairs));
    OpFoldResult points = builder.getIndexAttr(0);
    for (const Search::Side &side : search.sides) {
      Value extent = materialize(builder, group.axes[side.axis].extent);
      points = compute<arith::AddIOp>(builder, points, extent);
      Value most = arith::ConstantIndexOp::create(
          builder, llvm::maxIntN(32) - Search::kPadding);
      isTried = logic.both(isTried, logic.isLess(extent, most));
    }
    if (stream.getAlways() || isa<Attribute>(pairs))
      return isTried;
    points = compute<arith::MulIOp>(
        builder, points, getVolume(builder, group.axes, search.batch));
    return logic.both(isTried,
                      logic.isAtMost(times(toReal(builder, points),
                                           search.getLeastCyclesPerPoint()),
                                     denseCycles));
  }

  const Node *findInner(const Search::Pass &pass) {
    for (auto [own, position] : llvm::zip_equal(pass.group->roots, pass.roots))
      if (const Node *value = own.store->inputs.front();
          llvm::count(pass.group->getRootValues(), value) == 1 &&
          isOnlyBound(*value, stream.getResult(position)))
        return value;
    return nullptr;
  }

  /// `values` has the roots, whether the search paid, and the pairs that it
  /// computed.
  SmallVector<Value> emitPasses(ArrayRef<Axis> axes,
                                SmallVector<Value> values) {
    // The estimates are rough, so a search has to promise a clear gain.
    constexpr double kMargin = 0.75;
    Value allowance =
        stream.getAlways()
            ? logic.number(HUGE_VAL, denseCycles.getType())
            : times(denseCycles,
                    kMargin / static_cast<double>(search.passes.size()));
    SortedAxes sorted(builder, search, dense, llvm::to_vector(axes));
    Value &pays = values.end()[-2], &pairs = values.back();
    pays = logic.always();
    for (const Search::Pass &pass : search.passes) {
      SearchedRoots found =
          emitPass(builder, sorted, pass, pays, allowance, findInner(pass));
      pays = found.pays;
      pairs = arith::AddIOp::create(builder, pairs, found.pairs);
      for (auto [position, root] : llvm::zip_equal(pass.roots, found.roots))
        values[position] = sorted.restore(*group.roots[position].store,
                                          pass.rows, root, values[position]);
    }
    return values;
  }

  ImplicitLocOpBuilder &builder;
  ConditionBuilder logic;
  StreamOp stream;
  const Search &search;
  const Nest &dense;
  const Group &group;
  /// What one core would spend on a visit to every pair.
  Value denseCycles;
};

} // namespace

SmallVector<Value> unmat::emitSearch(ImplicitLocOpBuilder &builder,
                                     StreamOp stream, const Search &search,
                                     const Nest &dense) {
  return SearchEmitter(builder, stream, search, dense).run();
}
