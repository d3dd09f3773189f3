//===- Executor.h - The threads and workspace of compiled programs --------===//

#ifndef UNMAT_RUNTIME_EXECUTOR_H
#define UNMAT_RUNTIME_EXECUTOR_H

#include "unmat/Runtime/Device.h"
#include "unmat/Runtime/ThreadPool.h"

#include <optional>
#include <utility>

namespace mlir::unmat {

/// How far a run is. The number of its parallel loops is not known in advance.
struct Progress {
  /// The parallel loops begun so far.
  int64_t loops = 0;
  /// The finished share of the latest one, from 0 to 1.
  double fraction = 0;
};

/// The terms of the kernels that may skip some by their data.
struct Terms {
  double all = 0, skipped = 0;
  /// The highest degree of a series that stood for some, or -1.
  int64_t degree = -1;
};

/// As many of `maxThreads` as `budget` and the machine have room for, and at
/// least one.
int countThreads(abi::WorkspaceSize size, std::optional<int64_t> budget,
                 int maxThreads);

/// Serves one run at a time, and keeps its threads and memory for the next.
class Executor : private abi::Context {
public:
  explicit Executor(int threads = getDefaultThreadCount(),
                    Guard guard = Guard::None);

  /// Takes effect at the next `reserve`.
  void setMaxThreads(int threads) { maxThreads = threads; }
  /// Runs on the threads of another pool, unless `newLender` is null.
  void borrowThreads(ThreadPool::Lender newLender) { lender = newLender; }

  /// Sets up a workspace for the following runs, with the threads that
  /// `countThreads` allows. Returns false when there is not enough memory.
  bool reserve(abi::WorkspaceSize size, std::optional<int64_t> budget);
  int64_t getWorkspaceBytes() const;
  /// Frees a larger workspace. `reserve` must come before the next run.
  void keepAtMost(int64_t bytes);

  /// Returns the status of the run.
  int32_t run(abi::RunFn function, const int64_t *extents,
              void *const *buffers);

  /// Those of the runs since this was last called.
  Terms takeTerms() { return std::exchange(terms, {}); }

  /// Queues the work of a program for a GPU, and sets `outcome` to the status
  /// of its part on the host. It needs no `reserve`.
  ///
  /// A long grid is split into launches of about a tenth of a second, and the
  /// host stays at most eight of those ahead of the device, so that the run can
  /// be cancelled. A shorter run waits for nothing.
  DeviceResult enqueue(abi::RunFn function, const int64_t *extents,
                       void *const *buffers, const DeviceSetting &setting,
                       int32_t &outcome);

  /// Ends the current run, or else the next one, with abi::kCancelled. Any
  /// thread or signal handler may call it.
  void cancel();
  /// Any thread may call it.
  Progress getProgress() const;

private:
  class DeviceRun;
  struct Loop;

  static void runLoop(abi::Context *context, abi::TaskFn task, void *closure,
                      int64_t count);
  void runTasks(Loop &loop, int thread);
  bool reserveTogether();
  bool reserveGuarded();

  int maxThreads;
  Guard guard;
  ThreadPool pool;
  ThreadPool::Lender lender = nullptr;

  Terms terms;
  abi::WorkspaceSize size{};
  std::vector<Memory> allocations;
  int64_t capacity = 0;
  /// One for each thread that takes part.
  std::vector<void *> scratch;

  // Kept off the cache line of `status`, which tasks poll.
  alignas(abi::kWorkspaceAlignment) std::atomic<int64_t> loopsBegun{0};
  std::atomic<int64_t> tasksDone{0}, taskCount{0};
};

} // namespace mlir::unmat

#endif // UNMAT_RUNTIME_EXECUTOR_H
