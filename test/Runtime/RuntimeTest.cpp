//===- RuntimeTest.cpp - The executor, driven by plain functions ----------===//

// With the argument `before` or `after`, it strays there and must be stopped.

#include "unmat/Runtime/Executor.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <string_view>

using namespace mlir::unmat;

static void expect(bool holds, const char *claim) {
  if (holds)
    return;
  std::fprintf(stderr, "it does not hold that %s\n", claim);
  std::exit(EXIT_FAILURE);
}

using Task =
    std::function<void(abi::Context &context, int64_t task, void *scratch)>;

/// Runs a program that is one parallel loop.
static int32_t runLoop(Executor &executor, int64_t count, Task body) {
  auto program = [](const int64_t *extents, void *const *buffers,
                    abi::Context *context) {
    using Closure = std::pair<abi::Context *, Task *>;
    Closure closure{context, static_cast<Task *>(buffers[0])};
    auto task = [](void *opaque, int64_t number, void *scratch, int64_t) {
      auto [owner, function] = *static_cast<Closure *>(opaque);
      (*function)(*owner, number, scratch);
    };
    context->parallelFor(context, task, &closure, extents[0]);
    return std::atomic_ref(context->status).load();
  };
  void *buffer = &body;
  return executor.run(program, &count, &buffer);
}

static void testEachTaskRunsOnce() {
  Executor executor(5);
  expect(executor.reserve({64, 64}, std::nullopt), "memory is granted");
  for (int64_t round = 0; round < 500; ++round) {
    std::vector<int> visits(round % 2 == 0 ? round % 7 : round * 3);
    runLoop(executor, std::ssize(visits),
            [&](abi::Context &, int64_t task, void *) { ++visits[task]; });
    expect(std::ranges::count(visits, 1) == std::ssize(visits),
           "each task runs once");
  }
  expect(executor.getProgress().fraction == 1, "a finished loop is complete");
}

/// Each task waits for the others, so this ends only if every thread wakes.
static void testThreadsHaveTheirOwnScratch() {
  constexpr int kThreads = 3;
  Executor executor(8);
  executor.reserve({640, 128}, 640 + kThreads * 128 + 127);
  expect(executor.getWorkspaceBytes() == 640 + kThreads * 128,
         "the budget limits the threads");
  for (int mode : {FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    std::mutex mutex;
    std::condition_variable arrived;
    std::set<ptrdiff_t> offsets;
    runLoop(
        executor, kThreads, [&](abi::Context &context, int64_t, void *scratch) {
          expect(std::fegetround() == mode, "threads round as the caller does");
          std::unique_lock lock(mutex);
          offsets.insert(static_cast<char *>(scratch) -
                         static_cast<char *>(context.workspace));
          arrived.notify_all();
          expect(arrived.wait_for(lock, std::chrono::minutes(1),
                                  [&] { return offsets.size() == kThreads; }),
                 "every thread takes part");
        });
    expect(offsets == std::set<ptrdiff_t>{640, 768, 896},
           "scratch follows the shared bytes");
    // Long enough for the workers to fall asleep.
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

static void testCancellation() {
  Executor executor(1);
  executor.reserve({0, 0}, std::nullopt);
  int64_t started = 0;
  Task cancelAtTen = [&](abi::Context &, int64_t, void *) {
    if (++started == 10)
      executor.cancel();
  };
  expect(runLoop(executor, 10000, cancelAtTen) == abi::kCancelled &&
             started == 10,
         "no task starts after a cancellation");
  expect(runLoop(executor, 5, cancelAtTen) == abi::kSuccess && started == 15,
         "the next run is unharmed");
}

static void testRefusals() {
  Executor executor(4);
  expect(!executor.reserve({int64_t{1} << 60, 64}, std::nullopt) &&
             !executor.reserve({64, int64_t{1} << 62}, std::nullopt),
         "a workspace larger than the machine is refused");
}

/// Reads the scratch of a guarded executor at `offset`.
static void readGuarded(Guard guard, int offset) {
  Executor executor(1, guard);
  executor.reserve({0, 64}, std::nullopt);
  runLoop(executor, 3, [&](abi::Context &, int64_t task, void *scratch) {
    volatile uint8_t &byte = static_cast<uint8_t *>(scratch)[offset];
    expect(byte == (task % 2 == 0 ? kPoisonByte : 0),
           "an even task finds its scratch poisoned, and an odd one as it was");
    byte = 0;
  });
}

int main(int argc, char **argv) {
  if (argc == 2) {
    bool isBefore = std::string_view(argv[1]) == "before";
    readGuarded(isBefore ? Guard::Before : Guard::After, isBefore ? -1 : 64);
    return EXIT_SUCCESS;
  }
  testEachTaskRunsOnce();
  testThreadsHaveTheirOwnScratch();
  testCancellation();
  testRefusals();
  readGuarded(Guard::Before, 0);
  readGuarded(Guard::After, 63);
  return EXIT_SUCCESS;
}
