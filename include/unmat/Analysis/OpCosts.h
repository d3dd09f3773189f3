//===- OpCosts.h - What each scalar op costs on each kind of target -------===//

#ifndef UNMAT_ANALYSIS_OPCOSTS_H
#define UNMAT_ANALYSIS_OPCOSTS_H

#include "mlir/IR/Operation.h"

namespace mlir::unmat {

/// The time of a scalar op, where an addition or an FMA takes 1. The planner
/// and the back ends all read these tables.
struct OpCosts {
  double of(Operation *op) const;

  double exp2, exp;
  /// Also square roots.
  double division;
  /// The sine, cosine and tangent, which first reduce their argument.
  double trigonometry;
  /// Any other function that becomes a polynomial.
  double function;
  /// Powers, remainders and divisions of integers.
  double slow;
};

/// Roughly the vector instructions that lib/Codegen/Math emits for f32.
inline constexpr OpCosts kCpuOpCosts = {.exp2 = 10,
                                        .exp = 10,
                                        .division = 8,
                                        .trigonometry = 24,
                                        .function = 24,
                                        .slow = 40};
/// A GPU's `exp2` is one instruction, of a unit that is slower than the others.
inline constexpr OpCosts kGpuOpCosts = {.exp2 = 4,
                                        .exp = 12,
                                        .division = 12,
                                        .trigonometry = 100,
                                        .function = 32,
                                        .slow = 100};

/// Whether `op` is a function that becomes a polynomial.
bool isExpandedFunction(Operation *op);

} // namespace mlir::unmat

#endif // UNMAT_ANALYSIS_OPCOSTS_H
