//===- Workspace.cpp - Places buffers in the workspace --------------------===//

#include "Workspace.h"

#include "View.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "unmat/Runtime/Abi.h"

#include <array>

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

static SmallVector<Operation *> getCasts(Value buffer) {
  return llvm::filter_to_vector(buffer.getUsers(),
                                llvm::IsaPred<UnrealizedConversionCastOp>);
}

static void replaceCast(Operation *cast, Value pointer) {
  cast->getResult(0).replaceAllUsesWith(pointer);
  cast->erase();
}

void codegen::setAddress(Value buffer, Value pointer) {
  for (Operation *cast : getCasts(buffer))
    replaceCast(cast, pointer);
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

static void require(Emitter &b, arith::CmpIPredicate predicate, Value lhs,
                    Value rhs) {
  Value holds = b.createOrFold<arith::CmpIOp>(predicate, lhs, rhs);
  if (!matchPattern(holds, m_One()))
    cf::AssertOp::create(b, holds, "the size of this value overflows");
}

static Value requireNatural(Emitter &b, Value value) {
  require(b, arith::CmpIPredicate::sge, value, makeI64(b, 0));
  return value;
}

static Value multiplyChecked(Emitter &b, Value lhs, Value rhs) {
  SmallVector<Value> halves;
  b.createOrFold<arith::MulSIExtendedOp>(halves, lhs, rhs);
  require(b, arith::CmpIPredicate::eq, halves[1],
          b.createOrFold<arith::ShRSIOp>(halves[0], makeI64(b, 63)));
  return halves[0];
}

static Value addChecked(Emitter &b, Value lhs, Value rhs) {
  // Without overflow, a sum is less than one of its terms exactly when the
  // other term is negative.
  Value sum = add(b, lhs, rhs);
  auto isLess = [&](Value first, Value second) {
    return b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, first,
                                         second);
  };
  Value shrank = isLess(sum, lhs);
  require(b, arith::CmpIPredicate::eq, shrank, isLess(rhs, makeI64(b, 0)));
  return sum;
}

/// Checks each sum and product that `sizes` were computed by.
static void checkArithmetic(Emitter &b, ValueRange sizes) {
  llvm::SetVector<Value> values(sizes.begin(), sizes.end());
  for (size_t index = 0; index < values.size(); ++index) {
    Operation *op = values[index].getDefiningOp();
    if (!op || !values[index].getType().isIndex())
      continue;
    values.insert_range(op->getOperands());
    if (!isa<arith::AddIOp, arith::MulIOp>(op))
      continue;
    Value lhs = toI64(b, op->getOperand(0));
    Value rhs = toI64(b, op->getOperand(1));
    if (isa<arith::AddIOp>(op))
      addChecked(b, lhs, rhs);
    else
      multiplyChecked(b, lhs, rhs);
  }
}

Value codegen::emitByteCount(Emitter &b, memref::AllocOp alloc) {
  b.setLoc(alloc.getLoc());
  checkArithmetic(b, alloc.getDynamicSizes());
  Value bytes = makeI64(b, getStorageBytes(alloc.getType().getElementType()));
  for (OpFoldResult size : alloc.getMixedSizes())
    bytes = multiplyChecked(b, requireNatural(b, toI64(b, size)), bytes);
  bytes = addChecked(b, bytes, makeI64(b, abi::kWorkspaceAlignment - 1));
  return b.createOrFold<arith::AndIOp>(bytes,
                                       makeI64(b, -abi::kWorkspaceAlignment));
}

