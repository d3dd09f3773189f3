//===- Races.cpp - Finds accesses to memory that nothing orders -----------===//

#include "Races.h"

#include "llvm/Support/FormatVariadic.h"

#include <cstring>

using namespace mlir::unmat::emulator;

std::string Race::describeRival() const {
  constexpr std::array kActions = {"read", "wrote", "updated atomically"};
  if (block)
    return llvm::formatv("which thread {0} of block {1} {2}", thread, *block,
                         kActions[kind]);
  return llvm::formatv("which thread {0} {1} with no barrier in between",
                       thread, kActions[kind]);
}

void RaceDetector::enterBlock(int64_t number) {
  block = static_cast<uint32_t>(number);
  blockTime = barrierTime = ++clock;
}

RaceDetector::History &RaceDetector::getHistory(uintptr_t address, int64_t most,
                                                int64_t &length) {
  std::unique_ptr<Page> &page = pages[address / kPageBytes];
  if (!page)
    page = std::make_unique<Page>();
  Word &word = (*page)[address % kPageBytes / kWordBytes];
  uintptr_t byte = address % kWordBytes;
  if (!word.bytes && (byte != 0 || most < int64_t{kWordBytes})) {
    word.bytes = std::make_unique<std::array<History, kWordBytes>>();
    word.bytes->fill(word.whole);
  }
  length = word.bytes ? 1 : kWordBytes;
  return word.bytes ? (*word.bytes)[byte] : word.whole;
}

int RaceDetector::findRival(const Accesses &earlier, int thread) const {
  if (earlier.time < barrierTime)
    return isOfEarlierBlock(earlier) ? earlier.thread : -1;
  int warp = thread / kWarpSize;
  int sameWarp = -1;
  for (int rival : {earlier.thread, earlier.other}) {
    if (rival < 0 || rival == thread)
      continue;
    if (rival / kWarpSize != warp)
      return rival;
    if (earlier.time >= warpTimes[warp])
      sameWarp = rival;
  }
  return sameWarp;
}

std::optional<Race> RaceDetector::note(int thread, const Access &access) {
  for (int64_t done = 0, length = 0; done < access.bytes; done += length) {
    const std::byte *address = access.address + done;
    History &history = getHistory(reinterpret_cast<uintptr_t>(address),
                                  access.bytes - done, length);
    int companion = -1;
    for (auto kind : {Access::kRead, Access::kWrite, Access::kAtomic}) {
      const Accesses &earlier = history[kind];
      int rival = findRival(earlier, thread);
      if (rival < 0)
        continue;
      if (kind == access.kind &&
          (kind != Access::kWrite ||
           std::memcmp(address, access.written + done, length) == 0)) {
        companion = rival;
        continue;
      }
      return Race{address, kind, rival,
                  isOfEarlierBlock(earlier) ? std::optional(earlier.block)
                                            : std::nullopt};
    }
    // An access of an earlier block stays a rival of all that follow.
    if (Accesses &own = history[access.kind]; !isOfEarlierBlock(own))
      own = {clock, block, static_cast<int16_t>(thread),
             static_cast<int16_t>(companion)};
  }
  return std::nullopt;
}
