//===- Launch.cpp - A kernel's tasks as the blocks of a launch ------------===//

#include "Intrinsics.h"
#include "TileLoops.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::simt;

namespace {

/// Copies the tasks' scalars and control flow, which all threads share, and
/// puts each thread's part of a tile in place of the tile.
class BodyEmitter {
public:
  explicit BodyEmitter(Thread &thread)
      : thread(thread), b(thread.b), kernel(thread.kernel),
        barriers(placeBarriers(kernel)) {}

  void emitBlock(Block &block) {
    for (Operation &op : block) {
      b.setLoc(op.getLoc());
      if (auto found = barriers.find(&op); found != barriers.end()) {
        if (found->second)
          createWaitForCopies(b);
        createBarrier(b);
      }
      if (!op.hasTrait<OpTrait::IsTerminator>() && !hasFailed)
        emitOp(&op);
    }
  }

  bool hasFailed = false;

private:
  void emitOp(Operation *op) {
    if (const Tile *tile = kernel.tileOfOp.lookup(op)) {
      const Scratch *scratch = tile->writes[0].scratch;
      if (!scratch || !scratch->isFetchedAhead)
        emitTile(thread, *tile);
    } else if (auto alloc = dyn_cast<memref::AllocOp>(op)) {
      const Scratch &scratch = *kernel.scratchOfBuffer.at(alloc);
      if (scratch.home == Scratch::Home::Registers)
        thread.allocate(scratch);
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      emitLoop(loop);
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      emitBranch(branch);
    } else if (auto load = dyn_cast<memref::LoadOp>(op)) {
      emitLoad(load);
    } else if (isa<cf::AssertOp>(op)) {
      b.clone(*op, thread.values);
    } else if (failed(copyScalar(op))) {
      refuse(op);
    }
  }

  void refuse(Operation *op) {
    op->emitOpError("cannot run inside a GPU kernel; expected the output of "
                    "--unmat-bufferize");
    hasFailed = true;
  }

  bool isScratch(Value value) const {
    return isa<MemRefType>(value.getType()) &&
           kernel.scratchOfBuffer.contains(getBuffer(value));
  }

  /// Tiles have their own addresses, so views of scratch are left out.
  LogicalResult copyScalar(Operation *op) {
    if (op->getNumRegions() != 0 || !isMemoryEffectFree(op))
      return failure();
    if (llvm::none_of(op->getOperands(),
                      [&](Value operand) { return isScratch(operand); }))
      b.clone(*op, thread.values);
    return success();
  }

  void emitLoad(memref::LoadOp load) {
    if (!isScratch(load.getMemref())) {
      b.clone(*load, thread.values);
      return;
    }
    Type element = load.getType();
    if (isa<ComplexType>(element))
      return refuse(load);
    const Scratch &scratch =
        *kernel.scratchOfBuffer.at(getBuffer(load.getMemref()));
    Value value;
    if (scratch.home == Scratch::Home::Registers) {
      value = *thread.findRegister(*scratch.uses.front().second, {});
    } else {
      Value offset = thread.get(kernel.offsetOfLoad.at(load));
      value = thread.load(
          advance(b, thread.getAddress(scratch), element, offset), element)[0];
    }
    thread.values.map(load.getResult(), fromRegister(b, value, element));
  }

