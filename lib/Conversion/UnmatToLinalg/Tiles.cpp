//===- Tiles.cpp - The current tile of each axis and buffer ---------------===//

#include "Tiles.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::unmat;

Value unmat::materialize(ImplicitLocOpBuilder &builder, OpFoldResult value) {
  return getValueOrCreateConstantIndexOp(builder, builder.getLoc(), value);
}

OpFoldResult unmat::divideUp(ImplicitLocOpBuilder &builder, OpFoldResult size,
                             OpFoldResult divisor) {
  OpFoldResult slack =
      compute<arith::SubIOp>(builder, divisor, builder.getIndexAttr(1));
  return compute<arith::DivUIOp>(
      builder, compute<arith::AddIOp>(builder, size, slack), divisor);
}

SmallVector<OpFoldResult> Slice::getStrides() const {
  SmallVector<int64_t> strides(sizes.size(), 1);
  if (mirrored)
    strides[*mirrored] = -1;
  if (halved)
    strides[*halved] = 2;
  return getAsIndexOpFoldResult(tensor.getContext(), strides);
}

bool Slice::isWhole() const {
  auto type = cast<RankedTensorType>(tensor.getType());
  return !mirrored && !halved && type.hasStaticShape() &&
         type.getShape() == ArrayRef(shape);
}

Value Slice::extract(ImplicitLocOpBuilder &builder) const {
  if (isWhole())
    return tensor;
  return tensor::ExtractSliceOp::create(
      builder, cast<RankedTensorType>(tensor.getType()).clone(shape), tensor,
      offsets, sizes, getStrides());
}

Value Slice::insert(ImplicitLocOpBuilder &builder, Value part) const {
  if (isWhole())
    return part;
  return tensor::InsertSliceOp::create(builder, part, tensor, offsets, sizes,
                                       getStrides());
}

void Slice::insertInParallel(ImplicitLocOpBuilder &builder, Value part) const {
  tensor::ParallelInsertSliceOp::create(builder, part, tensor, offsets, sizes,
                                        getStrides());
}

Value Slice::fill(ImplicitLocOpBuilder &builder, Value element) const {
  auto filled = linalg::FillOp::create(builder, element, extract(builder));
  return insert(builder, filled.getResult(0));
}

Value Slice::getElement(ImplicitLocOpBuilder &builder) const {
  return tensor::ExtractOp::create(
      builder, tensor,
      getValueOrCreateConstantIndexOp(builder, builder.getLoc(), offsets));
}

SmallVector<int> unmat::getFactoredLayout(const FactorMap &map) {
  SmallVector<int> layout;
  for (const Factors &dim : map.getDims()) {
    llvm::append_range(layout, dim);
    if (dim.empty())
      layout.push_back(kNoAxis);
  }
  return layout;
}

Tiles::Tiles(ImplicitLocOpBuilder &builder, const Nest &nest)
    : builder(builder), nest(nest), orders(nest.group.axes.size()) {
  for (const Axis &axis : nest.group.axes) {
    // Upstream rejects a static offset into an empty dimension, even 0.
    OpFoldResult zero = builder.getIndexAttr(0);
    if (axis.isStatic && axis.size == 0)
      zero = materialize(builder, zero);
    ranges.push_back({zero, axis.extent});
  }
}

SmallVector<Slice, 2> Tiles::takeOutputs(ValueRange shared, Value chunk) {
  SmallVector<Slice, 2> parts;
  for (auto [buffer, whole] : llvm::zip(nest.outputs, shared)) {
    Slice &part = parts.emplace_back(
        getSlice(whole, getFactoredLayout(buffer->output->map), {}, {}));
    // Keep the dimensions of extent 1, so that the part has the root's layout.
    part.shape = decomposeMixedValues(part.sizes).first;
    if (nest.isPartial(*buffer->output)) {
      part.offsets.insert(part.offsets.begin(), chunk);
      part.sizes.insert(part.sizes.begin(), builder.getIndexAttr(1));
    }
    tensors[buffer] = tensor::ExtractSliceOp::create(
        builder, cast<RankedTensorType>(whole.getType()).clone(part.shape),
        whole, part.offsets, part.sizes, part.getStrides());
  }
  return parts;
}

