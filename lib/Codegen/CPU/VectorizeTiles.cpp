//===- VectorizeTiles.cpp - Linalg tiles become vector code ---------------===//

#include "../Common/Stage.h"
#include "KeptScratch.h"
#include "MergeLoops.h"
#include "PairedProducts.h"
#include "RuntimeCalls.h"
#include "Slabs.h"
#include "TileLoops.h"
#include "VectorMemory.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "unmat/Codegen/CPU/Passes.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_UNMATVECTORIZETILES
#include "unmat/Codegen/CPU/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

/// Whether `tile` reads each element of `output` once, and by no other name.
static bool readsOnce(linalg::LinalgOp tile, OpOperand &output) {
  unsigned names = 0;
  tile->walk([&](Operation *op) {
    names += llvm::count_if(op->getOperands(), [&](Value operand) {
      return getBuffer(operand) == getBuffer(output.get());
    });
  });
  AffineMap map = tile.getMatchingIndexingMap(&output);
  if (names != 1 || !map.isProjectedPermutation())
    return false;
  // The loops that it omits must be innermost, or be none.
  return map.getNumResults() == map.getNumDims() ||
         llvm::all_of(tile.getDpsInitsMutable(), [&](OpOperand &other) {
           AffineMap otherMap = tile.getMatchingIndexingMap(&other);
           return llvm::all_of(map.getResults(), [&](AffineExpr loop) {
             return llvm::is_contained(otherMap.getResults(), loop);
           });
         });
}

/// The `linalg.fill` of `output` that precedes `tile`, or null. Its value
/// becomes the starting value of the tile's registers, so that the output is
/// neither filled nor loaded.
static linalg::FillOp findFill(linalg::LinalgOp tile, OpOperand &output) {
  constexpr int kMaxDistance = 64;
  Operation *op = tile->getPrevNode();
  for (int step = 0; op && step < kMaxDistance;
       op = op->getPrevNode(), ++step) {
    auto fill = dyn_cast<linalg::FillOp>(op);
    if (!fill && !isa<memref::AllocOp>(op) && !isMemoryEffectFree(op))
      break;
    if (!fill || getBuffer(fill.output()) != getBuffer(output.get()))
      continue;
    if (fill.output() == output.get() && readsOnce(tile, output) &&
        fill.value().getType() == getElementTypeOrSelf(output.get()))
      return fill;
    break;
  }
  return nullptr;
}

/// Outside kernels, gives the code for `op` a region, and so bounds the time
/// for which its addresses must hold.
static void enclose(Operation *op) {
  if (!isa<FunctionOpInterface>(op->getParentOp()))
    return;
  Emitter b(op->getLoc(), op);
  auto region = scf::ExecuteRegionOp::create(b, op->getResultTypes());
  op->replaceAllUsesWith(region);
  b.createBlock(&region.getRegion());
  op->moveBefore(scf::YieldOp::create(b, op->getResults()));
}

static void describe(const RegisterTile &tile, Location loc) {
  InFlightDiagnostic remark = emitRemark(loc);
  remark << "unrolled [" << tile.unroll << "], lanes " << tile.lanes
         << ", fission parts " << tile.fission.count;
}

