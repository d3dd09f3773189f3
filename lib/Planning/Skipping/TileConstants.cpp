//===- TileConstants.cpp - Scalars that are the same all over a tile ------===//

#include "TileValues.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <numbers>

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

bool unmat::isZero(Attribute constant) {
  return matchPattern(constant, m_AnyZeroFloat()) ||
         matchPattern(constant, m_Zero());
}

bool unmat::isMinusInfinity(Attribute constant) {
  return matchPattern(constant, m_NegInfFloat());
}

/// The op that defines `value`, if it is scalar arithmetic of the program.
static Operation *getArithmetic(PointProgram &program, Value value) {
  Operation *op = value.getDefiningOp();
  return op && !program.isOutside(value) && op->getNumResults() == 1 &&
                 isa<arith::ArithDialect, math::MathDialect>(op->getDialect())
             ? op
             : nullptr;
}

void TileValues::addCase(Cases &cases, TypedAttr constant, Value when) {
  constexpr size_t kMaxCases = 4;
  if (isNever(when))
    return;
  for (Case &known : cases) {
    if (known.constant == constant) {
      known.when = either(known.when, when);
      return;
    }
  }
  if (cases.size() < kMaxCases)
    cases.push_back({constant, when});
}

Value TileValues::underflows(Value high) {
  Type type = high.getType();
  return isLess(high, number(type.isF64() ? -1085 : -160, type));
}

Value TileValues::isAbove(Value value, TypedAttr least, Value when) {
  if (facts.isByElement()) {
    if (facts.isDraft())
      return when;
    Interval own = getBounds(value);
    if (!own)
      return never();
    Value bound = toEnd(arith::ConstantOp::create(builder, least));
    return both(when, both(own.isValid, isLess(bound, own.low)));
  }
  std::optional<PointProgram::Leaf> leaf = program.getLeaf(value);
  if (!leaf || !leaf->isBroadcast || leaf->node->kind != Kind::Load)
    return never();
  Value above = facts.createIsAbove(*leaf->node, least, when);
  return above ? above : never();
}

/// Whether a part of `value` that is known tile by tile is at most `limit`. It
/// proves nothing of the whole, but says where a proof is worth building.
Value TileValues::isLowered(Value value, double limit, int depth) {
  Operation *op = getArithmetic(program, value);
  if (depth > 0 && isa_and_present<arith::SelectOp>(op)) {
    Decision decision = decide(op->getOperand(0));
    Value first = isLowered(op->getOperand(1), limit, depth - 1);
    Value second = isLowered(op->getOperand(2), limit, depth - 1);
    return either(both(decision.whenTrue, first),
                  both(decision.whenFalse, second));
  }
  if (depth > 0 && isa_and_present<arith::AddFOp>(op)) {
    Value first = isLowered(op->getOperand(0), limit, depth - 1);
    return either(first, isLowered(op->getOperand(1), limit, depth - 1));
  }
  // A squared distance says little until its points are sorted, and an infinite
  // constant has a case of its own.
  Interval own = getBounds(value);
  if (!own || own.isCoarse || own.isFolded ||
      matchPattern(value, m_NegInfFloat()))
    return never();
  return isAtMost(own.high, number(limit, own.high.getType()));
}

Value TileValues::isSunk(Value value, double limit) {
  constexpr int kMaxDepth = 4;
  Operation *op = getArithmetic(program, value);
  APFloat scale(0.0);
  if (isa_and_present<arith::MulFOp>(op) &&
      matchPattern(op->getOperand(1), m_ConstantFloat(&scale)) &&
      scale.isNormal() && !scale.isNegative())
    return isSunk(op->getOperand(0), limit / scale.convertToDouble());
  if (isa_and_present<arith::SubFOp>(op)) {
    Value when = isSunk(op->getOperand(0), limit + kLeastShift);
    return isNever(when)
               ? when
               : isAbove(op->getOperand(1),
                         builder.getFloatAttr(value.getType(), kLeastShift),
                         when);
  }
  Value when = isLowered(value, limit, kMaxDepth);
  if (isNever(when) || isAlways(when))
    return never();
  if (facts.isDraft())
    return when;
  Interval own = getBounds(value);
  if (!own)
    return never();
  return both(both(when, own.isValid),
              isAtMost(own.high, number(limit, own.high.getType())));
}

