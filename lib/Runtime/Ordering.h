//===- Ordering.h - Puts nearby points side by side -----------------------===//

#ifndef UNMAT_LIB_RUNTIME_ORDERING_H
#define UNMAT_LIB_RUNTIME_ORDERING_H

#include "unmat/Runtime/Abi.h"

namespace mlir::unmat {

/// The `order` of an abi::Context, on the threads of that context.
void orderPoints(abi::Context *context, const abi::Ordering *ordering);

/// The same, with the spare words of the points apart from the fixed ones.
void orderPointsIn(abi::Context &context, const abi::Ordering &ordering,
                   int32_t *pointWords);

} // namespace mlir::unmat

#endif // UNMAT_LIB_RUNTIME_ORDERING_H
