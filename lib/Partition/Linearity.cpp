//===- Linearity.cpp - Which results scale with which operands ------------===//

#include "Linearity.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "unmat/Dialect/CoreOps.h"

using namespace mlir;
using namespace mlir::unmat;

static bool changes(Degree degree) { return degree >= Degree::Linear; }

/// Of a sum, and of a choice between the two.
static Degree add(Degree lhs, Degree rhs) {
  if (lhs == Degree::Zero || rhs == Degree::Zero)
    return lhs == Degree::Zero ? rhs : lhs;
  return lhs == rhs ? lhs : Degree::Other;
}

static Degree multiply(Degree lhs, Degree rhs) {
  if (changes(lhs) && changes(rhs))
    return Degree::Other;
  // A zero may meet an infinity, so it counts as any other constant.
  return changes(lhs) || changes(rhs) ? std::max(lhs, rhs) : Degree::Constant;
}

namespace {

class DegreeFinder {
public:
  /// Returns the degrees of what `block` yields.
  SmallVector<Degree> visit(Block &block, ArrayRef<Degree> arguments);

private:
  SmallVector<Degree> get(ValueRange values) const {
    return llvm::map_to_vector(
        values, [&](Value value) { return degrees.lookup(value); });
  }
  Degree find(Operation *op);

  DenseMap<Value, Degree> degrees;
};

} // namespace

Degree DegreeFinder::find(Operation *op) {
  SmallVector<Degree> all = get(op->getOperands());
  ArrayRef<Degree> operands = all;
  // `degree`, unless positions, conditions or divisors change.
  auto given = [](ArrayRef<Degree> fixed, Degree degree) {
    return llvm::any_of(fixed, changes) ? Degree::Other : degree;
  };
  if (matchPattern(op, m_AnyZeroFloat()))
    return Degree::Zero;
  if (isa<MapOp>(op))
    return visit(op->getRegion(0).front(), operands).front();
  if (auto contract = dyn_cast<ContractOp>(op);
      contract && contract.getCombiner() == Combiner::Sum) {
    ArrayRef<Degree> factors = operands.take_front(contract.getNumFactors());
    return given(operands.drop_front(factors.size()),
                 llvm::accumulate(factors, Degree::Constant, multiply));
  }
  if (auto branch = dyn_cast<scf::IfOp>(op); branch && op->getNumResults() == 1)
    return given(operands, add(visit(*branch.thenBlock(), {}).front(),
                               visit(*branch.elseBlock(), {}).front()));
  if (isa<arith::SelectOp>(op))
    return given(operands.take_front(), add(operands[1], operands[2]));
  if (isa<arith::AddFOp, arith::SubFOp>(op))
    return add(operands[0], operands[1]);
  if (isa<arith::MulFOp>(op))
    return multiply(operands[0], operands[1]);
  if (isa<arith::DivFOp>(op))
    return given(operands.drop_front(),
                 multiply(operands[0], Degree::Constant));
  if (isa<arith::NegFOp, arith::ExtFOp, arith::TruncFOp, tensor::CastOp,
          tensor::ExtractOp, tensor::SplatOp>(op))
    return given(operands.drop_front(), operands[0]);
  return given(operands,
               op->getNumRegions() == 0 ? Degree::Constant : Degree::Other);
}

SmallVector<Degree> DegreeFinder::visit(Block &block,
                                        ArrayRef<Degree> arguments) {
  for (auto [argument, degree] :
       llvm::zip_first(block.getArguments(), arguments))
    degrees[argument] = degree;
  for (Operation &op : block.without_terminator()) {
    Degree degree = find(&op);
    for (Value result : op.getResults())
      degrees[result] = degree;
  }
  return get(block.getTerminator()->getOperands());
}

SmallVector<Degree> unmat::findDegrees(func::FuncOp function,
                                       ArrayRef<Degree> arguments) {
  return DegreeFinder().visit(function.front(), arguments);
}
