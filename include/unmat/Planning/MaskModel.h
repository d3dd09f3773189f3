//===- MaskModel.h - How many tiles a mask leaves to compute --------------===//

#ifndef UNMAT_PLANNING_MASKMODEL_H
#define UNMAT_PLANNING_MASKMODEL_H

#include "unmat/Planning/Group.h"

#include <map>

namespace mlir::unmat {

/// The conditions of MaskAnalysis.h for one group, in a form that is quick to
/// evaluate. It takes all data to be finite.
class MaskModel {
public:
  /// Null if no tile of `group` could be skipped.
  static std::unique_ptr<MaskModel> build(const Group &group, SizeHints &hints);

  /// The share of tiles that change at least one of `reductions`, where `tiles`
  /// has a length for each axis of the group.
  double estimateShare(ArrayRef<const Node *> reductions,
                       ArrayRef<int64_t> tiles) const;

  /// Equal for two models that give the same shares.
  uint64_t getSignature() const { return signature; }

  /// Computes one slot from the slots `lhs` and `rhs`.
  struct Instruction {
    int64_t (*apply)(int64_t, int64_t);
    unsigned lhs, rhs;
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
  uint64_t signature = 0;
  mutable std::map<SmallVector<int64_t>, double> shares;
};

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_MASKMODEL_H