Slice Tiles::getSlice(Value tensor, ArrayRef<int> layout, AxisSet local,
                      const Fixed &fixed) {
  Slice slice = {tensor};
  OpFoldResult zero = builder.getIndexAttr(0);
  for (int axis : layout) {
    OpFoldResult offset =
        axis == kNoAxis || local.contains(axis) ? zero : ranges[axis].offset;
    OpFoldResult position = axis == kNoAxis ? zero : fixed.lookUp(axis);
    if (position) {
      slice.offsets.push_back(
          compute<arith::AddIOp>(builder, offset, position));
      slice.sizes.push_back(builder.getIndexAttr(1));
      continue;
    }
    OpFoldResult size = ranges[axis].size;
    if (Value start = ranges[axis].blockStart)
      offset = compute<arith::AddIOp>(builder, offset, start);
    if (axis == mirrored) {
      slice.mirrored = slice.offsets.size();
      offset = compute<arith::AddIOp>(
          builder, offset,
          compute<arith::SubIOp>(builder, size, builder.getIndexAttr(1)));
    }
    if (axis == pairs.axis) {
      slice.halved = slice.offsets.size();
      offset = compute<arith::AddIOp>(builder, offset,
                                      builder.getIndexAttr(pairs.half));
      size = pairs.count;
    }
    slice.offsets.push_back(offset);
    slice.sizes.push_back(size);
    slice.axes.push_back(axis);
    slice.shape.push_back(isa<Value>(size) ? ShapedType::kDynamic
                                           : *getConstantIntValue(size));
  }
  return slice;
}

Slice Tiles::getSlice(const Buffer &buffer, const Fixed &fixed) {
  Value tensor = tensors.at(&buffer);
  if (!buffer.output) {
    Slice slice = getSlice(tensor, buffer.layout, buffer.node->dims, fixed);
    if (buffer.paired != kNoAxis) {
      OpFoldResult &offset =
          slice.offsets[llvm::find(buffer.layout, buffer.paired) -
                        buffer.layout.begin()];
      offset =
          compute<arith::DivUIOp>(builder, offset, builder.getIndexAttr(2));
      slice.halved.reset();
    }
    for (int axis : llvm::reverse(buffer.trips)) {
      slice.offsets.insert(
          slice.offsets.begin(),
          compute<arith::DivUIOp>(builder, ranges[axis].offset,
                                  builder.getIndexAttr(nest.getTile(axis))));
      slice.sizes.insert(slice.sizes.begin(), builder.getIndexAttr(1));
    }
    return slice;
  }
  // The task holds only its own tiles and its own chunk of a root.
  SmallVector<int> layout = getFactoredLayout(buffer.output->map);
  AxisSet local = nest.parallel;
  local.insert(nest.rotating);
  Slice slice = getSlice(tensor, layout, local, fixed);
  for (auto [axis, offset] : llvm::zip_equal(layout, slice.offsets))
    if (axis != kNoAxis && axis == nest.schedule.split)
      offset = compute<arith::SubIOp>(builder, offset, chunkStart);
  return slice;
}

Slice Tiles::getSlice(const Node &load, const Fixed &fixed) {
  SmallVector<int> layout = getFactoredLayout(load.map);
  Slice slice = getSlice(load.tensor, layout, {}, fixed);
  if (!load.isPanel)
    for (auto [axis, offset] : llvm::zip_equal(layout, slice.offsets))
      offset = addStripStart(builder, axis, offset);
  return slice;
}

