//===- Profitability.h - Whether unmat improves a region ------------------===//

#ifndef UNMAT_LIB_PIPELINES_PROFITABILITY_H
#define UNMAT_LIB_PIPELINES_PROFITABILITY_H

#include "unmat/Conversion/HostRegions.h"

namespace mlir::unmat {

/// Decides whether unmat's code for a region would save memory or arithmetic.
/// It is asked after each stage, so that a hopeless region is dropped early.
/// All sizes are estimates.
class Profitability {
public:
  /// Has `function`, fresh from `HostRegion::outline`, also return the sizes of
  /// the written intermediates, which normalising then works out.
  Profitability(const HostRegion &region, func::FuncOp function,
                const IRMapping &mapping, std::optional<int64_t> budget);

  /// Whether the region has an intermediate at all.
  bool isConceivable() const { return !intermediates.empty(); }
  /// Reads those sizes, and takes them out of the results again.
  void noteNormalized();
  /// Whether there is memory to save, or work that the algebra might.
  bool isPossibleOnceNormalized();
  /// Whether planning could show a gain.
  bool isPossibleOnceSimplified();
  bool isRealOncePlanned();

private:
  struct Intermediate {
    RankedTensorType type;
    bool isRepetition;
  };

  bool savesMemory(double storedBytes) const;

  func::FuncOp function;
  std::optional<int64_t> budget;
  unsigned numResults;
  SmallVector<Intermediate> intermediates;
  /// In bytes: of all, and of those that need memory beyond the results'.
  double largestIntermediate = 0, largestExtra = 0;
  double writtenWork = 0;
  bool savesWork = false;
};

} // namespace mlir::unmat

#endif // UNMAT_LIB_PIPELINES_PROFITABILITY_H
