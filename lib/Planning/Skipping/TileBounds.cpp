//===- TileBounds.cpp - The bounds of a tile's scalars --------------------===//

#include "TileValues.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

TileValues::TileValues(ImplicitLocOpBuilder &builder, TileFacts &facts,
                       const Group &group)
    : IntervalBuilder(builder),
      program(group, builder.getLoc(), facts.isByElement()), facts(facts),
      group(group) {}

Interval TileValues::aroundZero(Value magnitude) {
  if (!magnitude)
    return {};
  Interval interval =
      between(arith::NegFOp::create(builder, magnitude), magnitude);
  interval.isCoarse = true;
  return interval;
}

Interval TileValues::findBounds(const PointProgram::Leaf &leaf, Type type,
                                bool isCoarse) {
  const Node *node = leaf.node;
  if (!isCoarse && (!node || node->kind == Kind::Load)) {
    auto [low, high] =
        node ? facts.getBounds(*node, leaf.fixed) : facts.getRange(leaf.axis);
    if (low)
      return between(low, high);
  }
  if (!isa<FloatType>(type) || facts.isDraft())
    return {};
  if (node->kind == Kind::Load)
    return aroundZero(facts.getMagnitude(*node));
  if (node->kind != Kind::Reduce || node->isShift ||
      node->combiner == Combiner::Product)
    return {};
  Interval term = getBounds(program.getProduct(node->inputs, leaf.fixed),
                            /*isCoarse=*/true);
  term.isCoarse = true;
  if (node->combiner != Combiner::Sum)
    return term;
  Value count = number(1, builder.getIndexType());
  for (int axis : node->reduced)
    count = builder.createOrFold<arith::MulIOp>(
        count, getValueOrCreateConstantIndexOp(builder, builder.getLoc(),
                                               group.axes[axis].fullExtent));
  return sum(term, count);
}

/// For a conversion of an integer or of an `i1`.
Interval TileValues::findConverted(Operation *conversion, bool isCoarse) {
  Value source = conversion->getOperand(0);
  Type type = conversion->getResult(0).getType();
  bool isUnsigned =
      isa<arith::UIToFPOp, arith::ExtUIOp, arith::IndexCastUIOp>(conversion);
  auto exactly = [&](double value) {
    Value constant = number(value, type);
    return between(constant, constant);
  };
  if (source.getType().isInteger(1))
    return select(isCoarse ? undecided() : decide(source),
                  exactly(isUnsigned ? 1 : -1), exactly(0));
  Interval integer = getBounds(source, isCoarse);
  if (!isa<FloatType>(type) || integer.isExact() ||
      !(isCoarse || integer.isCoarse))
    return transfer(conversion, integer);
  // Positions and distances are far below 2^63, but their types do not say.
  double size =
      std::ldexp(1, static_cast<int>(source.getType().getIntOrFloatBitWidth()));
  Interval all =
      select(undecided(), exactly(isUnsigned ? 0 : -size), exactly(size));
  all.isCoarse = true;
  return all;
}

Interval TileValues::findBounds(Value value, bool isCoarse) {
  if (TypedAttr constant; matchPattern(value, m_Constant(&constant))) {
    if (!isa<IntegerAttr, FloatAttr>(constant))
      return {};
    Value own = arith::ConstantOp::create(builder, constant);
    return between(own, own);
  }
  if (std::optional<PointProgram::Leaf> leaf = program.getLeaf(value))
    return findBounds(*leaf, value.getType(), isCoarse);
  if (program.isOutside(value)) {
    Value own = facts.getScalar(value);
    return own ? between(own, own) : Interval();
  }
  Operation *op = value.getDefiningOp();
  if (!op)
    return {};
  if (auto gather = dyn_cast<tensor::ExtractOp>(op))
    return isa<FloatType>(value.getType())
               ? aroundZero(facts.getMagnitude(gather.getTensor()))
               : Interval();
  auto selectOf = [&](Value condition, Value onTrue, Value onFalse) {
    Decision decision = isCoarse ? undecided() : decide(condition);
    Interval first = getBounds(onTrue, isCoarse);
    return select(decision, first, getBounds(onFalse, isCoarse));
  };
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    unsigned result = cast<OpResult>(value).getResultNumber();
    return selectOf(branch.getCondition(),
                    branch.thenYield().getOperand(result),
                    branch.elseYield().getOperand(result));
  }
  if (isa<arith::SelectOp>(op))
    return selectOf(op->getOperand(0), op->getOperand(1), op->getOperand(2));
  if (isa<arith::SIToFPOp, arith::UIToFPOp, arith::ExtSIOp, arith::ExtUIOp,
          arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return findConverted(op, isCoarse);
  if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
      op->getNumResults() != 1)
    return {};
  SmallVector<Interval, 3> operands;
  for (Value operand : op->getOperands())
    if (!operands.emplace_back(getBounds(operand, isCoarse)))
      return {};
  return transfer(op, operands);
}

