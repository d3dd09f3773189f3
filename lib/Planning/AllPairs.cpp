//===- AllPairs.cpp - Reductions over all pairs of two long axes ----------===//

#include "unmat/Planning/AllPairs.h"

#include "unmat/Planning/IndexClasses.h"

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

static int getLongest(const Group &group, AxisSet axes) {
  int longest = kNoAxis;
  for (int axis : axes.list())
    if (!group.axes[axis].isWhole &&
        (longest == kNoAxis ||
         group.axes[axis].size > group.axes[longest].size))
      longest = axis;
  return longest;
}

static LogicalResult addDirections(const Group &group, AllPairs &pairs) {
  SmallVector<const Node *> values = group.getRootValues(), owners;
  for (auto [position, value] : llvm::enumerate(values)) {
    const Node &owner = *owners.emplace_back(&value->getOwner());
    SmallVector<int> kept = (value->dims & pairs.both).list();
    SmallVector<int> swept = (owner.sweeps & pairs.both).list();
    if (kept.size() != 1 || swept.size() != 1 || owner.isCopied() ||
        accumulatesInPlace(&*owner.op))
      return failure();
    auto *direction = llvm::find_if(pairs.directions, [&](const auto &own) {
      return own.rows == kept.front();
    });
    if (direction == pairs.directions.end())
      direction = &pairs.directions.emplace_back(
          AllPairs::Direction{kept.front(), swept.front()});
    direction->roots.push_back(position);
    pairs.dividable = pairs.dividable & value->dims;
  }
  for (const std::unique_ptr<Node> &node : group.nodes) {
    if (node->kind == Kind::Scan || node->kind == Kind::Scatter ||
        (!(node->sweeps & pairs.both).empty() &&
         !llvm::is_contained(owners, node.get())))
      return failure();
    pairs.dividable = pairs.dividable - node->sweeps;
  }
  return failure(group.isAnyRead(owners) || group.isAnyRead(values));
}

std::optional<AllPairs> AllPairs::find(const Group &group) {
  const Node &first = group.getRootValues().front()->getOwner();
  int columns = getLongest(group, first.sweeps);
  AxisSet candidates = first.dims;
  for (const std::unique_ptr<Node> &node : group.nodes)
    if (node->kind == Kind::Load && node->dims.contains(columns))
      candidates = candidates - node->dims;
  int rows = getLongest(group, candidates);
  AllPairs pairs = {{rows, columns}, AxisSet::of(std::array{rows, columns})};
  pairs.dividable = AxisSet::of(llvm::seq(group.axes.size())) - pairs.both;
  if (rows == kNoAxis || columns == kNoAxis || !group.strips.empty() ||
      llvm::any_of(
          group.axes,
          [](const Axis &axis) { return axis.isStatic && axis.size == 0; }) ||
      failed(addDirections(group, pairs)))
    return std::nullopt;
  return pairs;
}

LogicalResult AllPairs::completeBatch(const Group &group, int64_t longest,
                                      AxisSet &batch) const {
  for (int axis : (AxisSet::of(llvm::seq(group.axes.size())) - both).list()) {
    const Axis &own = group.axes[axis];
    if (own.isStatic && own.size <= longest)
      continue;
    if (own.isWhole)
      return failure();
    batch.insert(axis);
  }
  return success((batch - dividable).empty());
}
