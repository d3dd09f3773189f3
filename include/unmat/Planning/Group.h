//===- Group.h - Core ops as one graph over shared axes -------------------===//

#ifndef UNMAT_PLANNING_GROUP_H
#define UNMAT_PLANNING_GROUP_H

// A group is a set of core ops that run together, one tile at a time. Here its
// ops become one graph of nodes over shared *axes*. An op that is read at two
// assignments of axes, as in `s + transpose(s)`, becomes two nodes; everything
// else is shared, so a tile is computed once for all that read it.
//
// Combiners with two results are taken apart into plain reductions over the
// current tile, and a merge of those into a running state:
//
//   shifted sum   top    = Clamp(Reduce max of s)
//                 part   = Reduce sum of Weight(s, top) * g
//                 result = ShiftedMerge(top, part)
//   argmax        top    = Reduce max of x
//                 first  = Reduce min of Position(x, top)
//                 result = ArgMerge(top, first)

#include "unmat/Analysis/Extents.h"
#include "unmat/Analysis/Target.h"
#include "unmat/Dialect/CoreOps.h"

#include <memory>

namespace mlir::unmat {

/// Stands for an index of static extent 1, which needs no loop.
constexpr int kNoAxis = -1;

class AxisSet {
public:
  static constexpr int kCapacity = 64;

  AxisSet() = default;
  /// Ignores kNoAxis.
  template <typename Range>
  static AxisSet of(const Range &axes) {
    AxisSet set;
    for (auto axis : axes)
      set.insert(static_cast<int>(axis));
    return set;
  }

  void insert(int axis) { bits |= getBit(axis); }
  AxisSet without(int axis) const { return AxisSet(bits & ~getBit(axis)); }
  bool contains(int axis) const { return (bits & getBit(axis)) != 0; }
  bool empty() const { return bits == 0; }
  uint64_t getBits() const { return bits; }

  AxisSet operator|(AxisSet other) const { return AxisSet(bits | other.bits); }
  AxisSet operator&(AxisSet other) const { return AxisSet(bits & other.bits); }
  AxisSet operator-(AxisSet other) const { return AxisSet(bits & ~other.bits); }
  bool operator==(const AxisSet &other) const = default;

  /// The axes in increasing order.
  SmallVector<int> list() const {
    SmallVector<int> axes;
    for (uint64_t rest = bits; rest != 0; rest &= rest - 1)
      axes.push_back(llvm::countr_zero(rest));
    return axes;
  }

private:
  explicit AxisSet(uint64_t bits) : bits(bits) {}
  static uint64_t getBit(int axis) {
    return axis == kNoAxis ? 0 : uint64_t{1} << axis;
  }

  uint64_t bits = 0;
};

struct Axis {
  OpFoldResult extent;
  /// The extent, or its likely value if that is dynamic.
  int64_t size;
  bool isStatic;
  /// The slots of a top-k and the destinations of a scatter are never tiled.
  bool isWhole = false;
  /// These differ from `extent` and `size` if the axis is cut into strips. The
  /// axis is then static, though its last strip may be shorter than `size`.
  OpFoldResult fullExtent = extent;
  int64_t fullSize = size;
  /// Where the current strip starts, while its code is being built.
  Value start = nullptr;
};

struct Node {
  enum class Kind : uint8_t {
    // Pointwise.
    Load,     // An element of `tensor`.
    Map,      // The region of `op`.
    Product,  // Of the inputs.
    Clamp,    // The input, or the largest finite value if that is less.
    Weight,   // exp(first - second).
    Position, // The position along `reduced` where first is second, else a
              // maximum.
    Store,    // The input, written to `tensor`.
    // With a state.
    Reduce,
    ShiftedMerge,
    ArgMerge,
    TopK,
    Scatter,
    Scan,
    Companion, // The second state of the input.
  };

  bool isPointwise() const { return kind <= Kind::Store; }
  /// Whether it is a reduction whose bits depend on the order of its terms.
  bool isRounded() const {
    return kind == Kind::Reduce && isa<FloatType>(type) &&
           combiner <= Combiner::Product;
  }
  /// Whether it is such a reduction, and another op computes it too. Tasks, and
  /// strips, must then not divide its terms.
  bool isCopied() const;
  /// The node whose state this is: a Companion's input, or else itself.
  const Node &getOwner() const {
    return kind == Kind::Companion ? *inputs.front() : *this;
  }
  /// The axis along which a Load or Store is contiguous.
  int getFastAxis() const;
  /// The axis along which a TopK ranks its results, or else kNoAxis.
  int getSlotAxis() const;
  /// What the node is and how it is connected, whatever its op and tensor.
  std::vector<uint64_t> getStructure() const;

