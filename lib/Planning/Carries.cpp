//===- Carries.cpp - The state that a scan takes from tile to tile --------===//

#include "Carries.h"

using namespace mlir;
using namespace mlir::unmat;

void unmat::orderLoopsForScans(const Node &node, MutableArrayRef<int> loops) {
  std::stable_partition(loops.begin(), loops.end(),
                        [&](int axis) { return !node.scanned.contains(axis); });
}

/// The loops across which the scan `node` carries its state: from the innermost
/// to the one along the scan's axis. Fails if they do not suit the scan.
static std::optional<ArrayRef<OpenLoop>>
findCarriers(const Nest &nest, const Node &node, ArrayRef<OpenLoop> loops) {
  if (!nest.tiled.contains(node.along))
    return ArrayRef<OpenLoop>();
  for (auto [depth, loop] : llvm::enumerate(loops)) {
    const Sweep &sweep = *loop.sweep;
    if (sweep.axis == node.along) {
      if (sweep.isChunk || sweep.isReversed != node.isReversed)
        break;
      return loops.take_front(depth + 1);
    }
    // The state is indexed once by each axis, so no two of these loops may run
    // along the same axis.
    auto repeatsAxis = [&](const OpenLoop &inner) {
      return inner.sweep->axis == sweep.axis;
    };
    if (!nest.group.axes[sweep.axis].isStatic ||
        llvm::any_of(loops.take_front(depth), repeatsAxis))
      break;
  }
  return std::nullopt;
}

LogicalResult unmat::carryStates(const Nest &nest, Buffer &scan, Scope &scope,
                                 ArrayRef<OpenLoop> loops) {
  std::optional<ArrayRef<OpenLoop>> carriers =
      findCarriers(nest, *scan.node, loops);
  if (!carriers)
    return failure();
  Scope &home = carriers->empty() ? scope : *carriers->back().around;
  for (Buffer *state : scan.states) {
    for (const OpenLoop &loop : *carriers) {
      loop.sweep->carried.push_back(state);
      int axis = loop.sweep->axis;
      if (axis == scan.node->along)
        continue;
      int64_t trips = llvm::divideCeilSigned(nest.group.axes[axis].size,
                                             nest.getTile(axis));
      state->trips.insert(state->trips.begin(), axis);
      state->shape.insert(state->shape.begin(), std::max<int64_t>(trips, 1));
    }
    home.scratch.push_back(state);
  }
  home.steps.push_back({.reset = &scan});
  return success();
}
