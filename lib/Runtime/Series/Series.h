//===- Series.h - Sums of exponentials in linear time ---------------------===//

#ifndef UNMAT_LIB_RUNTIME_SERIES_SERIES_H
#define UNMAT_LIB_RUNTIME_SERIES_SERIES_H

#include "unmat/Runtime/Abi.h"

namespace mlir::unmat {

/// The `sumSeries` of an abi::Context, on the threads of that context.
void sumBySeries(abi::Context *context, const abi::Series *series);

} // namespace mlir::unmat

#endif // UNMAT_LIB_RUNTIME_SERIES_SERIES_H
