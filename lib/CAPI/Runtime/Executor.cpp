//===- Executor.cpp - Executors -------------------------------------------===//

#include "Handles.h"

using namespace mlir::unmat;
using namespace mlir::unmat::capi;

/// A run that needs more is long enough to hide the cost of fresh pages.
static constexpr int64_t kMaxKeptBytes = int64_t{16} << 20;

namespace {

struct SharedExecutor {
  explicit SharedExecutor(ThreadPool::Lender lender) {
    executor.borrowThreads(lender);
  }

  /// Finding them reads files, which a run has no time for.
  int cores = getDefaultThreadCount();
  Executor executor{cores};
  std::atomic<bool> isRunning{false};
};

} // namespace

static SharedExecutor *unwrap(UnmatExecutor executor) {
  return static_cast<SharedExecutor *>(executor.ptr);
}

int64_t capi::countWorkspaceBytes(abi::WorkspaceSize size,
                                  std::optional<int64_t> budget, int threads) {
  int used = countThreads(size, budget,
                          threads > 0 ? threads : getDefaultThreadCount());
  int64_t bytes = 0;
  return __builtin_add_overflow(size.shared, used * size.perThread, &bytes)
             ? INT64_MAX
             : bytes;
}

UnmatError
capi::withExecutor(UnmatExecutor executor, int64_t threads,
                   const std::function<UnmatError(Executor &)> &action) {
  SharedExecutor *self = unwrap(executor);
  if (!self)
    return refuseNull("the executor");
  if (std::optional<Failure> failure = checkThreads(threads))
    return wrapFailure(*failure);
  if (self->isRunning.exchange(true))
    return wrapFailure(Failure::at(
        "unmat", "the executor is in another run; give each thread its own"));
  self->executor.setMaxThreads(threads > 0 ? static_cast<int>(threads)
                                           : self->cores);
  UnmatError error = catchAll([&] { return action(self->executor); });
  self->executor.keepAtMost(kMaxKeptBytes);
  self->isRunning = false;
  return error;
}

UnmatExecutor unmatExecutorCreate(UnmatParallelFn parallel) {
  UnmatExecutor executor{nullptr};
  catchAll([&] {
    executor.ptr = new SharedExecutor(parallel);
    return kSuccess;
  });
  return executor;
}

void unmatExecutorDestroy(UnmatExecutor executor) { delete unwrap(executor); }

void unmatExecutorCancel(UnmatExecutor executor) {
  if (executor.ptr)
    unwrap(executor)->executor.cancel();
}

double unmatExecutorTakeTerms(UnmatExecutor executor, double *skipped,
                              int64_t *degree) {
  Terms terms = executor.ptr ? unwrap(executor)->executor.takeTerms() : Terms();
  if (skipped)
    *skipped = terms.skipped;
  if (degree)
    *degree = terms.degree;
  return terms.all;
}

double unmatExecutorGetProgress(UnmatExecutor executor, int64_t *step) {
  Progress progress =
      executor.ptr ? unwrap(executor)->executor.getProgress() : Progress();
  if (step)
    *step = progress.loops;
  return progress.fraction;
}
