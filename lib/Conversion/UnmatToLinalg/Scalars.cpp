//===- Scalars.cpp - Combiners as scalar arithmetic -----------------------===//

#include "Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include "unmat/Analysis/Combiners.h"
#include <numbers>

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;
using arith::AtomicRMWKind;

AtomicRMWKind unmat::getMergeKind(const Node &node) {
  return node.isShift ? AtomicRMWKind::maxnumf
                      : getMergeKind(node.combiner, node.type, node.isUnsigned);
}

static TypedAttr getLargest(Type type, bool isNegative) {
  if (auto real = dyn_cast<FloatType>(type))
    return FloatAttr::get(
        type, APFloat::getLargest(real.getFloatSemantics(), isNegative));
  return IntegerAttr::get(
      type, APInt::getSignedMaxValue(type.getIntOrFloatBitWidth()));
}

TypedAttr unmat::getIdentity(const Node &node) {
  const Node *owner = &node.getOwner();
  bool isCompanion = owner != &node;
  if (node.isShift || (isCompanion && owner->kind == Kind::ShiftedMerge))
    return getLargest(node.type, /*isNegative=*/true);
  // A position that loses every tie.
  if (owner->kind == (isCompanion ? Kind::TopK : Kind::ArgMerge))
    return getLargest(node.type, /*isNegative=*/false);
  return getIdentity(owner->combiner, node.type, owner->isUnsigned);
}

Value unmat::createLargest(ImplicitLocOpBuilder &builder, Type type) {
  return arith::ConstantOp::create(builder, getLargest(type, false));
}

Value unmat::createProduct(ImplicitLocOpBuilder &builder, ValueRange factors) {
  Value product = factors.front();
  for (Value factor : factors.drop_front())
    product = arith::getReductionOp(
        getMergeKind(Combiner::Product, product.getType(), false), builder,
        builder.getLoc(), product, factor);
  return product;
}

Value unmat::createAccumulate(ImplicitLocOpBuilder &builder, const Node &node,
                              Value state, ValueRange factors) {
  AtomicRMWKind kind = getMergeKind(node);
  if (kind == AtomicRMWKind::addf && factors.size() > 1)
    return math::FmaOp::create(builder,
                               createProduct(builder, factors.drop_back()),
                               factors.back(), state);
  return arith::getReductionOp(kind, builder, builder.getLoc(), state,
                               createProduct(builder, factors));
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
