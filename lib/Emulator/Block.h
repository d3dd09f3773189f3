//===- Block.h - Runs the threads of one block ----------------------------===//

#ifndef UNMAT_LIB_EMULATOR_BLOCK_H
#define UNMAT_LIB_EMULATOR_BLOCK_H

#include "Fiber.h"
#include "Races.h"
#include "SharedMemory.h"
#include "unmat/Runtime/Device.h"
#include "llvm/ADT/SmallVector.h"

#include <cstring>
#include <deque>
#include <functional>
#include <random>

namespace mlir::unmat::emulator {

class Block;
struct PtxInstruction;

/// A copy that `cp.async` has begun.
struct AsyncCopy {
  std::byte *target;
  std::array<std::byte, 16> contents;
  int64_t bytes;
  /// How many groups the thread had committed before it.
  int64_t group;
};

struct Thread {
  enum class State : uint8_t { Ready, Waiting, Done };

  template <typename T>
  T get(int operand) const {
    T value;
    std::memcpy(&value, operands + operand, sizeof(T));
    return value;
  }
  template <typename T>
  void set(int result, T value) {
    std::memcpy(results + result, &value, sizeof(T));
  }

  int id = 0;
  State state = State::Done;
  std::unique_ptr<Fiber> fiber;
  /// The current instruction, with a word for each operand and result.
  const PtxInstruction *instruction = nullptr;
  const uint64_t *operands = nullptr;
  uint64_t *results = nullptr;
  std::deque<AsyncCopy> copies;
  int64_t committedGroups = 0;
};

/// By lane, the threads that execute an instruction together. Others are null.
using Lanes = std::array<Thread *, kWarpSize>;

/// One call of an NVVM intrinsic in a kernel.
struct PtxInstruction {
  enum class Scope : uint8_t {
    /// Waits for no other thread, and is given its thread as lane 0.
    Thread,
    /// Waits for the living lanes in the mask that is its first operand.
    Mask,
    /// Waits for all 32 lanes at this very call.
    Warp,
    /// Waits for all living threads.
    Block
  };

  std::string name;
  Scope scope;
  std::function<void(Block &, const Lanes &)> execute;
};

/// The order in which blocks, warps and lanes take their turns.
class Order {
public:
  /// Successive seeds go forwards, backwards and at random.
  explicit Order(uint64_t seed) : kind(seed % 3), random(seed) {}

  std::vector<int> arrange(int64_t count);

private:
  uint64_t kind;
  std::minstd_rand random;
};

/// Runs each warp as far ahead of the others as barriers allow, and each lane
/// as far ahead within its warp.
class Block {
public:
  using KernelFunction = void (*)(const int64_t *words);

  struct KernelCall {
    KernelFunction kernel;
    const int64_t *words;
    DeviceModule::Grid grid;
    /// The global memory that it may use.
    std::vector<DeviceRange> ranges;
    /// The word in which any number of threads may report a failed check.
    const void *status = nullptr;
    /// Knows what the grid's earlier launches did. Null to ignore all races.
    RaceDetector *globalRaces = nullptr;
  };

  /// Returns what went wrong, and in which thread.
  std::optional<std::string> run(const KernelCall &newLaunch, int newNumber,
                                 Order &order);

  // What kernels call.
  static void onInstruction(Block *self, const PtxInstruction *instruction,
                            const uint64_t *operands, uint64_t *results);
  /// `kind` is an Access::Kind.
  static void onAccess(Block *self, int64_t kind, const std::byte *address,
                       int64_t bytes, int64_t alignment,
                       const std::byte *written);

  // What instructions call.
  bool checkAccess(const Thread &thread, const Access &access,
                   int64_t alignment);
  void passWarpBarrier(int warp);
  void fail(const Thread &thread, const std::string &action);
  SharedMemory &getSharedMemory() { return shared; }
  const DeviceModule::Grid &getGrid() const { return launch->grid; }
  int getNumber() const { return number; }

private:
  std::optional<std::string> findSharedFault(const Thread &thread,
                                             const Access &access);
  std::optional<std::string> findGlobalFault(const Thread &thread,
                                             const Access &access);
  std::span<Thread> getWarp(int warp);
  bool tryToExecute(std::span<Thread> warp, const Thread &leader);
  void runWarp(std::span<Thread> warp, const std::vector<int> &laneOrder);

  const KernelCall *launch = nullptr;
  int number = 0;
  std::vector<Thread> threads;
  Thread *current = nullptr;
  SharedMemory shared;
  RaceDetector sharedRaces;
  /// Those that the launch asks for.
  llvm::SmallVector<RaceDetector *, 2> detectors;
  std::optional<std::string> failure;
};

} // namespace mlir::unmat::emulator

#endif // UNMAT_LIB_EMULATOR_BLOCK_H
