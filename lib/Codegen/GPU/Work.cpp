//===- Work.cpp - How long a kernel runs ----------------------------------===//

#include "Work.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

namespace {

class Estimator {
public:
  Estimator(Emitter &b, Region &body) : b(b), body(body) {}

  Value count(Operation *parent);

private:
  Value evaluate(Value value);
  Value countTrips(scf::ForOp loop);

  Emitter &b;
  Region &body;
  IRMapping values;
};

} // namespace

/// The integer `value` in the first step of each loop around it. What the host
/// cannot compute, such as a thread's number or a loaded value, counts as 0.
Value Estimator::evaluate(Value value) {
  if (!body.isAncestor(value.getParentRegion()))
    return value;
  if (Value known = values.lookupOrNull(value))
    return known;
  Operation *op = value.getDefiningOp();
  auto isInteger = [](Type type) { return type.isIntOrIndex(); };
  // Upstream gives the loop of a carried value too.
  if (scf::ForOp loop = scf::getForInductionVarOwner(value);
      loop && value == loop.getInductionVar()) {
    values.map(value, evaluate(loop.getLowerBound()));
  } else if (op && isa<arith::ArithDialect>(op->getDialect()) &&
             llvm::all_of(op->getOperandTypes(), isInteger)) {
    for (Value operand : op->getOperands())
      evaluate(operand);
    b.clone(*op, values);
  } else {
    values.map(value, makeZero(b, value.getType()));
  }
  return values.lookup(value);
}

Value Estimator::countTrips(scf::ForOp loop) {
  auto toFloat = [&](Value value) {
    value = evaluate(value);
    return b.createOrFold<arith::SIToFPOp>(
        b.getF64Type(), value.getType().isIndex() ? toI64(b, value) : value);
  };
  Value end = toFloat(loop.getUpperBound());
  Value span =
      b.createOrFold<arith::SubFOp>(end, toFloat(loop.getLowerBound()));
  Value trips = b.createOrFold<arith::DivFOp>(span, toFloat(loop.getStep()));
  return b.createOrFold<arith::MaximumFOp>(trips,
                                           makeFloat(b, b.getF64Type(), 1));
}

/// The instructions of one pass through the regions of `parent`.
Value Estimator::count(Operation *parent) {
  double plain = 0;
  Value total = makeFloat(b, b.getF64Type(), 0);
  parent->walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto loop = dyn_cast<scf::ForOp>(op);
    if (!loop || op == parent) {
      plain += op->hasTrait<OpTrait::ConstantLike>() ? 0 : 1;
      return WalkResult::advance();
    }
    Value trips = countTrips(loop);
    total = b.createOrFold<arith::AddFOp>(
        total, b.createOrFold<arith::MulFOp>(trips, count(loop)));
    return WalkResult::skip();
  });
  return b.createOrFold<arith::AddFOp>(total,
                                       makeFloat(b, b.getF64Type(), plain));
}

Value codegen::estimateInstructions(Emitter &b, Region &body) {
  return Estimator(b, body).count(body.getParentOp());
}
