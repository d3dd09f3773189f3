//===- GpuCost.cpp - What a kernel costs on a GPU -------------------------===//

// A kernel takes as long as the worst of three things: issuing its
// instructions, moving its bytes, and the chain of waits within one block,
// which only the other blocks of its multiprocessor can hide. The model guesses
// how the back end will divide each tile among a block's threads.

#include "NestSizes.h"
#include "unmat/Analysis/TileMarks.h"
#include "unmat/Planning/GpuSums.h"
#include "unmat/Planning/MatrixProduct.h"

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

namespace {

/// What some part of a task takes.
struct Demand {
  void add(const Demand &other, double times) {
    instructions += times * other.instructions;
    cycles += times * other.cycles;
    bytes += times * other.bytes;
  }

  /// Summed over all threads.
  double instructions = 0;
  /// From start to end, if the block runs alone.
  double cycles = 0;
  /// To and from the cache that all multiprocessors share.
  double bytes = 0;
};

class GpuCostModel : NestSizes {
public:
  GpuCostModel(const Nest &nest, NodeVisitor visit)
      : NestSizes(nest), visit(visit), inOrder(findRecomputedSums(nest)) {}

  KernelCost run() {
    survey(nest.task, false);
    threads = std::clamp(
        static_cast<double>(llvm::PowerOf2Ceil(static_cast<uint64_t>(widest))),
        32.0, 256.0);
    Demand task = price(nest.task, rounds * cost.tasks);
    task.add({.instructions = kStartInstructions * threads,
              .cycles = Target::kGpuLatency},
             1);

    double share = cost.tasks / cores;
    share = share < 8 ? std::ceil(share) : share + 0.5;
    double blocks = std::clamp(
        std::floor(
            std::min({static_cast<double>(nest.target.threadsPerCore) / threads,
                      static_cast<double>(nest.target.sharedMemoryBytes) /
                          (stagedBytes + 1024),
                      Target::kGpuRegisters /
                          ((heldBytes / 4) + (kOtherRegisters * threads))})),
        1.0, Target::kGpuBlocks);
    std::array<double, 3> bounds = {
        share * task.instructions / kIssued,
        std::max(share * task.bytes / (4 * nest.target.cacheBandwidth),
                 getDistinctCycles() / (nest.rotates() ? rounds : 1)),
        std::max(share / blocks, 1.0) * task.cycles};
    double time = combine(bounds);
    // A block that is alone on its multiprocessor idles it at each barrier.
    time *= 1 + (0.15 / blocks);
    cost.cycles = rounds * (kLaunchCycles + time) * getCoarseness();

    if (nest.rotates() || nest.isAtomic())
      cost.cycles += kLaunchCycles * static_cast<double>(nest.stores.size());
    if (nest.hasPartials())
      cost.cycles =
          (cost.cycles * 1.05) +
          (rounds * ((kLaunchCycles * static_cast<double>(nest.stores.size())) +
                     (2 * getTransferCycles(cost.partialBytes))));
    // A dynamic extent may turn out far shorter than its hint.
    for (int axis : nest.parallel.list())
      if (!nest.group.axes[axis].isStatic)
        cost.cycles *= 1 + (static_cast<double>(nest.getTile(axis)) / 32768);
    return cost;
  }

  /// A call of cuBLAS works on tiles too, and takes the host longer to start.
  KernelCost runInLibrary(MatrixProduct product) {
    constexpr double kSide = 64, kDepth = 32, kLaunches = 3;
    for (const std::unique_ptr<Node> &node : nest.group.nodes) {
      double points = rounds;
      for (int axis : node->domain.list())
        points *= getSize(axis);
      if (visit && node->kind != Kind::Load && node->kind != Kind::Store)
        visit(*node, points);
      cost.arithmetic += points * node->work;
    }
    auto pad = [](double &size, double unit) {
      size = std::ceil(size / unit) * unit;
    };
    pad(product.rows, kSide);
    pad(product.columns, kSide);
    pad(product.inner, kDepth);
    double arithmetic = product.countCycles(nest.target.cublasRates) / cores;
    double traffic = getDistinctCycles();
    if (nest.isFilledFirst(*product.sum))
      traffic += getTransferCycles(getBytes(*product.store));
    return {.cycles = rounds * ((kLaunches * kLaunchCycles) +
                                combine({arithmetic, traffic})),
            .arithmetic = cost.arithmetic};
  }

private:
  /// The time of work that several units share. They never overlap perfectly.
  static double combine(ArrayRef<double> times) {
    double worst = *llvm::max_element(times);
    return worst + (0.3 * (llvm::sum_of(times) - worst));
  }

