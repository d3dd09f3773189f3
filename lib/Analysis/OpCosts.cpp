//===- OpCosts.cpp - What each scalar op costs on each kind of target -----===//

#include "unmat/Analysis/OpCosts.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::unmat;

bool unmat::isExpandedFunction(Operation *op) {
  return isa_and_present<math::MathDialect>(op->getDialect()) &&
         !isa<math::FmaOp, math::SqrtOp, math::AbsFOp, math::AbsIOp,
              math::CopySignOp, math::FloorOp, math::CeilOp, math::TruncOp,
              math::RoundEvenOp, math::IsNaNOp, math::IsInfOp,
              math::IsFiniteOp>(op);
}

double OpCosts::of(Operation *op) const {
  if (op->hasTrait<OpTrait::ConstantLike>() ||
      op->hasTrait<OpTrait::IsTerminator>())
    return 0;
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
          arith::FloorDivSIOp, arith::CeilDivSIOp, arith::RemFOp, math::PowFOp>(
          op))
    return slow;
  if (isa<arith::DivFOp, math::SqrtOp, math::RsqrtOp>(op))
    return division;
  if (isa<math::SinOp, math::CosOp, math::TanOp>(op))
    return trigonometry;
  if (isa<math::Exp2Op>(op))
    return exp2;
  if (isa<math::ExpOp>(op))
    return exp;
  return isExpandedFunction(op) ? function : 1;
}
