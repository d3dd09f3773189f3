//===- Fields.cpp - Values of one side of a series, in a small kernel -----===//

#include "Fields.h"

#include "../Tiles.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "unmat/Planning/Conditions.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::unmat;

Value FieldBuilder::convert(Value value, Type type) {
  return convertScalarToDtype(body, body.getLoc(), value, type,
                              /*isUnsignedCast=*/false);
}

Value FieldBuilder::clone(Value value) {
  if (copies.contains(value) || series.program.isOutside(value))
    return copies.lookupOrDefault(value);
  std::optional<PointProgram::Leaf> leaf = series.program.getLeaf(value);
  if (!leaf) {
    for (Value operand : value.getDefiningOp()->getOperands())
      clone(operand);
    body.clone(*value.getDefiningOp(), copies);
  } else if (const Node *load = leaf->node) {
    llvm::SaveAndRestore restorer(kernel.positions);
    for (int axis : load->dims.list())
      if (OpFoldResult position = leaf->fixed.lookUp(axis))
        kernel.positions[axis] = materialize(body, position);
    copies.map(value, kernel.read(body, {load->tensor, load->map}));
  } else {
    copies.map(value, kernel.positions[leaf->axis]);
  }
  return copies.lookup(value);
}

Value FieldBuilder::get(const Series::Factor &factor) {
  Type real = body.getF64Type();
  Value own = convert(clone(factor.value), real);
  if (!factor.isInverse)
    return own;
  return arith::DivFOp::create(body, ConditionBuilder(body).number(1, real),
                               own);
}

Value FieldBuilder::get(const Series::Product &product) {
  Value own = ConditionBuilder(body).number(product.scale, body.getF64Type());
  for (const Series::Factor &factor : product.factors)
    own = body.createOrFold<arith::MulFOp>(get(factor), own);
  return own;
}

Value FieldBuilder::get(const Series::Sum &sum) {
  Value own = ConditionBuilder(body).number(-0.0, body.getF64Type());
  for (const Series::Product &product : sum)
    own = body.createOrFold<arith::AddFOp>(get(product), own);
  return own;
}

Value FieldBuilder::choose(Value position, ArrayRef<Value> values) {
  ConditionBuilder logic(body);
  Value chosen = values.back();
  for (int64_t number : llvm::reverse(llvm::seq(std::ssize(values) - 1)))
    chosen = logic.choose(
        logic.isAtMost(position, arith::ConstantIndexOp::create(body, number)),
        values[number], chosen);
  return chosen;
}
