//===- Host.h - Facts about this process and its processor ----------------===//

#ifndef UNMAT_LIB_EXECUTIONENGINE_HOST_H
#define UNMAT_LIB_EXECUTIONENGINE_HOST_H

#include "unmat/Analysis/Target.h"

namespace mlir::unmat {

/// Bytes that change whenever the compiler does: the linker's hash of the file
/// that holds it, and LLVM's version. Empty if the linker wrote none.
std::string getCompilerBuildId();

/// The features whose instructions code for `target` may hold, each with a
/// space after it.
std::string listRequiredFeatures(const Target &target);

/// What this processor lacks to run code for `target`, as a list for an error.
std::string listMissingFeatures(const Target &target);

} // namespace mlir::unmat

#endif // UNMAT_LIB_EXECUTIONENGINE_HOST_H
