//===- Nest.h - The loops and tiles of one group --------------------------===//

#ifndef UNMAT_PLANNING_NEST_H
#define UNMAT_PLANNING_NEST_H

// A Schedule is the planner's few choices for a group. A Nest is all that
// follows from them: which nodes stay in registers and which get a tile of
// scratch, and the loops around them. The cost model prices a Nest and the
// lowering emits it, so the two cannot disagree.
//
// For `exp(a @ b) @ c` with lanes along the rows:
//
//   for each tile of rows, in parallel
//     packed = a[rows, :]                        buffered, for all columns
//     total  = 0
//     for each tile of columns                   a sweep
//       total += exp(packed @ b) * c             one tile op, all in registers
//     result[rows, :] = total
//
// Reductions along different axes of one matrix, as in every gradient, share
// its tiles by *rotation*. With the columns split into chunks:
//
//   for each round
//     for each chunk c, in parallel
//       rows = tile (c + round) mod the number of tiles
//       for each tile of columns in chunk c
//         byRow[rows] += ...;  byColumn[columns] += ...
//
// No two tasks of a round share a row or a column, so both results accumulate
// in place, in an order that the threads do not affect.

#include "unmat/Analysis/Target.h"
#include "unmat/Planning/Group.h"

#include <deque>

namespace mlir::unmat {

struct Schedule {
  static Schedule of(StreamOp stream);

  /// A tile size for each axis.
  SmallVector<int64_t> tiles;
  int lanes = kNoAxis;
  /// A reduced axis that is cut into at most `chunks` parallel parts. If some
  /// roots keep it, another axis rotates, or the group is cut into strips.
  int split = kNoAxis;
  int64_t chunks = 1;
  /// Sums along these axes add their terms one by one, never across lanes.
  AxisSet ordered;
  /// Whether cuBLAS computes the group, as one tile.
  bool isLibrary = false;
  /// Whether masks that are made of data may skip tiles too.
  bool isBounded = false;
};

/// The terms that one lane adds in a row. A longer sum is a sum of such blocks,
/// which keeps it accurate.
constexpr int64_t kSumBlock = 512;

/// Whether all roots are reductions along `axis` whose parts can be merged. In
/// a loop over strips, where nothing rotates, some may keep the axis instead.
bool canSplit(const Group &group, int axis);

/// The axes that could rotate against the chunks of `axis`: each root reduces
/// one of the two and keeps the other.
AxisSet getRotatingAxes(const Group &group, int axis);

/// Whether a Scan is a float sum that may be longer than kSumBlock.
bool isScannedInBlocks(const Group &group, const Node &scan);

/// Every buffer in the workspace starts on a cache line.
double roundToCacheLine(double bytes);

/// A kernel that may skip tiles first finds the largest magnitude of the
/// tensors that it reads. Each of those has this much room for partial results.
constexpr double kMagnitudePartialBytes = 256;

/// The most workspace that finding them takes.
double getMagnitudeBytes(const Group &group, bool hasMask);

/// Where the value of a node lives.
struct Placement {
  /// A buffered node is computed by a tile op, into a Buffer. Every other node
  /// is recomputed in registers by each buffered node that reads it.
  bool isBuffered = false;
  /// Whether it is a reduction that is unrolled into a pointwise expression.
  bool isUnrolled = false;
  /// Whether some buffered node reads it one scalar at a time.
  bool isBroadcast = false;
  int lanes = kNoAxis;
  /// The axis along which its Buffer is in pairs. That needs all of its readers
  /// to pair their terms along it. Otherwise each gets a copy.
  int paired = kNoAxis;
  /// The Store whose tensor a reduction accumulates into, in place of a tile.
  const Node *output = nullptr;
  /// For a buffered node: the buffered nodes that it reads, and the other
  /// nodes, which it recomputes in registers.
  SmallVector<const Node *, 4> reads, inlined;
};

/// One tile of scratch, or a task's part of a root.
struct Buffer {
  /// The `states` of a scan: what it has merged in the current block, the sum
  /// of the earlier blocks, and the shift of both. It has those that it needs.
  enum State : uint8_t { kRunning, kEarlier, kShift };

  const Node *node;
  /// The Store that names the root, or null for scratch.
  const Node *output = nullptr;
  /// For scratch: its axes and their padded sizes.
  SmallVector<int, 4> layout = {};
  SmallVector<int64_t, 4> shape = {};
  /// False if the value never leaves the registers of its tile op.
  bool isUsed = false;
  Buffer *companion = nullptr;
  SmallVector<Buffer *, 3> states = {};
  /// For such a state: the axes for each of whose tiles it has a place. They
  /// are the first dimensions of `shape`, before those of `layout`.
  SmallVector<int, 2> trips = {};
  /// If set, an element is an `i32` of two bf16 that are adjacent along this
  /// axis, the earlier in its high half. A last one is paired with zero.
  int paired = kNoAxis;

  Type getType() const;
  double getBytes() const;
};

/// One linalg op, which computes buffered nodes that share a domain.
struct TileOperation {
  AxisSet domain;
  int lanes;
  SmallVector<Buffer *, 2> writes = {};
  SmallVector<const Buffer *, 4> reads = {};
};

struct Sweep;

/// What runs once for each tile of the loops around it.
struct Scope {
  /// Exactly one member is set.
  struct Step {
    /// Sets a state to the identity of its combiner.
    const Buffer *reset = nullptr;
    TileOperation *compute = nullptr;
    const Sweep *sweep = nullptr;
  };

