//===- Merges.cpp - Merges partial results across threads -----------------===//

#include "Merges.h"

#include "Intrinsics.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::simt;

Value simt::merge(Emitter &b, Operation *step, Value lhs, Value rhs) {
  if (isFloatSum(step))
    return arith::AddFOp::create(b, lhs, rhs);
  return b
      .create(b.getLoc(), step->getName().getIdentifier(), {lhs, rhs},
              lhs.getType())
      ->getResult(0);
}

/// Each warp leaves its parts in shared memory, and reads those of the others.
static void mergeWarps(Thread &thread, Operation *step, unsigned mask,
                       MutableArrayRef<Value> parts) {
  Emitter &b = thread.b;
  // A slot is numbered by the thread's other bits, and then by its warp.
  ThreadLayout group, member;
  unsigned bits = 0;
  for (unsigned bit : llvm::seq(thread.kernel.threadBits))
    if (!(mask & (1U << bit)))
      group.add(bits++, bit);
  int64_t groups = int64_t{1} << bits;
  for (unsigned bit : llvm::seq(kLaneBits, thread.kernel.threadBits))
    if (mask & (1U << bit))
      member.add(bits++, bit);
  int64_t slots = int64_t{1} << bits;

  Type type = parts.front().getType();
  Value first = advance(b, thread.shared, type, group.emitStart(b, thread.id));
  Value own = advance(b, first, type, member.emitStart(b, thread.id));
  auto batch =
      static_cast<size_t>(kExchangeBytes / getStorageBytes(type) / slots);
  for (; !parts.empty();
       parts = parts.drop_front(std::min(batch, parts.size()))) {
    MutableArrayRef<Value> now = parts.take_front(batch);
    auto at = [&](Value pointer, size_t part, int64_t slot) {
      return advance(
          b, pointer, type,
          thread.makeI32((static_cast<int64_t>(part) * slots) + slot));
    };
    // The first barrier waits for whoever still reads the last exchange.
    createBarrier(b);
    emitIf(b, thread.isFirst(mask & kLaneMask), {}, [&] {
      for (auto [position, part] : llvm::enumerate(now))
        thread.store(at(own, position, 0), part);
    });
    createBarrier(b);
    for (auto [position, part] : llvm::enumerate(now)) {
      part = thread.load(at(first, position, 0), type)[0];
      for (int64_t slot = groups; slot < slots; slot += groups)
        part = merge(b, step, part,
                     thread.load(at(first, position, slot), type)[0]);
    }
  }
}

void simt::mergeThreads(Thread &thread, Operation *step, unsigned mask,
                        MutableArrayRef<Value> parts) {
  bool isVote = isa<arith::OrIOp>(step) && (mask & kLaneMask) == kLaneMask &&
                parts.front().getType().isInteger(1);
  if (isVote)
    for (Value &part : parts)
      part = createAny(thread.b, part);
  for (unsigned bit : llvm::seq(kLaneBits))
    if (!isVote && (mask & (1U << bit)))
      for (Value &part : parts)
        part = merge(thread.b, step, part, createShuffle(thread.b, part, bit));
  if (mask > kLaneMask)
    mergeWarps(thread, step, mask, parts);
}
