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
         (name == kSeriesCall && op->getNumOperands() == 12) ||
         (name == kTallyCall && op->getNumOperands() == 3);
}

namespace {

/// A struct of the ABI on the stack, which a function of the context takes.
class Request {
public:
  Request(Emitter &b, Operation *op, int64_t bytes) : b(b) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(&op->getParentOfType<func::FuncOp>().front());
    address =
        LLVM::AllocaOp::create(b, getPointerType(b.getContext()), b.getI8Type(),
                               makeI64(b, bytes), alignof(int64_t));
  }

  void set(size_t field, Value value) {
    LLVM::StoreOp::create(b, value, getField(b, address, field));
  }

  /// Sets `field` to the address of `memref`, and returns its sizes.
  SmallVector<Value> pass(size_t field, Value memref) {
    View view = resolveView(b, memref);
    set(field, advance(b, getAddress(b, view.buffer),
                       getElementTypeOrSelf(memref), view.offset));
    return llvm::map_to_vector(view.dimensions,
                               [](const auto &own) { return own.size; });
  }

  void send(Value context, size_t function) {
    Type pointer = context.getType();
    Value callee =
        LLVM::LoadOp::create(b, pointer, getField(b, context, function));
    LLVM::CallOp::create(
        b,
        LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b.getContext()),
                                    {pointer, pointer}),
        ValueRange{callee, context, address});
  }

private:
  Emitter &b;
  Value address;
};

} // namespace

static void callOrder(Emitter &b, linalg::GenericOp op, Value context) {
  using abi::Ordering;
  Request request(b, op, sizeof(Ordering));
  auto keys = request.pass(offsetof(Ordering, keys), op.getInputs()[0]);
  auto order = request.pass(offsetof(Ordering, order), op.getOutputs()[0]);
  request.pass(offsetof(Ordering, ranks), op.getOutputs()[1]);
  request.pass(offsetof(Ordering, spare), op.getOutputs()[2]);
  request.set(offsetof(Ordering, sets), keys[0]);
  request.set(offsetof(Ordering, points), keys[1]);
  request.set(offsetof(Ordering, coordinates), keys[2]);
  request.set(offsetof(Ordering, places), order[1]);
  request.set(offsetof(Ordering, newUnits), op.getInputs()[1]);
  request.send(context, offsetof(abi::Context, order));
}

static void callSeries(Emitter &b, linalg::GenericOp op, Value context) {
  using abi::Series;
  Request request(b, op, sizeof(Series));
  request.pass(offsetof(Series, scales), op.getInputs()[0]);
  constexpr std::array kScalars = {
      offsetof(Series, rowCount), offsetof(Series, columnCount),
      offsetof(Series, squares),  offsetof(Series, powers),
      offsetof(Series, flags),    offsetof(Series, directCost)};
  for (auto [field, value] :
       llvm::zip_equal(kScalars, op.getInputs().drop_front()))
    request.set(field, value);
  auto rows = request.pass(offsetof(Series, rows), op.getOutputs()[0]);
  auto columns = request.pass(offsetof(Series, columns), op.getOutputs()[1]);
  request.pass(offsetof(Series, sums), op.getOutputs()[2]);
  request.pass(offsetof(Series, spare), op.getOutputs()[3]);
  request.pass(offsetof(Series, isDone), op.getOutputs()[4]);
  request.set(offsetof(Series, sets), rows[0]);
  request.set(offsetof(Series, coordinates),
              subtract(b, rows[1], makeI64(b, 1)));
  request.set(offsetof(Series, weights), subtract(b, columns[1], rows[1]));
  request.send(context, offsetof(abi::Context, sumSeries));
}

static void addToCounts(Emitter &b, linalg::GenericOp op, Value context) {
  constexpr std::array kFields = {offsetof(abi::Context, allTerms),
                                  offsetof(abi::Context, skippedTerms)};
  for (auto [field, count] : llvm::zip_equal(kFields, op.getInputs()))
    LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::add,
                              getField(b, context, field), count,
                              LLVM::AtomicOrdering::monotonic);
}

RuntimeNeeds codegen::lowerRuntimeCalls(func::FuncOp function) {
  RuntimeNeeds needs;
  function.walk([&](linalg::GenericOp op) {
    if (!isRuntimeCall(op))
      return;
    // The buffers keep their addresses for as long as one op runs.
    Emitter b(op.getLoc(), op);
    b.createBlock(&scf::ExecuteRegionOp::create(b, TypeRange()).getRegion());
    Value context = needs.contexts.emplace_back(
        UnrealizedConversionCastOp::create(b, getPointerType(b.getContext()),
                                           ValueRange())
            .getResult(0));
    if (op.getLibraryCall() == kOrderCall) {
      callOrder(b, op, context);
    } else if (op.getLibraryCall() == kSeriesCall) {
      callSeries(b, op, context);
      needs.scratchBytes = abi::Series::kScratchBytes;
    } else {
      addToCounts(b, op, context);
    }
    scf::YieldOp::create(b);
    op.erase();
  });
  return needs;
}
