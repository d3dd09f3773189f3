//===- Accumulate.h - Plain reductions as scalar arithmetic ---------------===//
//
// A kernel and the analysis of its tiles build a reduction by these functions,
// so a bound is that of the arithmetic that runs.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_PLANNING_ACCUMULATE_H
#define UNMAT_PLANNING_ACCUMULATE_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"
#include "unmat/Planning/Fixed.h"

namespace mlir::unmat {

/// The value that the state of `node` starts from.
TypedAttr getIdentity(const Node &node);

/// The largest finite value of a float type, or of a signed integer type.
TypedAttr getLargest(Type type, bool isNegative = false);

/// The operation by which the node's plain combiner merges.
arith::AtomicRMWKind getMergeKind(const Node &node);

/// The product of `factors`, from left to right.
Value createProduct(ImplicitLocOpBuilder &builder, ValueRange factors);

/// Merges the product of `factors` into `state`, by the node's plain combiner.
Value createAccumulate(ImplicitLocOpBuilder &builder, const Node &node,
                       Value state, ValueRange factors);

/// The Reduce `node` of `group`, term by term. Its reduced axes are static, and
/// `evaluate` gives an element of an input.
Value createUnrolled(ImplicitLocOpBuilder &builder, const Group &group,
                     const Node &node, const Fixed &fixed,
                     function_ref<Value(const Node *, const Fixed &)> evaluate);

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_ACCUMULATE_H
