//===- Readers.cpp - Who else reads the terms of a series -----------------===//

#include "Readers.h"

#include "Monomials.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::unmat;

/// Whether the result of the scalar op that has `use` is linear in it.
static bool isLinear(OpOperand &use) {
  Operation *op = use.getOwner();
  if (isa<arith::DivFOp>(op))
    return use.getOperandNumber() == 0;
  return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::NegFOp,
             arith::ExtFOp, arith::TruncFOp, arith::SelectOp, math::FmaOp,
             complex::CreateOp, complex::ReOp, complex::ImOp>(op);
}

bool unmat::hasOnlySummedFunctions(MapOp map) {
  SetVector<Value> reached;
  for (Operation &op : *map.getBody())
    if (isEntire(&op))
      reached.insert(op.getResult(0));
  if (!reached.empty() && map.getPin() != Pin::Free)
    return false;
  for (size_t next = 0; next < reached.size(); ++next) {
    for (OpOperand &use : reached[next].getUses()) {
      Operation *user = use.getOwner();
      if (auto sum = dyn_cast<ContractOp>(user)) {
        if (sum.getCombiner() != Combiner::Sum)
          return false;
        if (sum.getReducedIndices().empty())
          reached.insert(sum->getResult(0));
      } else if (auto reader = dyn_cast<MapOp>(user)) {
        reached.insert(reader.getBody()->getArgument(use.getOperandNumber()));
      } else if (isa<YieldOp>(user) && isa<MapOp>(user->getParentOp())) {
        reached.insert(user->getParentOp()->getResult(0));
      } else if (isLinear(use)) {
        reached.insert(user->getResult(0));
      } else {
        return false;
      }
    }
  }
  return true;
}
