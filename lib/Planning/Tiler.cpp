//===- Tiler.cpp - The search for tile sizes and lanes --------------------===//

#include "unmat/Planning/Tiler.h"

#include "unmat/Planning/GpuSums.h"
#include "unmat/Planning/MaskModel.h"
#include "unmat/Planning/MatrixProduct.h"

using namespace mlir;
using namespace mlir::unmat;

static constexpr int64_t kMaxTile = 65536, kMostKeptTerms = 4096;

Tiler::Tiler(const Group &group, const Target &target,
             function_ref<bool(Operation *)> isRecomputed)
    : group(group), target(target), fixed(group.axes.size()) {
  DenseMap<Operation *, unsigned> copies;
  for (const std::unique_ptr<Node> &node : group.nodes)
    copies[node->op] += node->isRounded();
  for (const std::unique_ptr<Node> &node : group.nodes)
    if (node->isRounded() &&
        (node->isCopied() || copies[node->op] > 1 || isRecomputed(node->op)))
      fixOrder(*node);
  // cuBLAS adds terms in an order that no kernel of ours can repeat, so it gets
  // no sum that another kernel recomputes.
  std::optional<MatrixProduct> product = MatrixProduct::match(group, target);
  isForLibrary = product && (product->sum->op->hasOneUse() ||
                             !isRecomputed(product->sum->op));
  for (auto [axis, tile] : llvm::zip_equal(group.axes, fixed))
    if (axis.isWhole)
      tile = 1;
  keepScansWhole();
}

/// Whether `tiling` exists and its scratch is tolerable. A scan's states and
/// whole axes may need any amount. On a CPU they may take twice the limit, but
/// a GPU's shared memory cannot be exceeded.
bool Tiler::isUsable(const std::optional<Tiling> &tiling) const {
  bool hasScan = llvm::any_of(group.nodes, [](const auto &node) {
    return node->kind == Node::Kind::Scan;
  });
  double most = Limit::of(target).scratchBytes * (target.isGpu() ? 1 : 2);
  return tiling && (!hasScan || tiling->cost.scratchBytes <= most);
}

/// Scans that run both ways along an axis, or around a loop of unknown length,
/// can carry no state. They need none if a tile holds all of their axis.
void Tiler::keepScansWhole() {
  AxisSet axes;
  for (const std::unique_ptr<Node> &node : group.nodes)
    if (int axis = node->along;
        axis != kNoAxis && fixed[axis] == 0 && group.axes[axis].isStatic)
      axes.insert(axis);
  if (axes.empty())
    return;
  SmallVector<SmallVector<int>> choices = {{}};
  for (int axis : axes.list())
    choices.push_back({axis});
  choices.push_back(axes.list());
  for (ArrayRef<int> whole : choices) {
    SmallVector<int64_t> before = fixed;
    for (int axis : whole)
      fixed[axis] = std::max<int64_t>(group.axes[axis].size, 1);
    if (isUsable(evaluate(getStart(kNoAxis, 1))))
      return;
    fixed = before;
  }
}

/// Takes blocks of consecutive terms, innermost axes first.
void Tiler::fixOrder(const Node &node) {
  ordered = ordered | AxisSet::of(node.reduced);
  // A tile op cuts one long axis into blocks itself. But a shifted sum changes
  // its shift at each tile, which shows in its last bits.
  bool dependsOnTiles =
      node.sweeps.empty() && CoreOp(node.op).getPin() != Pin::Free;
  blocked = blocked | node.sweeps;
  if (node.reduced.size() == 1 && !dependsOnTiles)
    return;
  int64_t room = kSumBlock;
  for (int reduced : llvm::reverse(node.reduced)) {
    const Axis &axis = group.axes[reduced];
    bool fits = axis.isStatic && axis.size > 0 && axis.size <= room;
    fixed[reduced] = fits ? axis.size : room;
    room /= fixed[reduced];
  }
}

