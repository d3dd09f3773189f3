//===- Instructions.cpp - What the NVVM intrinsics do ---------------------===//

// Where the PTX manual leaves a choice, the emulator takes the one most likely
// to show a mistake.

#include "Instructions.h"

#include "llvm/ADT/StringSwitch.h"

#include <algorithm>
#include <bit>
#include <cmath>

using namespace mlir::unmat;
using namespace mlir::unmat::emulator;
using llvm::StringRef;
using Scope = PtxInstruction::Scope;

template <typename Action>
static PtxInstruction onThread(StringRef name, Action action) {
  return {name.str(), Scope::Thread,
          [action](Block &block, const Lanes &lanes) {
            action(block, *lanes.front());
          }};
}

static std::optional<PtxInstruction> findRegister(StringRef name) {
  using Read = int64_t (*)(Block &, Thread &);
  Read read =
      llvm::StringSwitch<Read>(name)
          .Case("tid.x", [](Block &, Thread &t) -> int64_t { return t.id; })
          .Case("laneid",
                [](Block &, Thread &t) -> int64_t { return t.id % kWarpSize; })
          .Case("ctaid.x",
                [](Block &b, Thread &) -> int64_t { return b.getNumber(); })
          .Case("ntid.x",
                [](Block &b, Thread &) { return b.getGrid().threads; })
          .Default(nullptr);
  if (!read)
    return std::nullopt;
  return onThread(name, [read](Block &block, Thread &thread) {
    thread.set(0, static_cast<int32_t>(read(block, thread)));
  });
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

/// The manual allows 2 ULP from the rounded result, so the argument's bits pick
/// an error in that range. Whole powers stay exact, and none is crossed.
static float approximateExp2(float x) {
  auto rounded = static_cast<float>(std::exp2(static_cast<double>(x)));
  if (std::fpclassify(rounded) == FP_SUBNORMAL)
    return 0;
  auto bits = std::bit_cast<int32_t>(rounded);
  constexpr int32_t kFraction = (1 << 23) - 1;
  if ((bits & kFraction) == 0 || std::isnan(x))
    return rounded;
  uint32_t hash = std::bit_cast<uint32_t>(x) * 2654435761U;
  auto error = static_cast<int32_t>((hash >> 16) % 5) - 2;
  return std::bit_cast<float>(
      std::clamp(bits + error, bits & ~kFraction, bits | kFraction));
}

/// To nearest, with ties away from zero.
static uint32_t roundToTf32(float x) {
  constexpr uint32_t kDropped = 0x1FFF, kQuietNaN = 0x7FFFE000;
  return std::isnan(x)
             ? kQuietNaN
             : (std::bit_cast<uint32_t>(x) + kDropped / 2 + 1) & ~kDropped;
}

//===----------------------------------------------------------------------===//
// Exchanges within a warp
//===----------------------------------------------------------------------===//

namespace {
enum class Shuffle : uint8_t { Up, Down, Butterfly, Index };
} // namespace

/// The lane that `lane` reads, unless that is out of range.
static std::optional<int> findSource(Shuffle mode, int lane, int b, int c) {
  constexpr int kLaneBits = kWarpSize - 1;
  b &= kLaneBits;
  int segmentMask = c >> 8 & kLaneBits;
  int minLane = lane & segmentMask;
  int maxLane = minLane | (c & kLaneBits & ~segmentMask);
  if (mode == Shuffle::Up)
    return lane - b >= maxLane ? std::optional(lane - b) : std::nullopt;
  int source = mode == Shuffle::Down        ? lane + b
               : mode == Shuffle::Butterfly ? lane ^ b
                                            : minLane | (b & ~segmentMask);
  return source <= maxLane ? std::optional(source) : std::nullopt;
}

static std::optional<PtxInstruction> findShuffle(StringRef name) {
  auto mode = llvm::StringSwitch<std::optional<Shuffle>>(name)
                  .StartsWith("shfl.sync.up.", Shuffle::Up)
                  .StartsWith("shfl.sync.down.", Shuffle::Down)
                  .StartsWith("shfl.sync.bfly.", Shuffle::Butterfly)
                  .StartsWith("shfl.sync.idx.", Shuffle::Index)
                  .Default(std::nullopt);
  if (!mode)
    return std::nullopt;
  bool hasPredicate = name.ends_with("p");
  auto execute = [=](Block &, const Lanes &lanes) {
    for (auto [lane, thread] : llvm::enumerate(lanes)) {
      if (!thread)
        continue;
      std::optional<int> source =
          findSource(*mode, static_cast<int>(lane), thread->get<int32_t>(2),
                     thread->get<int32_t>(3));
      // What a lane that takes no part gives is undefined.
      Thread *giver = source ? lanes[*source] : thread;
      thread->set(0, giver ? giver->get<uint32_t>(1) : ~uint32_t{0});
      if (hasPredicate)
        thread->set(1, source.has_value());
    }
  };
  return PtxInstruction{name.str(), Scope::Mask, execute};
}

static std::optional<PtxInstruction> findVote(StringRef name) {
  using Count = uint32_t (*)(uint32_t yes, uint32_t voters);
  Count count =
      llvm::StringSwitch<Count>(name)
          .Case("vote.ballot.sync", [](uint32_t yes, uint32_t) { return yes; })
          .Case("vote.any.sync",
                [](uint32_t yes, uint32_t) -> uint32_t { return yes != 0; })
          .Case("vote.all.sync",
                [](uint32_t yes, uint32_t voters) -> uint32_t {
                  return yes == voters;
                })
          .Default(nullptr);
  if (!count)
    return std::nullopt;
  auto execute = [count](Block &, const Lanes &lanes) {
    uint32_t yes = 0, voters = 0;
    for (auto [lane, thread] : llvm::enumerate(lanes)) {
      if (thread) {
        voters |= 1U << lane;
        yes |= (thread->get<uint8_t>(1) & 1U) << lane;
      }
    }
    for (Thread *thread : lanes)
      if (thread)
        thread->set(0, count(yes, voters));
  };
  return PtxInstruction{name.str(), Scope::Mask, execute};
}

static void passWarpBarrier(Block &block, const Lanes &lanes) {
  Thread *any = *std::ranges::find_if(lanes, std::identity());
  if (any->get<uint32_t>(0) != ~uint32_t{0})
    block.fail(*any, "uses bar.warp.sync with a partial mask, which is not "
                     "emulated");
  block.passWarpBarrier(any->id / kWarpSize);
}

//===----------------------------------------------------------------------===//
// Asynchronous copies
//===----------------------------------------------------------------------===//

// The data lands only when the thread waits for it, and until then the target
// holds poison.

static void beginCopy(Block &block, Thread &thread, int64_t bytes,
                      int64_t sourceBytes) {
  AsyncCopy copy{thread.get<std::byte *>(0), {}, bytes, thread.committedGroups};
  const auto *source = thread.get<const std::byte *>(1);
  if (sourceBytes > bytes || !block.getSharedMemory().isNear(copy.target))
    return block.fail(thread, "gives cp.async a bad target or size");
  // The rest is filled with zeros.
  if (sourceBytes > 0) {
    if (!block.checkAccess(thread, {Access::kRead, source, sourceBytes}, bytes))
      return;
    std::memcpy(copy.contents.data(), source, sourceBytes);
  }
  decltype(copy.contents) poison;
  poison.fill(std::byte{kPoisonByte});
  if (!block.checkAccess(
          thread, {Access::kWrite, copy.target, bytes, poison.data()}, bytes))
    return;
  std::memcpy(copy.target, poison.data(), bytes);
  thread.copies.push_back(copy);
}

/// Completes the copies of every group before `end`.
static void finishCopies(Block &block, Thread &thread, int64_t end) {
  for (; !thread.copies.empty() && thread.copies.front().group < end;
       thread.copies.pop_front()) {
    const AsyncCopy &copy = thread.copies.front();
    block.checkAccess(
        thread, {Access::kWrite, copy.target, copy.bytes, copy.contents.data()},
        copy.bytes);
    std::memcpy(copy.target, copy.contents.data(), copy.bytes);
  }
}

static std::optional<PtxInstruction> findCopy(StringRef name) {
  if (name == "cp.async.commit.group")
    return onThread(name,
                    [](Block &, Thread &thread) { ++thread.committedGroups; });
  if (name == "cp.async.wait.group")
    return onThread(name, [](Block &block, Thread &thread) {
      finishCopies(block, thread,
                   thread.committedGroups - thread.get<int32_t>(0));
    });
  if (name == "cp.async.wait.all")
    return onThread(name, [](Block &block, Thread &thread) {
      finishCopies(block, thread, ++thread.committedGroups);
    });
  StringRef size = name;
  int64_t bytes = 0;
  if ((!size.consume_front("cp.async.ca.shared.global.") &&
       !size.consume_front("cp.async.cg.shared.global.")) ||
      size.consumeInteger(10, bytes))
    return std::nullopt;
  bool hasSourceSize = size == ".s";
  return onThread(name, [=](Block &block, Thread &thread) {
    beginCopy(block, thread, bytes,
              hasSourceSize ? thread.get<uint32_t>(2) : bytes);
  });
}

std::optional<PtxInstruction> emulator::findInstruction(StringRef name) {
  if (name == "barrier.cta.sync.aligned.all")
    return PtxInstruction{"bar.sync", Scope::Block, nullptr};
  if (name == "bar.warp.sync")
    return PtxInstruction{name.str(), Scope::Mask, passWarpBarrier};
  if (name == "ex2.approx.ftz.f32")
    return onThread(name, [](Block &, Thread &thread) {
      thread.set(0, approximateExp2(thread.get<float>(0)));
    });
  if (name == "f2tf32.rna")
    return onThread(name, [](Block &, Thread &thread) {
      thread.set(0, roundToTf32(thread.get<float>(0)));
    });
  if (name.consume_front("read.ptx.sreg."))
    return findRegister(name);
  for (auto find : {findShuffle, findVote, findCopy, findMatrixInstruction})
    if (std::optional<PtxInstruction> instruction = find(name))
      return instruction;
  return std::nullopt;
}
