//===- Tiles.h - The current tile of each axis and buffer -----------------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_TILES_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_TILES_H

#include "mlir/IR/Builders.h"
#include "unmat/Planning/Fixed.h"
#include "unmat/Planning/Nest.h"

namespace mlir::unmat {

/// A part of a tensor, without the dimensions that are fixed.
struct Slice {
  Value extract(ImplicitLocOpBuilder &builder) const;
  /// Returns the whole tensor with this part replaced.
  Value insert(ImplicitLocOpBuilder &builder, Value part) const;
  /// The same in the terminator of an `scf.forall`.
  void insertInParallel(ImplicitLocOpBuilder &builder, Value part) const;
  /// Returns the whole tensor, with `element` all over the part.
  Value fill(ImplicitLocOpBuilder &builder, Value element) const;
  /// The first element of the part.
  Value getElement(ImplicitLocOpBuilder &builder) const;
  SmallVector<OpFoldResult> getStrides() const;
  bool isWhole() const;

  Value tensor;
  SmallVector<OpFoldResult> offsets = {}, sizes = {};
  /// The axis and the static size of each dimension that is left.
  SmallVector<int> axes = {};
  SmallVector<int64_t> shape = {};
  /// The dimension of the tensor along which the part runs backwards, if any.
  std::optional<unsigned> mirrored = std::nullopt;
  /// The one along which it takes every other element, if any.
  std::optional<unsigned> halved = std::nullopt;
};

/// The axis of each dimension of a root, while it has one for each factor.
SmallVector<int> getFactoredLayout(const FactorMap &map);

/// Where the code that is being built stands in its loops.
class Tiles {
public:
  struct Range {
    OpFoldResult offset, size;
    /// Where a block starts in its tile, or null if the range is the tile.
    Value blockStart = nullptr;
  };

  /// Where each position of a sorted axis was as written: row `set` of a
  /// matrix of `i32`.
  struct Order {
    Value tensor = nullptr, set = nullptr;
  };

  Tiles(ImplicitLocOpBuilder &builder, const Nest &nest);

  /// Gives each output of the nest the task's part of its `shared` tensor, and
  /// returns those parts. Partial results have the one of `chunk`.
  SmallVector<Slice, 2> takeOutputs(ValueRange shared, Value chunk = nullptr);

  /// The current tile of `tensor`, whose dimensions are the axes of `layout`.
  /// Along the `local` axes, the tensor holds only that tile.
  Slice getSlice(Value tensor, ArrayRef<int> layout, AxisSet local,
                 const Fixed &fixed);
  Slice getSlice(const Buffer &buffer, const Fixed &fixed = {});
  /// The current tile of a Load whose tensor has a dimension for each axis.
  Slice getSlice(const Node &load, const Fixed &fixed);
  /// Where `position` of the current strip, if any, lies in all of `axis`.
  OpFoldResult addStripStart(ImplicitLocOpBuilder &at, int axis,
                             OpFoldResult position) const;

  /// A new tensor that can hold one tile over `layout`.
  Slice createScratch(ArrayRef<int> layout, Type type);

  /// Enters the tile of `axis` that starts at `offset`.
  void enter(int axis, Value offset);

  /// Builds a loop that carries `buffers` through `body`.
  void createLoop(OpFoldResult begin, OpFoldResult end, int64_t step,
                  ArrayRef<const Buffer *> buffers,
                  function_ref<void(Value)> body);
  /// The same from 0, over the multiples of `step` from the last to the first.
  void createReversedLoop(OpFoldResult end, int64_t step,
                          ArrayRef<const Buffer *> buffers,
                          function_ref<void(Value)> body);
  /// Builds a loop that makes each block of the current tile of `axis` its
  /// range.
  void createBlocks(int axis, int64_t block, bool isReversed,
                    ArrayRef<const Buffer *> buffers,
                    function_ref<void()> body);
  /// Builds loops that call `body` for each element of the range along `axes`.
  void forEachElement(ArrayRef<int> axes, const Buffer &carried,
                      const Fixed &fixed,
                      function_ref<void(const Fixed &)> body);
  /// Builds a loop that runs `body` for as long as `goesOn` holds.
  void createWhile(ArrayRef<const Buffer *> buffers,
                   function_ref<Value()> goesOn, function_ref<void()> body);
  /// Builds a branch that may update `buffers` in `body`.
  void createIf(Value condition, ArrayRef<const Buffer *> buffers,
                function_ref<void()> body);

  bool isSorted(int axis) const { return orders[axis].tensor != nullptr; }
  /// The row-major position along `axes` as written, given the position in each
  /// tile.
  Value linearize(ImplicitLocOpBuilder &at, ArrayRef<int> axes,
                  function_ref<Value(int)> getPosition);
  /// The element of `load` at such positions. Its tensor is not a panel.
  Value readElement(ImplicitLocOpBuilder &at, const Node &load,
                    function_ref<Value(int)> getPosition);

  ImplicitLocOpBuilder &builder;
  const Nest &nest;
  SmallVector<Range> ranges;
  SmallVector<Order> orders;
  /// The axis whose range is taken from its end to its start, or kNoAxis.
  int mirrored = kNoAxis;
  /// While this is set, the range of `axis` is `count` pairs. A tensor that is
  /// not in pairs gives one `half` of each, which is 0 or 1.
  struct Pairs {
    int axis = kNoAxis;
    OpFoldResult count = nullptr;
    int64_t half = 0;
  } pairs;
  /// Where the task's chunk of a split axis starts.
  OpFoldResult chunkStart;
  /// The latest value of each buffer.
  DenseMap<const Buffer *, Value> tensors;
};

Value materialize(ImplicitLocOpBuilder &builder, OpFoldResult value);

/// Index arithmetic that folds where it can.
template <typename Op>
OpFoldResult compute(ImplicitLocOpBuilder &builder, OpFoldResult lhs,
                     OpFoldResult rhs) {
  Value left = materialize(builder, lhs);
  return getAsOpFoldResult(
      builder.createOrFold<Op>(left, materialize(builder, rhs)));
}

/// The same as values, for code that has much of it.
class IndexBuilder {
public:
  explicit IndexBuilder(ImplicitLocOpBuilder &builder) : builder(builder) {}

  Value number(int64_t value) {
    return materialize(builder, builder.getIndexAttr(value));
  }
  template <typename Op>
  Value apply(OpFoldResult lhs, OpFoldResult rhs) {
    return materialize(builder, compute<Op>(builder, lhs, rhs));
  }

  ImplicitLocOpBuilder &builder;
};

OpFoldResult divideUp(ImplicitLocOpBuilder &builder, OpFoldResult size,
                      OpFoldResult divisor);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_TILES_H
