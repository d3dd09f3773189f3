//===- EarlyGradients.h - Gradients that forward could take ---------------===//

#ifndef UNMAT_LIB_PARTITION_EARLYGRADIENTS_H
#define UNMAT_LIB_PARTITION_EARLYGRADIENTS_H

#include "unmat/Partition/HostGraph.h"

namespace mlir::unmat {

/// Sets the mark `early` on a joint graph whose recomputed ops are marked.
///
/// Backward is linear in the cotangent `t` of a scalar loss. So a small
/// gradient `g(t)` of a large value equals `t * g(1)`, and `g(1)` needs nothing
/// that forward lacks. Forward can take it where it computes the large value
/// anyway, and backward then only scales what was saved. The marked ops give at
/// most `maxBytes` together.
void markEarlyGradients(const HostGraph &graph, double maxBytes);

} // namespace mlir::unmat

#endif // UNMAT_LIB_PARTITION_EARLYGRADIENTS_H
