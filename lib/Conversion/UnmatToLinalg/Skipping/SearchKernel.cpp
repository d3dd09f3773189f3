//===- SearchKernel.cpp - A search, or else a visit to every pair ---------===//

#include "SearchKernel.h"

#include "Attempt.h"
#include "Auxiliary.h"
#include "SearchPass.h"
#include "unmat/Planning/Conditions.h"

using namespace mlir;
using namespace mlir::unmat;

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

static const Node *findInner(const Search::Pass &pass, ValueRange results) {
  for (auto [own, position] : llvm::zip_equal(pass.group->roots, pass.roots))
    if (const Node *value = own.store->inputs.front();
        !results.empty() &&
        llvm::count(pass.group->getRootValues(), value) == 1 &&
        isOnlyBound(*value, results[position]))
      return value;
  return nullptr;
}

SmallVector<Value> unmat::emitSearch(ImplicitLocOpBuilder &builder,
                                     const Search &search, const Nest &dense,
                                     bool isForced, ValueRange results) {
  // The estimates are rough, so a search has to promise a clear gain.
  constexpr double kMargin = 0.75;
  ConditionBuilder logic(builder);
  Attempt attempt(builder, dense, {search.sides[0].axis, search.sides[1].axis},
                  search.batch, isForced ? 0 : search.getLeastCyclesPerPoint());
  int64_t passes = std::ssize(search.passes);
  Value allowance = toReal(builder, attempt.pairs,
                           isForced ? HUGE_VAL
                                    : attempt.cyclesPerPair * kMargin /
                                          static_cast<double>(passes));

  // After the roots come whether it paid, and the pairs that it computed.
  Value zero = arith::ConstantIndexOp::create(builder, 0);
  SmallVector<Value> values = attempt.roots;
  values.append({logic.never(), zero});
  values =
      updateIf(builder, attempt.isTried, values, [&](SmallVector<Value> own) {
        SortedAxes sorted(builder, search, dense, attempt.axes);
        Value &pays = own.end()[-2], &pairs = own.back();
        pays = logic.always();
        for (const Search::Pass &pass : search.passes) {
          SearchedRoots found = emitPass(builder, sorted, pass, pays, allowance,
                                         findInner(pass, results));
          pays = found.pays;
          pairs = arith::AddIOp::create(builder, pairs, found.pairs);
          for (auto [position, root] : llvm::zip_equal(pass.roots, found.roots))
            own[position] = sorted.restore(*search.group.roots[position].store,
                                           pass.rows, root, own[position]);
        }
        return own;
      });
  Value computed = values.pop_back_val(), pays = values.pop_back_val();
  Value all = materialize(builder,
                          compute<arith::MulIOp>(builder, attempt.pairs,
                                                 builder.getIndexAttr(passes)));
  Value skipped = arith::MaxSIOp::create(
      builder, arith::SubIOp::create(builder, all, computed), zero);
  createTally(builder, all, logic.choose(pays, skipped, zero));
  return updateIf(
      builder, logic.negate(pays), values,
      [&](ArrayRef<Value> own) { return emitFallback(builder, dense, own); });
}