  /// What a region op carries: `own`, and then the registers that it writes.
  SmallVector<Value *> getCarried(Operation *op, MutableArrayRef<Value> own) {
    if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<MemRefType>))
      refuse(op);
    SmallVector<Value *> carried(llvm::make_pointer_range(own));
    llvm::append_range(carried, thread.getWrittenRegisters(op));
    return carried;
  }

  void emitYielding(Block &block, MutableArrayRef<Value> results) {
    emitBlock(block);
    for (auto [result, yielded] :
         llvm::zip(results, block.getTerminator()->getOperands()))
      result = thread.get(yielded);
  }

  void emitBranch(scf::IfOp branch) {
    SmallVector<Value> results;
    for (Type type : branch.getResultTypes()) {
      if (!type.isIntOrIndexOrFloat())
        return refuse(branch);
      results.push_back(makeZero(b, type));
    }
    auto onTrue = [&] { emitYielding(*branch.thenBlock(), results); };
    auto onFalse = [&] { emitYielding(*branch.elseBlock(), results); };
    emitIf(b, thread.get(branch.getCondition()), getCarried(branch, results),
           onTrue,
           branch.elseBlock() ? function_ref<void()>(onFalse) : nullptr);
    thread.values.map(branch.getResults(), results);
  }

  void emitLoop(scf::ForOp loop) {
    Value begin = thread.get(loop.getLowerBound());
    Value step = thread.get(loop.getStep());
    auto own = llvm::map_to_vector(
        loop.getInitArgs(), [&](Value value) { return thread.get(value); });
    auto found = kernel.pipelines.find(loop);
    const Pipeline *pipeline =
        found == kernel.pipelines.end() ? nullptr : &found->second;
    // A pipeline carries the half of its buffers that the step reads.
    if (pipeline) {
      own.push_back(thread.makeI32(0));
      emitCopies(loop, *pipeline, begin, own.back());
    }
    emitFor(b, begin, thread.get(loop.getUpperBound()), step,
            getCarried(loop, own), [&](Value position) {
              if (pipeline) {
                Value half = own.back();
                own.back() = arith::XOrIOp::create(b, half, thread.makeI32(1));
                createWaitForCopies(b);
                createBarrier(b);
                emitCopies(loop, *pipeline, add(b, position, step), own.back());
                setHalf(*pipeline, half);
              }
              thread.values.map(loop.getInductionVar(), position);
              thread.values.map(loop.getRegionIterArgs(), own);
              emitYielding(*loop.getBody(), own);
            });
    thread.values.map(loop.getResults(), own);
  }

  void setHalf(const Pipeline &pipeline, Value half) {
    for (const Tile *copy : pipeline.copies)
      thread.halves[copy->writes[0].scratch] = half;
  }

  /// Starts the copies of the step at `position`, if there is such a step.
  void emitCopies(scf::ForOp loop, const Pipeline &pipeline, Value position,
                  Value half) {
    auto copyScalars = [&](Operation *from, Operation *to) {
      for (; from != to; from = from->getNextNode())
        if (from->getNumResults() != 0)
          (void)copyScalar(from);
    };
    auto emitAll = [&] {
      Operation *from = &pipeline.copies.front()->op->getBlock()->front();
      for (const Tile *copy : pipeline.copies) {
        copyScalars(from, copy->op);
        emitTile(thread, *copy);
        from = copy->op;
      }
    };
    setHalf(pipeline, half);
    thread.values.map(loop.getInductionVar(), position);
    Value exists = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, position,
                                         thread.get(loop.getUpperBound()));
    emitIf(b, exists, {}, [&] {
      scf::IfOp branch = pipeline.branch;
      if (branch)
        copyScalars(&loop.getBody()->front(), branch);
      emitIf(b, branch ? thread.get(branch.getCondition()) : nullptr, {},
             emitAll);
    });
  }

  Thread &thread;
  Emitter &b;
  const Kernel &kernel;
  Barriers barriers;
};

} // namespace

LogicalResult simt::emitLaunch(const Kernel &kernel) {
  scf::ForallOp tasks = kernel.tasks;
  Emitter b(tasks.getLoc(), tasks);
  SmallVector<Value> counts = tasks.getUpperBound(b);
  Value blocks = arith::ConstantIndexOp::create(b, 1);
  for (Value count : counts)
    blocks = multiply(b, blocks, count);
  LaunchValues launch = createLaunch(b, blocks, int64_t{1} << kernel.threadBits,
                                     kernel.sharedBytes);

  Thread thread(b, kernel, launch.thread, launch.shared);
  SmallVector<Value> positions = tasks.getInductionVars();
  Value rest = launch.block;
  for (size_t index = positions.size() - 1; index > 0; --index) {
    thread.values.map(positions[index],
                      b.createOrFold<arith::RemUIOp>(rest, counts[index]));
    rest = b.createOrFold<arith::DivUIOp>(rest, counts[index]);
  }
  thread.values.map(positions.front(), rest);

  BodyEmitter emitter(thread);
  emitter.emitBlock(*tasks.getBody());
  launch.op->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumRegions() == 0 && isOpTriviallyDead(op))
      op->erase();
  });
  return failure(emitter.hasFailed);
}
