//===- Shortcuts.cpp - The ways around a visit to every pair --------------===//

#include "unmat/Planning/Shortcuts.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Analysis/Work.h"
#include "unmat/Planning/IndexClasses.h"
#include "unmat/Planning/Tiler.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::unmat;

Shortcuts Shortcuts::plan(const Group &group, const Target &target,
                          ShortcutOptions options) {
  return {options.searches ? Search::plan(group, target) : nullptr,
          options.expands ? Series::plan(group, target) : nullptr};
}

Shortcuts Shortcuts::of(StreamOp stream, const Group &group,
                        const Target &target) {
  return plan(group, target, {stream.getSearch(), stream.getSeries()});
}

void Shortcuts::keepWorthTrying(double cycles, const Target &target) {
  auto getCyclesPerPoint = [&](const Group &group, std::array<int, 2> axes,
                               AxisSet batch) {
    auto points = static_cast<double>(group.axes[axes[0]].size +
                                      group.axes[axes[1]].size);
    return cycles * static_cast<double>(target.cores) /
           (points * group.getVolume(batch));
  };
  if (search &&
      getCyclesPerPoint(search->group,
                        {search->sides[0].axis, search->sides[1].axis},
                        search->batch) < search->getLeastCyclesPerPoint())
    search = nullptr;
  if (series &&
      getCyclesPerPoint(series->group, series->pairs.axes, series->batch) <
          series->getLeastCyclesPerPoint())
    series = nullptr;
}

KernelCost Shortcuts::addMemory(KernelCost cost) const {
  if (search)
    cost = search->addMemory(cost);
  return series ? series->addMemory(cost) : cost;
}

namespace {

/// The ops that compute each pair for a reduction.
struct PairOps {
  /// `rows` and `columns` are indices of `op`.
  void add(CoreOp op, unsigned rows, unsigned columns);
  /// Adds `value` if it is made of positions alone, which masks can use.
  bool addPositions(Value value);

  static constexpr size_t kMaxOps = 96;

  SetVector<Operation *> ops, operands;
};

} // namespace

static bool readsTensors(MapOp map) {
  return map.walk([](tensor::ExtractOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

bool PairOps::addPositions(Value value) {
  auto map = value.getDefiningOp<MapOp>();
  if (!map || ops.size() > kMaxOps ||
      map->getBlock() != ops.front()->getBlock() || readsTensors(map))
    return false;
  size_t before = ops.size();
  if (!ops.insert(map) || llvm::all_of(map.getInputs(), [&](Value input) {
        return addPositions(input);
      }))
    return true;
  while (ops.size() > before)
    ops.pop_back();
  return false;
}

void PairOps::add(CoreOp op, unsigned rows, unsigned columns) {
  if (ops.size() > kMaxOps || !ops.insert(op))
    return;
  for (auto [position, input] : llvm::enumerate(op.getInputs())) {
    auto producer = input.getDefiningOp<CoreOp>();
    if (!producer || producer->getBlock() != op->getBlock())
      continue;
    const FactorMap &map = op.getInputMap(position);
    if (!map.uses(rows) || !map.uses(columns)) {
      if (!addPositions(input) && (map.uses(rows) || map.uses(columns)))
        operands.insert(producer);
      continue;
    }
    std::optional<IndexPairs> pairs = matchIndices(op, position);
    if (!pairs)
      continue;
    llvm::SmallDenseMap<unsigned, unsigned> written(pairs->begin(),
                                                    pairs->end());
    add(producer, written.lookup(rows), written.lookup(columns));
  }
}

std::optional<SmallVector<Operation *>>
unmat::findShortcutOperands(ContractOp op, ShortcutOptions options,
                            const Target &target, SizeHints &hints) {
  // No reduction with fewer terms is worth trying, and this is quick to see.
  constexpr double kLeastTerms = 1 << 20;
  auto reduced = op.getReducedIndices();
  SmallVector<unsigned> kept = op.getResultMap(0).flatten();
  llvm::erase_if(kept, [&](unsigned index) { return index == op.getSlot(); });
  if (!(options.searches || options.expands) || target.isGpu() ||
      op->use_empty() || reduced.empty() || kept.empty() ||
      (!options.isForced && estimatePoints(op, hints) < kLeastTerms))
    return std::nullopt;

  SmallVector<OpFoldResult> extents = op.getExtents();
  auto isShorter = [&](unsigned lhs, unsigned rhs) {
    return hints.estimate(extents[lhs]) < hints.estimate(extents[rhs]);
  };
  PairOps found;
  found.add(op, *llvm::max_element(kept, isShorter),
            *llvm::max_element(reduced, isShorter));
  // A plain product of two operands skips nothing.
  if (found.ops.size() > PairOps::kMaxOps ||
      (found.ops.size() == 1 && op.getCombiner() == Combiner::Sum))
    return std::nullopt;
  auto ops = llvm::map_to_vector(found.ops, llvm::CastTo<CoreOp>);
  llvm::sort(ops,
             [](CoreOp lhs, CoreOp rhs) { return lhs->isBeforeInBlock(rhs); });
  auto roots = llvm::filter_to_vector<2>(
      SmallVector<Value>(op->getResults()),
      [](Value result) { return !result.use_empty(); });
  std::unique_ptr<Group> group = Group::build(ops, roots, target, hints);
  Shortcuts shortcuts =
      group ? Shortcuts::plan(*group, target, options) : Shortcuts();
  if (shortcuts && !options.isForced) {
    std::optional<Tiling> dense =
        Tiler(*group, target, [](Operation *) { return false; }).findFastest();
    shortcuts.keepWorthTrying(dense ? dense->cost.cycles : 0, target);
  }
  if (!shortcuts)
    return std::nullopt;
  if (shortcuts.search)
    return llvm::to_vector(found.operands);
  // A series writes fields of its own, and can scale an argument as it does.
  return llvm::filter_to_vector(found.operands, [](Operation *operand) {
    auto map = dyn_cast<MapOp>(operand);
    return !map || readsTensors(map) ||
           !llvm::all_of(map.getInputs(), llvm::IsaPred<BlockArgument>);
  });
}
