//===- HeldValues.h - What stays in memory between steps ------------------===//

#ifndef UNMAT_PARTITION_HELDVALUES_H
#define UNMAT_PARTITION_HELDVALUES_H

#include "unmat/Analysis/Liveness.h"
#include "unmat/Partition/Schedule.h"

namespace mlir::unmat {

/// An intermediate that is whole in memory, outside any region.
struct HeldValue {
  enum class Reason : uint8_t {
    Saved,
    PassedOn,
    /// The host runs `blamed`, which reads or gives it.
    Host,
    BetweenRegions
  };

  Value value;
  /// The steps that write it and that last read it.
  Liveness::Range range;
  Reason reason;
  Operation *blamed = nullptr;
};

struct HeldValues {
  /// Results do not count, unless the graph passes them on.
  static HeldValues of(const HostGraph &graph, const Steps &steps);

  /// The most bytes that the values for which `counts` holds take at once.
  double getPeakBytes(function_ref<bool(Value)> counts = nullptr) const;

  SmallVector<HeldValue> values;
  Liveness liveness;
};

} // namespace mlir::unmat

#endif // UNMAT_PARTITION_HELDVALUES_H
