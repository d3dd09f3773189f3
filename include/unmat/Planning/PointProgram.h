//===- PointProgram.h - The nodes of a group as scalar ops ----------------===//

#ifndef UNMAT_PLANNING_POINTPROGRAM_H
#define UNMAT_PLANNING_POINTPROGRAM_H

#include "mlir/IR/Builders.h"
#include "unmat/Planning/Fixed.h"

namespace mlir::unmat {

/// What a kernel computes at one point of a tile, in a block that never runs.
/// Its arguments are the *leaves*: what is not scalar arithmetic.
class PointProgram {
public:
  struct Leaf {
    /// A node that is not pointwise, or a Load. Null for a position.
    const Node *node;
    Fixed fixed;
    /// The axis of a position.
    int axis = kNoAxis;
    /// Whether a map of more axes reads it.
    bool isBroadcast = false;
  };

  /// If it `unrolls`, a short reduction is scalar arithmetic too.
  PointProgram(const Group &group, Location loc, bool unrolls);

  Value getElement(const Node *node, const Fixed &fixed = {});
  /// The product of an element of each of `factors`.
  Value getProduct(ArrayRef<const Node *> factors, const Fixed &fixed = {});

  std::optional<Leaf> getLeaf(Value value) const;
  /// Whether `value` is defined outside the group's ops.
  bool isOutside(Value value);

private:
  Value addLeaf(Type type, Leaf leaf);
  Value inlineMap(const Node &node, const Fixed &fixed);
  bool isShort(const Node &node) const;

  const Group &group;
  bool unrolls;
  Block block;
  ImplicitLocOpBuilder builder;
  SmallVector<Leaf, 0> leaves;
  DenseMap<const Node *, SmallVector<std::pair<Fixed, Value>, 1>> known;
};

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_POINTPROGRAM_H