std::optional<Tiling> Tiler::evaluate(const Schedule &schedule) {
  SmallVector<int64_t> key = schedule.tiles;
  key.append({schedule.lanes, schedule.split, schedule.chunks,
              schedule.isLibrary ? 1 : 0, schedule.isBounded ? 1 : 0});
  auto [entry, isNew] = evaluated.try_emplace(std::move(key));
  if (isNew)
    if (std::unique_ptr<Nest> nest = Nest::build(group, schedule, target))
      entry->second = Tiling{schedule, estimateCost(*nest)};
  return entry->second;
}

std::vector<uint64_t> Tiler::getSignature() const {
  std::vector<uint64_t> signature = {group.axes.size(), ordered.getBits()};
  auto append = [&](auto... values) {
    (signature.push_back(static_cast<uint64_t>(values)), ...);
  };
  append(isForLibrary, group.mask ? group.mask->getSignature() : 0);
  for (auto [axis, tile] : llvm::zip_equal(group.axes, fixed))
    append(axis.size, axis.isStatic, axis.isWhole, tile);
  for (int axis : ordered.list())
    append(clampTile(axis, 1));
  for (const std::unique_ptr<Node> &node : group.nodes) {
    append(node->work, node->gathers.getBits(), node->contiguous.getBits(),
           getScalarAxes(*node).getBits(),
           reinterpret_cast<uintptr_t>(node->type.getAsOpaquePointer()));
    for (auto [axes, work] : node->workByAxes)
      append(axes.getBits(), work);
    llvm::append_range(signature, node->getStructure());
  }
  return signature;
}

int64_t Tiler::clampTile(int axis, int64_t tile) const {
  if (fixed[axis] != 0)
    return fixed[axis];
  tile = static_cast<int64_t>(llvm::PowerOf2Ceil(std::max<int64_t>(tile, 1)));
  int64_t least = 1;
  if (blocked.contains(axis))
    least =
        target.isGpu() ? getLeastOrderedTile(group, target, axis) : kSumBlock;
  tile = std::clamp(tile, least, kMaxTile);
  const Axis &own = group.axes[axis];
  return own.isStatic ? std::clamp<int64_t>(own.size, 1, tile) : tile;
}

Schedule Tiler::getStart(int lanes, int64_t tile) const {
  Schedule schedule = {.tiles = {}, .lanes = lanes, .ordered = ordered};
  for (auto [position, axis] : llvm::enumerate(group.axes)) {
    int own = static_cast<int>(position);
    int64_t wanted = own == lanes ? std::min<int64_t>(tile, 64) : tile;
    schedule.tiles.push_back(clampTile(own, std::min(wanted, axis.size)));
  }
  return schedule;
}

/// The longest axes, and those that memory is contiguous along.
SmallVector<int> Tiler::getLaneCandidates() const {
  constexpr size_t kMaxCandidates = 5;
  AxisSet contiguous;
  for (const std::unique_ptr<Node> &node : group.nodes)
    contiguous = contiguous | node->contiguous;
  SmallVector<int> axes;
  for (auto [position, axis] : llvm::enumerate(group.axes))
    if (!axis.isWhole)
      axes.push_back(static_cast<int>(position));
  auto getRank = [&](int axis) {
    return std::min<int64_t>(group.axes[axis].size, 64) *
           (contiguous.contains(axis) ? 16 : 1);
  };
  llvm::stable_sort(
      axes, [&](int lhs, int rhs) { return getRank(lhs) > getRank(rhs); });
  if (axes.empty())
    return {kNoAxis};
  axes.truncate(std::min(axes.size(), kMaxCandidates));
  return axes;
}

/// Often only a split can divide a scatter between tasks, and each chunk takes
/// a copy of all its destinations.
Tiler::Limit Tiler::getLimit() const {
  constexpr double kMaxGrowth = 16;
  Limit limit = Limit::of(target);
  if (group.roots.front().store->inputs.front()->kind == Node::Kind::Scatter)
    limit.partialBytes *= kMaxGrowth;
  // A strip depends on a split too, since its few rows make few tasks.
  else if (!group.strips.empty())
    limit.partialBytes *= 2;
  return limit;
}

double Tiler::Limit::getExcess(const KernelCost &cost) const {
  return std::max(cost.scratchBytes - scratchBytes, 0.0) +
         std::max(cost.partialBytes - partialBytes, 0.0);
}

