//===- LegalizeArith.cpp - Defines arithmetic for every input -------------===//

#include "Support.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "unmat/Codegen/Common/Passes.h"
#include "unmat/Dialect/Flags.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace mlir::unmat {
#define GEN_PASS_DEF_UNMATLEGALIZEARITH
#include "unmat/Codegen/Common/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

static unsigned getWidth(Type type) {
  return getRegisterType(getElementTypeOrSelf(type)).getIntOrFloatBitWidth();
}

/// The low bits of `value`, as a constant of the type of `like`.
static Value makeLike(Emitter &b, Value like, int64_t value) {
  Type type = like.getType();
  return makeInteger(b, type, llvm::SignExtend64(value, getWidth(type)));
}

template <typename Op>
static Value apply(Emitter &b, Value lhs, int64_t rhs) {
  return Op::create(b, lhs, makeLike(b, lhs, rhs));
}

static Value compare(Emitter &b, CmpIPredicate predicate, Value lhs,
                     int64_t rhs) {
  return arith::CmpIOp::create(b, predicate, lhs, makeLike(b, lhs, rhs));
}

static Value select(Emitter &b, Value condition, int64_t onTrue,
                    Value onFalse) {
  return arith::SelectOp::create(b, condition, makeLike(b, onFalse, onTrue),
                                 onFalse);
}

static Value bitcast(Emitter &b, Value value, Type element) {
  return b.createOrFold<arith::BitcastOp>(withElement(value.getType(), element),
                                          value);
}

/// A copy of `op` with another operand at `index`.
static Value cloneWith(Emitter &b, Operation *op, unsigned index, Value value) {
  Operation *copy = b.clone(*op);
  copy->setOperand(index, value);
  return copy->getResult(0);
}

//===----------------------------------------------------------------------===//
// Integers
//===----------------------------------------------------------------------===//

static int64_t getLeastSigned(unsigned width) {
  return APInt::getSignedMinValue(width).getSExtValue();
}

static Value guardDivision(Emitter &b, Operation *op, bool isSigned) {
  Value divisor = op->getOperand(1);
  APInt constant;
  if (matchPattern(divisor, m_ConstantInt(&constant)) && !constant.isZero() &&
      !constant.isAllOnes())
    return nullptr;
  Value byZero = compare(b, CmpIPredicate::eq, divisor, 0);
  Value traps = byZero;
  if (isSigned) {
    Value isLeast = compare(b, CmpIPredicate::eq, op->getOperand(0),
                            getLeastSigned(getWidth(divisor.getType())));
    Value overflows = arith::AndIOp::create(
        b, isLeast, compare(b, CmpIPredicate::eq, divisor, -1));
    traps = arith::OrIOp::create(b, byZero, overflows);
  }
  return select(b, byZero, 0,
                cloneWith(b, op, 1, select(b, traps, 1, divisor)));
}

static Value guardShift(Emitter &b, Operation *op) {
  Value count = op->getOperand(1);
  int64_t most = getWidth(count.getType()) - 1;
  APInt constant;
  if (matchPattern(count, m_ConstantInt(&constant)) && constant.ule(most))
    return nullptr;
  Value shifted = cloneWith(b, op, 1, apply<arith::MinUIOp>(b, count, most));
  if (isa<arith::ShRSIOp>(op))
    return shifted;
  return select(b, compare(b, CmpIPredicate::ugt, count, most), 0, shifted);
}

/// LLVM's saturating conversions take vectors apart. An out-of-range result is
/// poison, which the selects discard.
static Value saturate(Emitter &b, Operation *op, bool isSigned) {
  Value value = op->getOperand(0);
  unsigned width = getWidth(op->getResult(0).getType());
  auto holds = [&](CmpFPredicate predicate, double bound) -> Value {
    return arith::CmpFOp::create(b, predicate, value,
                                 makeFloat(b, value.getType(), bound));
  };
  double limit =
      std::ldexp(1.0, static_cast<int>(isSigned ? width - 1 : width));
  int64_t least = isSigned ? getLeastSigned(width) : 0;
  Value result = cloneWith(b, op, 0, value);
  result = select(b, holds(CmpFPredicate::OGE, limit), ~least, result);
  result = select(b, holds(CmpFPredicate::OLE, isSigned ? -limit : 0), least,
                  result);
  return select(b, holds(CmpFPredicate::UNO, 0), 0, result);
}

//===----------------------------------------------------------------------===//
// Narrow floats, held in the low bits of an i32
//===----------------------------------------------------------------------===//

