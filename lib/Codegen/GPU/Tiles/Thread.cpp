//===- Thread.cpp - What one thread holds as its code is built ------------===//

#include "Thread.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::simt;

static SmallVector<Value> gather(ArrayRef<Value *> values) {
  return llvm::map_to_vector(values, [](Value *value) { return *value; });
}

static void scatter(ArrayRef<Value *> values, ValueRange from) {
  for (auto [value, next] : llvm::zip_equal(values, from))
    *value = next;
}

void simt::emitFor(Emitter &b, Value begin, Value end, Value step,
                   ArrayRef<Value *> values, function_ref<void(Value)> body) {
  auto loop = scf::ForOp::create(b, begin, end, step, gather(values));
  b.setInsertionPointToStart(loop.getBody());
  scatter(values, loop.getRegionIterArgs());
  body(loop.getInductionVar());
  if (!values.empty())
    scf::YieldOp::create(b, gather(values));
  b.setInsertionPointAfter(loop);
  scatter(values, loop.getResults());
}

void simt::emitIf(Emitter &b, Value condition, ArrayRef<Value *> values,
                  function_ref<void()> onTrue, function_ref<void()> onFalse) {
  if (!condition)
    return onTrue();
  SmallVector<Value> before = gather(values);
  auto branch = scf::IfOp::create(b, ValueRange(before).getTypes(), condition,
                                  onFalse || !values.empty());
  for (auto [region, body] :
       llvm::zip(branch->getRegions(), std::array{onTrue, onFalse})) {
    if (region.empty())
      continue;
    b.setInsertionPointToStart(&region.front());
    scatter(values, before);
    if (body)
      body();
    if (!values.empty())
      scf::YieldOp::create(b, gather(values));
  }
  b.setInsertionPointAfter(branch);
  scatter(values, branch.getResults());
}

Value simt::conjoin(Emitter &b, Value lhs, Value rhs) {
  if (!lhs || !rhs)
    return lhs ? lhs : rhs;
  return arith::AndIOp::create(b, lhs, rhs);
}

Value Thread::get(Amount amount, Type type) {
  if (!amount.value)
    return makeInteger(b, type, amount.constant);
  Value value = get(amount.value);
  return value.getType() == type ? value
                                 : arith::TruncIOp::create(b, type, value);
}

Value Thread::isFirst(unsigned mask) {
  if (mask == 0)
    return nullptr;
  Value bits = arith::AndIOp::create(b, id, makeI32(mask));
  return arith::CmpIOp::create(b, arith::CmpIPredicate::eq, bits, makeI32(0));
}

void Thread::allocate(const Scratch &scratch) {
  registers[&scratch].assign(scratch.countOwn(),
                             makeZero(b, getRegisterType(scratch.element)));
}

Value *Thread::findRegister(const Use &use, const Point &point) {
  int64_t slot = 0;
  for (auto [dimension, subscript] :
       llvm::zip(use.scratch->dimensions, use.subscripts)) {
    int64_t position =
        subscript.loop == kNoLoop ? subscript.constant : point[subscript.loop];
    if (position >= dimension.extent)
      return nullptr;
    slot = (slot * dimension.layout.countOwn(dimension.extent)) +
           dimension.layout.countOwn(position);
  }
  return &registers[use.scratch][slot];
}

SmallVector<Value *> Thread::getWrittenRegisters(Operation *op) {
  llvm::SetVector<const Scratch *> buffers;
  for (const Tile &tile : kernel.tiles)
    if (op->isAncestor(tile.op))
      for (const Use &use : tile.writes)
        if (use.isIn(Scratch::Home::Registers) &&
            !op->isAncestor(use.buffer.getDefiningOp()))
          buffers.insert(use.scratch);
  SmallVector<Value *> written;
  for (const Scratch *scratch : buffers)
    for (Value &value : registers[scratch])
      written.push_back(&value);
  return written;
}

Value Thread::getAddress(const Scratch &scratch) {
  Value offset = makeI32(scratch.offset);
  if (scratch.isFetchedAhead)
    offset = add(b, offset,
                 multiply(b, halves.at(&scratch), makeI32(scratch.bytes)));
  return advance(b, shared, b.getI8Type(), offset);
}

Value Thread::getAddress(const Use &use) {
  return use.scratch ? getAddress(*use.scratch)
                     : codegen::getAddress(b, get(use.buffer));
}

SmallVector<Value> Thread::load(Value pointer, Type element, int64_t width) {
  Type stored = getStorageType(element);
  Value whole = LLVM::LoadOp::create(
      b, width == 1 ? stored : VectorType::get(width, stored), pointer,
      width * getStorageBytes(element));
  return llvm::map_to_vector(llvm::seq(width), [&](int64_t position) -> Value {
    Value value =
        width == 1 ? whole : vector::ExtractOp::create(b, whole, position);
    if (!element.isInteger(1))
      return value;
    return arith::CmpIOp::create(b, arith::CmpIPredicate::ne, value,
                                 makeZero(b, stored));
  });
}

void Thread::store(Value pointer, ArrayRef<Value> elements) {
  Type stored = getStorageType(elements.front().getType());
  auto parts = llvm::map_to_vector(elements, [&](Value value) -> Value {
    return value.getType() == stored ? value
                                     : arith::ExtUIOp::create(b, stored, value);
  });
  auto width = static_cast<int64_t>(parts.size());
  Value whole = parts.front();
  if (width > 1)
    whole = vector::FromElementsOp::create(b, VectorType::get(width, stored),
                                           parts);
  LLVM::StoreOp::create(b, whole, pointer, width * getStorageBytes(stored));
}
