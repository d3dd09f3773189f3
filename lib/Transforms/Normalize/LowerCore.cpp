//===- LowerCore.cpp - Core ops that the program already has --------------===//

#include "Lowering.h"

using namespace mlir;
using namespace mlir::unmat;

void Lowering::lower(RequireOp op) {
  Value condition = getScalar(op.getCondition());
  auto values = llvm::map_to_vector(
      op.getValues(), [&](Value value) { return getScalar(value); });
  prologue.require(condition, op.getMessage(), values);
  solver.assume(condition);
}

/// Requires that the inputs have the shapes by which they are read, and returns
/// the shapes of the results.
SmallVector<Shape> Lowering::checkCore(CoreOp op) {
  prologue.setLocation(op->getLoc());
  Shape extents = getExtents(op.getExtents());
  for (const Access &access : op.getAccesses()) {
    Shape actual = getTensor(access.tensor).shape;
    Shape addressed = getShape(extents, access.map);
    for (auto [lhs, rhs] : llvm::zip_equal(actual, addressed))
      if (!solver.areEqual(lhs, rhs))
        solver.requireEqual(lhs, rhs,
                            Complaint("an input of shape ", actual,
                                      " is read as one of shape ", addressed));
  }
  return llvm::map_to_vector(llvm::seq(op->getNumResults()), [&](unsigned of) {
    return getShape(extents, op.getResultMap(of));
  });
}

/// Whether each element of `positions` was checked against `extent`.
static bool isChecked(Value positions, OpFoldResult extent) {
  auto map = positions.getDefiningOp<MapOp>();
  auto cast =
      map ? map.getYieldedValue().getDefiningOp<arith::IndexCastOp>() : nullptr;
  auto checked = cast ? cast.getIn().getDefiningOp<CheckedIndexOp>() : nullptr;
  return checked && isEqualConstantIntOrValue(checked.getExtent(), extent);
}

/// The positions of a scatter, checked so that none causes a stray write.
SmallVector<Value> Lowering::checkScatter(ContractOp op) {
  SmallVector<unsigned, 1> scatter = op.getReduction().scatter;
  Shape extents = getExtents(op.getExtents());
  SmallVector<Value> all;
  for (auto [index, input] :
       llvm::zip_equal(scatter, op.getInputs().take_back(scatter.size()))) {
    Tensor positions = getTensor(input);
    if (isChecked(input, op.getExtents()[index])) {
      all.push_back(positions.value);
      continue;
    }
    // After a failed check the run writes at position 0, so there must be one.
    Value size = solver.getValue(extents[index]), zero = prologue.getIndex(0);
    Value holds = prologue.compare(arith::CmpIPredicate::ne, size, zero);
    for (unsigned other : llvm::seq(op.getNumIndices()))
      if (!llvm::is_contained(scatter, other))
        holds = prologue.create<arith::OrIOp>(
            prologue.compare(arith::CmpIPredicate::eq,
                             solver.getValue(extents[other]), zero),
            holds);
    solver.require(holds, Complaint("every position is out of range, as the "
                                    "extent to scatter along is ",
                                    extents[index]));
    auto body = [&](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
      Type type = inner.getIndexType();
      Value position = arith::IndexCastOp::create(inner, type, elements[0]);
      return arith::IndexCastOp::create(
          inner, inner.getI64Type(),
          CheckedIndexOp::create(inner, type, position, size));
    };
    all.push_back(map(positions.shape, Read(positions), body).value);
  }
  return all;
}

SmallVector<Shape> Lowering::checkPlanned(Operation *op) {
  if (auto core = dyn_cast<CoreOp>(op))
    return checkCore(core);
  Block &body = op->getRegion(0).front();
  for (Operation &member : body.without_terminator())
    for (auto [result, shape] :
         llvm::zip_equal(member.getResults(), checkPlanned(&member)))
      define(result, {result, shape});
  SmallVector<Shape> shapes;
  for (Value yielded : body.getTerminator()->getOperands())
    shapes.push_back(getTensor(yielded).shape);
  return shapes;
}

void Lowering::lowerCore(Operation *op) {
  SmallVector<Shape> shapes = checkPlanned(op);
  auto contract = dyn_cast<ContractOp>(op);
  SmallVector<Value> positions =
      contract ? checkScatter(contract) : SmallVector<Value>();

  Operation *copy = clone(op);
  copy->walk([&](Operation *user) {
    for (OpOperand &operand : user->getOpOperands()) {
      Value original = operand.get();
      ImplicitLocOpBuilder before(user->getLoc(), user);
      if (copy->isAncestor(original.getParentBlock()->getParentOp()))
        continue;
      if (isa<TensorType>(original.getType()))
        operand.set(getTensor(original).value);
      else if (dependsOnData(original))
        operand.set(readScalar(before, original));
      else
        operand.set(getScalar(original));
    }
  });
  for (auto [number, checked] : llvm::enumerate(positions))
    copy->setOperand(contract.getNumFactors() + number, checked);
  for (auto [original, result, shape] :
       llvm::zip_equal(op->getResults(), copy->getResults(), shapes))
    define(original, {result, shape});
}
