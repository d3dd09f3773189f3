//===- Outline.cpp - Kernels become task functions ------------------------===//

#include "Outline.h"

#include "../Common/Status.h"
#include "KeptScratch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Transforms/RegionUtils.h"
#include "unmat/Runtime/Abi.h"

#include <cstddef>

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

/// Holds any scalar, the widest being a complex double.
constexpr int64_t kSlotBytes = 16;

/// How a captured value is held: as itself, or as the struct of a complex.
static Type getSlotType(Type type) {
  auto complex = dyn_cast<ComplexType>(type);
  if (!complex)
    return getRegisterType(type);
  Type part = complex.getElementType();
  return LLVM::LLVMStructType::getLiteral(type.getContext(), {part, part});
}

static Value convert(Emitter &b, Value value, Type type) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

static void storeSlot(Emitter &b, Value closure, size_t slot, Value value) {
  value = convert(b, toRegister(b, value), getSlotType(value.getType()));
  LLVM::StoreOp::create(b, value, getField(b, closure, slot * kSlotBytes));
}

static Value loadSlot(Emitter &b, Value closure, size_t slot, Type type) {
  Value value = LLVM::LoadOp::create(b, getSlotType(type),
                                     getField(b, closure, slot * kSlotBytes));
  return convert(b, fromRegister(b, value, type), type);
}

/// Moves the body of `kernel` to `task`, its last index varying fastest.
static void moveBody(scf::ForallOp kernel, ArrayRef<Value> counts,
                     func::FuncOp task) {
  auto b = Emitter::atBlockEnd(kernel.getLoc(), task.addEntryBlock());
  Value rest = task.getArgument(1);
  for (size_t index : llvm::reverse(llvm::seq(counts.size()))) {
    Value position = rest;
    if (index != 0) {
      position = b.createOrFold<arith::RemUIOp>(rest, counts[index]);
      rest = b.createOrFold<arith::DivUIOp>(rest, counts[index]);
    }
    kernel.getInductionVar(index).replaceAllUsesWith(toIndex(b, position));
  }
  skipKeptTiles(kernel, [&]() -> Value {
    // The previous task of a thread's first is -1. As unsigned, it is in no
    // row.
    auto getRow = [&](Value number) {
      return arith::DivUIOp::create(b, number, counts.back());
    };
    Value own = getRow(task.getArgument(1));
    return arith::CmpIOp::create(b, arith::CmpIPredicate::ne, own,
                                 getRow(task.getArgument(3)));
  });
  kernel.getTerminator().erase();
  task.front().getOperations().splice(task.front().end(),
                                      kernel.getBody()->getOperations());
  func::ReturnOp::create(b);
}

/// Gives `task` its own copy of each value from outside, and returns those that
/// must go in the closure.
static SmallVector<Value> capture(func::FuncOp task, Value scratch) {
  SmallVector<Value> captured;
  isolate(task, [&](Emitter &b, Value value) -> Value {
    if (value == scratch)
      return task.getArgument(2);
    captured.push_back(value);
    return loadSlot(b, task.getArgument(0), captured.size() - 1,
                    value.getType());
  });
  return captured;
}

Value Outliner::getClosure(int64_t slots) {
  if (!closure || slots > closureSlots) {
    auto b = Emitter::atBlockBegin(run.getLoc(), &run.front());
    Operation *larger =
        LLVM::AllocaOp::create(b, getPointerType(b.getContext()), b.getI8Type(),
                               makeI64(b, slots * kSlotBytes), kSlotBytes);
    if (closure) {
      closure->replaceAllUsesWith(larger);
      closure->erase();
    }
    closure = larger;
    closureSlots = slots;
  }
  return closure->getResult(0);
}

void Outliner::outline(scf::ForallOp kernel, Value scratch) {
  Emitter b(kernel.getLoc(), kernel);
  SmallVector<Value> counts;
  Value total = makeI64(b, 1);
  for (OpFoldResult bound : kernel.getMixedUpperBound()) {
    Value count = toI64(b, bound);
    counts.push_back(b.createOrFold<arith::MaxSIOp>(count, makeI64(b, 0)));
    total = multiply(b, total, counts.back());
  }

  Type pointer = getPointerType(b.getContext());
  FunctionType type =
      b.getFunctionType({pointer, b.getI64Type(), pointer, b.getI64Type()}, {});
  Emitter top(kernel.getLoc(), run);
  auto task = func::FuncOp::create(
      top, (run.getName() + ".task" + Twine(tasks.size())).str(), type);
  task.setPrivate();
  task->setAttr("llvm.linkage", LLVM::LinkageAttr::get(
                                    b.getContext(), LLVM::Linkage::Internal));
  moveBody(kernel, counts, task);
  SmallVector<Value> captured = capture(task, scratch);
  task = tasks.insert(task);

  Value slots = getClosure(static_cast<int64_t>(captured.size()));
  for (auto [slot, value] : llvm::enumerate(captured))
    storeSlot(b, slots, slot, value);
  Value function =
      convert(b, func::ConstantOp::create(b, type, task.getName()), pointer);
  Value parallelFor = LLVM::LoadOp::create(
      b, pointer, getField(b, context, offsetof(abi::Context, parallelFor)));
  auto signature =
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b.getContext()),
                                  {pointer, pointer, pointer, b.getI64Type()});
  LLVM::CallOp::create(
      b, signature, ValueRange{parallelFor, context, function, slots, total});
  kernel.erase();
}
