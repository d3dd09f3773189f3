//===- Search.cpp - A reduction over all pairs, as a tree search ----------===//

#include "unmat/Planning/Search.h"

#include "Keys.h"
#include "unmat/Analysis/Policy.h"
#include "unmat/Runtime/Abi.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

namespace mlir::unmat {

class SearchPlanner {
public:
  SearchPlanner(Search &search, const AllPairs &pairs)
      : search(search), group(search.group), pairs(pairs), both(pairs.both) {}

  LogicalResult run() {
    search.sides = {{{pairs.axes[0]}, {pairs.axes[1]}}};
    for (const AllPairs::Direction &direction : pairs.directions)
      search.passes.push_back({direction});
    for (Search::Pass &pass : search.passes)
      if (failed(addKeys(pass)))
        return failure();
    if (failed(chooseBatch()))
      return failure();
    // Attention by document ids is faster in large tiles than as a search, and
    // such ids come in runs already.
    measurePair();
    if (isWide && llvm::none_of(search.sides[0].keys, [](const auto &key) {
          return isa<FloatType>(key.load->type);
        }))
      return failure();
    for (Search::Pass &pass : search.passes)
      if (failed(schedule(pass)))
        return failure();
    return success();
  }

private:
  /// The longest axis that a tile holds whole.
  static constexpr int64_t kMaxWhole = 256;

  LogicalResult addKeys(Search::Pass &pass) {
    SetVector<const Node *> reductions;
    for (unsigned root : pass.roots)
      reductions.insert(&group.roots[root].store->inputs.front()->getOwner());
    std::optional<Keys> keys =
        findKeys(group, reductions.getArrayRef(), pass.rows, pass.columns);
    if (!keys)
      return failure();
    search.reasons |= keys->reasons;
    constexpr size_t kFewKeys = 4;
    search.isSureToGain &=
        keys->areCoordinates && keys->ofSide[0].size() <= kFewKeys &&
        (keys->reasons & (Skip::Beaten | Skip::Uniform)) != Skip::None;
    pass.nodeCycles = keys->work;
    for (Search::Side &side : search.sides)
      for (const Search::Key &key :
           keys->ofSide[side.axis == pass.rows ? 0 : 1])
        if (!llvm::is_contained(side.keys, key))
          side.keys.push_back(key);
    return success();
  }

  static AxisSet getFreeAxes(const Search::Key &key) {
    return AxisSet::of(
        llvm::make_filter_range(key.load->dims.list(), [&](int axis) {
          return key.fixed.lookUp(axis).isNull();
        }));
  }

  LogicalResult chooseBatch() {
    for (Search::Side &side : search.sides) {
      llvm::erase_if(side.keys, [&](const Search::Key &key) {
        return !(getFreeAxes(key).without(side.axis) - pairs.dividable).empty();
      });
      side.keys.truncate(
          std::min<size_t>(side.keys.size(), abi::kMaxCoordinates));
      if (side.keys.empty())
        return failure();
      for (const Search::Key &key : side.keys)
        side.sets = side.sets | getFreeAxes(key).without(side.axis);
      search.batch = search.batch | side.sets;
    }
    return pairs.completeBatch(group, kMaxWhole, search.batch);
  }

  void measurePair() {
    for (const std::unique_ptr<Node> &node : group.nodes) {
      if ((node->domain & both) != both)
        continue;
      double points = group.getVolume(node->domain - both - search.batch);
      work += node->work * points;
      isWide |= points > policy::kFewTerms;
    }
  }

  /// A few values of each point get a run each, which rows load as vectors.
  FactorMap getLayout(const Node &load, int sorted) const {
    AxisSet whole = load.dims.without(sorted) - search.batch;
    SmallVector<unsigned> layout =
        llvm::to_vector_of<unsigned>((load.dims & search.batch).list());
    size_t position = layout.size();
    llvm::append_range(layout, whole.list());
    if (group.getVolume(whole) <= policy::kFewTerms)
      position = layout.size();
    layout.insert(layout.begin() + position, sorted);
    return FactorMap::ofIndices(layout);
  }

