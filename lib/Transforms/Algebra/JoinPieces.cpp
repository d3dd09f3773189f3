//===- JoinPieces.cpp - Pieces of one value become one read ---------------===//
//
// Programs often take a value apart and put it together again, as in
// `stack([x[i] for i in range(n)])`, or stack its windows. If the pieces read
// one value, at positions that move evenly along the joined index, no branch
// has to choose among them:
//
//   i < 1 ? x[0 + j] : i < 2 ? x[3 + j] : x[6 + j]   =   x[3 * i + j]
//
//===----------------------------------------------------------------------===//

#include "Linear.h"
#include "Pieces.h"
#include "Rules.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

/// The position along `dim` that all of `pieces` read, in terms of `index`.
/// Null if it does not move by the same constant at each step.
static Expr joinPositions(Graph &graph, Expr index, ArrayRef<Piece> pieces,
                          unsigned dim) {
  auto getPosition = [&](const Piece &piece, int64_t local) {
    return graph.substitute(piece.element->operands[dim], piece.local->indices,
                            graph.position(local));
  };
  Expr first = getPosition(pieces[0], 0);
  Expr second = pieces[0].local->isIndex() ? getPosition(pieces[0], 1)
                                           : getPosition(pieces[1], 0);
  std::optional<int64_t> slope =
      Linear::getDifference(graph, second, first).getConstant();
  if (!slope)
    return nullptr;
  auto predict = [&](Expr at) {
    return graph.add(graph.multiply(at, graph.position(*slope)), first);
  };
  for (const Piece &piece : pieces)
    if (Linear::getDifference(graph, piece.element->operands[dim],
                              predict(graph.add(piece.local, piece.start)))
            .getConstant() != 0)
      return nullptr;
  return predict(index);
}

static Expr join(Graph &graph, Expr body) {
  SmallVector<Piece> pieces = findPieces(graph, body);
  if (pieces.size() < 2)
    return nullptr;
  // A slice is a map of its own, whose body is the read.
  for (Piece &piece : pieces) {
    Expr element = piece.element;
    if (element->source && element->source->isMap() &&
        element->source->operands.front()->isElement())
      piece.element = graph.expand(element).operands.front();
    if (!readsSameValue(piece.element, pieces.front().element))
      return nullptr;
  }
  Expr first = pieces.front().element;
  Exprs positions;
  for (unsigned dim : llvm::seq(first->operands.size())) {
    positions.push_back(
        joinPositions(graph, getChoosingIndex(body), pieces, dim));
    if (!positions.back())
      return nullptr;
  }
  graph.remark(graph.loc, "never built: the pieces of this concatenation are "
                          "one view of their source");
  return graph.store(graph.withOperands(first, positions));
}

void algebra::joinPieces(Graph &graph) {
  graph.rewriteFromInputs([&](const Formula &formula) {
    return formula.isMap() ? join(graph, formula.operands.front()) : nullptr;
  });
}
