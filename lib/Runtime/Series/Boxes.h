//===- Boxes.h - A tree of bounds over the points of one side -------------===//

#ifndef UNMAT_LIB_RUNTIME_SERIES_BOXES_H
#define UNMAT_LIB_RUNTIME_SERIES_BOXES_H

#include "../Tasks.h"
#include "Problem.h"

#include <algorithm>

namespace mlir::unmat::series {

/// Calls `visit` on runs of the points below `count`, in parallel.
template <typename Visit>
void forEachRun(abi::Context &context, int64_t count, Visit visit) {
  constexpr int64_t kTaskPoints = 8192;
  runTasks(context, (count + kTaskPoints - 1) / kTaskPoints,
           [&](int64_t task, void *) {
             visit(Span{task * kTaskPoints,
                        std::min((task + 1) * kTaskPoints, count)});
           });
}

/// A run of points that is a node of a tree. Level 0 has the leaves.
struct Box {
  std::array<Box, 2> getChildren() const {
    return {{{level - 1, 2 * position}, {level - 1, (2 * position) + 1}}};
  }

  int level;
  int64_t position;
};

class Boxes {
public:
  static constexpr int64_t kLeafPoints = abi::Series::kPadding;
  /// No weight underflows when it is multiplied by the exponential of minus
  /// this.
  static constexpr double kMostSpread = 450;

  /// `memory` has abi::Series::getSpareBytes for each padded point. It holds
  /// the order, the ranks, the room for sorting and the nodes.
  Boxes(const Problem &problem, const Fields &fields, std::byte *memory);

  /// Finds the bounds of every box. Returns false unless all fields are finite.
  bool measure(abi::Context &context);
  /// Then finds the masses of every box, if the offsets are not too far apart.
  bool weigh(abi::Context &context);
  /// Puts nearby points side by side, by their coordinates less `centres` and
  /// times `scales`. `words` has abi::kSpareWords.
  void sort(abi::Context &context, const Coordinates &centres,
            const Coordinates &scales, int32_t *words);
  /// Puts `others`, which follow that order, back in the written one.
  void restore(abi::Context &context, const Fields &others) const;

  Box getRoot() const { return {height, 0}; }
  /// The second child may be missing.
  bool exists(Box box) const { return getSpan(box).begin < fields.padded; }
  Span getSpan(Box box) const {
    int64_t length = kLeafPoints << box.level;
    return {box.position * length,
            std::min((box.position + 1) * length, fields.padded)};
  }
  /// Field 0 is the offset, and the coordinates follow.
  double getLow(Box box, int field) const { return getNode(box)[field]; }
  double getHigh(Box box, int field) const {
    return getNode(box)[bounded + field];
  }
  /// The sum of |weight| * exp(offset), over the largest exp(offset) of all. A
  /// wave's offsets do not count.
  double getMass(Box box, int weight) const {
    return getNode(box)[(2 * bounded) + (weight * perWeight)];
  }
  /// A lower bound, for any x, on the mass if each term is multiplied by the
  /// square of x - y[k]. It is kept for each coordinate that has a gap.
  double getInertia(Box box, int weight, int k) const {
    return getNode(box)[(2 * bounded) + (weight * perWeight) + 1 + k];
  }

private:
  double *getNode(Box box) const {
    return nodes + ((starts[box.level] + box.position) * nodeSize);
  }
  int64_t countBoxes(int level) const {
    return starts[level + 1] - starts[level];
  }
  template <typename Visit>
  void forEachLeaf(abi::Context &context, Visit visit) const;
  /// Calls `merge` on each inner node and its children, from the leaves up. A
  /// missing child is null.
  template <typename Merge>
  void forEachParent(Merge merge) const;
  void permute(abi::Context &context, const Fields &moved,
               const int32_t *sources, int64_t count) const;

  void weighLeaf(int64_t first, double *masses) const;

  const Fields &fields;
  bool isWave;
  /// The fields that have bounds, and a node's doubles for one weight and in
  /// all.
  int bounded, perWeight;
  int64_t nodeSize;
  int height = 0;
  /// The first node of each level.
  std::array<int64_t, 64> starts = {};
  double *nodes;
  int32_t *order, *ranks;
  /// Room for the keys and the spare words of an ordering, or for one field.
  std::byte *spare;
};

} // namespace mlir::unmat::series

#endif // UNMAT_LIB_RUNTIME_SERIES_BOXES_H
