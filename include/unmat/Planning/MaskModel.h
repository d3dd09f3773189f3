//===- MaskModel.h - How many tiles a mask leaves to compute --------------===//

#ifndef UNMAT_PLANNING_MASKMODEL_H
#define UNMAT_PLANNING_MASKMODEL_H

#include "unmat/Planning/Group.h"

#include <map>

namespace mlir::unmat {

/// The conditions of TileAnalysis.h for one group, in a form that is quick to
/// evaluate. It takes all data to be finite, and to hide no tile.
class MaskModel {
public:
  /// Null if no tile of `group` could be skipped.
  static std::unique_ptr<MaskModel>
  build(const Group &group, const Target &target, SizeHints &hints);

  /// The share of tiles that change at least one of `reductions`, where `tiles`
  /// has a length for each axis of the group.
  double estimateShare(ArrayRef<const Node *> reductions,
                       ArrayRef<int64_t> tiles) const;

  /// The Loads whose bounds on a block may hide a tile.
  ArrayRef<const Node *> getLoads() const { return loads; }
  /// The axes of those that hold integers or booleans. Such labels are likely
  /// to come in runs, and floats are not.
  AxisSet getLabelledAxes() const;

  /// Equal for two models that give the same shares.
  uint64_t getSignature() const { return signature; }

  /// Computes one slot from two others. With no `apply` it is a select.
  struct Instruction {
    int64_t (*apply)(int64_t, int64_t);
    unsigned lhs, rhs, condition;
  };

private:
  /// The first two slots of each axis hold the ends of its tile. The constants
  /// follow, and then the result of each instruction.
  SmallVector<int64_t> start;
  SmallVector<Instruction> instructions;
  /// The slot that says whether a tile leaves each reduction as it is.
  DenseMap<const Node *, unsigned> conditions;
  /// The axes that the conditions depend on, and their sizes.
  SmallVector<std::pair<int, int64_t>> axes;
  SmallVector<const Node *> loads;
  uint64_t signature = 0;
  mutable std::map<SmallVector<int64_t>, double> shares;
};

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_MASKMODEL_H
