//===- SharedMemory.h - A block's shared memory ---------------------------===//

#ifndef UNMAT_LIB_EMULATOR_SHAREDMEMORY_H
#define UNMAT_LIB_EMULATOR_SHAREDMEMORY_H

#include "unmat/Runtime/Memory.h"

#include <array>
#include <cstring>

namespace mlir::unmat::emulator {

class SharedMemory {
public:
  /// The most that any supported GPU gives a block.
  static constexpr int64_t kMaxBytes = int64_t{227} << 10;

  std::byte *getData() { return storage.data() + kMargin; }
  int64_t getSize() const { return size; }
  /// Whether an access there was meant for shared memory.
  bool isNear(const std::byte *address) const {
    return storage.data() <= address &&
           address < storage.data() + storage.size();
  }

  /// Poisons the memory of a new block.
  void reset(int64_t bytes) {
    size = bytes;
    std::memset(getData(), kPoisonByte, bytes);
  }

private:
  static constexpr int64_t kMargin = int64_t{64} << 10;

  alignas(128) std::array<std::byte, kMaxBytes + 2 * kMargin> storage;
  int64_t size = 0;
};

} // namespace mlir::unmat::emulator

#endif // UNMAT_LIB_EMULATOR_SHAREDMEMORY_H