OpFoldResult Tiles::addStripStart(ImplicitLocOpBuilder &at, int axis,
                                  OpFoldResult position) const {
  if (!nest.group.strips.contains(axis))
    return position;
  return compute<arith::AddIOp>(at, nest.group.axes[axis].start, position);
}

Slice Tiles::createScratch(ArrayRef<int> layout, Type type) {
  auto shape =
      llvm::map_to_vector(layout, [&](int axis) { return nest.getTile(axis); });
  return getSlice(tensor::EmptyOp::create(builder, shape, type), layout,
                  AxisSet::of(layout), {});
}

void Tiles::enter(int axis, Value offset) {
  const Axis &own = nest.group.axes[axis];
  int64_t tile = nest.getTile(axis);
  OpFoldResult size = builder.getIndexAttr(tile);
  bool isEven = isa<Attribute>(own.extent)
                    ? own.size > 0 && own.size % tile == 0
                    : tile == 1;
  if (!isEven)
    size = compute<arith::MinSIOp>(
        builder, compute<arith::SubIOp>(builder, own.extent, offset), size);
  ranges[axis] = {offset, size};
}

static SmallVector<const Buffer *>
withCompanions(ArrayRef<const Buffer *> buffers) {
  SmallVector<const Buffer *> all;
  for (const Buffer *buffer : buffers) {
    all.push_back(buffer);
    if (buffer->companion)
      all.push_back(buffer->companion);
  }
  return all;
}

static SmallVector<Value> getValues(Tiles &tiles,
                                    ArrayRef<const Buffer *> buffers) {
  return llvm::map_to_vector(
      buffers, [&](const Buffer *buffer) { return tiles.tensors.at(buffer); });
}

static void setValues(Tiles &tiles, ArrayRef<const Buffer *> buffers,
                      ValueRange values) {
  for (auto [buffer, value] : llvm::zip_equal(buffers, values))
    tiles.tensors[buffer] = value;
}

/// A region that yields nothing is built with its terminator.
static void yieldAny(ImplicitLocOpBuilder &builder, ValueRange values) {
  if (!values.empty())
    scf::YieldOp::create(builder, values);
}

void Tiles::createLoop(OpFoldResult begin, OpFoldResult end, int64_t step,
                       ArrayRef<const Buffer *> buffers,
                       function_ref<void(Value)> body) {
  SmallVector<const Buffer *> carried = withCompanions(buffers);
  Value lower = materialize(builder, begin);
  Value upper = materialize(builder, end);
  auto loop = scf::ForOp::create(builder, lower, upper,
                                 arith::ConstantIndexOp::create(builder, step),
                                 getValues(*this, carried));
  builder.setInsertionPointToStart(loop.getBody());
  setValues(*this, carried, loop.getRegionIterArgs());
  body(loop.getInductionVar());
  yieldAny(builder, getValues(*this, carried));
  builder.setInsertionPointAfter(loop);
  setValues(*this, carried, loop.getResults());
}

void Tiles::createReversedLoop(OpFoldResult end, int64_t step,
                               ArrayRef<const Buffer *> buffers,
                               function_ref<void(Value)> body) {
  createLoop(builder.getIndexAttr(0), end, step, buffers, [&](Value done) {
    OpFoldResult last =
        compute<arith::SubIOp>(builder, end, builder.getIndexAttr(1));
    last = compute<arith::SubIOp>(
        builder, last,
        compute<arith::RemUIOp>(builder, last, builder.getIndexAttr(step)));
    body(materialize(builder, compute<arith::SubIOp>(builder, last, done)));
  });
}

void Tiles::createBlocks(int axis, int64_t block, bool isReversed,
                         ArrayRef<const Buffer *> buffers,
                         function_ref<void()> body) {
  Range tile = ranges[axis];
  std::optional<int64_t> length = getConstantIntValue(tile.size);
  auto enterBlock = [&](Value start) {
    OpFoldResult size = builder.getIndexAttr(block);
    if (!length || *length % block != 0)
      size = compute<arith::MinSIOp>(
          builder, compute<arith::SubIOp>(builder, tile.size, start), size);
    if (tile.blockStart)
      start = arith::AddIOp::create(builder, tile.blockStart, start);
    ranges[axis] = {tile.offset, size, start};
    body();
  };
  if (isReversed)
    createReversedLoop(tile.size, block, buffers, enterBlock);
  else
    createLoop(builder.getIndexAttr(0), tile.size, block, buffers, enterBlock);
  ranges[axis] = tile;
}

