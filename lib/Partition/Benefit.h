//===- Benefit.h - Whether a region beats the host ------------------------===//

#ifndef UNMAT_LIB_PARTITION_BENEFIT_H
#define UNMAT_LIB_PARTITION_BENEFIT_H

#include "unmat/Partition/Partition.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::unmat {

/// Prices regions by planning them. The host's ops are priced in the same way,
/// each as a region of its own, so that both sides are in the same units.
class Benefit {
public:
  explicit Benefit(PlanFunction plan) : plan(plan) {}

  /// Equal for regions of the same ops and shapes, such as those of two layers.
  static std::string getKey(const Step &region);

  /// Nothing if `region` has no plan.
  std::optional<PlanCost> getCost(const HostGraph &graph, const Step &region,
                                  std::optional<int64_t> budget = std::nullopt);

  /// Whether `region` has a lower price than its ops have on the host:
  ///
  ///   getPrice(its kernels, inputs + outputs + workspace)
  ///     < getPrice(one kernel for each op, inputs + outputs + intermediates)
  ///
  /// The host's products are a little faster than unmat's. So `a @ b @ c` of
  /// square matrices stays with the host, and is compiled if `c` is a vector.
  /// A region without products needs no plan: it could run the same kernels.
  /// A host that fuses has no kernel for a pointwise op inside a chain.
  /// A dense one also pays for the copies of its products' operands.
  bool beatsHost(const HostGraph &graph, const Step &region);

private:
  PlanFunction plan;
  llvm::StringMap<std::optional<PlanCost>> costs;
};

} // namespace mlir::unmat

#endif // UNMAT_LIB_PARTITION_BENEFIT_H
