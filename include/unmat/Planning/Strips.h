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
// Each kernel is an ordinary one, whose group is cut down to a strip. Its
// stream has the attribute `strips`, with a size for each axis, or 0 where the
// axis is not cut. A stream with the attribute `panel` starts a loop, and its
// first result is the panel. The streams with `strips` right after it follow.

#include "unmat/Planning/Group.h"

namespace mlir::unmat {

/// Empty unless `stream` is in a loop over strips.
ArrayRef<int64_t> getStripSizes(StreamOp stream);
void markStrips(StreamOp stream, const Group &group);

/// Whether `value` is the result of a stream that exists a strip at a time.
bool isPanel(Value value);

/// The bytes of the panel that `group` writes, or 0.
double getPanelBytes(const Group &group);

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
  /// `groups` are the loop's kernels in order, and the first root of the first
  /// is the panel. Fails if no strips suit them all within `panelBytes`.
  static std::optional<StripLoop> choose(ArrayRef<const Group *> groups,
                                         double panelBytes);

  /// Cuts down one of those groups, or the join of several, if it can be.
  LogicalResult cut(Group &group);

  Value getPanel() const { return panel; }

private:
  struct Cut {
    StripTracker tracker;
    int64_t size;
  };

  Value panel;
  SmallVector<Cut, 2> cuts;
};

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_STRIPS_H