Interval TileValues::getBounds(Value value, bool isCoarse) {
  Type type = value.getType();
  if (!type.isIntOrIndexOrFloat() || type.isInteger(1))
    return {};
  DenseMap<Value, Interval> &known = bounds[isCoarse ? 1 : 0];
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Interval interval = findBounds(value, isCoarse);
  return known[value] = interval ? interval : ofType(type);
}

Value TileValues::isFinite(Value value) {
  if (facts.isDraft() || !isa<FloatType>(value.getType()))
    return always();
  return createIsFinite(getBounds(value, !facts.isByElement()));
}

Decision TileValues::findDecision(Value condition) {
  if (isAlways(condition))
    return {always(), never()};
  if (isNever(condition))
    return {never(), always()};
  if (std::optional<PointProgram::Leaf> leaf = program.getLeaf(condition)) {
    TileFacts::Ends ends;
    if (leaf->node->kind == Kind::Load)
      ends = facts.getBounds(*leaf->node, leaf->fixed);
    return ends.low ? Decision{ends.low, negate(ends.high)} : undecided();
  }
  Operation *op = condition.getDefiningOp();
  if (!op || program.isOutside(condition))
    return undecided();
  auto integers = dyn_cast<arith::CmpIOp>(op);
  if (integers && integers.getLhs().getType().isInteger(1)) {
    if (integers.getPredicate() > arith::CmpIPredicate::ne)
      return undecided();
  } else if (isa<arith::CmpFOp, arith::CmpIOp>(op)) {
    Interval lhs = getBounds(op->getOperand(0));
    return compare(op, lhs, getBounds(op->getOperand(1)));
  }
  if (!isa<arith::AndIOp, arith::MulIOp, arith::MinUIOp, arith::OrIOp,
           arith::MaxUIOp, arith::XOrIOp, arith::SelectOp, arith::CmpIOp>(op))
    return undecided();
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return decide(operand); });
  Decision first = operands[0], second = operands[1];
  auto selectOf = [&](Decision onTrue, Decision onFalse) -> Decision {
    Value whenTrue = either(both(first.whenTrue, onTrue.whenTrue),
                            both(first.whenFalse, onFalse.whenTrue));
    return {whenTrue, either(both(first.whenTrue, onTrue.whenFalse),
                             both(first.whenFalse, onFalse.whenFalse))};
  };
  if (isa<arith::SelectOp>(op))
    return selectOf(second, operands[2]);
  Decision opposite = {second.whenFalse, second.whenTrue};
  if (integers && integers.getPredicate() == arith::CmpIPredicate::eq)
    return selectOf(second, opposite);
  if (integers || isa<arith::XOrIOp>(op))
    return selectOf(opposite, second);
  if (isa<arith::OrIOp, arith::MaxUIOp>(op))
    return {either(first.whenTrue, second.whenTrue),
            both(first.whenFalse, second.whenFalse)};
  return {both(first.whenTrue, second.whenTrue),
          either(first.whenFalse, second.whenFalse)};
}

Decision TileValues::decide(Value condition) {
  if (auto found = decisions.find(condition); found != decisions.end())
    return found->second;
  Decision decision = findDecision(condition);
  return decisions[condition] = decision;
}
