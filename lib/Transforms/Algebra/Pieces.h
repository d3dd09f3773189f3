//===- Pieces.h - The parts of a concatenation or a pad -------------------===//
//
// A concatenation or a pad chooses a piece by comparing an index with bounds.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_TRANSFORMS_ALGEBRA_PIECES_H
#define UNMAT_LIB_TRANSFORMS_ALGEBRA_PIECES_H

#include "ExprBuilder.h"

namespace mlir::unmat::algebra {

/// The most pieces that one op is cut into.
constexpr size_t kMaxPieces = 512;

struct Piece {
  Expr start;
  /// The position within the piece, and its element there.
  Expr local;
  Expr element;
};

/// The index that `body` compares with a bound, if it is such a branch.
Expr getChoosingIndex(Expr body);

/// The pieces of `body` that are not empty, in order along its choosing index.
/// There are none unless the bounds are known to be in order.
SmallVector<Piece> findPieces(ExprBuilder &builder, Expr body);

} // namespace mlir::unmat::algebra

#endif // UNMAT_LIB_TRANSFORMS_ALGEBRA_PIECES_H
