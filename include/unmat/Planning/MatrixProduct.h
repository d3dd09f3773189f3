//===- MatrixProduct.h - Groups that cuBLAS can compute -------------------===//

#ifndef UNMAT_PLANNING_MATRIXPRODUCT_H
#define UNMAT_PLANNING_MATRIXPRODUCT_H

// cuBLAS computes `result[b] = left[b] @ right[b]` for each b of a batch. It
// takes each matrix with a stride between its rows or its columns, and another
// along the batch. A sum of products has that form if its axes fall into four
// *sides*, each of which lies in one run and in one order in every tensor that
// has it:
//
//   q[b, s, (h, d)] = sum x[b, s, e] * w[h, d, e]
//
//   no batch    rows (b, s)    columns (h, d)    inner (e)

#include "unmat/Analysis/Target.h"
#include "unmat/Planning/Group.h"

namespace mlir::unmat {

struct MatrixSides {
  using Axes = SmallVector<unsigned, 4>;

  /// Each list has the axes of a tensor, in the order of its memory.
  static std::optional<MatrixSides> match(ArrayRef<unsigned> first,
                                          ArrayRef<unsigned> second,
                                          ArrayRef<unsigned> result);

  Axes batch, rows, columns, inner;
  /// Whether the second operand is the one with the rows.
  bool isSwapped;
};

/// A group that multiplies two stored tensors of one type of float, and stores
/// the sum as it is or rounded to that type.
struct MatrixProduct {
  /// Fails unless the target has cuBLAS, and that may compute `group`.
  static std::optional<MatrixProduct> match(const Group &group,
                                            const Target &target);

  /// The cycles of one multiprocessor for all the arithmetic, at `rates`.
  double countCycles(const Target::ProductRates &rates) const;

  std::array<const Node *, 2> loads;
  const Node *sum, *store;
  /// The sizes of the sides, within one strip if the group is cut.
  double batch, rows, columns, inner;
  bool isTf32;
};

/// The operand of `op`, if `op` is a map that only widens a float.
Value getWidenedValue(Operation *op);
/// The same for a map that only rounds a float to a narrower type.
Value getRoundedValue(Operation *op);

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_MATRIXPRODUCT_H
