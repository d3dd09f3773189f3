//===- DistributeTiles.cpp - Kernels become launches of blocks ------------===//

#include "../../Common/Stage.h"
#include "Kernel.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "unmat/Codegen/GPU/Tiles/Passes.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_UNMATDISTRIBUTETILES
#include "unmat/Codegen/GPU/Tiles/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::simt;

/// Makes a tile outside any kernel a kernel of one task.
static void enclose(linalg::LinalgOp op) {
  if (op->getParentOfType<scf::ForallOp>() || !op.hasPureBufferSemantics())
    return;
  Emitter b(op.getLoc(), op);
  auto tasks = scf::ForallOp::create(
      b, ArrayRef<OpFoldResult>{b.getIndexAttr(1)}, ValueRange(), std::nullopt);
  op->moveBefore(tasks.getTerminator());
}

static void describe(const Kernel &kernel) {
  size_t inRegisters = 0, fetched = 0;
  for (const Scratch &scratch : kernel.scratch) {
    inRegisters += scratch.home == Scratch::Home::Registers;
    fetched += scratch.isFetchedAhead;
  }
  emitRemark(kernel.tasks->getLoc())
      << (1 << kernel.threadBits) << " threads, " << kernel.sharedBytes
      << " bytes of shared memory; of " << kernel.scratch.size() << " buffers, "
      << inRegisters << " in registers and " << fetched << " fetched ahead";
  for (const Tile &tile : kernel.tiles) {
    SmallVector<int64_t> lengths, threads, unrolled;
    for (auto [loop, layout] : llvm::enumerate(tile.layouts)) {
      lengths.push_back(tile.getLength(loop));
      threads.push_back(1 << llvm::popcount(layout.getThreadMask()));
      unrolled.push_back(layout.countOwn(
          tile.isWhole(loop) ? lengths.back() : tile.spans[loop]));
    }
    emitRemark(tile.op->getLoc())
        << (tile.product ? "tensor cores" : (tile.isCopy ? "copy" : "tile"))
        << " [" << lengths << "], threads [" << threads << "], unrolled ["
        << unrolled << "]";
  }
}

static LogicalResult distribute(scf::ForallOp tasks, const Target &target,
                                bool remarks) {
  if (!tasks.isNormalized() || tasks.getNumResults() != 0 ||
      tasks.getRank() == 0)
    return tasks.emitOpError("is not a normalised loop on memrefs; expected "
                             "the output of --unmat-bufferize");
  tasks.walk(replaceCopy);
  Kernel kernel;
  if (failed(kernel.analyze(tasks)))
    return failure();
  chooseThreadLayouts(kernel, target);
  if (failed(placeInSharedMemory(kernel, target)))
    return failure();
  llvm::for_each(kernel.tiles, chooseUnrolling);
  if (remarks)
    describe(kernel);
  if (failed(emitLaunch(kernel)))
    return failure();
  tasks.erase();
  return success();
}

namespace {

struct DistributeTilesPass
    : unmat::impl::UnmatDistributeTilesBase<DistributeTilesPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(run()))
      signalPassFailure();
  }

  LogicalResult run() {
    ModuleOp module = getOperation();
    std::optional<Target> target = Target::lookUp(arch);
    if (!target || !target->isGpu())
      return emitError(module.getLoc()) << "unknown architecture '" << arch
                                        << "'; expected sm_80 or a later one";
    if (failed(codegen::checkOnlyUpstreamOps(module)))
      return failure();
    module.walk(resolveDim);
    module.walk(enclose);
    WalkResult walk = module.walk([](scf::ForallOp tasks) -> WalkResult {
      if (tasks->getParentOfType<scf::ForallOp>())
        return tasks.emitOpError("is inside another kernel");
      return success();
    });
    if (walk.wasInterrupted())
      return failure();
    walk = module.walk([&](scf::ForallOp tasks) {
      return WalkResult(distribute(tasks, *target, remarks));
    });
    return failure(walk.wasInterrupted());
  }
};

} // namespace
