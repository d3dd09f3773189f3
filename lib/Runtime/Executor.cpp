//===- Executor.cpp - The threads and workspace of compiled programs ------===//

#include "unmat/Runtime/Executor.h"

#include "Ordering.h"
#include "Series/Series.h"

#include <algorithm>
#include <cstring>
#include <utility>

using namespace mlir::unmat;

struct Executor::Loop {
  abi::TaskFn task;
  void *closure;
  int64_t count;
  int threads;
  alignas(abi::kWorkspaceAlignment) std::atomic<int64_t> next{0};
};

int mlir::unmat::countThreads(abi::WorkspaceSize size,
                              std::optional<int64_t> budget, int maxThreads) {
  int64_t limit = getMemoryLimit();
  int64_t room = std::min(budget.value_or(limit), limit) - size.shared;
  int64_t threads = size.perThread == 0 ? maxThreads : room / size.perThread;
  return static_cast<int>(std::clamp<int64_t>(threads, 1, maxThreads));
}

Executor::Executor(int threads, Guard guard)
    : abi::Context{&Executor::runLoop, nullptr, abi::kSuccess, &orderPoints,
                   &sumBySeries},
      maxThreads(threads), guard(guard) {}

bool Executor::reserve(abi::WorkspaceSize newSize,
                       std::optional<int64_t> budget) {
  size = newSize;
  int64_t limit = getMemoryLimit();
  if (size.shared > limit || size.perThread > limit)
    return false;
  scratch.resize(countThreads(size, budget, maxThreads));
  // Memory kept from an earlier run counts against this one's budget.
  if (budget)
    keepAtMost(*budget);
  return guard == Guard::None ? reserveTogether() : reserveGuarded();
}

void Executor::keepAtMost(int64_t bytes) {
  if (capacity > bytes)
    allocations.clear();
}

bool Executor::reserveTogether() {
  if (allocations.empty() || capacity < getWorkspaceBytes()) {
    allocations.clear();
    capacity = getWorkspaceBytes();
    Memory memory = allocateMemory(capacity);
    if (!memory)
      return false;
    allocations.push_back(std::move(memory));
  }
  workspace = allocations.front().get();
  std::byte *next = allocations.front().get() + size.shared;
  for (void *&start : scratch) {
    start = next;
    next += size.perThread;
  }
  return true;
}

bool Executor::reserveGuarded() {
  allocations = {allocateMemory(size.shared, guard)};
  workspace = allocations.front().get();
  for (void *&start : scratch)
    start =
        allocations.emplace_back(allocateMemory(size.perThread, guard)).get();
  return std::ranges::count(allocations, nullptr) == 0;
}

int64_t Executor::getWorkspaceBytes() const {
  return size.shared + static_cast<int64_t>(scratch.size()) * size.perThread;
}

int32_t Executor::run(abi::RunFn function, const int64_t *extents,
                      void *const *buffers) {
  loopsBegun = 0;
  taskCount = 0;
  allTerms = skippedTerms = 0;
  degree = -1;
  int32_t returned = function(extents, buffers, this);
  int32_t stored = std::atomic_ref(status).exchange(abi::kSuccess);
  if (returned == abi::kSuccess && stored == abi::kSuccess)
    terms = {terms.all + static_cast<double>(allTerms),
             terms.skipped + static_cast<double>(skippedTerms),
             std::max(terms.degree, degree)};
  return returned != abi::kSuccess ? returned : stored;
}

void Executor::cancel() { std::atomic_ref(status).store(abi::kCancelled); }

Progress Executor::getProgress() const {
  auto count = static_cast<double>(std::max<int64_t>(taskCount, 1));
  return {loopsBegun, std::min(static_cast<double>(tasksDone) / count, 1.0)};
}

void Executor::runLoop(abi::Context *context, abi::TaskFn task, void *closure,
                       int64_t count) {
  auto *self = static_cast<Executor *>(context);
  self->tasksDone = 0;
  self->taskCount = count;
  ++self->loopsBegun;
  int64_t threads = std::min<int64_t>(count, std::ssize(self->scratch));
  Loop loop{task, closure, count, static_cast<int>(threads)};
  auto work = [&](int thread) { self->runTasks(loop, thread); };
  if (self->lender)
    ThreadPool::share(self->lender, self->maxThreads, loop.threads, work);
  else
    self->pool.share(loop.threads, work);
}

void Executor::runTasks(Loop &loop, int thread) {
  // Claiming several neighbours at once keeps short tasks off the shared
  // counter. Claims shrink to one task, so that threads finish together.
  constexpr int64_t kClaimsPerThread = 32;
  int64_t previous = -1;
  for (int64_t remaining = loop.count - loop.next; remaining > 0;) {
    int64_t claim = 1 + remaining / (kClaimsPerThread * loop.threads);
    int64_t begin = std::min(loop.next.fetch_add(claim), loop.count);
    int64_t end = std::min(begin + claim, loop.count);
    for (int64_t task = begin; task < end; ++task) {
      if (std::atomic_ref(status).load() != abi::kSuccess)
        return;
      // Only even tasks get poison, so that odd ones test the scratch they
      // keep.
      if (guard != Guard::None && (previous < 0 || task % 2 == 0)) {
        std::memset(scratch[thread], kPoisonByte, size.perThread);
        previous = -1;
      }
      loop.task(loop.closure, task, scratch[thread],
                std::exchange(previous, task));
    }
    tasksDone += end - begin;
    remaining = loop.count - end;
  }
}