  // Of one multiprocessor.
  static constexpr double kIssued = 128;
  /// The registers of a thread beside its tiles.
  static constexpr double kOtherRegisters = 56;
  // In instructions of one thread.
  static constexpr double kStartInstructions = 40, kTileInstructions = 6;
  static constexpr double kSharedAccess = 1.5, kGlobalAccess = 2;
  static constexpr double kAtomicAccess = 6;
  static constexpr double kMergeInstructions = 24;
  /// The most elements of one result that a thread works on at once.
  static constexpr double kMaxOwn = 64, kAtomicsAtOnce = 4;
  // In cycles.
  static constexpr double kBarrier = 40, kInstruction = 2.5;
  static constexpr double kSectorBytes = 32;

  /// Threads work on whole tiles, even at an edge.
  double getPoints(AxisSet axes) const { return nest.getTileVolume(axes); }

  double getTransferCycles(double bytes) const {
    return bytes * getCyclesPerByte(bytes, nest.target) / 4 / cores;
  }

  /// The time to move each tensor once.
  double getDistinctCycles() const {
    double bytes = 0;
    for (const std::unique_ptr<Node> &node : nest.group.nodes)
      if (node->kind == Kind::Load || node->kind == Kind::Store)
        bytes += getBytes(*node);
    return getTransferCycles(bytes);
  }

  const Node &getMain(const TileOperation &op) const {
    for (const Buffer *write : op.writes)
      if (nest.hasState(write->node))
        return *write->node;
    return *op.writes.front()->node;
  }

  bool isAtomic(const Node &node) const {
    return node.kind == Kind::Scatter && nest.isAtomic();
  }

  /// The axes whose elements one thread takes in turn.
  AxisSet getSerialAxes(const TileOperation &op) const {
    AxisSet axes;
    for (const Buffer *write : op.writes) {
      const Node &node = *write->node;
      if (!isAtomic(node))
        axes = axes | getScalarAxes(node);
      if (inOrder.contains(&node))
        axes = axes | (node.domain - node.dims);
    }
    return axes & op.domain;
  }

  /// Finds the size of a block, and where its buffers are likely to live.
  void survey(const Scope &scope, bool isInSweep) {
    for (const Buffer *buffer : scope.scratch) {
      if (buffer->node->kind == Kind::Load)
        stagedBytes += buffer->getBytes() * (isInSweep ? 2 : 1);
      else
        heldBytes += buffer->getBytes() * (isInSweep ? 0.7 : 1);
    }
    for (const Scope::Step &step : scope.steps) {
      if (step.sweep)
        survey(step.sweep->body, true);
      if (!step.compute || getMain(*step.compute).kind == Kind::Load)
        continue;
      const TileOperation &op = *step.compute;
      const Node &node = getMain(op);
      double kept = getPoints((op.domain & node.dims) - getSerialAxes(op));
      if (getTensorCoreType(nest, node))
        kept /= 32;
      else if (!op.reads.empty() && nest.hasState(&node) && !isAtomic(node))
        kept = std::max(kept / 4, std::min(kept, 128.0));
      else
        kept = getPoints(op.domain - getSerialAxes(op)) / 4;
      widest = std::max(widest, kept);
    }
  }

