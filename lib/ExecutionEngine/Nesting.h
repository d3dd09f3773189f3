//===- Nesting.h - How deep MLIR's parser would recurse -------------------===//

#ifndef UNMAT_LIB_EXECUTIONENGINE_NESTING_H
#define UNMAT_LIB_EXECUTIONENGINE_NESTING_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

namespace mlir::unmat {

/// Refuses text that nests too deeply, by brackets, by a chain of operators or
/// through aliases, and aliases that expand exponentially. MLIR parses, prints
/// and walks all of these by recursion, with no limit of its own.
llvm::Error checkNesting(StringRef text, StringRef name, bool namesLine = true);

} // namespace mlir::unmat

#endif // UNMAT_LIB_EXECUTIONENGINE_NESTING_H
