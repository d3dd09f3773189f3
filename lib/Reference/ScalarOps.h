//===- ScalarOps.h - The meaning of arith, math and complex ops -----------===//

#ifndef UNMAT_LIB_REFERENCE_SCALAROPS_H
#define UNMAT_LIB_REFERENCE_SCALAROPS_H

#include "mlir/IR/Operation.h"
#include "unmat/Reference/Tensor.h"

namespace mlir::unmat::reference {

using Scalars = ArrayRef<Scalar>;

/// Computes one element of a result, not yet rounded or wrapped to its type,
/// from one element of each operand.
using ScalarFunction = std::function<Scalar(Scalars)>;

/// Each returns an empty function for an op that is not of its kind. The
/// op has an operand, and all its types have a Format.
ScalarFunction getIntegerFunction(OpResult result);
ScalarFunction getFloatFunction(OpResult result);

} // namespace mlir::unmat::reference

#endif // UNMAT_LIB_REFERENCE_SCALAROPS_H
