//===- NestSizes.h - The counts that every cost model starts from ---------===//

#ifndef UNMAT_LIB_PLANNING_NESTSIZES_H
#define UNMAT_LIB_PLANNING_NESTSIZES_H

#include "unmat/Planning/Cost.h"
#include "unmat/Planning/MaskModel.h"

namespace mlir::unmat {

class NestSizes {
protected:
  /// Fills in the tasks and the bytes of `cost`.
  explicit NestSizes(const Nest &nest)
      : nest(nest), cores(static_cast<double>(nest.target.cores)) {
    for (int axis : nest.parallel.list())
      cost.tasks *= getTrips(axis);
    int split = nest.schedule.split;
    if (split != kNoAxis) {
      auto most = static_cast<double>(nest.schedule.chunks);
      if (nest.rotates()) {
        rounds = std::max(getTrips(nest.rotating), 1.0);
        most = std::min(most, rounds);
      }
      tripsPerChunk = std::max(std::ceil(getTrips(split) / most), 1.0);
      chunks = std::max(std::ceil(getTrips(split) / tripsPerChunk), 1.0);
      cost.tasks *= chunks;
      for (const Node *store : nest.stores)
        if (nest.isPartial(*store))
          cost.partialBytes += roundToCacheLine(chunks * getBytes(*store));
        else if (nest.rotates() &&
                 store->inputs.front()->kind == Node::Kind::Companion)
          cost.partialBytes += roundToCacheLine(getBytes(*store));
    }
    cost.partialBytes += nest.getBoundBytes();
    cost.scratchBytes = nest.getScratchBytes();
    if (nest.group.strips.empty())
      return;
    rounds = nest.group.countStrips();
    // Strips run one after another, so each has to fill a larger processor than
    // the nominal one.
    if (!nest.target.isGpu())
      cores *= std::max(getBusyShare(), 1 / cores);
  }

  /// The share of a large machine that the tasks would fill.
  double getBusyShare() const {
    auto wanted = static_cast<double>(nest.target.wantedTasks) / 2;
    return std::min(cost.tasks / wanted, 1.0);
  }

  /// The same, counting the cores that wait for a last wave of tasks.
  double getWaveShare() const {
    auto wanted = static_cast<double>(nest.target.wantedTasks) / 2;
    return cost.tasks /
           (wanted * std::max(std::ceil(cost.tasks / wanted), 1.0));
  }

  /// What a mask of data hides is not known, but small tiles fit it better. So
  /// they are worth a little time.
  double getCoarseness() const {
    constexpr double kDoublingTile = 2048, kMostLoss = 0.125;
    double factor = 1;
    if (nest.group.mask)
      for (int axis : nest.group.mask->getLabelledAxes().list())
        factor *= 1 + (getMeanTile(axis) /
                       std::min(kDoublingTile, getSize(axis) / kMostLoss));
    return factor;
  }

  double getSize(int axis) const {
    return static_cast<double>(nest.group.axes[axis].size);
  }

  double getTrips(int axis) const {
    if (!nest.tiled.contains(axis))
      return 1;
    return std::ceil(getSize(axis) / static_cast<double>(nest.getTile(axis)));
  }

  double getMeanTile(int axis) const {
    return axis == kNoAxis ? 1 : getSize(axis) / std::max(getTrips(axis), 1.0);
  }

  double getVolume(AxisSet axes) const {
    double volume = 1;
    for (int axis : axes.list())
      volume *= getMeanTile(axis);
    return volume;
  }

  /// The size of a root, or of the part of a tensor that a Load reads.
  double getBytes(const Node &node) const {
    auto bytes = static_cast<double>(getElementBytes(node.type));
    for (int axis : node.dims.list())
      bytes *= getSize(axis);
    return bytes;
  }

  /// Runs `price` on the body of `sweep`, and returns the share of the tiles
  /// that reach the sweep which a mask leaves it to compute.
  double enter(const Sweep &sweep, function_ref<void()> price) {
    double outer = activeShare;
    double share = std::min(nest.estimateShare(sweep), outer);
    activeShare = share;
    price();
    activeShare = outer;
    return share / outer;
  }

  const Nest &nest;
  /// The share of all tiles that the sweeps around the current one compute.
  double activeShare = 1;
  double cores;
  KernelCost cost;
  /// The tasks run once for each round of a rotation, or for each strip.
  double rounds = 1, chunks = 1, tripsPerChunk = 1;
};

KernelCost estimateGpuCost(const Nest &nest, NodeVisitor visit);

} // namespace mlir::unmat

#endif // UNMAT_LIB_PLANNING_NESTSIZES_H
