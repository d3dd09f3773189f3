//===- ExpandMath.cpp - Replace math ops by the vector math ---------------===//

#include "../Common/Support.h"
#include "Functions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/PatternMatch.h"
#include "unmat/Codegen/Math/Passes.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_UNMATEXPANDMATH
#include "unmat/Codegen/Math/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;
using vmath::Bits;
using vmath::Emitter;
using vmath::Real;

using UnaryFunction = Real (*)(Real);

static UnaryFunction findUnaryFunction(Operation *op) {
  return llvm::StringSwitch<UnaryFunction>(op->getName().stripDialect())
      .Case("absf", vmath::abs)
      .Case("acos", vmath::acos)
      .Case("acosh", vmath::acosh)
      .Case("asin", vmath::asin)
      .Case("asinh", vmath::asinh)
      .Case("atan", vmath::atan)
      .Case("atanh", vmath::atanh)
      .Case("cbrt", vmath::cbrt)
      .Case("ceil", vmath::ceil)
      .Case("cos", vmath::cos)
      .Case("cosh", vmath::cosh)
      .Case("erf", vmath::erf)
      .Case("erfc", vmath::erfc)
      .Case("exp", vmath::exp)
      .Case("exp2", vmath::exp2)
      .Case("expm1", vmath::expm1)
      .Case("floor", vmath::floor)
      .Case("log", vmath::log)
      .Case("log10", vmath::log10)
      .Case("log1p", vmath::log1p)
      .Case("log2", vmath::log2)
      .Case("round", vmath::round)
      .Case("roundeven", vmath::roundEven)
      .Case("rsqrt", vmath::rsqrt)
      .Case("sin", vmath::sin)
      .Case("sinh", vmath::sinh)
      .Case("sqrt", vmath::sqrt)
      .Case("tan", vmath::tan)
      .Case("tanh", vmath::tanh)
      .Case("trunc", vmath::trunc)
      .Default(nullptr);
}

/// The results of `op` on f32, f64 or integer operands; none if it is unknown.
static SmallVector<vmath::Lanes> emitFunction(Emitter &emitter, Operation *op,
                                              ValueRange operands) {
  auto real = [&](unsigned index) { return Real(&emitter, operands[index]); };
  auto bits = [&](unsigned index) { return Bits(&emitter, operands[index]); };
  if (isa<math::IPowIOp>(op))
    return {pow(bits(0), bits(1))};

  Real x = real(0);
  if (UnaryFunction function = findUnaryFunction(op))
    return {function(x)};
  if (isa<math::FmaOp>(op))
    return {mulAdd(x, real(1), real(2))};
  if (isa<math::PowFOp>(op))
    return {pow(x, real(1))};
  if (isa<math::FPowIOp>(op))
    return {pow(x, bits(1))};
  if (isa<math::Atan2Op>(op))
    return {atan2(x, real(1))};
  if (isa<arith::RemFOp>(op))
    return {fmod(x, real(1))};
  if (isa<math::CopySignOp>(op))
    return {copySign(x, real(1))};
  if (isa<math::SincosOp>(op)) {
    auto [sine, cosine] = sinCos(x);
    return {sine, cosine};
  }
  if (isa<math::ClampFOp>(op)) {
    Value capped =
        arith::MinimumFOp::create(emitter.builder, operands[0], operands[2]);
    return {x.emit<Real, arith::MaximumFOp>(capped, operands[1])};
  }
  if (isa<math::IsNaNOp>(op))
    return {x != real(0)};
  if (isa<math::IsInfOp>(op))
    return {abs(x) == vmath::kInfinity};
  if (isa<math::IsFiniteOp>(op))
    return {abs(x) < vmath::kInfinity};
  if (isa<math::IsNormalOp>(op)) {
    // The bound is that of the type as written, which may have been widened.
    auto type = cast<FloatType>(getElementTypeOrSelf(op->getOperand(0)));
    APFloat smallest = APFloat::getSmallestNormalized(type.getFloatSemantics());
    Real a = abs(x);
    return {(a >= smallest.convertToDouble()) & (a < vmath::kInfinity)};
  }
  return {};
}

