//===- Cost.cpp - What a kernel costs -------------------------------------===//

#include "unmat/Planning/Cost.h"

#include "NestSizes.h"
#include "unmat/Planning/GpuSums.h"

#include <numeric>

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

double unmat::getCyclesPerByte(double bytes, const Target &target) {
  if (bytes * 2 <= static_cast<double>(target.l2Bytes))
    return 0.5 / target.cacheBandwidth;
  return 1 / (bytes <= static_cast<double>(target.sharedCacheBytes)
                  ? target.cacheBandwidth
                  : target.memoryBandwidth);
}

namespace {

class CostModel : NestSizes {
public:
  CostModel(const Nest &nest, NodeVisitor visit)
      : NestSizes(nest), visit(visit), taskAxes(nest.getTaskAxes()) {}

  KernelCost run() {
    double task =
        (kTaskCycles + price(nest.task, rounds * cost.tasks)) * getCrowding();
    // The second term is the wait for the last task.
    cost.cycles = rounds * (kLaunchCycles + task * (cost.tasks / cores + 0.5));
    if (nest.rotates())
      for (const Node *store : nest.stores)
        cost.cycles += kLaunchCycles + getBytes(*store) / 8 / cores;
    // A dynamic extent may turn out far shorter than its hint, so among equals
    // prefer the tiles that would still make many tasks.
    for (int axis : nest.parallel.list())
      if (!nest.group.axes[axis].isStatic)
        cost.cycles *= 1 + (static_cast<double>(nest.getTile(axis)) / 8192);
    cost.cycles *= getCoarseness();
    // Enough tasks for a large machine are worth a little time on a small one.
    cost.cycles *= 1 + (kIdlePenalty * (1 - getWaveShare()));
    // Partial results take memory, so a split must be 10% faster to be chosen.
    // Strips have no such margin, since their panel takes more memory anyway.
    if (nest.hasPartials())
      cost.cycles = cost.cycles * (nest.group.strips.empty() ? 1.1 : 1) +
                    rounds * (kLaunchCycles + cost.partialBytes / 8);
    return cost;
  }

private:
  static constexpr double kTaskCycles = 300;
  static constexpr double kTileOpCycles = 30;
  static constexpr double kAcrossLanesCycles = 10;
  /// For each element.
  static constexpr double kGatherCycles = 2.5;
  /// The latency of one step of a scan.
  static constexpr double kStepCycles = 8;
  /// The bytes that prefetchers lose at the start of each contiguous run. In
  /// the shared cache it is one line.
  static constexpr double kRunStartBytes = 256;
  static constexpr double kExposedTraffic = 2.5;
  static constexpr double kIdlePenalty = 0.15;

  /// The vectors in one tile over `axes`.
  double getVectors(AxisSet axes, int lanes, Type type) const {
    if (!axes.contains(lanes))
      return getVolume(axes);
    auto width = static_cast<double>(nest.getLanes(type));
    double perTile =
        std::ceil(static_cast<double>(nest.getTile(lanes)) / width);
    double trips = std::max(getTrips(lanes), 1.0);
    double last =
        getSize(lanes) - (trips - 1) * static_cast<double>(nest.getTile(lanes));
    double all = (trips - 1) * perTile + std::ceil(last / width);
    return getVolume(axes.without(lanes)) * all / trips;
  }

  /// Scratch that outgrows the core's own cache slows everything down.
  double getCrowding() const {
    double share = cost.scratchBytes / static_cast<double>(nest.target.l2Bytes);
    return 1 + 0.03 * std::min(share, 4.0) +
           nest.target.spillSlowdown *
               std::clamp((share - 0.6) / 0.3, 0.0, 1.0);
  }

  /// The share of the tasks that run `op`. If it is kept, each thread runs it
  /// once for all the tiles of the last axis.
  double getUnkeptShare(const TileOperation &op) const {
    if (taskAxes.empty() || !nest.isKept(op, taskAxes.back()))
      return 1;
    return std::min(cores / std::max(getTrips(taskAxes.back()), 1.0), 1.0);
  }

