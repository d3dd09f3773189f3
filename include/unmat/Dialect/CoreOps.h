//===- CoreOps.h - The ops that rewrites and plans use --------------------===//

#ifndef UNMAT_DIALECT_COREOPS_H
#define UNMAT_DIALECT_COREOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "unmat/Dialect/UnmatDialect.h"

namespace mlir::unmat {

class GraphOp;

/// How a `contract` merges its terms. CoreOps.td gives the meaning.
struct Reduction {
  Combiner combiner = Combiner::Sum;
  bool isUnsigned = false;
  std::optional<unsigned> slot = std::nullopt;
  SmallVector<unsigned, 1> scatter = {};
  std::optional<unsigned> scan = std::nullopt;
  bool isReversed = false;
  Pin pin = Pin::Free;
};

/// Whether the combiner has one result, and merges by one scalar op.
inline bool isPlain(Combiner combiner) { return combiner <= Combiner::Min; }

/// Whether merging floats rounds, so that the order of the terms shows.
inline bool isRounding(Combiner combiner) {
  return combiner <= Combiner::Product || combiner == Combiner::ShiftedSum;
}

/// Whether other ops compute the same elements, and must get the same bits.
inline bool hasCopies(Pin pin) { return pin >= Pin::Copied; }

inline bool isTopK(Combiner combiner) {
  return combiner == Combiner::Largest || combiner == Combiner::Smallest;
}

} // namespace mlir::unmat

#include "unmat/Dialect/CoreOpInterface.h.inc"

#define GET_OP_CLASSES
#include "unmat/Dialect/CoreOps.h.inc"

#endif // UNMAT_DIALECT_COREOPS_H
