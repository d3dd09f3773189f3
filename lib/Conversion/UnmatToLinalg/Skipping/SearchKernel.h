//===- SearchKernel.h - A search, or else a visit to every pair -----------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_SEARCHKERNEL_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_SEARCHKERNEL_H

#include "mlir/IR/Builders.h"
#include "unmat/Planning/Search.h"

namespace mlir::unmat {

/// Builds `search` for `stream`, and the kernel of `dense` for where that does
/// not pay. Returns the factored value of each root.
SmallVector<Value> emitSearch(ImplicitLocOpBuilder &builder, StreamOp stream,
                              const Search &search, const Nest &dense);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_SEARCHKERNEL_H
