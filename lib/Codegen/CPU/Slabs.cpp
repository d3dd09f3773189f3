//===- Slabs.cpp - Scratch that is laid out for products ------------------===//

#include "Slabs.h"

#include "VectorMemory.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

/// Whether the columns of `slice` are the first ones of its source.
static bool keepsColumns(memref::SubViewOp slice) {
  return isZeroInteger(slice.getMixedOffsets().back()) &&
         isOneInteger(slice.getMixedStrides().back()) &&
         slice.getStaticSizes().back() != 1;
}

/// Finds the tiles that access `memref`. Fails unless the lanes of each run
/// along its columns from the first, so that no vector spans two slabs.
static LogicalResult collectTiles(Value memref,
                                  SmallVectorImpl<OpOperand *> &operands) {
  for (OpOperand &use : memref.getUses()) {
    if (auto slice = dyn_cast<memref::SubViewOp>(use.getOwner())) {
      if (!keepsColumns(slice) || failed(collectTiles(slice, operands)))
        return failure();
      continue;
    }
    auto tile = dyn_cast<linalg::LinalgOp>(use.getOwner());
    if (!tile)
      return failure();
    AffineMap map = tile.getMatchingIndexingMap(&use);
    auto loop = dyn_cast<AffineDimExpr>(map.getResults().back());
    if (!loop || loop.getPosition() + 1 != map.getNumDims())
      return failure();
    operands.push_back(&use);
  }
  return success();
}

static bool reducesRows(OpOperand *operand) {
  auto tile = cast<linalg::LinalgOp>(operand->getOwner());
  AffineMap map = tile.getMatchingIndexingMap(operand);
  SmallVector<unsigned> reduced;
  tile.getReductionDims(reduced);
  return !reduced.empty() && reduced.back() + 1 != map.getNumDims() &&
         map.isFunctionOfDim(reduced.back());
}

Slabs::Slabs(Operation *root, const Target &target) {
  root->walk([&](memref::AllocOp alloc) {
    MemRefType type = alloc.getType();
    if (!isScratch(alloc) || !type.hasStaticShape() || type.getRank() < 2 ||
        !type.getElementType().isIntOrFloat())
      return;
    int64_t bytes = getStorageBytes(type.getElementType());
    int64_t width =
        std::max(Target::kCacheLineBytes / bytes, target.getLanes(4));
    int64_t columns = type.getShape().back();
    bool isNear = type.getNumElements() < target.l1Bytes / 2 / bytes;
    SmallVector<OpOperand *> operands;
    if (!isNear && columns > width && columns % width == 0 &&
        succeeded(collectTiles(alloc, operands)) &&
        llvm::any_of(operands, reducesRows))
      widths[alloc] = width;
  });
}

void Slabs::apply(Emitter &b, Access &access) const {
  int64_t width = widths.lookup(access.buffer);
  if (width == 0)
    return;
  auto type = cast<MemRefType>(access.buffer.getType());
  int64_t slabs = type.getShape().back() / width;
  // The offset and the other strides count whole rows.
  auto shorten = [&](Value &distance) {
    distance = b.createOrFold<arith::DivSIOp>(distance, makeI64(b, slabs));
  };
  shorten(access.position.offset);
  llvm::for_each(MutableArrayRef(access.position.strides).drop_back(), shorten);
  access.slab = {width, type.getNumElements() / slabs};
}

void Slabs::apply(Emitter &b, TileGraph &graph) const {
  for (Access &access : graph.reads)
    apply(b, access);
  for (Output &output : graph.outputs)
    apply(b, output.access);
}