void Tiles::forEachElement(ArrayRef<int> axes, const Buffer &carried,
                           const Fixed &fixed,
                           function_ref<void(const Fixed &)> body) {
  if (axes.empty())
    return body(fixed);
  Range range = ranges[axes[0]];
  createLoop(
      builder.getIndexAttr(0), range.size, 1, &carried, [&](Value position) {
        if (range.blockStart)
          position = arith::AddIOp::create(builder, range.blockStart, position);
        forEachElement(axes.drop_front(), carried,
                       fixed.with(axes[0], position), body);
      });
}

void Tiles::createWhile(ArrayRef<const Buffer *> buffers,
                        function_ref<Value()> goesOn,
                        function_ref<void()> body) {
  SmallVector<const Buffer *> carried = withCompanions(buffers);
  SmallVector<Value> before = getValues(*this, carried);
  auto loop = scf::WhileOp::create(builder, ValueRange(before).getTypes(),
                                   before, nullptr, nullptr);
  builder.setInsertionPointToStart(loop.getBeforeBody());
  setValues(*this, carried, loop.getBeforeArguments());
  scf::ConditionOp::create(builder, goesOn(), loop.getBeforeArguments());
  builder.setInsertionPointToStart(loop.getAfterBody());
  setValues(*this, carried, loop.getAfterArguments());
  body();
  scf::YieldOp::create(builder, getValues(*this, carried));
  builder.setInsertionPointAfter(loop);
  setValues(*this, carried, loop.getResults());
}

void Tiles::createIf(Value condition, ArrayRef<const Buffer *> buffers,
                     function_ref<void()> body) {
  SmallVector<const Buffer *> carried = withCompanions(buffers);
  SmallVector<Value> before = getValues(*this, carried);
  auto branch = scf::IfOp::create(builder, ValueRange(before).getTypes(),
                                  condition, /*withElseRegion=*/true);
  builder.setInsertionPointToStart(branch.thenBlock());
  body();
  yieldAny(builder, getValues(*this, carried));
  builder.setInsertionPointToStart(branch.elseBlock());
  yieldAny(builder, before);
  builder.setInsertionPointAfter(branch);
  setValues(*this, carried, branch.getResults());
}

Value Tiles::linearize(ImplicitLocOpBuilder &at, ArrayRef<int> axes,
                       function_ref<Value(int)> getPosition) {
  OpFoldResult linear = at.getIndexAttr(0);
  for (int axis : axes) {
    OpFoldResult own =
        compute<arith::AddIOp>(at, ranges[axis].offset, getPosition(axis));
    if (auto [order, set] = orders[axis]; order) {
      Value written = tensor::ExtractOp::create(
          at, order, ValueRange{set, materialize(at, own)});
      own = at.createOrFold<arith::IndexCastOp>(at.getIndexType(), written);
    }
    linear = compute<arith::AddIOp>(
        at,
        compute<arith::MulIOp>(at, linear, nest.group.axes[axis].fullExtent),
        addStripStart(at, axis, own));
  }
  return materialize(at, linear);
}

Value Tiles::readElement(ImplicitLocOpBuilder &at, const Node &load,
                         function_ref<Value(int)> getPosition) {
  auto positions =
      llvm::map_to_vector(load.map.getDims(), [&](const Factors &dim) {
        return linearize(at, llvm::to_vector_of<int>(dim), getPosition);
      });
  return tensor::ExtractOp::create(at, load.tensor, positions);
}
