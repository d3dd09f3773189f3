//===- Splits.cpp - Which reduced axes tasks can divide -------------------===//

#include "unmat/Planning/Nest.h"

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

bool unmat::isSimpleTopK(const Group &group, const Node &node) {
  if (node.kind != Kind::TopK || node.reduced.size() != 1 ||
      node.getSlotAxis() == kNoAxis)
    return false;
  const Axis &slots = group.axes[node.getSlotAxis()];
  return slots.isStatic && slots.size > 0;
}

bool unmat::canSplit(const Group &group, int axis) {
  SmallVector<const Node *> merged;
  for (const Node *value : group.getRootValues()) {
    if (!group.strips.empty() && value->dims.contains(axis))
      continue;
    const Node &owner = value->getOwner();
    // A root that accumulates across strips cannot be split, since merging its
    // chunks would overwrite what the earlier strips have accumulated.
    if (!owner.sweeps.contains(axis) ||
        !(owner.sweeps & group.strips).empty() || owner.isCopied())
      return false;
    merged.push_back(&owner);
    if (owner.kind != Kind::TopK)
      continue;
    if (!isSimpleTopK(group, owner))
      return false;
    merged.push_back(owner.companion);
  }
  return !merged.empty() && !group.strips.contains(axis) &&
         !group.isAnyRead(merged);
}

AxisSet unmat::getRotatingAxes(const Group &group, int axis) {
  // Nothing rotates in a strip, which has too few tiles to give one to each
  // task.
  if (!group.strips.empty())
    return {};
  SmallVector<const Node *> values = group.getRootValues();
  AxisSet axes = AxisSet::of(llvm::seq(group.axes.size()));
  bool isKept = false, isReduced = false;
  for (const Node *value : values) {
    bool keeps = value->dims.contains(axis);
    if ((value->kind != Kind::Reduce && value->kind != Kind::ShiftedMerge &&
         value->kind != Kind::ArgMerge) ||
        !(keeps || value->sweeps.contains(axis)) || value->isCopied() ||
        llvm::count(values, value) > 1)
      return {};
    axes = axes & (keeps ? value->sweeps : value->dims);
    (keeps ? isKept : isReduced) = true;
  }
  if (!isKept || !isReduced || group.isAnyRead(values))
    return {};
  // A task sees only a part of either axis, so only roots may reduce them.
  for (const std::unique_ptr<Node> &node : group.nodes) {
    if (llvm::is_contained(values, node.get()))
      continue;
    if (node->sweeps.contains(axis))
      return {};
    axes = axes - node->sweeps;
  }
  // The shift of a shifted sum may keep fewer axes than the sum. Two tasks must
  // not then update the same element of the shift.
  for (const Group::Root &root : group.roots) {
    if (!root.companionStore)
      continue;
    AxisSet dropped = root.store->dims - root.companionStore->dims;
    if (dropped.contains(axis))
      return {};
    axes = axes - dropped;
  }
  return axes;
}