constexpr int64_t kF32Infinity = 0x7F800000;
/// The difference of the exponent biases of f32 and f16, in f32's position.
constexpr int64_t kRebias = int64_t{127 - 15} << 23;

/// `bits` / 2^`count`, rounded to nearest even.
static Value shiftRounding(Emitter &b, Value bits, int64_t count) {
  Value isOdd =
      apply<arith::AndIOp>(b, apply<arith::ShRUIOp>(b, bits, count), 1);
  Value bias = apply<arith::AddIOp>(b, isOdd, (int64_t{1} << (count - 1)) - 1);
  return apply<arith::ShRUIOp>(b, arith::AddIOp::create(b, bits, bias), count);
}

static Value widenHalf(Emitter &b, Value bits) {
  Value magnitude = apply<arith::AndIOp>(b, bits, 0x7FFF);
  Value shifted = apply<arith::ShLIOp>(b, magnitude, 13);
  Value result = apply<arith::AddIOp>(b, shifted, kRebias);
  Value special = apply<arith::OrIOp>(b, shifted, kF32Infinity);
  result = arith::SelectOp::create(
      b, compare(b, CmpIPredicate::sge, magnitude, 0x7C00), special, result);
  Type type = withElement(bits.getType(), b.getF32Type());
  Value units = arith::SIToFPOp::create(b, type, magnitude);
  Value denormal = arith::MulFOp::create(b, units, makeFloat(b, type, 0x1p-24));
  denormal = bitcast(b, denormal, b.getI32Type());
  result = arith::SelectOp::create(
      b, compare(b, CmpIPredicate::slt, magnitude, 0x400), denormal, result);
  Value sign =
      apply<arith::ShLIOp>(b, apply<arith::AndIOp>(b, bits, 0x8000), 16);
  return arith::OrIOp::create(b, result, sign);
}

static Value narrowToHalf(Emitter &b, Value bits) {
  Value magnitude = apply<arith::AndIOp>(b, bits, 0x7FFFFFFF);
  Value result =
      shiftRounding(b, apply<arith::SubIOp>(b, magnitude, kRebias), 13);
  result = apply<arith::MinSIOp>(b, result, 0x7C00);
  // The last place of 0.5 is f16's least denormal, so the sum does the
  // rounding.
  Value value = bitcast(b, magnitude, b.getF32Type());
  Value sum =
      arith::AddFOp::create(b, value, makeFloat(b, value.getType(), 0.5));
  Value denormal =
      apply<arith::AndIOp>(b, bitcast(b, sum, b.getI32Type()), 0x7FF);
  result = arith::SelectOp::create(
      b, compare(b, CmpIPredicate::slt, magnitude, kRebias + (1 << 23)),
      denormal, result);
  result = select(b, compare(b, CmpIPredicate::sgt, magnitude, kF32Infinity),
                  0x7E00, result);
  Value sign =
      apply<arith::AndIOp>(b, apply<arith::ShRUIOp>(b, bits, 16), 0x8000);
  return arith::OrIOp::create(b, result, sign);
}

/// Rounds f64 to f32 so that rounding again to fewer bits is still right: an
/// inexact result takes the neighbour whose last bit is set.
static Value roundToOdd(Emitter &b, Value wide) {
  Value nearest = arith::TruncFOp::create(
      b, withElement(wide.getType(), b.getF32Type()), wide);
  Value back = arith::ExtFOp::create(b, wide.getType(), nearest);
  auto getMagnitude = [&](Value value) {
    return apply<arith::ShLIOp>(b, bitcast(b, value, b.getI64Type()), 1);
  };
  Value exact = getMagnitude(wide);
  Value roundedUp =
      arith::CmpIOp::create(b, CmpIPredicate::ugt, getMagnitude(back), exact);
  Value bits = bitcast(b, nearest, b.getI32Type());
  Value towardZero = arith::SelectOp::create(
      b, roundedUp, apply<arith::SubIOp>(b, bits, 1), bits);
  Value odd = apply<arith::OrIOp>(b, towardZero, 1);
  Value isInexact = arith::CmpFOp::create(b, CmpFPredicate::ONE, back, wide);
  return bitcast(b, arith::SelectOp::create(b, isInexact, odd, bits),
                 b.getF32Type());
}

static bool convertsInHardware(Type narrow, const Target &target) {
  return target.isGpu() || (narrow.isF16() && target.isa != Target::Isa::SSE);
}

