//===- Tasks.h - Parallel loops within the runtime ------------------------===//

#ifndef UNMAT_LIB_RUNTIME_TASKS_H
#define UNMAT_LIB_RUNTIME_TASKS_H

#include "unmat/Runtime/Abi.h"

#include <atomic>

namespace mlir::unmat {

/// Calls `task` with each number below `count`, and its thread's scratch.
template <typename Task>
void runTasks(abi::Context &context, int64_t count, Task task) {
  context.parallelFor(
      &context,
      [](void *closure, int64_t number, void *scratch, int64_t) {
        (*static_cast<Task *>(closure))(number, scratch);
      },
      &task, count);
}

/// If not, tasks have been left out, and nothing that they write can be
/// trusted.
inline bool goesOn(abi::Context &context) {
  return std::atomic_ref(context.status).load() == abi::kSuccess;
}

} // namespace mlir::unmat

#endif // UNMAT_LIB_RUNTIME_TASKS_H
