//===- Prefetch.cpp - Reads that the processor would not foresee ----------===//

#include "Prefetch.h"

#include "VectorMemory.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

/// The hardware prefetcher does not follow rows that are this many bytes apart.
constexpr int64_t kJumpBytes = 1024;
/// The copies of the body that run between a prefetch and its read. They take
/// about as long as a trip to memory.
constexpr int64_t kLeadCopies = 128;
constexpr int64_t kMaxStepsAhead = 16;
constexpr size_t kMaxPrefetches = 4;

/// Each lane follows a row of its own, so all jump when the lane loop steps.
static std::optional<Prefetch> planTransposed(const TileGraph &graph,
                                              const RegisterTile &tile,
                                              unsigned read) {
  const Access &access = graph.reads[read];
  std::optional<unsigned> loop = findTransposedLoop(access, tile.laneLoop);
  if (loop != tile.nest.back() || isScratch(access.buffer) ||
      tile.unroll[*loop] == 1)
    return std::nullopt;
  unsigned laneLoop = graph.loops.size() - 1;
  return Prefetch{read, laneLoop, tile.unroll[laneLoop] * tile.lanes, 1};
}

static std::optional<Prefetch>
planPrefetch(const TileGraph &graph, const RegisterTile &tile, unsigned read) {
  const Access &access = graph.reads[read];
  ArrayRef<Value> strides = access.position.strides;
  bool isVector = access.stridedLoops & tile.laneLoop;
  if (access.guard || !access.position.terms.empty() || access.slab)
    return std::nullopt;
  if (isVector && !isOneInteger(strides.back()))
    return planTransposed(graph, tile, read);

  int64_t bytes = getStorageBytes(access.element);
  int64_t copies = tile.countCopies(graph.getAllLoops());
  int64_t period = 1;
  bool isReread = false;
  for (unsigned loop : llvm::reverse(tile.nest)) {
    int64_t covered = tile.unroll[loop] * tile.getStep(loop);
    int64_t bound = graph.loops[loop].bound;
    if (bound <= covered)
      continue;
    std::optional<int64_t> stride = getConstantIntValue(strides[loop]);
    if (!stride || *stride >= kJumpBytes / bytes) {
      // One scalar from each row would cost a line each, and evict the others.
      if (!isVector && period == 1)
        return std::nullopt;
      // While the current rows are still being reread, a prefetch of the next
      // rows could evict them, if both fall in the same cache sets.
      if (isReread && (isScratch(access.buffer) || !stride ||
                       *stride % (Target::kCacheWayBytes / bytes) == 0))
        return std::nullopt;
      int64_t ahead =
          std::min(llvm::divideCeilSigned(kLeadCopies, copies), kMaxStepsAhead);
      return Prefetch{read, loop, ahead * covered, period};
    }
    if (loop == tile.nest.back() && !isVector) {
      if (stride != 1 || covered != 1 || tile.fission.count > 1)
        return std::nullopt;
      period = Target::kCacheLineBytes / bytes;
    }
    isReread |= stride == 0 && period > 1 && bound > 2 * covered;
    // The hardware prefetcher follows a long contiguous run by itself.
    if (stride != 0 && bound > 4 * kJumpBytes / bytes)
      return std::nullopt;
    copies =
        std::min(kLeadCopies, copies * std::min(bound / covered, kLeadCopies));
  }
  return std::nullopt;
}

SmallVector<Prefetch> codegen::planPrefetches(const TileGraph &graph,
                                              const RegisterTile &tile) {
  SmallVector<Prefetch> prefetches;
  if (!tile.laneLoop)
    return prefetches;
  for (const Node &node : graph.nodes)
    if (node.kind == Node::Kind::Load && node.uses != 0 &&
        tile.getDepth(node.loops) == tile.nest.size() &&
        prefetches.size() < kMaxPrefetches)
      if (std::optional<Prefetch> found =
              planPrefetch(graph, tile, node.number))
        prefetches.push_back(*found);
  return prefetches;
}

bool codegen::prefetchesOutput(const TileGraph &graph, const RegisterTile &tile,
                               const Output &output) {
  const Access &access = output.access;
  if (isScratch(access.buffer) || !(access.getLoops() & tile.laneLoop) ||
      !isOneInteger(access.position.strides.back()))
    return false;
  unsigned loop = tile.nest.back();
  return tile.getDepth(access.getLoops()) < tile.nest.size() &&
         graph.loops[loop].bound >= kMaxStepsAhead;
}
