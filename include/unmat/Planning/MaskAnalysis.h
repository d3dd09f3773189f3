//===- MaskAnalysis.h - Tiles that a mask of indices rules out ------------===//

#ifndef UNMAT_PLANNING_MASKANALYSIS_H
#define UNMAT_PLANNING_MASKANALYSIS_H

// The pointwise nodes of a sweep are run once on whole tiles, abstractly:
// indices become intervals, a comparison of intervals is known to be all true
// or all false, and a select on such a comparison is known to be a constant.
// For `sum over j of (j <= i ? x[i, j] : 0)`, a tile adds nothing if
//
//   its least j > its greatest i.
//
// The result is such a condition, as IR. The lowering puts it before each tile,
// and the cost model evaluates it on a sample of tiles.
//
// A zero hides its other factors only if they are finite, so skipping a tile
// never changes what an infinity or a NaN reaches.

#include "mlir/IR/Builders.h"
#include "unmat/Planning/Group.h"

namespace mlir::unmat {

/// Builds what the analysis has to know of the current tile and of the data.
class TileFacts {
public:
  virtual ~TileFacts() = default;

  /// The first and the last position of the tile along `axis`.
  virtual std::pair<Value, Value> getRange(int axis) = 0;
  /// What stands for an index that is defined outside the maps.
  virtual Value getScalar(Value index) = 0;
  /// A condition under which all elements of `node` are finite, or all values
  /// of the `scalar` in its region if that is given. Null if none is known.
  virtual Value createIsFinite(const Node &node, Value scalar) = 0;
  /// Whether `when` holds, and all of the tile of `load` is above `least`. Null
  /// if the tile cannot be read here.
  virtual Value createIsAbove(const Node &load, TypedAttr least,
                              Value when) = 0;
};

/// For each of `reductions`, a condition under which the current tile leaves
/// its state as it is, or null.
SmallVector<Value> createAreIdle(ImplicitLocOpBuilder &builder,
                                 TileFacts &facts,
                                 ArrayRef<const Node *> reductions);

/// Whether `group` has a reduction, and compares indices.
bool mayHaveMask(const Group &group);

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_MASKANALYSIS_H
