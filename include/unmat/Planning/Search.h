//===- Search.h - A reduction over all pairs, as a tree search ------------===//
//
// A reduction over all pairs of two long axes can often leave out most terms,
// once both axes are sorted by what its bounds read. For the nearest neighbour,
//
//   min over j of (sum over k of (x[i, k] - y[j, k])^2)
//
// the *keys* of i are x[i, 0], x[i, 1] and x[i, 2], and those of j are the same
// of y. The sorted columns j are cut into *leaves*, and a binary tree above
// those has the least and the greatest value of each operand. Each task takes a
// block of sorted rows down that tree:
//
//   at an inner node    judge both children for each row, by TileAnalysis.h,
//                       and enter those that some row needs, the better first
//   at a leaf           compute one tile, as any kernel does
//
// A sample of the blocks runs first. If it shows that too little is skipped,
// the kernel that visits every pair runs instead.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_PLANNING_SEARCH_H
#define UNMAT_PLANNING_SEARCH_H

#include "unmat/Planning/AllPairs.h"
#include "unmat/Planning/Cost.h"
#include "unmat/Planning/TileAnalysis.h"

#include <array>

namespace mlir::unmat {

class Search {
public:
  /// One number for each position along a sorted axis.
  struct Key {
    const Node *load;
    Fixed fixed;

    bool operator==(const Key &other) const = default;
  };

  struct Side {
    int axis = kNoAxis;
    SmallVector<Key, 4> keys = {};
    /// The batch axes of the keys. Each position of those has its own order.
    AxisSet sets = {};
  };

  /// Computes the roots that keep one of the two axes.
  struct Pass : AllPairs::Direction {
    /// Its Loads have the layout of the sorted copies.
    std::unique_ptr<Group> group = nullptr;
    /// The node of the whole group for each of its own.
    SmallVector<const Node *> originals = {};
    std::unique_ptr<Nest> nest = nullptr;
    /// The nest's one loop, over the columns. Its tiles are the leaves.
    const Sweep *sweep = nullptr;
    /// What one core spends on a block of rows, on a leaf and on a node.
    double blockCycles = 0, leafCycles = 0, nodeCycles = 0;
  };

  /// Sorted copies are padded to a multiple of this, and so of every tile.
  static constexpr int64_t kPadding = 64;

  /// Null unless each root of `group` reduces one of two axes and keeps the
  /// other, and bounds on the operands may rule out some of its terms.
  static std::unique_ptr<Search> plan(const Group &group, const Target &target);

  const Side &getSide(int axis) const {
    return sides[sides[0].axis == axis ? 0 : 1];
  }
  /// The sorted axis of a Load, or kNoAxis.
  int getSortedAxis(const Node &load) const;

  /// A search is tried only if a visit to every pair takes one core at least
  /// this many cycles for each position along the two sorted axes.
  double getLeastCyclesPerPoint() const;
  /// The pairs in all, under the size hints.
  double countPairs() const;
  /// The cost of a kernel that has this search beside a nest of `cost`.
  KernelCost addMemory(KernelCost cost) const;

  const Group &group;
  const Target &target;
  std::array<Side, 2> sides;
  /// The other axes that tasks divide. A tile holds all of the rest.
  AxisSet batch;
  SmallVector<Pass, 2> passes;
  Skip reasons = Skip::None;
  /// Whether it skips most terms at any radius or width: it has few keys, and
  /// finds an extreme, or settles blocks on both sides of a test.
  bool isSureToGain = true;

private:
  friend class SearchPlanner;

  Search(const Group &group, const Target &target)
      : group(group), target(target) {}
};

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_SEARCH_H
