//===- Generic.cpp - Builds one linalg.generic from the inside out --------===//

#include "Generic.h"

#include "Scalars.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "unmat/Runtime/Abi.h"

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

Generic::Generic(Tiles &tiles, AxisSet domain, ArrayRef<int> reduced, int lanes,
                 ArrayRef<const Buffer *> buffers, Fixed fixed)
    : body(tiles.builder), tiles(tiles), reducedAxes(AxisSet::of(reduced)),
      buffers(buffers), outer(std::move(fixed)) {
  body.setInsertionPointToEnd(block.get());
  for (int axis : reduced)
    if (domain.contains(axis) && axis != lanes)
      loops.push_back(axis);
  llvm::append_range(loops, (domain - reducedAxes).without(lanes).list());
  if (domain.contains(lanes))
    loops.push_back(lanes);
  llvm::erase_if(loops, [&](int axis) { return !outer.lookUp(axis).isNull(); });
}

Value Generic::read(const Slice &slice) {
  inputs.push_back(slice);
  return block->insertArgument(
      inputs.size() - 1, getElementTypeOrSelf(slice.tensor), body.getLoc());
}

Value Generic::update(const Slice &slice) {
  outputs.push_back(slice);
  updated.push_back(nullptr);
  return block->addArgument(getElementTypeOrSelf(slice.tensor), body.getLoc());
}

Value Generic::update(const Buffer &buffer) {
  Value element = update(tiles.getSlice(buffer, outer));
  updated.back() = &buffer;
  return element;
}

AffineMap Generic::getIndexingMap(const Slice &slice) {
  auto results = llvm::map_to_vector(slice.axes, [&](int axis) {
    return body.getAffineDimExpr(llvm::find(loops, axis) - loops.begin());
  });
  return AffineMap::get(loops.size(), 0, results, body.getContext());
}

SmallVector<Value> Generic::finish(ValueRange elements) {
  linalg::YieldOp::create(body, elements);
  // A loop takes its bound from an operand, so give one to any that has none.
  AxisSet bounded;
  for (const Slice &slice : llvm::concat<Slice>(inputs, outputs))
    bounded = bounded | AxisSet::of(slice.axes);
  for (int axis : loops)
    if (!bounded.contains(axis))
      read(tiles.createScratch(axis, body.getI1Type()));
  // Nor may an op with no loops be without operands.
  if (inputs.empty() && outputs.empty())
    read(tiles.createScratch({}, body.getI1Type()));

  ImplicitLocOpBuilder &builder = tiles.builder;
  SmallVector<AffineMap> maps;
  auto extractAll = [&](ArrayRef<Slice> slices) {
    return llvm::map_to_vector(slices, [&](const Slice &slice) {
      maps.push_back(getIndexingMap(slice));
      return slice.extract(builder);
    });
  };
  SmallVector<Value> ins = extractAll(inputs);
  SmallVector<Value> outs = extractAll(outputs);
  auto iterators = llvm::map_to_vector(loops, [&](int axis) {
    return reducedAxes.contains(axis) ? utils::IteratorType::reduction
                                      : utils::IteratorType::parallel;
  });
  auto op = linalg::GenericOp::create(builder, ValueRange(outs).getTypes(), ins,
                                      outs, maps, iterators);
  for (NamedAttribute mark : marks)
    op->setDiscardableAttr(mark.getName(), mark.getValue());
  op.getRegion().push_back(block.release());

  SmallVector<Value> wholes;
  for (auto [slice, result, buffer] :
       llvm::zip_equal(outputs, op.getResults(), updated)) {
    wholes.push_back(slice.insert(builder, result));
    if (buffer)
      tiles.tensors[buffer] = wholes.back();
  }
  return wholes;
}

Value Generic::getPosition(int axis, const Fixed &fixed) {
  if (OpFoldResult position = fixed.lookUp(axis))
    return materialize(body, position);
  Value position =
      linalg::IndexOp::create(body, llvm::find(loops, axis) - loops.begin());
  if (axis == tiles.mirrored) {
    OpFoldResult last = unmat::compute<arith::SubIOp>(
        body, tiles.ranges[axis].size, body.getIndexAttr(1));
    position = arith::SubIOp::create(body, materialize(body, last), position);
  }
  if (axis == tiles.pairs.axis)
    position = materialize(
        body,
        unmat::compute<arith::AddIOp>(
            body, arith::AddIOp::create(body, position, position).getResult(),
            body.getIndexAttr(tiles.pairs.half)));
  if (Value start = tiles.ranges[axis].blockStart)
    return arith::AddIOp::create(body, start, position);
  return position;
}

Value Generic::getIndex(int axis) {
  return tiles.linearize(body, AxisSet::of(ArrayRef(axis)).list(),
                         [&](int) { return getPosition(axis, outer); });
}

SmallVector<Value> Generic::evaluate(ArrayRef<const Node *> nodes) {
  return llvm::map_to_vector(nodes,
                             [&](const Node *node) { return evaluate(node); });
}