  Kind kind = Kind::Load;
  /// Inputs have lower numbers than their readers.
  unsigned id = 0;
  CoreOp op = nullptr;
  Type type = nullptr;
  SmallVector<const Node *, 2> inputs = {};

  // For `s[i, j] = sum over k of a[i, k] * b[k, j]`, and the largest `s` of
  // each row within the current tile of j, which a shifted sum takes:
  //
  //              dims    domain     sweeps    uses
  //   s          i, j    i, j, k    k         i, j
  //   largest    i       i, j                 i, j

  /// The axes of the value.
  AxisSet dims = {};
  /// The axes that computing one tile ranges over.
  AxisSet domain = {};
  /// The axes whose tiles it merges, one after another, into its state.
  AxisSet sweeps = {};
  /// The axes whose current tile it depends on.
  AxisSet uses = {};
  /// The axes along which scans below it take the tiles in order, and those of
  /// them that some scan takes from the last to the first.
  AxisSet scanned = {}, backward = {};
  /// The axes along which it reads or writes memory contiguously.
  AxisSet contiguous = {};

  /// The axis of each index of `op`, and those of them that `op` reduces.
  SmallVector<int, 4> axes = {};
  SmallVector<int, 2> reduced = {};

  /// What a Load or Store accesses. The map is over axes, not indices.
  Value tensor = nullptr;
  FactorMap map = {};
  /// Whether the tensor holds only the current strip.
  bool isPanel = false;

  /// The axis of a Scan, unless it has one term, and its direction.
  int along = kNoAxis;
  bool isReversed = false;

  /// How a Reduce, a Scatter or a Scan merges. Only a Scan's may be a shifted
  /// sum, and the others are plain.
  Combiner combiner = Combiner::Sum;
  bool isUnsigned = false;
  /// A maximum that passes over NaN, and starts at the lowest finite value.
  bool isShift = false;

  const Node *companion = nullptr;
  /// Operations for each point of the domain.
  double work = 0;
  /// The same for a Map, by the axes that its scalar ops depend on.
  SmallVector<std::pair<AxisSet, double>, 0> workByAxes = {};
  /// The axes that a Map gathers along, one element at a time.
  AxisSet gathers = {};
};

class MaskModel;

class Group {
public:
  /// A value that the group leaves in memory.
  struct Root {
    const Node *store;
    /// Stores the other state of a merge, which only partial results need.
    const Node *companionStore;
  };

  /// Builds the graph that computes `roots` from `ops`, and reads all else from
  /// memory. Fails if one of `ops` reads another in a way that cannot stream,
  /// or if the graph needs too many nodes or axes.
  static std::unique_ptr<Group> build(ArrayRef<CoreOp> ops,
                                      ArrayRef<Value> roots,
                                      const Target &target, SizeHints &hints);
  static std::unique_ptr<Group> build(StreamOp stream, const Target &target,
                                      SizeHints &hints);

  /// Makes the group compute one strip, of `sizes[axis]` elements along each
  /// axis for which that is not 0. A panel has a dimension for each axis. Rows
  /// that are cut, such as (batch, tokens) of (batch, tokens, words), change
  /// places with their columns, since a strip's length suits vectors.
  void cutIntoStrips(ArrayRef<int64_t> sizes,
                     function_ref<bool(Value)> isPanel);
  /// The size of a strip along each axis, as `cutIntoStrips` takes them.
  SmallVector<int64_t> getStripSizes() const;
  /// How often the group runs. A short strip counts for its share.
  double countStrips() const;

  /// A group with the same axes, and only the nodes that `kept` need. Sets
  /// `originals` to the node of this group for each of those.
  std::unique_ptr<Group> copyPart(ArrayRef<Root> kept,
                                  SmallVector<const Node *> &originals) const;
  /// Brings each node's `contiguous` up to date with the maps of the Loads.
  void findContiguousAxes();

  /// The product of the sizes of `along`, or of one strip of them.
  double getVolume(AxisSet along) const;

  /// What the roots store.
  SmallVector<const Node *> getRootValues() const;
  /// Whether anything reads the positions that go with the extremes of
  /// `reduction`. Only then does it matter which of two equal terms is taken.
  bool keepsPositions(const Node &reduction) const;
  /// Whether some node computes with one of `values`.
  bool isAnyRead(ArrayRef<const Node *> values) const;

  SmallVector<Axis> axes;
  /// The axes that are cut into strips.
  AxisSet strips;
  std::vector<std::unique_ptr<Node>> nodes;
  SmallVector<Root> roots;
  /// Null unless a mask lets some tiles be skipped.
  std::shared_ptr<const MaskModel> mask;
};

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_GROUP_H
