//===- Strips.h - Kernels that share a product, a strip at a time ---------===//

#ifndef UNMAT_PLANNING_STRIPS_H
#define UNMAT_PLANNING_STRIPS_H

// Kernels that cannot join each recompute the large product that they read. If
// all of them can work on a few of its rows at a time, they run in one loop
// instead, and the product is computed once, into a *panel* of those rows:
//
//   byColumn = 0
//   for each strip of rows
//     panel        = a[strip, :] @ b                       a kernel
//     norm[strip]  = sum(exp(panel))                       a kernel
//     byRow[strip] = exp(panel) / norm[strip] @ c          a kernel
//     byColumn    += (exp(panel) / norm[strip]).T @ d      a kernel
//
// Each kernel is an ordinary one, whose group is cut down to a strip. Other
// large values that the kernels pass on are panels too. In the IR, the loop is
// an `unmat.strips`.

#include "unmat/Planning/Group.h"

namespace mlir::unmat {

/// Whether `value` is the result of a stream that exists a strip at a time.
bool isPanel(Value value);
/// The result of the loop that yields `value`, or else `value`.
Value getOutsideLoop(Value value);
/// The value that a loop yields for `value`, or else `value`.
Value getInsideLoop(Value value);

/// The bytes of the panel that `store` writes, or 0.
double getPanelBytes(const Group &group, const Node &store);

/// How a loop is to cut its first panel.
struct StripChoice {
  double panelBytes;
  /// Whether the innermost axes are the first to be cut, and not the outermost.
  bool cutsInnermost;
};

/// Follows one axis of a panel through the kernels of its loop, in order.
class StripTracker {
public:
  /// Returns the axis of `group` that the strips cut, and notes where that lies
  /// in its `results`. The first group is told its `axis`. Returns kNoAxis if
  /// the group needs more than the current strip of what the loop writes, or if
  /// its results cannot be put together from strips.
  int follow(const Group &group, ValueRange results, int axis = kNoAxis);

private:
  struct Written {
    /// The factors of each dimension. A lone one is left as 1.
    SmallVector<SmallVector<Extent, 2>> dims;
    /// The axis among all factors, unless the tensor is a sum over strips.
    std::optional<unsigned> position;
  };

  static Written describe(const Group &group, const Node &access, int axis);
  int findAxis(const Group &group, ValueRange results, int axis) const;

  DenseMap<Value, Written> written;
};

/// The planner's choice of strips for one loop.
class StripLoop {
public:
  /// `groups` are the loop's kernels in order, and the first writes the first
  /// of `panels`. Fails if no strips suit them all.
  static std::optional<StripLoop> choose(ArrayRef<const Group *> groups,
                                         ArrayRef<Value> panels,
                                         StripChoice choice);

  /// Cuts down one of those groups, or the join of several, if it can be.
  LogicalResult cut(Group &group);

  bool hasPanel(Value value) const { return llvm::is_contained(panels, value); }

private:
  struct Cut {
    StripTracker tracker;
    int64_t size;
  };

  SmallVector<Value, 2> panels;
  SmallVector<Cut, 2> cuts;
};

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_STRIPS_H