  SmallVector<const Buffer *> scratch;
  SmallVector<Step> steps;
};

/// A loop over the tiles of one axis.
struct Sweep {
  /// The other axes that loops inside this one run over.
  AxisSet getInnerAxes() const;
  /// The buffer of a reduction that it carries, or of its companion.
  const Buffer &getState(const Node &node) const;

  int axis;
  /// Whether it covers only the task's chunk of a split axis.
  bool isChunk;
  /// Whether it runs from the last tile to the first.
  bool isReversed;
  /// What it accumulates or stores into.
  SmallVector<const Buffer *> carried = {};
  Scope body = {};
};

class Nest {
public:
  /// Fails if the schedule does not suit the group, or the loops would be too
  /// many to compile.
  static std::unique_ptr<Nest>
  build(const Group &group, const Schedule &schedule, const Target &target);

  const Placement &getPlacement(const Node *node) const {
    return placements[node->id];
  }
  /// Whether `node` accumulates. An unrolled reduction does not, even if it is
  /// buffered.
  bool hasState(const Node *node) const {
    return !node->isPointwise() && !getPlacement(node).isUnrolled;
  }
  bool rotates() const { return rotating != kNoAxis; }
  /// Whether each chunk writes a partial result, for a later kernel to merge.
  bool hasPartials() const {
    return schedule.split != kNoAxis && !rotates() && !isAtomic();
  }
  /// Whether the chunks write partial results for the root of `store`. If the
  /// root keeps the split axis, they write it directly instead.
  bool isPartial(const Node &store) const {
    return hasPartials() && !store.dims.contains(schedule.split);
  }
  /// Whether the root is a scatter that all of a GPU's threads update at once,
  /// since it has the same bits in any order.
  bool isAtomic() const;
  /// Whether the root `value` is filled with its identity beforehand, since
  /// several tasks, or runs of them, accumulate into it.
  bool isFilledFirst(const Node &value) const {
    return rotates() || isAtomic() || !(value.sweeps & group.strips).empty();
  }
  /// The most elements that a tile has along `axis`, or along all of `axes`.
  int64_t getTile(int axis) const;
  double getTileVolume(AxisSet axes) const;
  /// The elements in one vector of `type`.
  int64_t getLanes(Type type) const;
  /// The axis along which `op` sums in several blocks, or kNoAxis.
  int getBlockedAxis(const TileOperation &op) const;
  /// The elements of `axis` in one such block.
  int64_t getBlock(const TileOperation &op, int axis) const;
  /// The terms that one lane adds in a row, for a reduction along one axis.
  int64_t getBlock(const Node &sum) const;
  /// The reductions of `sweep`, if it may skip a tile that changes none of
  /// them. Otherwise nothing.
  SmallVector<const Node *> getSkippable(const Sweep &sweep) const;
  /// If the test before each tile of `sweep` has bounds on blocks of `load`:
  /// the axes along which a block is one tile. It spans all of the others.
  std::optional<AxisSet> getBlockAxes(const Sweep &sweep,
                                      const Node &load) const;
  /// Whether such a block is a single element, and so its own bounds.
  bool isOneElement(const Node &load, AxisSet blockAxes) const;
  /// The workspace that those bounds take.
  double getBoundBytes() const;
  /// The share of its tiles that `sweep` is likely to compute.
  double estimateShare(const Sweep &sweep) const;
  /// Whether any such share is below 1, which positions alone then see to.
  bool skipsByPosition() const {
    return llvm::any_of(
        sweeps, [&](const Sweep &sweep) { return estimateShare(sweep) < 1; });
  }
  /// The `parallel` axes, in the order of the tasks' numbers.
  SmallVector<int> getTaskAxes() const;
  /// Whether `op`, a step of the task itself, fills the same scratch for each
  /// tile of `axis`. If that is the last of the task axes, a CPU's thread runs
  /// `op` once for all such tasks that it takes in a row.
  bool isKept(const TileOperation &op, int axis) const;
  /// The scratch that one thread needs.
  double getScratchBytes() const;
  /// Prints the axes, the nodes and the loops, as --unmat-print-nests shows.
  void print(raw_ostream &os) const;

  const Group &group;
  const Schedule schedule;
  const Target &target;

  /// The axes that have more than one tile, or may.
  AxisSet tiled;
  /// The tiled axes that tasks divide between them.
  AxisSet parallel;
  /// The axis whose tiles the chunks take in turn, or kNoAxis.
  int rotating = kNoAxis;
  /// The Stores of the tensors that the kernel writes.
  SmallVector<const Node *> stores;
  /// Their buffers, in the same order.
  SmallVector<const Buffer *> outputs;
  /// What one task does.
  Scope task;

private:
  friend class NestBuilder;

  Nest(const Group &group, Schedule schedule, const Target &target)
      : group(group), schedule(std::move(schedule)), target(target) {}

  /// Places the nodes and fills `task`, once the axes and stores are set.
  LogicalResult buildTask();

  std::vector<Placement> placements;
  std::deque<Buffer> buffers;
  std::deque<TileOperation> tileOps;
  std::deque<Sweep> sweeps;
};

/// Decides which nodes are buffered. `nest` has its axes and stores set.
std::vector<Placement> placeNodes(const Nest &nest);

/// Whether `node` is a top-k along one axis, with a static k above 1. Only such
/// a one can be split, or take its rows one by one.
bool isSimpleTopK(const Group &group, const Node &node);

/// The axes of a scatter's positions, those that a top-k reduces, or that of a
/// scan. The node takes them one element at a time.
AxisSet getScalarAxes(const Node &node);

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_NEST_H