  /// The cycles for one run of `scope`, of which the kernel has `runs`.
  double price(const Scope &scope, double runs) {
    double cycles = 0;
    for (const Scope::Step &step : scope.steps) {
      if (step.reset) {
        const Node *node = step.reset->node;
        cycles += getVectors(node->dims.without(node->along),
                             nest.getPlacement(node).lanes, node->type) /
                  2;
      } else if (step.compute) {
        cycles += price(*step.compute, runs) *
                  (&scope == &nest.task ? getUnkeptShare(*step.compute) : 1);
      } else {
        double trips =
            step.sweep->isChunk ? tripsPerChunk : getTrips(step.sweep->axis);
        // The last chunk may be shorter than the others.
        double meanTrips =
            getTrips(step.sweep->axis) / (step.sweep->isChunk ? chunks : 1);
        double body = 0;
        double share = enter(*step.sweep, [&] {
          body = price(step.sweep->body, runs * meanTrips);
        });
        cycles += trips * ((share * body) + (share < 1 ? kTileOpCycles : 0));
      }
    }
    return cycles;
  }

  double price(const TileOperation &op, double runs) {
    double cycles = kTileOpCycles, traffic = 0;
    SmallPtrSet<const Node *, 16> seen;
    auto priceOnce = [&](const Node *node) {
      if (!seen.insert(node).second)
        return;
      cycles += priceNode(*node, op, runs);
      if (node->kind == Kind::Load || node->kind == Kind::Store)
        traffic += priceTraffic(*node);
    };
    for (const Buffer *write : op.writes) {
      const Node *node = write->node;
      // A transposed copy computes nothing.
      if (op.reads.empty() || op.reads.front()->node != node) {
        priceOnce(node);
        llvm::for_each(nest.getPlacement(node).inlined, priceOnce);
      }
      // Each half of a pair is shifted or rounded into its place.
      if (write->paired != kNoAxis &&
          (op.reads.empty() || op.reads.front()->paired == kNoAxis))
        cycles += 3 * getVectors(node->dims, op.lanes, node->type);
      if (write->output && node != write->output) {
        cycles += priceAccess(*write->output, op.lanes);
        traffic += priceTraffic(*write->output);
      } else if (!write->output && write->isUsed) {
        cycles += priceScratch(*write, op.lanes);
      }
    }
    // Operands that the op reads many times cost more if they outgrow the
    // cache.
    double reread = 0;
    for (const Buffer *read : op.reads) {
      cycles += priceScratch(*read, op.lanes) + priceRereads(*read, op);
      if (getVolume(op.domain - read->node->dims) > 1)
        reread += getBlockBytes(*read, op);
    }
    // With little arithmetic to hide behind, a core waits for each line.
    cycles =
        std::max(cycles + traffic, (kExposedTraffic * traffic) + (cycles / 2));
    double share = reread / static_cast<double>(nest.target.l2Bytes);
    return cycles * (1 + std::clamp(share - 0.5, 0.0, 2.0) / 2);
  }

  /// The part of `read` that one block of the op's sum covers.
  double getBlockBytes(const Buffer &read, const TileOperation &op) const {
    int axis = nest.getBlockedAxis(op);
    if (!read.node->dims.contains(axis) || axis == op.lanes)
      return read.getBytes();
    return read.getBytes() * static_cast<double>(nest.getBlock(op, axis)) /
           static_cast<double>(nest.getTile(axis));
  }

  /// Short runs that lie a power of two apart share a few of the cache's sets.
  double getUsableL1Bytes(const Node &load) const {
    auto all = static_cast<double>(nest.target.l1Bytes);
    int fast = load.getFastAxis();
    if (fast == kNoAxis || !nest.group.axes[fast].isStatic)
      return all;
    int64_t element = getElementBytes(load.type);
    auto run = static_cast<double>(
        std::max(nest.getTile(fast) * element, Target::kCacheLineBytes));
    int64_t period =
        std::gcd(nest.group.axes[fast].size * element, Target::kCacheWayBytes);
    return all * std::min(run / static_cast<double>(period), 1.0);
  }

  /// Each band of a register tile's rows fetches its vectors again, and those
  /// that were not packed come from far apart.
  double priceRereads(const Node &load, const TileOperation &op) const {
    double bytes =
        static_cast<double>(getElementBytes(load.type)) * getVolume(load.dims);
    if (!load.dims.contains(op.lanes) || bytes <= getUsableL1Bytes(load))
      return 0;
    return countRereads(load, op) * bytes / 16;
  }

