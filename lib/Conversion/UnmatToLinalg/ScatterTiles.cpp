//===- ScatterTiles.cpp - The terms of a tile go to their destinations ----===//

#include "ScatterTiles.h"

#include "Generic.h"
#include "Scalars.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "unmat/Analysis/TileMarks.h"

using namespace mlir;
using namespace mlir::unmat;

/// Takes the positions one at a time, so that each destination has one writer
/// and a fixed order.
static void emitInOrder(Tiles &tiles, const TileOperation &op,
                        ArrayRef<int> axes) {
  const Buffer &state = *op.writes.front();
  const Node &node = *state.node;
  ImplicitLocOpBuilder &builder = tiles.builder;
  ArrayRef<const Node *> inputs = node.inputs;
  auto scatterOne = [&](const Fixed &fixed) {
    Fixed destination = fixed;
    for (auto [axis, input] :
         llvm::zip_equal(axes, inputs.take_back(axes.size()))) {
      const Buffer *positions = *llvm::find_if(
          op.reads, [&](const Buffer *read) { return read->node == input; });
      Value position = tiles.getSlice(*positions, fixed).getElement(builder);
      position =
          arith::IndexCastOp::create(builder, builder.getIndexType(), position);
      if (axis != kNoAxis)
        destination = destination.with(axis, position);
    }
    Generic generic(tiles, op.domain, node.reduced, op.lanes, op.reads,
                    destination);
    SmallVector<Value> factors =
        generic.evaluate(inputs.drop_back(axes.size()));
    generic.finish(
        createAccumulate(generic.body, node, generic.update(state), factors));
  };
  tiles.forEachElement(getScalarAxes(node).list(), state, {}, scatterOne);
}

/// Takes all terms at once. The tile is as kAtomicMark describes.
static void emitAtomically(Tiles &tiles, const TileOperation &op,
                           ArrayRef<int> axes) {
  const Buffer &state = *op.writes.front();
  const Node &node = *state.node;
  ArrayRef<const Node *> inputs = node.inputs;
  Fixed origin;
  for (int axis : AxisSet::of(axes).list())
    origin = origin.with(axis, tiles.builder.getIndexAttr(0));
  Generic generic(tiles, op.domain, {}, op.lanes, op.reads, origin);
  ImplicitLocOpBuilder &body = generic.body;
  Value term =
      createProduct(body, generic.evaluate(inputs.drop_back(axes.size())));
  SmallVector<Value> positions =
      generic.evaluate(inputs.take_back(axes.size()));

  OpFoldResult distance = body.getIndexAttr(0);
  for (unsigned axis : state.output->map.flatten()) {
    distance = compute<arith::MulIOp>(body, distance,
                                      tiles.nest.group.axes[axis].extent);
    const int *own = llvm::find(axes, static_cast<int>(axis));
    if (own != axes.end())
      distance = compute<arith::AddIOp>(
          body, distance,
          body.createOrFold<arith::IndexCastOp>(body.getIndexType(),
                                                positions[own - axes.begin()]));
  }
  generic.update(state);
  generic.update(tiles.createScratch({}, body.getI64Type()));
  generic.marks.set(kAtomicMark, arith::AtomicRMWKindAttr::get(
                                     body.getContext(), getMergeKind(node)));
  generic.finish({term, body.createOrFold<arith::IndexCastOp>(
                            body.getI64Type(), materialize(body, distance))});
}

void unmat::emitScatter(Tiles &tiles, const TileOperation &op) {
  const Node &node = *op.writes.front()->node;
  auto contract = cast<ContractOp>(&*node.op);
  SmallVector<int> axes;
  for (unsigned index : contract.getReduction().scatter) {
    // With no destinations there are no terms: their positions would be in
    // error.
    if (contract.getStaticExtents()[index] == 0)
      return;
    axes.push_back(node.axes[index]);
  }
  if (tiles.nest.isAtomic())
    return emitAtomically(tiles, op, axes);
  emitInOrder(tiles, op, axes);
}
