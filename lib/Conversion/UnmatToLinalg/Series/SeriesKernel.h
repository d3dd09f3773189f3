//===- SeriesKernel.h - A series, or else the direct sum ------------------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_SERIES_SERIESKERNEL_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_SERIES_SERIESKERNEL_H

#include "mlir/IR/Builders.h"
#include "unmat/Planning/Shortcuts.h"

namespace mlir::unmat {

/// Builds the shortcuts of `stream`, and the kernel of `dense` for where none
/// of them is taken. Returns the factored value of each root.
SmallVector<Value> emitShortcuts(ImplicitLocOpBuilder &builder, StreamOp stream,
                                 const Shortcuts &shortcuts, const Nest &dense);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_SERIES_SERIESKERNEL_H
