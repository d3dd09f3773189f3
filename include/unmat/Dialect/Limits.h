//===- Limits.h - The types and sizes that programs may have --------------===//

#ifndef UNMAT_DIALECT_LIMITS_H
#define UNMAT_DIALECT_LIMITS_H

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Types.h"

namespace mlir::unmat {

constexpr int64_t kMaxRank = 32;

/// The most ops in a module, once every call is inlined.
constexpr int64_t kMaxOps = 1'000'000;

/// Whether it is a supported tensor, an element of one, or an `index`.
bool isSupportedType(Type type);

/// Says why, if it is not.
LogicalResult verifySupportedType(Type type,
                                  function_ref<InFlightDiagnostic()> emitError);

/// The same for every operand and result.
LogicalResult verifySupportedTypes(Operation *op);

/// Why unmat lacks an `arith` op whatever its types, or null.
const char *findArithmeticFault(Operation *op);

} // namespace mlir::unmat

#endif // UNMAT_DIALECT_LIMITS_H