FailureOr<int64_t> codegen::placeScratch(scf::ForallOp kernel, Value scratch) {
  constexpr int64_t kMaxBytes = int64_t{1} << 46;
  int64_t total = 0;
  // Placing a buffer erases the ops after it, which a walk cannot survive.
  SmallVector<memref::AllocOp> allocs;
  kernel.walk([&](memref::AllocOp alloc) { allocs.push_back(alloc); });
  for (memref::AllocOp alloc : allocs) {
    if (getCasts(alloc).empty())
      continue;
    Emitter b(alloc.getLoc(), alloc);
    int64_t bytes = getStorageBytes(alloc.getType().getElementType());
    for (OpFoldResult size : alloc.getMixedSizes())
      if (llvm::MulOverflow(bytes, getUpperBound(toI64(b, size)), bytes) ||
          bytes > kMaxBytes - total)
        return emitError(alloc.getLoc(),
                         "a buffer inside a kernel has no bound on its size");
    setAddress(alloc, advance(b, scratch, b.getI8Type(), makeI64(b, total)));
    total +=
        static_cast<int64_t>(llvm::alignTo(bytes, abi::kWorkspaceAlignment));
  }
  return total;
}

//===----------------------------------------------------------------------===//
// The shared workspace
//===----------------------------------------------------------------------===//

namespace {

struct Buffer {
  Value bytes;
  /// The first and last step that use it.
  size_t birth, death;
  /// From its stack's end of the workspace, at the current step.
  Value offset = nullptr;
  bool isHigh = false;
};

/// An op of the function's body that uses buffers.
struct WorkspaceStep {
  Operation *op;
  SmallVector<std::pair<Operation *, Buffer *>> casts;
  SmallVector<Buffer *> born, dying;
};

/// Sizes are known only at run time, so buffers go on two stacks, one from each
/// end of the workspace. That leaves no gaps for chains or nested lifetimes. If
/// gaps do keep a buffer from fitting, the live buffers are moved together.
class TwoStacks {
public:
  TwoStacks(Emitter &b, Value workspace, Value capacity)
      : b(b), workspace(workspace), capacity(capacity) {}

  void push(Buffer &buffer);
  void remove(Buffer &buffer);
  Value getPointer(const Buffer &buffer, Value offset);

private:
  struct Stack {
    SmallVector<Buffer *> buffers;
    /// How many buffers, from the bottom, surely have no gap below them.
    size_t packed = 0;
  };

  Value getTop(ArrayRef<Buffer *> buffers);
  void makeRoom(Value bytes);

  Emitter &b;
  Value workspace, capacity;
  std::array<Stack, 2> stacks;
};

} // namespace

Value TwoStacks::getPointer(const Buffer &buffer, Value offset) {
  if (buffer.isHigh)
    offset = subtract(b, capacity, add(b, offset, buffer.bytes));
  return advance(b, workspace, b.getI8Type(), offset);
}

Value TwoStacks::getTop(ArrayRef<Buffer *> buffers) {
  if (buffers.empty())
    return makeI64(b, 0);
  return add(b, buffers.back()->offset, buffers.back()->bytes);
}

void TwoStacks::makeRoom(Value bytes) {
  if (llvm::all_of(stacks, [](const Stack &stack) {
        return stack.packed == stack.buffers.size();
      }))
    return;
  Value spare = capacity;
  for (const Stack &stack : stacks)
    spare = subtract(b, spare, getTop(stack.buffers));
  Value fits =
      b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sle, bytes, spare);
  if (matchPattern(fits, m_One()))
    return;
  for (Stack &stack : stacks) {
    for (size_t index : llvm::seq(stack.packed, stack.buffers.size())) {
      Buffer &buffer = *stack.buffers[index];
      Value lowest = getTop(ArrayRef(stack.buffers).take_front(index));
      Value moved =
          b.createOrFold<arith::SelectOp>(fits, makeI64(b, 0), buffer.bytes);
      Value source = getPointer(buffer, buffer.offset);
      buffer.offset =
          b.createOrFold<arith::SelectOp>(fits, buffer.offset, lowest);
      LLVM::MemmoveOp::create(b, getPointer(buffer, buffer.offset), source,
                              moved, /*isVolatile=*/false);
    }
    if (matchPattern(fits, m_Zero()))
      stack.packed = stack.buffers.size();
  }
}