/// Adds the cases in which one operand decides `op`, whatever the other is.
void TileValues::addAbsorbed(Operation *op, Cases &cases) {
  bool isSum = isa<arith::AddFOp, arith::SubFOp>(op);
  if (!isSum && !isa<arith::MulFOp, arith::MulIOp, arith::DivFOp>(op))
    return;
  bool commutes = op->hasTrait<OpTrait::IsCommutative>();
  for (unsigned position : llvm::seq(commutes ? 2U : 1U)) {
    Value own = op->getOperand(position), other = op->getOperand(1 - position);
    Cases absorbing = getCases(own);
    // A mask may be a tensor of 0 and -inf that is added to the scores.
    auto widening = own.getDefiningOp<arith::ExtFOp>();
    if (std::optional<PointProgram::Leaf> leaf =
            program.getLeaf(widening ? widening.getIn() : own);
        leaf && leaf->isBroadcast && isa<arith::AddFOp>(op) &&
        !facts.isByElement()) {
      TypedAttr lowest = builder.getFloatAttr(own.getType(), -HUGE_VAL);
      if (Interval mask = getBounds(own); mask && !mask.isCoarse)
        addCase(absorbing, lowest,
                isAtMost(mask.high, number(-HUGE_VAL, own.getType())));
    }
    for (auto [constant, when] : absorbing) {
      if (isAlways(when) ||
          !(isSum ? isMinusInfinity(constant) : isZero(constant)))
        continue;
      // A softmax's gradient subtracts the maximum that forward saved, and
      // divides by the sum. A row that is hidden whole has -inf - -inf or
      // 0 / 0, so NaN.
      addCase(cases, constant,
              commutes ? both(when, isFinite(other))
                       : isAbove(other, constant, when));
    }
  }
}

/// Adds the case of a clamp or an exponential whose argument is out of reach.
void TileValues::addSaturated(Operation *op, Cases &cases) {
  bool isMax = isa<arith::MaximumFOp, arith::MaxNumFOp, arith::MaxSIOp>(op);
  bool isMin = isa<arith::MinimumFOp, arith::MinNumFOp, arith::MinSIOp>(op);
  if (isa<math::ExpOp, math::Exp2Op>(op)) {
    Interval argument = getBounds(op->getOperand(0));
    if (!argument || argument.isCoarse || !argument.isFolded)
      return;
    Value high = argument.high;
    if (isa<math::ExpOp>(op))
      high = arith::MulFOp::create(builder, high,
                                   number(std::numbers::log2e, high.getType()));
    addCase(cases, builder.getZeroAttr(op->getResult(0).getType()),
            both(argument.isValid, underflows(high)));
  }
  for (unsigned position : llvm::seq(isMax || isMin ? 2U : 0U)) {
    TypedAttr limit;
    if (!matchPattern(op->getOperand(position), m_Constant(&limit)))
      continue;
    Interval own = getBounds(op->getOperand(1 - position));
    if (!own || own.isCoarse)
      continue;
    Value bound = getBounds(op->getOperand(position)).low;
    addCase(cases, limit,
            both(own.isValid,
                 isMax ? isAtMost(own.high, bound) : isAtMost(bound, own.low)));
  }
}

/// Whether the sign of a zero in `operand` can change more than that of a zero
/// in the result. A case does not know that sign.
static bool readsSignOfZero(OpOperand &operand) {
  Operation *op = operand.getOwner();
  if (isa<arith::DivFOp, math::CopySignOp>(op))
    return operand.getOperandNumber() == 1;
  if (isa<math::PowFOp, math::FPowIOp>(op)) {
    APFloat power(0.0);
    return !matchPattern(op->getOperand(1), m_ConstantFloat(&power)) ||
           power.isNegative();
  }
  return isa<arith::BitcastOp, math::Atan2Op, math::RsqrtOp>(op);
}

/// The result of `op` on `constants`, or null.
static TypedAttr foldConstants(Operation *op, ArrayRef<Attribute> constants) {
  for (auto [operand, own] : llvm::zip_equal(op->getOpOperands(), constants))
    if (isZero(own) && readsSignOfZero(operand))
      return nullptr;
  OwningOpRef<Operation *> copy = op->clone();
  SmallVector<OpFoldResult> folded;
  if (failed(copy->fold(constants, folded)) || folded.size() != 1)
    return nullptr;
  auto constant = dyn_cast<Attribute>(folded.front());
  for (auto [operand, own] : llvm::zip_equal(op->getOperands(), constants))
    if (folded.front() == OpFoldResult(operand))
      constant = own;
  return isa_and_present<IntegerAttr, FloatAttr>(constant)
             ? cast<TypedAttr>(constant)
             : nullptr;
}

void TileValues::addFolded(Operation *op, Cases &cases) {
  if (op->getNumOperands() > 2)
    return;
  for (Case lhs : getCases(op->getOperand(0))) {
    if (op->getNumOperands() == 1) {
      if (TypedAttr result = foldConstants(op, lhs.constant))
        addCase(cases, result, lhs.when);
      continue;
    }
    for (Case rhs : getCases(op->getOperand(1)))
      if (TypedAttr result = foldConstants(op, {lhs.constant, rhs.constant}))
        addCase(cases, result, both(lhs.when, rhs.when));
  }
}