  /// A tile computes all that is in reach of any of its rows, so a small one
  /// wastes less, but has more nodes above it. That waste is slight along a
  /// line. A matrix product needs a large tile to be fast.
  std::pair<int64_t, int64_t> chooseRowsAndColumns(int rows) const {
    constexpr double kCostlyWork = 48;
    constexpr int64_t kLeast = abi::kLeafPoints, kMost = Search::kPadding;
    if (isWide)
      return {kMost, kMost};
    if (work > kCostlyWork)
      return {kLeast, kLeast};
    if (search.getSide(rows).keys.size() == 1)
      return {kMost, kLeast};
    return {2 * kLeast, 2 * kLeast};
  }

  Schedule chooseTiles(const Search::Pass &pass) const {
    Schedule schedule = {.tiles = {}, .lanes = pass.rows, .ordered = {}};
    for (auto [position, axis] : llvm::enumerate(group.axes))
      schedule.tiles.push_back(
          search.batch.contains(static_cast<int>(position)) ? 1 : axis.size);
    std::tie(schedule.tiles[pass.rows], schedule.tiles[pass.columns]) =
        chooseRowsAndColumns(pass.rows);
    // The bounds are those of short sums that take their terms in order.
    schedule.ordered =
        AxisSet::of(llvm::seq(group.axes.size())) - both - search.batch;
    return schedule;
  }

  LogicalResult schedule(Search::Pass &pass) {
    pass.group = group.copyPart(
        llvm::map_to_vector(pass.roots,
                            [&](unsigned root) { return group.roots[root]; }),
        pass.originals);
    for (const std::unique_ptr<Node> &node : pass.group->nodes)
      if (int sorted = search.getSortedAxis(*node); sorted != kNoAxis)
        node->map = getLayout(*node, sorted);
    pass.group->findContiguousAxes();
    // Both are then tiled, however short they are.
    for (int axis : both.list())
      pass.group->axes[axis].isStatic = false;
    pass.nest = Nest::build(*pass.group, chooseTiles(pass), search.target);
    if (!pass.nest ||
        pass.nest->parallel != (search.batch | both).without(pass.columns))
      return failure();
    for (const Scope::Step &step : pass.nest->task.steps)
      if (step.sweep && std::exchange(pass.sweep, step.sweep))
        return failure();
    if (!pass.sweep || !pass.sweep->getInnerAxes().empty() ||
        pass.nest->getScratchBytes() >
            static_cast<double>(search.target.maxScratchBytes))
      return failure();
    price(pass);
    return success();
  }

  void price(Search::Pass &pass) const {
    // A node waits for its bounds, for all lanes' answer and for a branch.
    constexpr double kNodeLatency = 60, kTaskCycles = 300;
    // About this many columns for each slot enter a top-k, and pass all slots.
    constexpr double kInsertions = 12, kTermCycles = 4, kPositionCycles = 12;
    const Nest &nest = *pass.nest;
    double vectors = 0;
    pass.blockCycles = kTaskCycles;
    for (const Buffer *state : pass.sweep->carried) {
      const Node &node = *state->node;
      int slot = node.getSlotAxis();
      double own = nest.getTileVolume(node.dims.without(slot)) /
                   static_cast<double>(nest.getLanes(node.type));
      vectors = std::max(vectors, own);
      double each = kTermCycles +
                    (pass.group->keepsPositions(node) ? kPositionCycles : 0);
      if (auto slots = static_cast<double>(nest.getTile(slot)); slots > 1)
        pass.blockCycles += kInsertions * slots * slots * own * each;
    }
    pass.nodeCycles = kNodeLatency + (2 * pass.nodeCycles * vectors);
    KernelCost cost = estimateCost(nest);
    auto cores = static_cast<double>(search.target.cores);
    pass.leafCycles = (cost.cycles - kLaunchCycles) * cores *
                      nest.getTileVolume(both) /
                      std::max(search.countPairs(), 1.0);
  }