  /// A sum along the lanes is not cut into blocks that stay in the first cache,
  /// so each band fetches all of a long operand from the second.
  double priceRereads(const Buffer &read, const TileOperation &op) const {
    bool sumsLanes = llvm::any_of(op.writes, [&](const Buffer *write) {
      return write->node->kind == Kind::Reduce &&
             write->node->sweeps.contains(op.lanes);
    });
    if (!sumsLanes || !read.node->dims.contains(op.lanes) ||
        read.getBytes() <= static_cast<double>(nest.target.l1Bytes))
      return 0;
    return countRereads(*read.node, op) * read.getBytes() / 16;
  }

  /// The bands of a register tile's rows, after the first, that read `operand`.
  double countRereads(const Node &operand, const TileOperation &op) const {
    constexpr double kRows = 6;
    return std::max(getVolume(op.domain - operand.dims) / kRows - 1, 0.0);
  }

  /// An op that writes a wider type takes a vector of `access` in parts.
  double countParts(const Node &access, const TileOperation &op) const {
    int64_t whole = nest.getLanes(access.type), fewest = whole;
    for (const Buffer *write : op.writes)
      if (isa<FloatType>(write->node->type))
        fewest = std::min(fewest, nest.getLanes(write->node->type));
    return static_cast<double>(whole) / static_cast<double>(fewest);
  }

  double priceNode(const Node &node, const TileOperation &op, double runs) {
    if (node.kind == Kind::Load || node.kind == Kind::Store)
      return (priceAccess(node, op.lanes) * countParts(node, op)) +
             priceRereads(node, op);
    if (visit)
      visit(node, runs * getVolume(node.domain));
    cost.arithmetic += runs * node.work * getVolume(node.domain);
    double vectors = getVectors(node.domain, op.lanes, node.type);
    if (getPairedAxis(nest, node) != kNoAxis)
      vectors /= 2;
    double cycles = node.workByAxes.empty() ? vectors * node.work : 0;
    for (auto [axes, work] : node.workByAxes)
      cycles += work * getVectors(axes, op.lanes, node.type);
    if (node.gathers.contains(op.lanes))
      cycles += kGatherCycles * getVolume(node.domain);
    if (node.kind == Kind::Reduce && !nest.getPlacement(&node).isUnrolled)
      return cycles + priceAccumulation(node, op.lanes, vectors);
    if (node.kind == Kind::Scan) {
      // Each step waits for the last, unless other rows fill the time.
      double steps = getMeanTile(node.along);
      double states =
          getVectors(node.dims.without(node.along), op.lanes, node.type);
      return std::max(cycles, steps * kStepCycles) + 2 * states;
    }
    if (node.kind == Kind::TopK)
      return cycles + priceSelection(node, op.lanes);
    if (node.kind == Kind::Scatter)
      cycles += priceUpdates(node, op);
    return cycles;
  }

  /// A scatter takes its positions one at a time. It reads and writes its
  /// destination for each term, so lanes that lie apart there go one by one
  /// too.
  double priceUpdates(const Node &scatter, const TileOperation &op) const {
    const Node *store = op.writes.front()->output;
    bool isStrided = store && scatter.dims.contains(op.lanes) &&
                     store->getFastAxis() != op.lanes;
    return (8 * getVolume(getScalarAxes(scatter))) +
           (isStrided ? getVolume(scatter.domain) : 0);
  }

  /// What a top-k spends beyond comparing each term with the worst that it
  /// keeps.
  double priceSelection(const Node &node, int lanes) const {
    constexpr double kSlotCycles = 24;
    double slots = getMeanTile(node.getSlotAxis());
    double terms = getVolume(node.sweeps), all = 1;
    for (int axis : node.reduced)
      all *= getSize(axis) / (axis == nest.schedule.split ? chunks : 1);
    // In a random order, the n-th term is among the best k with chance k / n.
    auto countInsertions = [&](double best) {
      return best >= all ? terms
                         : terms * best *
                               (1 + std::log(all / std::max(best, 1.0))) / all;
    };
    AxisSet rows = node.domain - node.sweeps;
    if (!node.sweeps.contains(lanes))
      return 8 * terms + countInsertions(slots * getVolume(rows)) * slots *
                             getVectors(rows, lanes, node.type) * kSlotCycles;
    // A bound leaves few winners in the first tile, and all merge in batches.
    constexpr double kKeyCycles = 6, kWinnerCycles = 50, kMergeCycles = 200;
    auto width = static_cast<double>(nest.getLanes(node.type));
    double tiles = std::max(all / std::max(terms, 1.0), 1.0);
    double later = slots * std::log(tiles);
    double winners = (std::min(terms, 1.5 * slots) + later) / tiles;
    double merges = std::min(1 + later, tiles) / tiles;
    return getVolume(rows) *
           (kTileOpCycles + (kKeyCycles * terms / width) +
            (winners * (kWinnerCycles + (4 * slots / width))) +
            (merges * (kMergeCycles + (4 * slots))));
  }

