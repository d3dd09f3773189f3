//===- ScatterTiles.cpp - The terms of a tile go to their destinations ----===//

#include "ScatterTiles.h"

#include "Generic.h"
#include "Kernel.h"
#include "Scalars.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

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

Value unmat::createAtomicRoot(ImplicitLocOpBuilder &builder, const Nest &nest) {
  constexpr int64_t kFilledByTask = 4096;
  const Node &store = *nest.stores.front();
  SmallVector<OpFoldResult> sizes =
      getFactoredSizes(builder, nest.group, store, /*isLocal=*/false);
  Value root = memref::AllocOp::create(builder, sizes, store.type);
  // Upstream cannot flatten a static 0 with a dynamic extent.
  if (llvm::any_of(sizes, isZeroInteger))
    return root;
  Value flat = root;
  if (sizes.size() > 1)
    flat = memref::CollapseShapeOp::create(
        builder, root,
        llvm::to_vector<2>(llvm::seq(static_cast<int64_t>(sizes.size()))));
  OpFoldResult one = builder.getIndexAttr(1), count = one;
  for (OpFoldResult size : sizes)
    count = compute<arith::MulIOp>(builder, count, size);

  OpFoldResult each = builder.getIndexAttr(kFilledByTask);
  auto tasks = scf::ForallOp::create(builder, divideUp(builder, count, each),
                                     ValueRange(), std::nullopt);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(tasks.getBody());
  OpFoldResult start =
      compute<arith::MulIOp>(builder, tasks.getInductionVar(0), each);
  OpFoldResult length = compute<arith::MinSIOp>(
      builder, compute<arith::SubIOp>(builder, count, start), each);
  Value part = memref::SubViewOp::create(builder, flat, start, length, one);
  Value identity =
      arith::ConstantOp::create(builder, getIdentity(*store.inputs.front()));
  linalg::FillOp::create(builder, identity, part);
  return root;
}

/// Takes all terms at once. The tile has no outputs.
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

  SmallVector<Value> indices;
  for (int axis : getFactoredLayout(state.output->map)) {
    const int *own = llvm::find(axes, axis);
    indices.push_back(
        axis == kNoAxis || own == axes.end()
            ? generic.getIndex(axis)
            : body.createOrFold<arith::IndexCastOp>(
                  body.getIndexType(), positions[own - axes.begin()]));
  }
  memref::AtomicRMWOp::create(body, getMergeKind(node), term,
                              tiles.tensors.at(&state), indices);
  generic.finish({});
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
