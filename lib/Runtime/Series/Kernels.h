//===- Kernels.h - The vector code of a series ----------------------------===//

#ifndef UNMAT_LIB_RUNTIME_SERIES_KERNELS_H
#define UNMAT_LIB_RUNTIME_SERIES_KERNELS_H

#include "Problem.h"

namespace mlir::unmat::series {

/// They compute in doubles. The first pair of boxes that a row meets sets its
/// sums, and the others add to them.
struct Kernels {
  /// The bytes at the start of a task's scratch that they use.
  static constexpr int64_t kScratchBytes = 832 << 10;

  /// The fastest that the processor can run.
  static const Kernels &get();

  /// Adds the moments of the columns of `span`, for each term of the basis up
  /// to the expansion's degree plus the problem's `powers`.
  void (*addMoments)(const Problem &problem, const Expansion &expansion,
                     Span span, double *moments, void *scratch);
  /// `coefficients` has one for each sum, for each term of the basis.
  void (*evaluate)(const Problem &problem, const Expansion &expansion,
                   Span span, const double *coefficients, bool isFirst,
                   void *scratch);
  /// `columns` is one leaf.
  void (*sumDirectly)(const Problem &problem, Span rows, Span columns,
                      bool isFirst);
  /// The doubles in one vector.
  int lanes;
};

} // namespace mlir::unmat::series

#endif // UNMAT_LIB_RUNTIME_SERIES_KERNELS_H
