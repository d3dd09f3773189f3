//===- ToLinalg.h - Compiling within a host's program ---------------------===//

#ifndef UNMAT_LIB_PIPELINES_TOLINALG_H
#define UNMAT_LIB_PIPELINES_TOLINALG_H

#include "unmat/Pipelines/Pipelines.h"

namespace mlir::unmat {

/// The whole of --unmat-to-linalg. A module in the unmat dialect is compiled as
/// one program. In any other, each region is compiled apart, and replaced only
/// if that gains something.
std::unique_ptr<Pass> createToLinalgPass(const CompileOptions &options);

} // namespace mlir::unmat

#endif // UNMAT_LIB_PIPELINES_TOLINALG_H
