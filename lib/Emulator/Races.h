//===- Races.h - Finds accesses to memory that nothing orders -------------===//

#ifndef UNMAT_LIB_EMULATOR_RACES_H
#define UNMAT_LIB_EMULATOR_RACES_H

#include "llvm/ADT/DenseMap.h"

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>

namespace mlir::unmat::emulator {

constexpr int kWarpSize = 32;
constexpr int kMaxWarps = 32;

struct Access {
  enum Kind : uint8_t { kRead, kWrite, kAtomic };

  Kind kind;
  const std::byte *address;
  int64_t bytes;
  /// For a write, the new contents.
  const std::byte *written = nullptr;
};

struct Race {
  /// Such as "which thread 3 wrote with no barrier in between".
  std::string describeRival() const;

  const std::byte *address;
  Access::Kind kind;
  int thread;
  /// The rival's block, if it is another one.
  std::optional<int64_t> block;
};

/// Two accesses to a byte race if different threads make them and no barrier of
/// both lies between them, unless both read, both are atomic, or both store the
/// same value. Threads of different blocks share no barrier. That holds in
/// whichever order they happen to run, so one run finds every race.
class RaceDetector {
public:
  /// Nothing that came before races with what follows.
  void forget() { startTime = ++clock; }
  /// Blocks run one after another.
  void enterBlock(int64_t number);
  void passBarrier() { barrierTime = ++clock; }
  void passWarpBarrier(int warp) { warpTimes[warp] = ++clock; }

  /// Notes an access that is about to happen. Returns the earlier one that it
  /// races with, if any.
  std::optional<Race> note(int thread, const Access &access);

private:
  static constexpr uintptr_t kWordBytes = 4, kPageBytes = 1024;

  /// The earlier accesses of one kind that could still race.
  struct Accesses {
    uint64_t time = 0;
    uint32_t block = 0;
    /// The latest thread, and another that nothing orders with it, or -1.
    int16_t thread = -1, other = -1;
  };
  /// By kind.
  using History = std::array<Accesses, 3>;
  /// Its bytes share a history until an access takes only some of them.
  struct Word {
    History whole;
    std::unique_ptr<std::array<History, kWordBytes>> bytes;
  };
  using Page = std::array<Word, kPageBytes / kWordBytes>;

  /// The history of the byte at `address`. Sets `length` to how many bytes it
  /// covers, which is at most `most`.
  History &getHistory(uintptr_t address, int64_t most, int64_t &length);
  bool isOfEarlierBlock(const Accesses &earlier) const {
    return startTime <= earlier.time && earlier.time < blockTime;
  }
  /// A thread whose access in `earlier` is not ordered before `thread`, or -1.
  int findRival(const Accesses &earlier, int thread) const;

  llvm::DenseMap<uintptr_t, std::unique_ptr<Page>> pages;
  uint32_t block = 0;
  uint64_t clock = 1, startTime = 1, blockTime = 1, barrierTime = 1;
  std::array<uint64_t, kMaxWarps> warpTimes{};
};

} // namespace mlir::unmat::emulator

#endif // UNMAT_LIB_EMULATOR_RACES_H