  Demand price(const Scope &scope, double runs) {
    Demand demand;
    bool fetches = false;
    for (const Scope::Step &step : scope.steps) {
      if (step.reset) {
        const Node *node = step.reset->node;
        demand.instructions += getPoints(node->dims.without(node->along)) / 2;
      } else if (step.compute) {
        demand.add(price(*step.compute, runs), 1);
        fetches |= getMain(*step.compute).kind == Kind::Load;
      } else {
        double all = getTrips(step.sweep->axis);
        bool isChunk = step.sweep->isChunk;
        double trips = isChunk ? tripsPerChunk : all;
        Demand body;
        double share = enter(*step.sweep, [&] {
          body = price(step.sweep->body, runs * all / (isChunk ? chunks : 1));
        });
        demand.add(body, share * trips);
        // All threads test each tile.
        if (share < 1)
          demand.add(
              {.instructions = kTileInstructions * threads, .cycles = kBarrier},
              trips);
      }
    }
    // The copies of a step are fetched during the one before.
    if (fetches)
      demand.cycles = std::max(demand.cycles, Target::kGpuLatency) + kBarrier;
    return demand;
  }

  /// Returns instructions, and adds the bytes to `demand`.
  double priceMemory(const Node &node, Demand &demand) const {
    auto element = static_cast<double>(getElementBytes(node.type));
    double run = element;
    SmallVector<unsigned> factors = node.map.flatten();
    for (unsigned factor : llvm::reverse(factors)) {
      run *= std::max(getMeanTile(static_cast<int>(factor)), 1.0);
      if (getTrips(static_cast<int>(factor)) > 1)
        break;
    }
    demand.bytes += element * getVolume(node.dims) * (1 + (kSectorBytes / run));
    return kGlobalAccess * getPoints(node.dims);
  }

  /// The instructions with which `op` reads `read`. A thread reads an element
  /// once, and uses it for all of its own results that need it.
  double priceRead(const Node &read, const TileOperation &op, AxisSet kept,
                   bool usesTensorCores) const {
    double points = getPoints(op.domain | read.dims);
    double reuse = getPoints(kept - read.dims);
    if (reuse <= 1)
      return points * (read.kind == Kind::Load ? kSharedAccess : 0.1);
    double own = std::min(getPoints(kept) / threads, kMaxOwn);
    if (usesTensorCores)
      own *= 32;
    double sharing = std::pow(std::max(own, 1.0),
                              std::log(reuse) / std::log(getPoints(kept)));
    // What the reduced axes do not change is read once.
    if (((op.domain - kept) & read.dims).empty())
      points = getPoints(kept | read.dims);
    // An element that all results need is broadcast to a whole warp, at a third
    // of the cost.
    bool isBroadcast = getPoints(kept & read.dims) <= 4 && reuse >= 32;
    return kSharedAccess * points / sharing / (isBroadcast ? 3 : 1);
  }

