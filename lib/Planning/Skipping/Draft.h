//===- Draft.h - Conditions that are built only to be looked at -----------===//

#ifndef UNMAT_LIB_PLANNING_SKIPPING_DRAFT_H
#define UNMAT_LIB_PLANNING_SKIPPING_DRAFT_H

#include "unmat/Planning/TileAnalysis.h"

namespace mlir::unmat {

/// Facts about no tile in particular, in a block that never runs.
class Draft : public TileFacts {
public:
  explicit Draft(const Group &group)
      : builder(group.nodes.front()->op->getLoc(),
                group.nodes.front()->op->getContext()) {
    builder.setInsertionPointToEnd(&block);
  }

  bool isDraft() const final { return true; }

  Value createUnknown(Type type) {
    return block.addArgument(type, builder.getLoc());
  }

  /// Erases the ops that none of `values` needs.
  void keepOnly(ArrayRef<Value> values) {
    kept.assign(values);
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
      if (llvm::none_of(op.getResults(),
                        [&](Value result) { return isKept(result); }))
        op.erase();
  }

  bool isKept(Value value) const {
    return !value.use_empty() || llvm::is_contained(kept, value);
  }

  Block block;
  ImplicitLocOpBuilder builder;

private:
  SmallVector<Value> kept;
};

} // namespace mlir::unmat

#endif // UNMAT_LIB_PLANNING_SKIPPING_DRAFT_H
