//===- Tiler.h - The search for tile sizes and lanes ----------------------===//

#ifndef UNMAT_PLANNING_TILER_H
#define UNMAT_PLANNING_TILER_H

#include "unmat/Planning/Cost.h"

#include <map>

namespace mlir::unmat {

struct Tiling {
  Schedule schedule;
  KernelCost cost;
};

/// Chooses schedules for one group.
class Tiler {
public:
  /// Bounds on the fields of KernelCost.
  struct Limit {
    /// What a task's tiles and a split may take when there is no budget.
    static Limit of(const Target &target) {
      return {static_cast<double>(target.maxScratchBytes),
              static_cast<double>(target.maxPartialBytes)};
    }

    /// The bytes by which `cost` is over.
    double getExcess(const KernelCost &cost) const;
    bool admits(const KernelCost &cost) const { return getExcess(cost) == 0; }

    double scratchBytes;
    double partialBytes;
  };

  /// `isRecomputed` says whether an op may also be computed elsewhere. The
  /// order of its sum then depends on the op alone, so that it has the same
  /// bits each time.
  Tiler(const Group &group, const Target &target,
        function_ref<bool(Operation *)> isRecomputed);

  /// The schedule with the least scratch, however slow.
  std::optional<Tiling> findSmallest();

  /// The fastest schedule found within `limit`, or else the smallest.
  std::optional<Tiling> findFastest(Limit limit);
  std::optional<Tiling> findFastest() { return findFastest(getLimit()); }

  /// The limit for this group when there is no budget.
  Limit getLimit() const;

  /// Equal for two tilers that would find the same schedules.
  std::vector<uint64_t> getSignature() const;

private:
  void fixOrder(const Node &node);
  bool isUsable(const std::optional<Tiling> &tiling) const;
  void keepScansWhole();
  std::optional<Tiling> evaluate(const Schedule &schedule);
  SmallVector<int> getLaneCandidates() const;
  Schedule getStart(int lanes, int64_t tile) const;
  int64_t clampTile(int axis, int64_t tile) const;
  std::optional<Tiling> descend(const Schedule &start, Limit limit,
                                bool trades);
  Tiling balance(const Tiling &start, Limit limit);

  const Group &group;
  const Target &target;
  /// The tile that each axis must have, or 0 if it is free.
  SmallVector<int64_t> fixed;
  AxisSet ordered;
  /// The ordered axes along which no tile may end inside a block of a sum.
  AxisSet blocked;
  /// Whether cuBLAS may compute the group.
  bool isForLibrary = false;
  std::map<SmallVector<int64_t>, std::optional<Tiling>> evaluated;
};

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_TILER_H