  Demand price(const TileOperation &op, double runs) {
    const Node &main = getMain(op);
    Type factors = getTensorCoreType(nest, main);
    AxisSet serial = getSerialAxes(op),
            kept = isAtomic(main) ? op.domain : op.domain & main.dims;
    Demand demand;
    double instructions = 0;
    bool waits = false;
    SmallPtrSet<const Node *, 16> seen;
    auto priceNode = [&](const Node *node) {
      if (!seen.insert(node).second)
        return;
      if (node->kind == Kind::Load || node->kind == Kind::Store) {
        instructions += priceMemory(*node, demand);
        waits |= node->kind == Kind::Load && node != &main;
        return;
      }
      if (visit)
        visit(*node, runs * getVolume(node->domain));
      cost.arithmetic += runs * node->work * getVolume(node->domain);
      if (node == &main && factors)
        instructions += priceTensorCores(main, factors);
      else if (!factors || !getWidenedType(*node))
        instructions += node->work * getPoints(node->domain) *
                        (getElementBytes(node->type) > 4 ? 2 : 1);
      waits |= !node->gathers.empty();
    };
    for (const Buffer *write : op.writes) {
      priceNode(write->node);
      llvm::for_each(nest.getPlacement(write->node).inlined, priceNode);
      if (isAtomic(*write->node)) {
        instructions += kAtomicAccess * getPoints(op.domain);
        int fast = write->output->getFastAxis();
        double run = op.domain.contains(fast) ? getMeanTile(fast) : 1;
        demand.bytes += getVolume(op.domain) *
                        (static_cast<double>(getElementBytes(main.type)) +
                         (kSectorBytes / std::max(run, 1.0)));
      } else if (write->output && write->node != write->output) {
        instructions += 2 * priceMemory(*write->output, demand);
        waits = true;
      }
    }
    for (const Buffer *read : op.reads)
      instructions += priceRead(*read->node, op, kept, factors != nullptr);

    // Threads beyond the results share a reduction, or else idle, and a warp
    // takes as long with one lane as with all.
    double results = getPoints(kept - serial);
    double active = std::min(threads, getPoints(op.domain - serial));
    demand.instructions = (instructions * std::max(32 / active, 1.0)) +
                          (kTileInstructions * threads);
    demand.cycles =
        kInstruction * ((instructions / active) + kTileInstructions);
    if (results < active && !factors) {
      demand.instructions += kMergeInstructions * threads;
      demand.cycles += 4 * kBarrier;
    } else if (nest.hasState(&main) && op.reads.empty() && !isAtomic(main)) {
      // If memory is contiguous along a reduced axis, coalescing puts the lanes
      // along it, and their partial results must then be merged.
      demand.instructions += main.dims.contains(getFastAxis(main))
                                 ? 0
                                 : kMergeInstructions * results * 8;
    }
    if (waits)
      demand.cycles += Target::kGpuLatency *
                       std::ceil(getPoints(op.domain) / active /
                                 (isAtomic(main) ? kAtomicsAtOnce : kMaxOwn));
    if ((main.kind == Kind::Scatter && !isAtomic(main)) ||
        main.kind == Kind::TopK)
      demand.add({.instructions = 4 * kTileInstructions * threads,
                  .cycles = main.kind == Kind::TopK ? 3 * kBarrier
                                                    : Target::kGpuLatency},
                 getPoints(serial));
    return demand;
  }

  /// The contiguous axis of some tensor that `node` reads directly.
  int getFastAxis(const Node &node) const {
    for (const Node *inlined : nest.getPlacement(&node).inlined)
      if (inlined->kind == Kind::Load)
        return inlined->getFastAxis();
    return kNoAxis;
  }

  /// Each factor gives one axis to the fragments, which pad it.
  double priceTensorCores(const Node &node, Type type) const {
    double points = getPoints(node.domain);
    auto pad = [&](AxisSet axes, uint64_t side) {
      int64_t longest = 1;
      for (int axis : axes.list())
        longest = std::max(longest, nest.getTile(axis));
      points *= static_cast<double>(llvm::alignTo(longest, side)) /
                static_cast<double>(longest);
    };
    pad(node.inputs[0]->dims - node.inputs[1]->dims, 16);
    pad(node.inputs[1]->dims - node.inputs[0]->dims, 8);
    pad(node.domain - node.dims, 16);
    double instructions = points / (type.isTF32() ? 4 : 8);
    if (!isSummedInRuns(nest, node))
      return instructions;
    double results = getPoints(node.dims);
    instructions += results * std::ceil(getPoints(node.domain - node.dims) /
                                        kTensorCoreRun);
    // Summing in runs takes a second set of accumulators beside the total's, so
    // the registers may spill.
    return results > kMaxOwn * threads ? 2 * instructions : instructions;
  }

  NodeVisitor visit;
  SmallPtrSet<const Node *, 4> inOrder;
  double threads = 0, widest = 1, stagedBytes = 0, heldBytes = 0;
};

} // namespace

KernelCost unmat::estimateGpuCost(const Nest &nest, NodeVisitor visit) {
  GpuCostModel model(nest, visit);
  if (nest.schedule.isLibrary)
    return model.runInLibrary(*MatrixProduct::match(nest.group, nest.target));
  return model.run();
}
