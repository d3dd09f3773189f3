//===- Scalars.cpp - Combiners as scalar arithmetic -----------------------===//

#include "Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::unmat;

Value unmat::createLargest(ImplicitLocOpBuilder &builder, Type type) {
  return arith::ConstantOp::create(builder, getLargest(type));
}

static Value createIsNaN(ImplicitLocOpBuilder &builder, Value value) {
  return arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, value,
                               value);
}

Value unmat::createTies(ImplicitLocOpBuilder &builder, Value lhs, Value rhs) {
  if (!isa<FloatType>(lhs.getType()))
    return arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, lhs, rhs);
  Value equal =
      arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ, lhs, rhs);
  Value lhsIsNaN = createIsNaN(builder, lhs);
  return arith::OrIOp::create(
      builder, equal,
      arith::AndIOp::create(builder, lhsIsNaN, createIsNaN(builder, rhs)));
}

Value unmat::createBeats(ImplicitLocOpBuilder &builder, const Node &node,
                         Value lhs, Value rhs) {
  bool isLess = node.combiner == Combiner::Min;
  // NaN wins a minimum, but it is the last of the smallest.
  if (node.combiner == Combiner::Smallest)
    std::swap(lhs, rhs);
  if (!isa<FloatType>(lhs.getType())) {
    if (isLess)
      std::swap(lhs, rhs);
    return arith::CmpIOp::create(builder,
                                 node.isUnsigned ? arith::CmpIPredicate::ugt
                                                 : arith::CmpIPredicate::sgt,
                                 lhs, rhs);
  }
  Value betterOrUnordered = arith::CmpFOp::create(
      builder, isLess ? arith::CmpFPredicate::ULT : arith::CmpFPredicate::UGT,
      lhs, rhs);
  return arith::AndIOp::create(
      builder, betterOrUnordered,
      arith::CmpFOp::create(builder, arith::CmpFPredicate::ORD, rhs, rhs));
}

Value unmat::createWins(ImplicitLocOpBuilder &builder, const Node &node,
                        Candidate lhs, Candidate rhs) {
  Value isFirst = arith::CmpIOp::create(builder, arith::CmpIPredicate::slt,
                                        lhs.position, rhs.position);
  Value winsTie = arith::AndIOp::create(
      builder, createTies(builder, lhs.term, rhs.term), isFirst);
  return arith::OrIOp::create(
      builder, createBeats(builder, node, lhs.term, rhs.term), winsTie);
}

Candidate unmat::createSelect(ImplicitLocOpBuilder &builder, Value condition,
                              Candidate lhs, Candidate rhs) {
  return {
      arith::SelectOp::create(builder, condition, lhs.term, rhs.term),
      arith::SelectOp::create(builder, condition, lhs.position, rhs.position)};
}

Value unmat::createWeight(ImplicitLocOpBuilder &builder, Value value,
                          Value shift) {
  // The difference is rounded already, so scaling it costs no accuracy to speak
  // of, and masks are safe: they have been subtracted by now.
  Value difference = arith::SubFOp::create(builder, value, shift);
  Value scale = arith::ConstantOp::create(
      builder, builder.getFloatAttr(value.getType(), std::numbers::log2e));
  return math::Exp2Op::create(
      builder, arith::MulFOp::create(builder, difference, scale));
}