static LogicalResult checkOperandType(Operation *op, Type type) {
  auto vector = dyn_cast<VectorType>(type);
  if (isa<ShapedType>(type) &&
      (!vector || vector.getRank() != 1 || vector.isScalable()))
    return op->emitOpError("works on ")
           << type << ", but --unmat-expand-math expects scalars and "
           << "fixed 1-D vectors: run it after vectorisation";
  Type element = getElementTypeOrSelf(type);
  if (!isa<IntegerType, Float16Type, BFloat16Type, Float32Type, Float64Type>(
          element))
    return op->emitOpError("is not supported on ")
           << element << ": use f16, bf16, f32, f64 or an integer type";
  return success();
}

static LogicalResult expand(Operation *op, const Target &target) {
  Emitter emitter{ImplicitLocOpBuilder(op->getLoc(), op), target};
  SmallVector<Value> operands;
  for (Value operand : op->getOperands()) {
    if (failed(checkOperandType(op, operand.getType())))
      return failure();
    if (isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(operand))) {
      Type wide =
          Real(&emitter, operand).getTypeWith(emitter.builder.getF32Type());
      operand = emitter.builder.createOrFold<arith::ExtFOp>(wide, operand);
    }
    operands.push_back(operand);
  }

  SmallVector<vmath::Lanes> results = emitFunction(emitter, op, operands);
  if (results.empty())
    return op->emitOpError("has no expansion");
  for (auto [old, lanes] : llvm::zip_equal(op->getResults(), results)) {
    Value result = lanes.getValue();
    if (result.getType() != old.getType())
      result = arith::TruncFOp::create(emitter.builder, old.getType(), result);
    old.replaceAllUsesWith(result);
  }
  op->erase();
  return success();
}

static bool needsExpansion(Operation *op) {
  // LLVM has vector code for these on every target.
  if (isa<math::AbsIOp, math::CtPopOp, math::CountLeadingZerosOp,
          math::CountTrailingZerosOp>(op))
    return false;
  return isa<arith::RemFOp>(op) ||
         isa_and_present<math::MathDialect>(op->getDialect());
}

/// How many of `ops`, from the first, are adjacent calls of one function that
/// do not read one another.
static size_t countCopies(ArrayRef<Operation *> ops) {
  size_t count = 1;
  for (; count < ops.size(); ++count) {
    Operation *op = ops[count];
    bool isCopy = op->getPrevNode() == ops[count - 1] &&
                  op->getName() == ops.front()->getName() &&
                  llvm::none_of(op->getOperands(), [&](Value operand) {
                    return llvm::is_contained(ops.take_front(count),
                                              operand.getDefiningOp());
                  });
    if (!isCopy)
      break;
  }
  return count;
}

/// Each step of a polynomial waits for the last, and one chain after another
/// would fill the processor's queue. So the steps of `copies` alternate.
static LogicalResult expandInTurn(ArrayRef<Operation *> copies,
                                  const Target &target) {
  Block *block = copies.front()->getBlock();
  Block::iterator end = std::next(copies.back()->getIterator());
  SmallVector<SmallVector<Operation *>> chains;
  size_t longest = 0;
  for (Operation *op : copies) {
    Operation *before = op->getPrevNode();
    Block::iterator after = std::next(op->getIterator());
    if (failed(expand(op, target)))
      return failure();
    Block::iterator first =
        before ? std::next(before->getIterator()) : block->begin();
    chains.emplace_back(
        llvm::make_pointer_range(llvm::make_range(first, after)));
    longest = std::max(longest, chains.back().size());
  }
  for (size_t step : llvm::seq(longest))
    for (ArrayRef<Operation *> chain : chains)
      if (step < chain.size())
        chain[step]->moveBefore(block, end);
  return success();
}

namespace {

struct ExpandMath : unmat::impl::UnmatExpandMathBase<ExpandMath> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<Target> target =
        unmat::codegen::lookUpTarget(cpu, getOperation());
    if (!target)
      return signalPassFailure();
    // Collected first, because the expansions hold math ops of their own.
    SmallVector<Operation *> ops;
    getOperation()->walk([&](Operation *op) {
      if (needsExpansion(op))
        ops.push_back(op);
    });
    // A GPU hides the waits with its other warps.
    size_t most = target->isGpu() ? 1 : kInterleavedCopies;
    for (ArrayRef<Operation *> rest = ops; !rest.empty();) {
      size_t count = countCopies(rest.take_front(2 * most));
      count = llvm::divideCeil(count, llvm::divideCeil(count, most));
      if (failed(expandInTurn(rest.take_front(count), *target)))
        return signalPassFailure();
      rest = rest.drop_front(count);
    }
  }
};

} // namespace
