//===- Generic.h - Builds one linalg.generic from the inside out ----------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_GENERIC_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_GENERIC_H

#include "Tiles.h"

namespace mlir::unmat {

/// A linalg.generic over the current tile, whose operands are added as its body
/// comes to need them.
class Generic {
public:
  /// The op loops over `domain`, reducing `reduced` in that order, with `lanes`
  /// innermost. Buffered nodes that it reads are among `buffers`.
  Generic(Tiles &tiles, AxisSet domain, ArrayRef<int> reduced, int lanes,
          ArrayRef<const Buffer *> buffers, Fixed fixed = {});

  /// One element of `node`, from its buffer or else computed in place.
  Value evaluate(const Node *node) { return evaluate(node, outer); }
  Value evaluate(const Node *node, const Fixed &fixed);
  SmallVector<Value> evaluate(ArrayRef<const Node *> nodes);

  /// Makes `evaluate` read each node again, since the tiles have moved.
  void forget() { known.clear(); }

  /// The position of the current element along all of `axis`.
  Value getIndex(int axis);

  /// Adds an input, and returns its element.
  Value read(const Slice &slice);
  /// Adds an output, and returns its element before the op.
  Value update(const Slice &slice);
  Value update(const Buffer &buffer);

  /// Creates the op, given the new element of each output. Returns the whole
  /// tensors that the outputs are part of, and records those of buffers.
  SmallVector<Value> finish(ValueRange elements);

  /// Builds in the body.
  ImplicitLocOpBuilder body;
  /// Attributes for the op: see TileMarks.h.
  NamedAttrList marks;

private:
  Value compute(const Node &node, const Fixed &fixed);
  Value load(const Node &node, const Fixed &fixed);
  Value inlineMap(const Node &node, ValueRange operands, const Fixed &fixed);
  Value locate(const Node &node, ValueRange operands, const Fixed &fixed);
  /// The position within the current tile of `axis`.
  Value getPosition(int axis, const Fixed &fixed);
  AffineMap getIndexingMap(const Slice &slice);

  Tiles &tiles;
  SmallVector<int> loops;
  AxisSet reducedAxes;
  SmallVector<const Buffer *> buffers;
  Fixed outer;

  std::unique_ptr<Block> block = std::make_unique<Block>();
  SmallVector<Slice, 2> inputs, outputs;
  SmallVector<const Buffer *> updated;
  DenseMap<const Node *, SmallVector<std::pair<Fixed, Value>, 1>> known;
};

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_GENERIC_H
