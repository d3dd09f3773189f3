//===- FuseFactors.h - Cheaper terms for a sum that keeps its order -------===//
//
// These few changes need no wider type, since no intermediate grows:
//
//   sum (a * b)            a sum of two factors, which runs as FMAs
//   sum (c * a) * b        c goes to the smaller operand if |c| < 1, and to the
//                          result otherwise
//   sum (e / z) * v        (sum e * (v / n)) * n / z, for a softmax of n terms
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_TRANSFORMS_ALGEBRA_FUSEFACTORS_H
#define UNMAT_LIB_TRANSFORMS_ALGEBRA_FUSEFACTORS_H

#include "Graph.h"

namespace mlir::unmat::algebra {

/// `exp(s - max s)` over its own sum.
struct Softmax {
  Expr powers;
  Expr total;
};
std::optional<Softmax> matchSoftmax(Graph &graph, Expr expr);

/// An atom that equals `sum`, or null if there is nothing to change.
Expr fuseFactors(Graph &graph, const UseMap &uses, const Definition &sum);

} // namespace mlir::unmat::algebra

#endif // UNMAT_LIB_TRANSFORMS_ALGEBRA_FUSEFACTORS_H
