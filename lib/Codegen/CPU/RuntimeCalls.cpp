//===- RuntimeCalls.cpp - The ops that the runtime carries out ------------===//

#include "RuntimeCalls.h"

#include "../Common/Status.h"
#include "../Common/View.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "unmat/Analysis/TileMarks.h"
#include "unmat/Runtime/Abi.h"

#include <cstddef>

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

bool codegen::isRuntimeCall(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic || !generic.hasPureBufferSemantics())
    return false;
  std::optional<StringRef> name = generic.getLibraryCall();
  return (name == kOrderCall && op->getNumOperands() == 5) ||
         (name == kTallyCall && op->getNumOperands() == 3);
}

static void callOrder(Emitter &b, linalg::GenericOp op, Value context) {
  Type pointer = context.getType();
  Value ordering;
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(&op->getParentOfType<func::FuncOp>().front());
    ordering = LLVM::AllocaOp::create(b, pointer, b.getI8Type(),
                                      makeI64(b, sizeof(abi::Ordering)),
                                      alignof(abi::Ordering));
  }
  auto set = [&](size_t field, Value value) {
    LLVM::StoreOp::create(b, value, getField(b, ordering, field));
  };
  auto pass = [&](size_t field, Value memref) {
    View view = resolveView(b, memref);
    set(field, advance(b, getAddress(b, view.buffer),
                       getElementTypeOrSelf(memref), view.offset));
    return view.dimensions;
  };
  auto keys = pass(offsetof(abi::Ordering, keys), op.getInputs()[0]);
  auto order = pass(offsetof(abi::Ordering, order), op.getOutputs()[0]);
  pass(offsetof(abi::Ordering, ranks), op.getOutputs()[1]);
  pass(offsetof(abi::Ordering, spare), op.getOutputs()[2]);
  set(offsetof(abi::Ordering, sets), keys[0].size);
  set(offsetof(abi::Ordering, points), keys[1].size);
  set(offsetof(abi::Ordering, coordinates), keys[2].size);
  set(offsetof(abi::Ordering, places), order[1].size);
  set(offsetof(abi::Ordering, newUnits), op.getInputs()[1]);
  Value function = LLVM::LoadOp::create(
      b, pointer, getField(b, context, offsetof(abi::Context, order)));
  LLVM::CallOp::create(
      b,
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b.getContext()),
                                  {pointer, pointer}),
      ValueRange{function, context, ordering});
}

static void addToCounts(Emitter &b, linalg::GenericOp op, Value context) {
  constexpr std::array kFields = {offsetof(abi::Context, allTerms),
                                  offsetof(abi::Context, skippedTerms)};
  for (auto [field, count] : llvm::zip_equal(kFields, op.getInputs()))
    LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::add,
                              getField(b, context, field), count,
                              LLVM::AtomicOrdering::monotonic);
}

SmallVector<Value> codegen::lowerRuntimeCalls(func::FuncOp function) {
  SmallVector<Value> contexts;
  function.walk([&](linalg::GenericOp op) {
    if (!isRuntimeCall(op))
      return;
    // The buffers keep their addresses for as long as one op runs.
    Emitter b(op.getLoc(), op);
    b.createBlock(&scf::ExecuteRegionOp::create(b, TypeRange()).getRegion());
    Value context = contexts.emplace_back(
        UnrealizedConversionCastOp::create(b, getPointerType(b.getContext()),
                                           ValueRange())
            .getResult(0));
    if (op.getLibraryCall() == kOrderCall)
      callOrder(b, op, context);
    else
      addToCounts(b, op, context);
    scf::YieldOp::create(b);
    op.erase();
  });
  return contexts;
}
