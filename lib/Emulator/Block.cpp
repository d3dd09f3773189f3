//===- Block.cpp - Runs the threads of one block --------------------------===//

#include "Block.h"

#include "llvm/Support/FormatVariadic.h"

#include <algorithm>
#include <numeric>

using namespace mlir::unmat;
using namespace mlir::unmat::emulator;
using Scope = PtxInstruction::Scope;
using State = Thread::State;

std::vector<int> Order::arrange(int64_t count) {
  std::vector<int> turns(count);
  std::iota(turns.begin(), turns.end(), 0);
  if (kind == 1)
    std::reverse(turns.begin(), turns.end());
  else if (kind == 2)
    std::shuffle(turns.begin(), turns.end(), random);
  return turns;
}

void Block::fail(const Thread &thread, const std::string &action) {
  if (!failure)
    failure = llvm::formatv("block {0}, thread {1} {2}",
                            launch->words[0] + number, thread.id, action);
}

static const char *getAction(const Access &access) {
  return access.kind == Access::kRead ? "reads" : "writes";
}

std::optional<std::string> Block::findSharedFault(const Thread &thread,
                                                  const Access &access) {
  int64_t offset = access.address - shared.getData();
  if (offset < 0 || offset + access.bytes > shared.getSize())
    return llvm::formatv("{0} {1} bytes at {2} of the {3} in shared memory",
                         getAction(access), access.bytes, offset,
                         shared.getSize());
  if (detectors.empty())
    return std::nullopt;
  if (std::optional<Race> race = sharedRaces.note(thread.id, access))
    return llvm::formatv("{0} byte {1} of shared memory, {2}",
                         getAction(access), race->address - shared.getData(),
                         race->describeRival());
  return std::nullopt;
}

std::optional<std::string> Block::findGlobalFault(const Thread &thread,
                                                  const Access &access) {
  bool reads = access.kind == Access::kRead;
  for (const DeviceRange &range : launch->ranges) {
    const auto *start = static_cast<const std::byte *>(range.start);
    if (access.address < start ||
        access.address - start > range.bytes - access.bytes ||
        !(range.isWritable || reads))
      continue;
    if (detectors.empty() || !range.isWritable || start == launch->status)
      return std::nullopt;
    if (std::optional<Race> race = launch->globalRaces->note(thread.id, access))
      return llvm::formatv("{0} byte {1} of a buffer in global memory, {2}",
                           getAction(access), race->address - start,
                           race->describeRival());
    return std::nullopt;
  }
  if (thread.fiber->isOnStack(access.address))
    return std::nullopt;
  return llvm::formatv("{0} {1} bytes outside every buffer that it may {2}",
                       getAction(access), access.bytes,
                       reads ? "read" : "write");
}

bool Block::checkAccess(const Thread &thread, const Access &access,
                        int64_t alignment) {
  if ((reinterpret_cast<intptr_t>(access.address) & (alignment - 1)) != 0)
    fail(thread, llvm::formatv("uses an address that is not a multiple of {0}",
                               alignment));
  else if (auto fault = shared.isNear(access.address)
                            ? findSharedFault(thread, access)
                            : findGlobalFault(thread, access))
    fail(thread, *fault);
  return !failure;
}

void Block::passWarpBarrier(int warp) {
  for (RaceDetector *detector : detectors)
    detector->passWarpBarrier(warp);
}

void Block::onAccess(Block *self, int64_t kind, const std::byte *address,
                     int64_t bytes, int64_t alignment,
                     const std::byte *written) {
  Access access = {static_cast<Access::Kind>(kind), address, bytes, written};
  if (!self->checkAccess(*self->current, access, alignment))
    self->current->fiber->suspend();
}

void Block::onInstruction(Block *self, const PtxInstruction *instruction,
                          const uint64_t *operands, uint64_t *results) {
  Thread &thread = *self->current;
  thread.instruction = instruction;
  thread.operands = operands;
  thread.results = results;
  if (instruction->scope == Scope::Thread)
    instruction->execute(*self, {&thread});
  else
    thread.state = State::Waiting;
  if (thread.state == State::Waiting || self->failure)
    thread.fiber->suspend();
}