TileValues::Cases TileValues::findCases(Value value) {
  Cases cases;
  if (value.getType().isInteger(1)) {
    Decision decision = decide(value);
    addCase(cases, builder.getBoolAttr(true), decision.whenTrue);
    addCase(cases, builder.getBoolAttr(false), decision.whenFalse);
    return cases;
  }
  if (TypedAttr constant; matchPattern(value, m_Constant(&constant)))
    return {{constant, always()}};
  Operation *op = getArithmetic(program, value);
  if (!op)
    return {};
  if (isa<arith::SelectOp>(op)) {
    for (bool isTaken : {true, false}) {
      for (auto [constant, when] : getCases(op->getOperand(isTaken ? 1 : 2))) {
        Decision decision = decide(op->getOperand(0));
        addCase(cases, constant,
                both(isTaken ? decision.whenTrue : decision.whenFalse, when));
      }
    }
    return cases;
  }
  addAbsorbed(op, cases);
  if (facts.isByElement())
    addSaturated(op, cases);
  else if (isa<math::ExpOp, math::Exp2Op>(op))
    addCase(cases, builder.getZeroAttr(value.getType()),
            isSunk(op->getOperand(0), kUnderflow));
  addFolded(op, cases);
  return cases;
}

TileValues::Cases TileValues::getCases(Value value) {
  if (auto found = allCases.find(value); found != allCases.end())
    return found->second;
  Cases cases = findCases(value);
  return allCases[value] = cases;
}

/// Whether a product with `value` may leave the range of its type.
static bool isScale(Value value) {
  constexpr int kModestExponent = 16;
  APFloat real(0.0);
  return isa<FloatType>(value.getType()) &&
         !(matchPattern(value, m_ConstantFloat(&real)) &&
           (real.isZero() || std::abs(ilogb(real)) <= kModestExponent));
}

TileValues::Uniform TileValues::findUniform(Value value) {
  Type type = value.getType();
  if (type.isInteger(1)) {
    Decision decision = decide(value);
    return {decision.whenTrue, either(decision.whenTrue, decision.whenFalse)};
  }
  Operation *op = getArithmetic(program, value);
  if (!op || op->getNumOperands() == 0) {
    if (Interval own = getBounds(value); own && own.isExact())
      return {fromEnd(own.low, type), always(), {}, isScale(value)};
    std::optional<PointProgram::Leaf> leaf = program.getLeaf(value);
    if (leaf && leaf->node && leaf->node->kind == Kind::Load &&
        leaf->fixed == Fixed())
      return {number(1, type), always(), {leaf->node}};
    return {};
  }

  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return getUniform(operand); });
  if (isa<arith::SelectOp>(op)) {
    Decision decision = decide(op->getOperand(0));
    const Uniform &onTrue = operands[1], &onFalse = operands[2];
    auto isNothing = [](const Uniform &arm) {
      Attribute constant;
      return matchPattern(arm.factor, m_Constant(&constant)) &&
             isZero(constant);
    };
    if (!onTrue.factor || !onFalse.factor ||
        (onTrue.loads != onFalse.loads && !isNothing(onTrue) &&
         !isNothing(onFalse)))
      return {};
    return {choose(decision.whenTrue, onTrue.factor, onFalse.factor),
            either(both(decision.whenTrue, onTrue.when),
                   both(decision.whenFalse, onFalse.when)),
            isNothing(onTrue) ? onFalse.loads : onTrue.loads,
            onTrue.isScaled || onFalse.isScaled};
  }
  bool isProduct = isa<arith::MulFOp, arith::MulIOp, arith::NegFOp>(op);
  Uniform result = {.when = always()};
  int scales = 0;
  for (auto [operand, use] : llvm::zip_equal(operands, op->getOpOperands())) {
    if (!operand.factor || (!isProduct && !operand.loads.empty()) ||
        (readsSignOfZero(use) && !getCases(use.get()).empty() &&
         !matchPattern(use.get(), m_Constant())))
      return {};
    result.when = both(result.when, operand.when);
    llvm::append_range(result.loads, operand.loads);
    scales += operand.isScaled ? 1 : 0;
  }
  // Two loads, or two scales around a load, would be multiplied in a new order.
  if (result.loads.size() > 1 || (!result.loads.empty() && scales > 1))
    return {};
  result.isScaled =
      scales > 0 ||
      (!isProduct &&
       !isa<arith::UIToFPOp, arith::SIToFPOp, arith::SubFOp, arith::AddFOp>(
           op));
  Operation *copy = builder.clone(*op);
  copy->setOperands(llvm::map_to_vector(
      operands, [](const Uniform &operand) { return operand.factor; }));
  result.factor = copy->getResult(0);
  return result;
}

TileValues::Uniform TileValues::getUniform(Value value) {
  if (auto found = uniforms.find(value); found != uniforms.end())
    return found->second;
  Uniform uniform =
      value.getType().isIntOrIndexOrFloat() ? findUniform(value) : Uniform();
  // A clamp is uniform where it saturates.
  if (!uniform.factor && value.getType().isIntOrIndexOrFloat()) {
    for (auto [constant, when] : getCases(value)) {
      Value own = arith::ConstantOp::create(builder, constant);
      uniform.factor = uniform.factor ? choose(when, own, uniform.factor) : own;
      uniform.isScaled |= isScale(own);
      uniform.when = uniform.when ? either(uniform.when, when) : when;
    }
  }
  return uniforms[value] = uniform;
}
