//===- StackCopy.cpp - Broadcast operands that go to the stack ------------===//

#include "StackCopy.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

/// Bytes between rows, up to which they stay in the cache where they are.
constexpr int64_t kNearBytes = 256;
constexpr int64_t kMaxBytes = int64_t{32} << 10;

static std::optional<StackCopy>
tryStackCopy(const TileGraph &graph, const RegisterTile &tile, unsigned read) {
  const Access &access = graph.reads[read];
  ArrayRef<Value> strides = access.position.strides;
  unsigned rowLoop = tile.nest.back();
  int64_t bytes = getStorageBytes(access.element);
  std::optional<int64_t> rowStride = getConstantIntValue(strides[rowLoop]);
  if (access.guard || !access.position.terms.empty() ||
      (access.stridedLoops & tile.laneLoop) ||
      (rowStride && *rowStride <= kNearBytes / bytes))
    return std::nullopt;
  for (unsigned loop : tile.nest) {
    int64_t unroll = tile.unroll[loop];
    if (unroll == 1 || !isOneInteger(strides[loop]) ||
        tile.countCopies(access.stridedLoops) != unroll)
      continue;
    auto width = static_cast<int64_t>(llvm::PowerOf2Ceil(unroll));
    int64_t rows = graph.loops[rowLoop].bound;
    if (rows <= kMaxBytes / (width * bytes))
      return StackCopy{read, loop, width, rows * width * bytes};
  }
  return std::nullopt;
}

std::optional<StackCopy> codegen::planStackCopy(const TileGraph &graph,
                                                const RegisterTile &tile) {
  size_t depth = tile.nest.size();
  if (depth < 3 || only(tile.nest[depth - 2]) != tile.laneLoop ||
      graph.loops.back().bound <= tile.unroll.back() * tile.lanes)
    return std::nullopt;
  for (const Node &node : graph.nodes)
    if (node.kind == Node::Kind::Load && node.uses != 0)
      if (std::optional<StackCopy> stackCopy =
              tryStackCopy(graph, tile, node.number))
        return stackCopy;
  return std::nullopt;
}
