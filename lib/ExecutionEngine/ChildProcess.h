//===- ChildProcess.h - Running what may crash, in a copy of this process -===//

#ifndef UNMAT_LIB_EXECUTIONENGINE_CHILDPROCESS_H
#define UNMAT_LIB_EXECUTIONENGINE_CHILDPROCESS_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

namespace mlir::unmat {

struct ChildLimits {
  /// Of processor time, so that a busy machine changes nothing.
  size_t seconds;
  /// Beyond what the process has already.
  size_t memoryBytes;
  size_t answerBytes;
};

/// What `action` returns in a copy of this process, or nothing if it crashes or
/// passes a limit. The host gets no signal, and none of its handlers run.
///
/// Where the system grants no child, `action` runs in this process.
std::optional<llvm::Expected<std::string>>
runInChildProcess(const ChildLimits &limits,
                  function_ref<llvm::Expected<std::string>()> action);

} // namespace mlir::unmat

#endif // UNMAT_LIB_EXECUTIONENGINE_CHILDPROCESS_H
