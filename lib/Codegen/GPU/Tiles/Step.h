//===- Step.h - The values and accesses of one unrolled step --------------===//

#ifndef UNMAT_LIB_CODEGEN_GPU_TILES_STEP_H
#define UNMAT_LIB_CODEGEN_GPU_TILES_STEP_H

// Beyond a ragged edge a thread computes as usual, from whatever it finds, and
// its results go nowhere. To keep that safe, an index into memory that has no
// padding is clamped, and a gather, a check or a store is guarded.

#include "Thread.h"

#include <map>
#include <set>

namespace mlir::unmat::simt {

/// Where a thread is along one loop: at `start` plus each of `offsets`.
struct Cursor {
  /// The part of `start` that all threads share, and all of it. Null for 0.
  Value base = nullptr, start = nullptr;
  SmallVector<int64_t> offsets = {0};
  /// A power of two that divides `start`.
  int64_t alignment = 64;
  /// Offsets from this one on may be beyond the edge, and so need a guard or a
  /// clamp.
  int64_t firstGuardedOffset = kUnbounded;
  /// Aligned runs of this length are wholly before the edge, or beyond it.
  int64_t granule = 1;
  /// By granule: whether it is before the edge, and its clamped index.
  DenseMap<int64_t, Value> masks = DenseMap<int64_t, Value>();
  DenseMap<int64_t, Value> clamped = DenseMap<int64_t, Value>();
};

/// An element, as a constant distance from the address of another point.
struct Site {
  Point anchor;
  int64_t distance = 0;
};

/// Emits one unrolled step of a tile, and caches the values that it has built.
/// To emit into a nested MLIR region, use a copy of the Step: values built
/// there are not visible outside, so they must not stay in the cache.
class Step {
public:
  Step(Thread &thread, const Tile &tile)
      : cursors(tile.getNumLoops()), thread(thread), b(thread.b), tile(tile) {}

  /// `i32`, unless the loop may be longer than that.
  Type getIndexType(unsigned loop) const;
  Value getSize(unsigned loop);
  /// Covers `span` indices from `base`, or the whole loop if that is null.
  /// `isInside` promises that none is beyond the edge.
  void enter(unsigned loop, const ThreadLayout &layout, Value base,
             int64_t span, bool isInside = false);

  /// In the order that reduced steps must be taken.
  SmallVector<Point, 0> listPoints(LoopSet loops) const;
  /// Equal for points that agree along `loops`.
  int64_t getSlot(const Point &point, LoopSet loops) const;
  /// Whether `point` is before the edges of `loops`. Null if it must be.
  Value isValid(const Point &point, LoopSet loops);

  /// Computes the nodes that depend on none but `loops`.
  void compute(const Point &point, LoopSet loops);
  Value get(NodeId node, const Point &point) const;
  void define(NodeId node, const Point &point, Value value);

  Value load(const Use &use, const Point &point);
  /// Stores at each point of the access.
  void store(const Use &use, function_ref<Value(const Point &)> getValue);
  /// Starts the tile's copy asynchronously, if its alignment allows.
  LogicalResult startCopy();

  Site locate(const Use &use, const Point &point) const;
  Value getPointer(const Use &use, const Site &site);

  SmallVector<Cursor, 0> cursors;
  /// The thread bits that are known to be 0 here.
  unsigned knownZero = 0;

private:
  /// The distances from one anchor that a step accesses.
  using Distances = std::set<int64_t>;

  Value getIndex(unsigned loop, int64_t offset);
  Value getClampedIndex(unsigned loop, int64_t offset);
  Value computeNode(const Node &node, const Point &point);

  LoopSet getEdgeLoops(const Use &use) const;
  const Use &findFamily(const Use &use) const;
  const Distances &getDistances(const Use &use, const Point &anchor);
  int64_t getAlignment(const Use &use, const Point &anchor) const;
  int64_t findWidth(const Use &use, const Site &site);
  Value isOwner(const Use &use, const Point &anchor);
  Value getReadGuard(const Use &use, const Point &anchor);

  Thread &thread;
  Emitter &b;
  const Tile &tile;
  DenseMap<std::pair<NodeId, int64_t>, Value> values;
  /// By family and the slot of an anchor.
  using Key = std::pair<const Use *, int64_t>;
  DenseMap<Key, Distances> distances;
  DenseMap<Key, Value> pointers;
  DenseMap<std::pair<Key, int64_t>, Value> loaded;
};

} // namespace mlir::unmat::simt

#endif // UNMAT_LIB_CODEGEN_GPU_TILES_STEP_H
