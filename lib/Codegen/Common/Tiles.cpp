//===- Tiles.cpp - Steps that every lowering of tiles takes ---------------===//

#include "TileGraph.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

LogicalResult codegen::checkTile(linalg::LinalgOp op) {
  if (!op.hasPureBufferSemantics())
    return op->emitOpError("works on tensors; expected the output of "
                           "--unmat-bufferize");
  if (op.getNumLoops() > kMaxLoops)
    return op->emitOpError("has more than ") << kMaxLoops << " loops";
  for (AffineMap map : op.getIndexingMapsArray())
    if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
      return op->emitOpError("has the indexing map ")
             << AffineMapAttr::get(map) << "; expected a projected permutation";
  return success();
}

/// Compiled arithmetic never traps, so even an op inside a branch may be
/// hoisted.
void codegen::hoistInvariants(linalg::LinalgOp tile) {
  auto isOutside = [&](Value value) {
    return !tile->isAncestor(value.getParentBlock()->getParentOp());
  };
  tile.getBlock()->walk([&](Operation *op) {
    if (op->getNumRegions() == 0 && op->getNumResults() != 0 &&
        !isa<linalg::IndexOp>(op) && isMemoryEffectFree(op) &&
        llvm::all_of(op->getOperands(), isOutside))
      op->moveBefore(tile);
  });
}

void codegen::replaceCopy(memref::CopyOp copy) {
  Emitter b(copy.getLoc(), copy);
  linalg::CopyOp::create(b, copy.getSource(), copy.getTarget());
  copy.erase();
}

bool codegen::isFloatSum(Operation *step) {
  return isa<arith::AddFOp, math::FmaOp>(step);
}

Value codegen::emitArithmetic(Emitter &b, const TileGraph &graph,
                              const Node &node, ArrayRef<Value> operands) {
  Value first = operands.front();
  Type type = withElement(first.getType(), node.type);
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(node.op)) {
    if (!node.type.isInteger(64))
      return arith::TruncIOp::create(b, type, first);
    if (isa<arith::IndexCastOp>(node.op))
      return arith::ExtSIOp::create(b, type, first);
    return arith::ExtUIOp::create(b, type, first);
  }
  SmallVector<Value> typed;
  for (auto [id, operand] : llvm::zip(node.operands, operands))
    typed.push_back(fromRegister(b, operand, graph.nodes[id].type));
  Operation *copy = b.clone(*node.op);
  copy->setOperands(typed);
  copy->getResult(0).setType(type);
  return toRegister(b, copy->getResult(0));
}

Value codegen::getOffset(Emitter &b, const View &view, ValueRange indices) {
  Value offset = view.offset;
  for (auto [index, dimension] : llvm::zip(indices, view.dimensions))
    offset = add(b, offset, multiply(b, toI64(b, index), dimension.stride));
  return offset;
}
