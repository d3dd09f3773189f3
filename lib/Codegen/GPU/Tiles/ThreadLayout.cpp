//===- ThreadLayout.cpp - Which thread takes which index of a loop --------===//

#include "ThreadLayout.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::unmat::simt;

ThreadLayout &ThreadLayout::add(unsigned indexBit, unsigned threadBit,
                                unsigned count) {
  for (unsigned step : llvm::seq(count))
    bits.push_back({indexBit + step, threadBit + step});
  return *this;
}

unsigned ThreadLayout::getThreadMask() const {
  unsigned mask = 0;
  for (Bit bit : bits)
    mask |= 1U << bit.thread;
  return mask;
}

ThreadLayout ThreadLayout::getWarpPart() const {
  ThreadLayout part = *this;
  llvm::erase_if(part.bits, [](Bit bit) { return bit.thread < kLaneBits; });
  return part;
}

int64_t ThreadLayout::getPeriod() const {
  return empty() ? 1 : int64_t{2} << bits.back().index;
}

int64_t ThreadLayout::getRun() const {
  return empty() ? 0 : int64_t{1} << bits.front().index;
}

SmallVector<int64_t> ThreadLayout::listOwn(int64_t limit) const {
  int64_t taken = 0;
  for (Bit bit : bits)
    taken |= int64_t{1} << bit.index;
  SmallVector<int64_t> own;
  for (int64_t next = 0; next < limit; next = ((next | taken) + 1) & ~taken)
    own.push_back(next);
  return own;
}

int64_t ThreadLayout::countOwn(int64_t limit) const {
  // Squeezes out one bit at a time, the highest first.
  for (Bit bit : llvm::reverse(bits)) {
    int64_t half = int64_t{1} << bit.index;
    limit = (limit / (2 * half) * half) + std::min(limit % (2 * half), half);
  }
  return limit;
}

Value ThreadLayout::emitStart(Emitter &b, Value thread) const {
  auto number = [&](int64_t value) {
    return makeInteger(b, b.getI32Type(), value);
  };
  Value start = number(0);
  // Bits that move by the same distance move together.
  for (ArrayRef<Bit> rest = bits; !rest.empty();) {
    Bit first = rest.front();
    size_t count =
        rest.take_while([&](Bit bit) {
              return bit.index - first.index == bit.thread - first.thread;
            })
            .size();
    int64_t mask = 0;
    for (Bit bit : rest.take_front(count))
      mask |= int64_t{1} << (bit.index - first.index);
    Value field = b.createOrFold<arith::ShRUIOp>(thread, number(first.thread));
    field = arith::AndIOp::create(b, field, number(mask));
    start = codegen::add(
        b, start, b.createOrFold<arith::ShLIOp>(field, number(first.index)));
    rest = rest.drop_front(count);
  }
  return start;
}