std::span<Thread> Block::getWarp(int warp) {
  int64_t first = int64_t{warp} * kWarpSize;
  return std::span(threads).subspan(
      first, std::min<int64_t>(kWarpSize, launch->grid.threads - first));
}

/// Executes the instruction of `leader`, if all whom it waits for have come.
bool Block::tryToExecute(std::span<Thread> warp, const Thread &leader) {
  const PtxInstruction &instruction = *leader.instruction;
  bool isMasked = instruction.scope == Scope::Mask;
  uint32_t mask = isMasked ? leader.get<uint32_t>(0) : ~uint32_t{0};
  Lanes lanes{};
  for (size_t lane = 0; lane < warp.size(); ++lane) {
    Thread &thread = warp[lane];
    if ((mask >> lane & 1) == 0 || thread.state == State::Done)
      continue;
    bool isHere = thread.instruction == &instruction ||
                  (isMasked && thread.instruction->name == instruction.name);
    if (!isHere || (isMasked && thread.get<uint32_t>(0) != mask))
      return false;
    lanes[lane] = &thread;
  }
  if (isMasked ? !lanes[leader.id % kWarpSize]
               : std::ranges::count(lanes, nullptr) != 0)
    return false;
  instruction.execute(*this, lanes);
  for (Thread *thread : lanes)
    if (thread)
      thread->state = State::Ready;
  return true;
}

/// Returns when each lane is done or at the block's barrier.
void Block::runWarp(std::span<Thread> warp, const std::vector<int> &laneOrder) {
  auto waitsForWarp = [](const Thread &thread) {
    return thread.state == State::Waiting &&
           thread.instruction->scope != Scope::Block;
  };
  do {
    for (size_t lane : laneOrder) {
      if (failure)
        return;
      if (lane >= warp.size() || warp[lane].state != State::Ready)
        continue;
      current = &warp[lane];
      current->fiber->resume();
    }
  } while (!failure && std::ranges::any_of(warp, [&](const Thread &thread) {
    return waitsForWarp(thread) && tryToExecute(warp, thread);
  }));

  const PtxInstruction *barrier = nullptr;
  for (const Thread &thread : warp) {
    if (thread.state != State::Waiting)
      continue;
    if (waitsForWarp(thread) || (barrier && barrier != thread.instruction))
      fail(thread, "waits at " + thread.instruction->name +
                       " for lanes that never come");
    barrier = thread.instruction;
  }
}

std::optional<std::string> Block::run(const KernelCall &newLaunch,
                                      int newNumber, Order &order) {
  launch = &newLaunch;
  number = newNumber;
  failure.reset();
  shared.reset(launch->grid.sharedBytes);
  sharedRaces.forget();
  detectors.clear();
  if (launch->globalRaces)
    detectors = {&sharedRaces, launch->globalRaces};
  for (RaceDetector *detector : detectors)
    detector->enterBlock(launch->words[0] + number);
  auto count = static_cast<int>(launch->grid.threads);
  threads.resize(std::max<size_t>(threads.size(), count));
  std::span all = std::span(threads).first(count);
  for (Thread &thread : all) {
    if (!thread.fiber)
      thread.fiber = Fiber::create();
    if (!thread.fiber)
      return "there is no memory for the threads' stacks";
    thread.id = static_cast<int>(&thread - threads.data());
    thread.state = State::Ready;
    thread.copies.clear();
    thread.fiber->reset(
        [](void *closure) {
          auto *self = static_cast<Block *>(closure);
          self->launch->kernel(self->launch->words);
          self->current->state = State::Done;
        },
        this);
  }

  for (bool isAlive = true; isAlive && !failure;) {
    std::vector<int> laneOrder = order.arrange(kWarpSize);
    for (int warp : order.arrange((count + kWarpSize - 1) / kWarpSize))
      runWarp(getWarp(warp), laneOrder);
    // Threads that have exited hold up no barrier.
    for (RaceDetector *detector : detectors)
      detector->passBarrier();
    isAlive = false;
    for (Thread &thread : all) {
      if (thread.state == State::Waiting) {
        thread.state = State::Ready;
        isAlive = true;
      }
    }
  }
  return failure;
}
