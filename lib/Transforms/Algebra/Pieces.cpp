//===- Pieces.cpp - The parts of a concatenation or a pad -----------------===//

#include "Pieces.h"

#include "Linear.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

Expr algebra::getChoosingIndex(Expr body) {
  if (body->kind != ExprNode::Kind::If)
    return nullptr;
  Expr condition = body->operands[0];
  if (!condition->compares(arith::CmpIPredicate::slt) &&
      !condition->compares(arith::CmpIPredicate::ult))
    return nullptr;
  Expr index = condition->operands[0];
  return index->isIndex() && condition->operands[1]->indices.empty() ? index
                                                                     : nullptr;
}

static bool addPieces(ExprBuilder &builder, Expr index, Expr body, Expr start,
                      Expr end, SmallVector<Piece> &pieces) {
  if (getChoosingIndex(body) == index) {
    Expr bound = body->operands[0]->operands[1];
    return addPieces(builder, index, body->operands[1], start, bound, pieces) &&
           addPieces(builder, index, body->operands[2], bound, end, pieces);
  }
  Expr extent = Linear::getDifference(builder, end, start).toExtent(builder);
  if (!extent)
    extent = Linear::getDifference(builder, builder.getEqualSum(end), start)
                 .toExtent(builder);
  if (!extent || pieces.size() == kMaxPieces)
    return false;
  Expr local = builder.newPosition(extent);
  if (!extent->isZero())
    pieces.push_back(
        {start, local,
         builder.substitute(body, index, builder.add(local, start))});
  return true;
}

SmallVector<Piece> algebra::findPieces(ExprBuilder &builder, Expr body) {
  SmallVector<Piece> pieces;
  Expr index = getChoosingIndex(body);
  if (!index || !addPieces(builder, index, body, builder.position(0),
                           index->extent, pieces))
    return {};
  return pieces;
}
