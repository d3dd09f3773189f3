//===- Passes.h - Passes that run other passes ----------------------------===//

#ifndef UNMAT_PIPELINES_PASSES_H
#define UNMAT_PIPELINES_PASSES_H

#include "unmat/Analysis/PassOptions.h"
#include "unmat/Analysis/Target.h"

namespace mlir::unmat {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "unmat/Pipelines/Passes.h.inc"

/// --unmat-partition, which writes its answer to `json` instead of printing it.
std::unique_ptr<Pass> createUnmatPartition(std::string &json);

} // namespace mlir::unmat

#endif // UNMAT_PIPELINES_PASSES_H