/// Replaces `op`. Loads are hoisted, so its code runs only if no loop is empty;
/// a fused fill is still needed if one is, and joins `pending`.
static LogicalResult vectorize(linalg::LinalgOp op, const Target &target,
                               const Slabs &slabs, bool remarks,
                               llvm::SetVector<Operation *> &pending) {
  enclose(op);
  fusePairedProducts(op, target);
  hoistInvariants(op);
  Emitter b(op.getLoc(), op);
  SmallVector<TileGraph::Loop> loops = getTileLoops(b, op);
  if (llvm::any_of(loops, [](auto &loop) { return loop.bound == 0; })) {
    op->erase();
    return success();
  }
  SmallVector<linalg::FillOp> fills;
  SmallVector<Value> initial;
  for (OpOperand &output : op.getDpsInitsMutable()) {
    linalg::FillOp fill = findFill(op, output);
    initial.push_back(fill ? fill.value() : nullptr);
    if (fill)
      fills.push_back(fill);
  }

  Value runs;
  for (const TileGraph::Loop &loop : loops) {
    if (loop.staticSize)
      continue;
    Value hasSteps = arith::CmpIOp::create(b, arith::CmpIPredicate::sgt,
                                           loop.size, makeI64(b, 0));
    runs = runs ? arith::AndIOp::create(b, runs, hasSteps) : hasSteps;
  }
  scf::IfOp branch;
  if (runs) {
    branch = scf::IfOp::create(b, runs, /*withElseRegion=*/!fills.empty());
    b.setInsertionPointToStart(branch.thenBlock());
  }
  for (linalg::FillOp fill : fills) {
    if (branch) {
      fill->moveBefore(branch.elseYield());
    } else {
      pending.remove(fill);
      fill.erase();
    }
  }

  FailureOr<TileGraph> graph = buildTileGraph(b, op, loops, initial);
  if (failed(graph))
    return failure();
  if (llvm::any_of(graph->outputs, [](const Output &output) {
        return output.atomic.has_value();
      }))
    return op->emitOpError(
        "has an atomic update; expected tiles that were planned for a CPU");
  slabs.apply(b, *graph);
  mergeLoops(b, *graph);
  RegisterTile tile = chooseRegisterTile(*graph, target);
  if (remarks)
    describe(tile, op.getLoc());
  emitTileLoops(b, target, *graph, tile);
  op->erase();
  return success();
}

static void lowerScalarLoad(memref::LoadOp load, const Target &target) {
  enclose(load);
  Emitter b(load.getLoc(), load);
  View view = resolveView(b, load.getMemref());
  Value offset = getOffset(b, view, load.getIndices());
  auto read = [&](Type element, Value position) {
    Value pointer = advance(b, getAddress(b, view.buffer), element, position);
    return fromRegister(b, VectorMemory(b, target, element).loadScalar(pointer),
                        element);
  };
  Value value;
  if (auto type = dyn_cast<ComplexType>(load.getType())) {
    offset = add(b, offset, offset);
    Value real = read(type.getElementType(), offset);
    Value imaginary =
        read(type.getElementType(), add(b, offset, makeI64(b, 1)));
    value = complex::CreateOp::create(b, type, real, imaginary);
  } else {
    value = read(load.getType(), offset);
  }
  load.replaceAllUsesWith(value);
  load.erase();
}

static LogicalResult checkStage(Operation *root, const Target &target) {
  if (target.isGpu())
    return emitError(root->getLoc())
           << "--unmat-vectorize-tiles expects a CPU, but '" << target.cpu
           << "' is a GPU; run --unmat-distribute-tiles instead";
  return codegen::checkOnlyUpstreamOps(root);
}

namespace {

struct VectorizeTilesPass
    : unmat::impl::UnmatVectorizeTilesBase<VectorizeTilesPass> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<Target> target = lookUpTarget(cpu, getOperation());
    if (!target || failed(checkStage(getOperation(), *target)) ||
        failed(run(*target)))
      signalPassFailure();
  }

  LogicalResult run(const Target &target) {
    Operation *root = getOperation();
    root->walk(resolveDim);
    root->walk(replaceCopy);
    root->walk(gatherKeptTiles);
    root->walk([&](memref::LoadOp load) {
      if (!load->getParentOfType<linalg::LinalgOp>())
        lowerScalarLoad(load, target);
    });
    llvm::SetVector<Operation *> pending;
    root->walk([&](linalg::LinalgOp op) {
      if (!isRuntimeCall(op))
        pending.insert(op);
    });
    for (Operation *op : pending)
      if (failed(checkTile(cast<linalg::LinalgOp>(op))))
        return failure();
    Slabs slabs(root, target);
    // Ops are vectorised last first, so that the fill before a tile is still a
    // `linalg.fill` when the tile looks for it.
    while (!pending.empty())
      if (failed(vectorize(cast<linalg::LinalgOp>(pending.pop_back_val()),
                           target, slabs, remarks, pending)))
        return failure();
    return success();
  }
};

} // namespace