void TwoStacks::push(Buffer &buffer) {
  // The best stack is one whose top buffer dies with `buffer` or just after it.
  // Failing that, it is the one whose top leaves a gap for the shortest time.
  auto rank = [&](const Stack &stack) {
    if (stack.buffers.empty())
      return std::pair(false, std::numeric_limits<size_t>::max());
    size_t below = stack.buffers.back()->death;
    return std::pair(below < buffer.death,
                     llvm::AbsoluteDifference(below, buffer.death));
  };
  makeRoom(buffer.bytes);
  buffer.isHigh = rank(stacks[1]) < rank(stacks[0]);
  Stack &stack = stacks[buffer.isHigh ? 1 : 0];
  buffer.offset = getTop(stack.buffers);
  if (stack.packed == stack.buffers.size())
    ++stack.packed;
  stack.buffers.push_back(&buffer);
}

void TwoStacks::remove(Buffer &buffer) {
  Stack &stack = stacks[buffer.isHigh ? 1 : 0];
  auto *position = llvm::find(stack.buffers, &buffer);
  stack.packed =
      std::min<size_t>(stack.packed, position - stack.buffers.begin());
  stack.buffers.erase(position);
}

/// Buffers may move between steps, so no address may outlive the op that holds
/// its cast.
static SmallVector<WorkspaceStep, 0>
findSteps(Block &body, ArrayRef<memref::AllocOp> allocs,
          MutableArrayRef<Buffer> buffers) {
  SmallVector<WorkspaceStep, 0> steps;
  DenseMap<Operation *, size_t> positions;
  for (Operation &op : body) {
    positions[&op] = steps.size();
    steps.push_back({&op, {}, {}, {}});
  }
  for (auto [alloc, buffer] : llvm::zip(allocs, buffers)) {
    buffer.birth = steps.size();
    for (Operation *cast : getCasts(alloc->getResult(0))) {
      size_t step = positions.at(body.findAncestorOpInBlock(*cast));
      steps[step].casts.emplace_back(cast, &buffer);
      buffer.birth = std::min(buffer.birth, step);
      buffer.death = std::max(buffer.death, step);
    }
    steps[buffer.birth].born.push_back(&buffer);
    steps[buffer.death].dying.push_back(&buffer);
  }
  return steps;
}

Value codegen::placeShared(Emitter &b, ArrayRef<memref::AllocOp> allocs,
                           Value workspace) {
  SmallVector<Buffer, 0> buffers;
  for (memref::AllocOp alloc : allocs)
    buffers.push_back({emitByteCount(b, alloc), 0, 0});
  SmallVector<WorkspaceStep, 0> steps =
      findSteps(*b.getInsertionBlock(), allocs, buffers);

  Value live = makeI64(b, 0), peak = live;
  for (const WorkspaceStep &step : steps) {
    for (Buffer *buffer : step.born)
      live = addChecked(b, live, buffer->bytes);
    if (!step.born.empty())
      peak = b.createOrFold<arith::MaxSIOp>(peak, live);
    for (Buffer *buffer : step.dying)
      live = subtract(b, live, buffer->bytes);
  }

  OpBuilder::InsertionGuard guard(b);
  TwoStacks stacks(b, workspace, peak);
  for (WorkspaceStep &step : steps) {
    b.setInsertionPoint(step.op);
    // All are in one array, so their addresses break ties in a fixed way.
    llvm::sort(step.born, [](Buffer *lhs, Buffer *rhs) {
      return std::pair(rhs->death, lhs) < std::pair(lhs->death, rhs);
    });
    for (Buffer *buffer : step.born)
      stacks.push(*buffer);
    for (auto [cast, buffer] : step.casts)
      replaceCast(cast, stacks.getPointer(*buffer, buffer->offset));
    for (Buffer *buffer : step.dying)
      stacks.remove(*buffer);
  }
  return peak;
}
