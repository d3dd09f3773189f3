//===- Strips.cpp - Kernels that share a product, a strip at a time -------===//

#include "unmat/Planning/Strips.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Analysis/Policy.h"

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

Value unmat::getOutsideLoop(Value value) {
  for (OpOperand &use : value.getUses())
    if (auto loop = dyn_cast<StripsOp>(use.getOwner()->getParentOp()))
      return loop.getResult(use.getOperandNumber());
  return value;
}

Value unmat::getInsideLoop(Value value) {
  auto loop = value.getDefiningOp<StripsOp>();
  return loop ? loop.getBody()->getTerminator()->getOperand(
                    cast<OpResult>(value).getResultNumber())
              : value;
}

bool unmat::isPanel(Value value) {
  auto stream = value.getDefiningOp<StreamOp>();
  return stream && stream.getStrips() && getOutsideLoop(value) == value;
}

double unmat::getPanelBytes(const Group &group, const Node &store) {
  if (!store.isPanel)
    return 0;
  auto bytes = static_cast<double>(getElementBytes(store.type));
  for (int axis : store.dims.list())
    bytes *= static_cast<double>(group.axes[axis].size);
  return bytes;
}

/// Whether each root keeps `axis` or accumulates along it, and nothing else
/// needs all of it.
static bool canCut(const Group &group, int axis) {
  SmallVector<const Node *> values = group.getRootValues(), sums;
  for (const Node *value : values) {
    if (value->dims.contains(axis))
      continue;
    if (value->kind != Kind::Reduce || !value->sweeps.contains(axis) ||
        value->isCopied() || llvm::count(values, value) > 1)
      return false;
    sums.push_back(value);
  }
  return !group.axes[axis].isWhole && !group.isAnyRead(sums) &&
         llvm::none_of(group.nodes, [&](const std::unique_ptr<Node> &node) {
           return node->along == axis ||
                  (node->sweeps.contains(axis) &&
                   !llvm::is_contained(sums, node.get()));
         });
}

StripTracker::Written StripTracker::describe(const Group &group,
                                             const Node &access, int axis) {
  Written own;
  for (const Factors &dim : access.map.getDims())
    own.dims.push_back(llvm::map_to_vector<2>(dim, [&](unsigned factor) {
      return dim.size() == 1 ? Extent()
                             : Extent::of(group.axes[factor].fullExtent);
    }));
  for (auto [position, factor] : llvm::enumerate(access.map.flatten()))
    if (static_cast<int>(factor) == axis)
      own.position = position;
  return own;
}

/// The axis on which all accesses to the loop's tensors agree.
int StripTracker::findAxis(const Group &group, ValueRange results,
                           int axis) const {
  bool agrees = true;
  auto match = [&](const Node &access, const Written &tensor) {
    SmallVector<unsigned> factors = access.map.flatten();
    if (!tensor.position || factors.size() != access.dims.list().size() ||
        describe(group, access, axis).dims != tensor.dims) {
      agrees = false;
      return;
    }
    auto own = static_cast<int>(factors[*tensor.position]);
    agrees &= axis == kNoAxis || axis == own;
    axis = own;
  };
  for (const std::unique_ptr<Node> &node : group.nodes) {
    if (node->kind == Kind::Load && written.contains(node->tensor))
      match(*node, written.at(node->tensor));
    if (node->kind == Kind::Map)
      node->op->walk([&](tensor::ExtractOp gather) {
        agrees &= !written.contains(gather.getTensor());
      });
  }
  for (auto [root, result] : llvm::zip_equal(group.roots, results))
    if (written.contains(result) && written.at(result).position)
      match(*root.store, written.at(result));
  return agrees ? axis : kNoAxis;
}

int StripTracker::follow(const Group &group, ValueRange results, int axis) {
  axis = findAxis(group, results, axis);
  if (axis == kNoAxis || !canCut(group, axis))
    return kNoAxis;
  for (auto [root, result] : llvm::zip_equal(group.roots, results))
    written.try_emplace(result, describe(group, *root.store, axis));
  return axis;
}

static SmallVector<Value> getRootTensors(const Group &group) {
  return llvm::map_to_vector(
      group.roots, [](const Group::Root &root) { return root.store->tensor; });
}

std::optional<StripLoop> StripLoop::choose(ArrayRef<const Group *> groups,
                                           ArrayRef<Value> panels,
                                           StripChoice choice) {
  const Group &first = *groups.front();
  const Node &store = *first.roots.front().store;
  if (llvm::any_of(store.dims.list(),
                   [&](int axis) { return first.axes[axis].size == 0; }))
    return std::nullopt;
  StripLoop loop;
  loop.panels.assign(panels);

  // Each panel must keep each cut axis, or it would be a sum over strips.
  auto canFollow = [&](StripTracker &tracker, const Group &group, int axis) {
    axis = tracker.follow(group, getRootTensors(group), axis);
    return axis != kNoAxis &&
           llvm::all_of(group.roots, [&](const Group::Root &root) {
             return !loop.hasPanel(root.store->tensor) ||
                    root.store->dims.contains(axis);
           });
  };
  double rows =
      choice.panelBytes / static_cast<double>(getElementBytes(store.type));
  SmallVector<std::pair<const Axis *, StripTracker>> candidates;
  for (unsigned factor : store.map.flatten()) {
    StripTracker tracker;
    if (llvm::all_of(groups, [&](const Group *group) {
          return canFollow(tracker, *group,
                           group == &first ? static_cast<int>(factor)
                                           : kNoAxis);
        }))
      candidates.emplace_back(&first.axes[factor], std::move(tracker));
    else
      rows /= static_cast<double>(first.axes[factor].size);
  }
  if (candidates.size() < (choice.cutsInnermost ? 2 : 1) ||
      rows < policy::kStripRows)
    return std::nullopt;
  if (!choice.cutsInnermost)
    std::reverse(candidates.begin(), candidates.end());

  // The axes are taken whole while they fit.
  auto room = static_cast<uint64_t>(rows);
  for (auto &[axis, tracker] : candidates) {
    auto size = static_cast<uint64_t>(axis->size);
    // A strip has a static length, so a dynamic axis that fits is left uncut.
    if (!axis->isStatic && 2 * size <= room &&
        axis != candidates.back().first) {
      room /= size;
      continue;
    }
    if (!axis->isStatic || size > room)
      size = std::min(llvm::bit_ceil(size), llvm::bit_floor(room));
    room /= size;
    loop.cuts.push_back({std::move(tracker), static_cast<int64_t>(size)});
  }
  return loop;
}

LogicalResult StripLoop::cut(Group &group) {
  SmallVector<int64_t> sizes(group.axes.size());
  for (Cut &own : cuts) {
    int axis = own.tracker.follow(group, getRootTensors(group));
    if (axis == kNoAxis || sizes[axis] != 0)
      return failure();
    sizes[axis] = own.size;
  }
  group.cutIntoStrips(sizes, [&](Value tensor) { return hasPanel(tensor); });
  return success();
}