  /// What a reduction spends beyond its arithmetic.
  double priceAccumulation(const Node &node, int lanes, double vectors) const {
    double results = getVectors(node.dims, lanes, node.type);
    double terms = vectors / std::max(results, 1e-9);
    double cycles = results;
    // Only a sum along one axis is cut into blocks, and long runs lose
    // accuracy.
    if (node.isRounded() && node.reduced.size() > 1 && terms > kSumBlock)
      cycles += vectors * std::log2(terms / kSumBlock);
    if (lanes != kNoAxis && !node.dims.contains(lanes))
      return cycles + results * kAcrossLanesCycles + vectors / 2;

    // A register tile of `wide` by `tall` accumulators takes one load for each
    // row and column, and needs four chains to hide the latency of additions.
    auto registers = static_cast<double>(nest.target.vectorRegisters);
    double rows = getVolume(node.dims.without(lanes));
    double wide =
        std::clamp(results / std::max(rows, 1e-9), 1.0, registers / 8);
    double tall = std::clamp(rows, 1.0, 0.75 * registers / wide);
    double slowdown = std::max(4.0, wide + tall) / (wide * tall);
    return cycles + vectors * std::max(slowdown - 0.5, 0.0) * 0.75;
  }

  /// The cycles to load or store a tile whose contiguous axis is `fast`.
  double priceAccess(const Node &node, int fast, int lanes) const {
    if (!node.dims.contains(lanes) || fast == lanes || nest.getTile(lanes) == 1)
      return getVectors(node.dims, lanes, node.type) / 2;
    bool transposes = nest.getTile(fast) >= 4;
    return getVolume(node.dims) * (transposes ? 0.4 : 1.2);
  }

  double priceScratch(const Buffer &buffer, int lanes) const {
    int fast = buffer.layout.empty() ? kNoAxis : buffer.layout.back();
    double bytes = buffer.getBytes();
    bool isInL1 = bytes * 2 <= static_cast<double>(nest.target.l1Bytes);
    bool isInL2 = bytes * 2 <= static_cast<double>(nest.target.l2Bytes);
    return (priceAccess(*buffer.node, fast, lanes) /
            (buffer.paired == kNoAxis ? 1 : 2)) +
           (isInL1 ? 0 : bytes / (isInL2 ? 64 : 24));
  }

  double priceAccess(const Node &node, int lanes) const {
    return priceAccess(node, node.getFastAxis(), lanes);
  }

  /// The cycles to move the tile of a Load or Store to or from the core.
  double priceTraffic(const Node &node) const {
    auto element = static_cast<double>(getElementBytes(node.type));
    double run = element;
    SmallVector<unsigned> factors = node.map.flatten();
    for (unsigned factor : llvm::reverse(factors)) {
      int axis = static_cast<int>(factor);
      run *= getMeanTile(axis);
      if (getTrips(axis) > 1)
        break;
    }
    double bytes = element * getVolume(node.dims);
    double rate = getCyclesPerByte(getBytes(node), nest.target);
    bool isCached =
        getBytes(node) <= static_cast<double>(nest.target.sharedCacheBytes);
    double lost = isCached ? Target::kCacheLineBytes : kRunStartBytes;
    return bytes * rate * (1 + lost / std::max(run, element));
  }

  NodeVisitor visit;
  SmallVector<int> taskAxes;
};

} // namespace

KernelCost unmat::estimateCost(const Nest &nest, NodeVisitor visit) {
  if (nest.target.isGpu())
    return estimateGpuCost(nest, visit);
  return CostModel(nest, visit).run();
}