/// Meeting the limit comes first, and speed second.
static bool isBetter(const std::optional<Tiling> &candidate,
                     const std::optional<Tiling> &best, Tiler::Limit limit) {
  if (!candidate || !best)
    return candidate.has_value();
  if (!limit.admits(candidate->cost) || !limit.admits(best->cost))
    return limit.getExcess(candidate->cost) < limit.getExcess(best->cost);
  // Ties, to within rounding, go to the earlier candidate on every host.
  return candidate->cost.cycles < best->cost.cycles * 0.999;
}

/// Whether scratch takes over half of a GPU's limit, or of a core's own cache.
static bool isCrowded(const Tiling &tiling, Tiler::Limit limit,
                      const Target &target) {
  double room =
      target.isGpu() ? limit.scratchBytes : static_cast<double>(target.l2Bytes);
  return 2 * tiling.cost.scratchBytes > room;
}

/// Repeatedly makes the best change to one tile size, or to the chunks. With
/// `trades` it also tries the many changes to two sizes.
std::optional<Tiling> Tiler::descend(const Schedule &start, Limit limit,
                                     bool trades) {
  constexpr unsigned kMaxRounds = 8;
  std::optional<Tiling> best = evaluate(start);
  for (unsigned round = 0; best && round < kMaxRounds; ++round) {
    bool improved = false;
    auto consider = [&](const Schedule &schedule) {
      if (schedule.tiles == best->schedule.tiles &&
          schedule.chunks == best->schedule.chunks)
        return false;
      std::optional<Tiling> candidate = evaluate(schedule);
      if (!isBetter(candidate, best, limit))
        return false;
      best = std::move(candidate);
      return improved = true;
    };
    for (int axis : llvm::seq<int>(group.axes.size())) {
      // Whether an axis is tiled at all changes the loops, so cost is not
      // smooth in it: try far moves too, at first.
      constexpr std::array<double, 6> kMoves = {2, 0.5, 8, 0.125, 1e6, 1e-6};
      for (double factor : ArrayRef(kMoves).take_front(round < 2 ? 6 : 2)) {
        Schedule schedule = best->schedule;
        auto tile =
            static_cast<double>(llvm::PowerOf2Ceil(schedule.tiles[axis]));
        schedule.tiles[axis] =
            clampTile(axis, static_cast<int64_t>(tile * factor));
        consider(schedule);
      }
    }
    if (start.split != kNoAxis) {
      for (int64_t chunks :
           {best->schedule.chunks * 2, best->schedule.chunks / 2}) {
        Schedule schedule = best->schedule;
        schedule.chunks = std::clamp<int64_t>(chunks, 2, target.wantedTasks);
        consider(schedule);
      }
    }
    // Where scratch is short, one tile can grow only if another shrinks.
    if (!improved && trades && isCrowded(*best, limit, target)) {
      for (int larger : llvm::seq<int>(group.axes.size())) {
        for (int smaller : llvm::seq<int>(group.axes.size())) {
          for (int64_t divisor : {2, 8}) {
            Schedule schedule = best->schedule;
            SmallVector<int64_t> &tiles = schedule.tiles;
            tiles[larger] = clampTile(larger, 2 * tiles[larger]);
            tiles[smaller] = clampTile(smaller, tiles[smaller] / divisor);
            consider(schedule);
          }
        }
      }
    }
    if (!improved)
      break;
  }
  return best;
}

/// Powers of two may leave many cores of a large machine with no task. This
/// tries the tiles that just fill it, along each static axis that tasks divide.
Tiling Tiler::balance(const Tiling &start, Limit limit) {
  std::optional<Tiling> best = start;
  std::unique_ptr<Nest> nest = Nest::build(group, start.schedule, target);
  for (int axis : nest->parallel.list()) {
    const Axis &own = group.axes[axis];
    if (!own.isStatic || own.size == 0 || fixed[axis] != 0 ||
        blocked.contains(axis))
      continue;
    int64_t others = static_cast<int64_t>(start.cost.tasks) /
                     llvm::divideCeilSigned(own.size, nest->getTile(axis));
    int64_t trips = target.wantedTasks / 2 / std::max<int64_t>(others, 1);
    if (trips == 0)
      continue;
    Schedule schedule = start.schedule;
    schedule.tiles[axis] = static_cast<int64_t>(
        llvm::alignTo(llvm::divideCeilSigned(own.size, trips),
                      axis == schedule.lanes ? target.getLanes(4) : 1));
    if (std::optional<Tiling> candidate = evaluate(schedule);
        schedule.tiles[axis] < own.size && isBetter(candidate, best, limit))
      best = candidate;
  }
  return *best;
}