Value Generic::evaluate(const Node *node, const Fixed &fixed) {
  Fixed own = fixed.restrictTo(node->dims);
  for (const auto &[other, value] : known[node])
    if (other == own)
      return value;
  const auto *buffer = llvm::find_if(
      buffers, [&](const Buffer *buffer) { return buffer->node == node; });
  Value value = buffer == buffers.end() ? compute(*node, own)
                                        : read(tiles.getSlice(**buffer, own));
  known[node].emplace_back(own, value);
  return value;
}

Value Generic::compute(const Node &node, const Fixed &fixed) {
  if (node.kind == Kind::Load)
    return load(node, fixed);
  if (node.kind == Kind::Reduce)
    return createUnrolled(body, tiles.nest.group, node, fixed,
                          [&](const Node *input, const Fixed &own) {
                            return evaluate(input, own);
                          });
  auto operands = llvm::map_to_vector(
      node.inputs, [&](const Node *input) { return evaluate(input, fixed); });
  body.setLoc(node.op->getLoc());
  switch (node.kind) {
  case Kind::Map:
    return inlineMap(node, operands, fixed);
  case Kind::Product:
  case Kind::Store:
    return createProduct(body, operands);
  case Kind::Clamp:
    return arith::MinimumFOp::create(body, operands[0],
                                     createLargest(body, node.type));
  case Kind::Weight:
    return createWeight(body, operands[0], operands[1]);
  case Kind::Position:
    return locate(node, operands, fixed);
  default:
    llvm_unreachable("a node with a state is read from its buffer");
  }
}

Value Generic::load(const Node &node, const Fixed &fixed) {
  if (getFactoredLayout(node.map).size() == node.map.getRank() &&
      node.map.flatten().size() == node.dims.list().size())
    return read(tiles.getSlice(node, fixed));
  // An indexing map can say neither a dynamic stride nor a tiled diagonal.
  return tiles.readElement(body, node,
                           [&](int axis) { return getPosition(axis, fixed); });
}

static void lowerCheckedIndex(CheckedIndexOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value isInRange = arith::CmpIOp::create(builder, arith::CmpIPredicate::ult,
                                          op.getPosition(), op.getExtent());
  cf::AssertOp::create(builder, isInRange, abi::kIndexOutOfRange);
  Value safe =
      arith::SelectOp::create(builder, isInRange, op.getPosition(),
                              arith::ConstantIndexOp::create(builder, 0));
  op.replaceAllUsesWith(safe);
  op.erase();
}

Value Generic::inlineMap(const Node &node, ValueRange operands,
                         const Fixed &fixed) {
  auto map = cast<MapOp>(&*node.op);
  IRMapping mapping;
  mapping.map(map.getBody()->getArguments(), operands);
  map.walk([&](IndexOp op) {
    int axis = node.axes[op.getIndex()];
    mapping.map(op.getResult(),
                tiles.linearize(body, AxisSet::of(ArrayRef(axis)).list(),
                                [&](int) { return getPosition(axis, fixed); }));
  });
  IRMapping indices = mapping;
  SmallVector<Operation *> clones;
  for (Operation &op : map.getBody()->without_terminator())
    clones.push_back(body.clone(op, mapping));
  // A use of the result lets the replacements below reach it.
  auto holder =
      YieldOp::create(body, mapping.lookupOrDefault(map.getYieldedValue()));
  for (Operation *clone : clones)
    clone->walk([](Operation *op) {
      if (auto checked = dyn_cast<CheckedIndexOp>(op))
        lowerCheckedIndex(checked);
    });
  map.walk([&](IndexOp op) {
    Value cloned = mapping.lookup(op.getResult());
    cloned.replaceAllUsesWith(indices.lookup(op.getResult()));
    cloned.getDefiningOp()->erase();
  });
  Value result = holder.getOperand(0);
  holder.erase();
  return result;
}

Value Generic::locate(const Node &node, ValueRange operands,
                      const Fixed &fixed) {
  auto getOwn = [&](int axis) { return getPosition(axis, fixed); };
  Value position = node.reduced.size() == 1 && !tiles.isSorted(node.reduced[0])
                       ? getOwn(node.reduced.front())
                       : tiles.linearize(body, node.reduced, getOwn);
  position = arith::IndexCastOp::create(body, node.type, position);
  // If any term is NaN the extreme is too, so the term alone tells.
  Value isExtreme;
  if (isa<FloatType>(operands[0].getType())) {
    Value isNaN = arith::CmpFOp::create(body, arith::CmpFPredicate::UNO,
                                        operands[0], operands[0]);
    isExtreme = arith::OrIOp::create(
        body, isNaN,
        arith::CmpFOp::create(body, arith::CmpFPredicate::OEQ, operands[0],
                              operands[1]));
  } else {
    isExtreme = createTies(body, operands[0], operands[1]);
  }
  return arith::SelectOp::create(body, isExtreme, position,
                                 createLargest(body, node.type));
}
