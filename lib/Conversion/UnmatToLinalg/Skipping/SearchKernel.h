//===- SearchKernel.h - A search, or else a visit to every pair -----------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_SEARCHKERNEL_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_SEARCHKERNEL_H

#include "mlir/IR/Builders.h"
#include "unmat/Planning/Search.h"

namespace mlir::unmat {

/// Builds `search`, and the kernel of `dense` for where that does not pay,
/// unless it `isForced`. Returns the factored value of each root. `results` has
/// what the program reads in their place, or nothing.
SmallVector<Value> emitSearch(ImplicitLocOpBuilder &builder,
                              const Search &search, const Nest &dense,
                              bool isForced, ValueRange results);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_SEARCHKERNEL_H