std::optional<Tiling> Tiler::findSmallest() {
  // With tiles of one, every axis is a loop, and the nest may be too large.
  for (int64_t tile : {1, 16, 256})
    if (auto tiling = evaluate(getStart(kNoAxis, tile)); isUsable(tiling))
      return tiling;
  return std::nullopt;
}

std::optional<Tiling> Tiler::findFastest(Limit limit) {
  std::optional<Tiling> best = findSmallest();
  if (!best)
    return std::nullopt;
  if (isForLibrary) {
    auto whole = llvm::map_to_vector(group.axes, [](const Axis &axis) {
      return std::max<int64_t>(axis.size, 1);
    });
    std::optional<Tiling> call =
        evaluate({.tiles = whole, .ordered = {}, .isLibrary = true});
    if (isBetter(call, best, limit))
      best = call;
  }
  auto consider = [&](const Schedule &start) {
    std::optional<Tiling> candidate =
        descend(start, limit, /*trades=*/target.isGpu());
    if (isBetter(candidate, best, limit))
      best = candidate;
    return candidate;
  };
  for (int lanes : getLaneCandidates()) {
    Schedule start = getStart(lanes, 256);
    std::optional<Tiling> whole = consider(start);
    if (!whole || whole->cost.cycles < 3 * kLaunchCycles)
      continue;
    // A thread keeps a packed operand only if the summed axis is one tile. No
    // single step of the descent gets there, since other tiles must shrink too.
    if (!target.isGpu() && group.roots.size() == 1) {
      Schedule deep = getStart(lanes, 64);
      AxisSet kept = group.roots.front().store->dims;
      for (auto [axis, tile] : llvm::enumerate(deep.tiles))
        if (!kept.contains(static_cast<int>(axis)))
          tile = clampTile(
              static_cast<int>(axis),
              std::min<int64_t>(group.axes[axis].size, kMostKeptTerms));
      consider(deep);
    }
    start.chunks = 32;
    for (int axis : llvm::seq<int>(group.axes.size())) {
      start.split = axis;
      Schedule split = start;
      AxisSet divided = getRotatingAxes(group, axis);
      if (divided.empty() &&
          !(whole->cost.tasks < static_cast<double>(target.wantedTasks) &&
            canSplit(group, axis)))
        continue;
      divided.insert(axis);
      for (int own : divided.list())
        split.tiles[own] = clampTile(
            own, std::min(start.tiles[own], group.axes[own].size / 8));
      // The chunks of a top-k have a term for each slot.
      for (const Node *value : group.getRootValues())
        if (const Node &topK = value->getOwner(); isSimpleTopK(group, topK))
          split.tiles[axis] =
              clampTile(axis, std::max(split.tiles[axis],
                                       group.axes[topK.getSlotAxis()].size));
      consider(split);
      // Where the partial results are over their limit, the descent tends to
      // take fewer chunks by way of huge tiles, from which no one step returns.
      auto hasTooManyChunks = [&] {
        std::optional<Tiling> own = evaluate(split);
        return split.chunks > 2 && own &&
               own->cost.partialBytes > limit.partialBytes;
      };
      if (!target.isGpu() && hasTooManyChunks()) {
        while (hasTooManyChunks())
          split.chunks /= 2;
        consider(split);
      }
    }
  }
  if (!target.isGpu()) {
    if (isCrowded(*best, limit, target))
      best = descend(best->schedule, limit, /*trades=*/true);
    best = balance(*best, limit);
  }
  if (group.mask && !group.mask->getLoads().empty() &&
      !best->schedule.isLibrary) {
    Schedule schedule = best->schedule;
    schedule.isBounded = true;
    if (auto bounded = evaluate(schedule); limit.admits(bounded->cost))
      return bounded;
  }
  return best;
}
