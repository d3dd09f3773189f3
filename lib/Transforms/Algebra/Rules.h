//===- Rules.h - The rewrites of a graph ----------------------------------===//
//
// Passes.td says what each does, and when.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_TRANSFORMS_ALGEBRA_RULES_H
#define UNMAT_LIB_TRANSFORMS_ALGEBRA_RULES_H

#include "Graph.h"

namespace mlir::unmat::algebra {

void narrowProducers(Graph &graph);
void joinPieces(Graph &graph);
void distributeOverPieces(Graph &graph);
void eliminateDeltas(Graph &graph);
void expandScatters(Graph &graph);
void widenCentres(Graph &graph);
void shortenRowSums(Graph &graph);
void reassociate(Graph &graph);
void delayGathers(Graph &graph);
void shiftSums(Graph &graph);
void foldScales(Graph &graph, bool strict);
void expandPhases(Graph &graph);
void narrowIntegers(Graph &graph);

/// The multiply-adds that `delayGathers` would save on a sum of `element`.
double estimateDelayGain(Graph &graph, Expr element, ArrayRef<Expr> reduced);

} // namespace mlir::unmat::algebra

#endif // UNMAT_LIB_TRANSFORMS_ALGEBRA_RULES_H