static Value widen(Emitter &b, arith::ExtFOp op, const Target &target) {
  Type narrow = getElementTypeOrSelf(op.getIn());
  if (!isNarrowFloat(narrow) || convertsInHardware(narrow, target))
    return nullptr;
  Value bits = toRegister(b, op.getIn());
  bits = arith::ExtUIOp::create(b, withElement(op.getType(), b.getI32Type()),
                                bits);
  bits =
      narrow.isF16() ? widenHalf(b, bits) : apply<arith::ShLIOp>(b, bits, 16);
  Value value = bitcast(b, bits, b.getF32Type());
  if (value.getType() == op.getType())
    return value;
  return arith::ExtFOp::create(b, op.getType(), value);
}

static Value narrow(Emitter &b, arith::TruncFOp op, const Target &target) {
  Type narrow = getElementTypeOrSelf(op.getType());
  if (!isNarrowFloat(narrow))
    return nullptr;
  Value value = op.getIn();
  if (getElementTypeOrSelf(value).isF64())
    value = roundToOdd(b, value);
  if (convertsInHardware(narrow, target))
    return cloneWith(b, op, 0, value);
  Value bits = bitcast(b, value, b.getI32Type());
  if (narrow.isF16()) {
    bits = narrowToHalf(b, bits);
  } else {
    Value isNan = arith::CmpFOp::create(b, CmpFPredicate::UNO, value, value);
    bits = select(b, isNan, 0x7FC0, shiftRounding(b, bits, 16));
  }
  bits = arith::TruncIOp::create(b, getRegisterType(op.getType()), bits);
  return fromRegister(b, bits, narrow);
}

static Value selectBits(Emitter &b, arith::SelectOp op) {
  if (!isNarrowFloat(op.getType()))
    return nullptr;
  Value onTrue = toRegister(b, op.getTrueValue());
  Value bits = arith::SelectOp::create(b, op.getCondition(), onTrue,
                                       toRegister(b, op.getFalseValue()));
  return fromRegister(b, bits, getElementTypeOrSelf(op.getType()));
}

/// LLVM would widen a mask to integers and convert those, in three steps.
static Value selectOne(Emitter &b, arith::UIToFPOp op) {
  if (!getElementTypeOrSelf(op.getIn()).isInteger(1) ||
      isNarrowFloat(getElementTypeOrSelf(op.getType())))
    return nullptr;
  Value one = makeFloat(b, op.getType(), 1);
  return arith::SelectOp::create(b, op.getIn(), one, makeZero(b, op.getType()));
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

/// What replaces `op`, or null if it may stay.
static Value legalize(Operation *op, const Target &target) {
  Emitter b(op->getLoc(), op);
  return TypeSwitch<Operation *, Value>(op)
      .Case<arith::DivSIOp, arith::RemSIOp, arith::CeilDivSIOp,
            arith::FloorDivSIOp>(
          [&](auto) { return guardDivision(b, op, /*isSigned=*/true); })
      .Case<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(
          [&](auto) { return guardDivision(b, op, /*isSigned=*/false); })
      .Case<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(
          [&](auto) { return guardShift(b, op); })
      .Case<arith::FPToSIOp, arith::FPToUIOp>(
          [&](auto) { return saturate(b, op, isa<arith::FPToSIOp>(op)); })
      .Case([&](arith::ExtFOp extend) { return widen(b, extend, target); })
      .Case([&](arith::TruncFOp round) { return narrow(b, round, target); })
      .Case([&](arith::SelectOp choice) { return selectBits(b, choice); })
      .Case([&](arith::UIToFPOp convert) { return selectOne(b, convert); })
      .Default([](Operation *) { return nullptr; });
}

static LogicalResult checkNoTensors(Operation *root) {
  WalkResult walk = root->walk([](Operation *op) {
    if (!op->hasTrait<OpTrait::Elementwise>() ||
        llvm::none_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
      return WalkResult::advance();
    return WalkResult(
        op->emitOpError("works on tensors, but --unmat-legalize-arith expects "
                        "scalars and vectors: run --unmat-to-linalg first"));
  });
  return failure(walk.wasInterrupted());
}

namespace {

struct LegalizeArithPass
    : unmat::impl::UnmatLegalizeArithBase<LegalizeArithPass> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<Target> target = lookUpTarget(cpu, getOperation());
    if (!target || failed(checkNoTensors(getOperation())))
      return signalPassFailure();
    getOperation()->walk([&](Operation *op) {
      dropFlags(op);
      if (op->getNumResults() != 1)
        return;
      if (Value replacement = legalize(op, *target)) {
        op->getResult(0).replaceAllUsesWith(replacement);
        op->erase();
      }
    });
  }
};

} // namespace
