//===- Combiners.h - How combiners merge, and where they start ------------===//

#ifndef UNMAT_ANALYSIS_COMBINERS_H
#define UNMAT_ANALYSIS_COMBINERS_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "unmat/Dialect/CoreOps.h"

namespace mlir::unmat {

/// The operation that merges two terms of `type`. For a combiner that selects
/// terms, it is the maximum or minimum by which it ranks them.
arith::AtomicRMWKind getMergeKind(Combiner combiner, Type type,
                                  bool isUnsigned);

/// The first result of `combiner` for no terms, which any term replaces.
TypedAttr getIdentity(Combiner combiner, Type type, bool isUnsigned);

} // namespace mlir::unmat

#endif // UNMAT_ANALYSIS_COMBINERS_H
