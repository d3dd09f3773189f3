//===- Scalars.h - Combiners as scalar arithmetic -------------------------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_SCALARS_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_SCALARS_H

#include "unmat/Planning/Accumulate.h"

namespace mlir::unmat {

/// Whether two terms tie: they are equal, or both NaN.
Value createTies(ImplicitLocOpBuilder &builder, Value lhs, Value rhs);

/// Whether `lhs` is strictly better than `rhs` for an ArgMerge or a TopK.
Value createBeats(ImplicitLocOpBuilder &builder, const Node &node, Value lhs,
                  Value rhs);

/// A term and its position.
struct Candidate {
  Value term, position;
};

/// Whether `lhs` beats `rhs`, or ties with it and comes first.
Value createWins(ImplicitLocOpBuilder &builder, const Node &node, Candidate lhs,
                 Candidate rhs);
Candidate createSelect(ImplicitLocOpBuilder &builder, Value condition,
                       Candidate lhs, Candidate rhs);

/// exp(value - shift), where value <= shift.
Value createWeight(ImplicitLocOpBuilder &builder, Value value, Value shift);

/// The largest finite value of a float type, or of a signed integer type.
Value createLargest(ImplicitLocOpBuilder &builder, Type type);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_SCALARS_H