  Search &search;
  const Group &group;
  const AllPairs &pairs;
  AxisSet both;
  /// The operations for one pair, and whether it is mostly a matrix product.
  double work = 0;
  bool isWide = false;
};

} // namespace mlir::unmat

std::unique_ptr<Search> Search::plan(const Group &group, const Target &target) {
  std::optional<AllPairs> pairs = AllPairs::find(group);
  if (target.isGpu() || !pairs)
    return nullptr;
  std::unique_ptr<Search> search(new Search(group, target));
  return succeeded(SearchPlanner(*search, *pairs).run()) ? std::move(search)
                                                         : nullptr;
}

int Search::getSortedAxis(const Node &load) const {
  for (const Side &side : sides)
    if (load.kind == Kind::Load && load.dims.contains(side.axis))
      return side.axis;
  return kNoAxis;
}

double Search::countPairs() const {
  return group.getVolume(batch |
                         AxisSet::of(std::array{sides[0].axis, sides[1].axis}));
}

double Search::getLeastCyclesPerPoint() const {
  // The share of the time that sorting may waste if nothing can be skipped. A
  // search that is sure to gain fails only on degenerate data, and may risk
  // more.
  constexpr double kMostLoss = 0.025, kMostRareLoss = 0.12;
  constexpr double kLineCycles = 80, kSpaceCycles = 250, kCopyCycles = 8;
  double cycles = sides[0].keys.size() > 1 ? kSpaceCycles : kLineCycles;
  for (const std::unique_ptr<Node> &node : group.nodes)
    if (int sorted = getSortedAxis(*node); sorted != kNoAxis)
      cycles += kCopyCycles *
                std::sqrt(group.getVolume(node->dims.without(sorted) - batch));
  return cycles / (isSureToGain ? kMostRareLoss : kMostLoss);
}

/// Inside a loop or a branch, all of these buffers are alive together.
KernelCost Search::addMemory(KernelCost cost) const {
  auto add = [&](int sorted, AxisSet others, double bytes) {
    auto points = static_cast<double>(group.axes[sorted].size + kPadding);
    cost.partialBytes += roundToCacheLine(
        points * group.getVolume(others.without(sorted)) * bytes);
  };
  constexpr double kWord = sizeof(int32_t);
  for (const Side &side : sides) {
    // The order, the ranks, the keys and the spare words.
    add(side.axis, side.sets,
        kWord * static_cast<double>(2 + side.keys.size() +
                                    abi::kSpareWordsPerPoint));
    cost.partialBytes += kWord * abi::kSpareWords;
  }
  for (const std::unique_ptr<Node> &node : group.nodes) {
    int sorted = getSortedAxis(*node);
    if (sorted == kNoAxis)
      continue;
    // Three trees, each of up to four nodes for a leaf, and those leaves.
    constexpr double kTrees = 13.0 / abi::kLeafPoints;
    bool hasTrees = llvm::any_of(
        passes, [&](const Pass &pass) { return pass.columns == sorted; });
    auto bytes = static_cast<double>(getElementBytes(node->type));
    add(sorted, node->dims | getSide(sorted).sets,
        bytes + (hasTrees ? kTrees * std::max(bytes, kWord) : 0));
  }
  for (const Pass &pass : passes) {
    constexpr double kCountBytes = 3 * sizeof(int64_t);
    add(pass.rows, batch,
        kCountBytes / static_cast<double>(pass.nest->getTile(pass.rows)));
    for (const Node *store : pass.nest->stores)
      add(pass.rows, store->dims,
          static_cast<double>(getElementBytes(store->type)));
    // The tests at a node have a line for each of their results.
    constexpr double kTestBytes = 8 * Target::kCacheLineBytes;
    cost.scratchBytes =
        std::max(cost.scratchBytes, pass.nest->getScratchBytes() + kTestBytes);
  }
  cost.partialBytes += getMagnitudeBytes(group, /*hasMask=*/true);
  return cost;
}
