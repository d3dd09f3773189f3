//===- LegalizeTypes.cpp - The --unmat-legalize-types pass ----------------===//

#include "Legalize.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "unmat/Dialect/SurfaceOps.h"
#include "unmat/Transforms/Normalize/Passes.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_LEGALIZETYPESPASS
#include "unmat/Transforms/Normalize/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;

void unmat::expandOps(
    Operation *root,
    function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, Operation *)>
        expand) {
  root->walk([&](Operation *op) {
    // Vectors come from other dialects' ops, which stay as they are.
    if (op == root ||
        llvm::any_of(op->getResultTypes(), llvm::IsaPred<ShapedType>))
      return;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    SmallVector<Value> results = expand(builder, op);
    if (results.empty())
      return;
    op->replaceAllUsesWith(results);
    op->erase();
  });
}

static bool isOnlyStored(Type type) {
  return isNarrow(type) || isa<ComplexType>(type);
}

/// The values that carry a scalar out of a branch.
static SmallVector<Value> unpack(ImplicitLocOpBuilder &builder, Value value) {
  if (isa<ComplexType>(value.getType()))
    return {complex::ReOp::create(builder, value),
            complex::ImOp::create(builder, value)};
  if (isNarrow(value.getType()))
    return {convertFloat(builder, value, builder.getF32Type())};
  return {value};
}

/// Makes an `scf.if` yield only types that kernels compute in.
static SmallVector<Value> expandBranch(ImplicitLocOpBuilder &builder,
                                       Operation *op) {
  auto branch = dyn_cast<scf::IfOp>(op);
  if (!branch || llvm::none_of(op->getResultTypes(), isOnlyStored))
    return {};
  for (scf::YieldOp yield : {branch.thenYield(), branch.elseYield()}) {
    ImplicitLocOpBuilder inner(yield.getLoc(), yield);
    SmallVector<Value> parts;
    for (Value value : yield.getOperands())
      llvm::append_range(parts, unpack(inner, value));
    yield->setOperands(parts);
  }
  auto wide = scf::IfOp::create(builder, branch.thenYield().getOperandTypes(),
                                branch.getCondition());
  wide.getThenRegion().takeBody(branch.getThenRegion());
  wide.getElseRegion().takeBody(branch.getElseRegion());
  unsigned next = 0;
  return llvm::map_to_vector(op->getResultTypes(), [&](Type type) -> Value {
    Value first = wide.getResult(next++);
    if (isa<ComplexType>(type))
      return complex::CreateOp::create(builder, type, first,
                                       wide.getResult(next++));
    return convertFloat(builder, first, type);
  });
}

static SmallVector<Value> expandNarrow(ImplicitLocOpBuilder &builder,
                                       Operation *op) {
  if (!isa_and_present<arith::ArithDialect, math::MathDialect>(
          op->getDialect()) ||
      isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp, arith::ExtFOp,
          arith::TruncFOp>(op) ||
      (llvm::none_of(op->getOperandTypes(), isNarrow) &&
       llvm::none_of(op->getResultTypes(), isNarrow)))
    return {};
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return unpack(builder, operand).front();
  });
  // An f16 that is too small to be normal is a normal f32. Scaling by the ratio
  // of the smallest normals keeps it too small.
  if (isa<math::IsNormalOp>(op) && op->getOperand(0).getType().isF16())
    operands[0] = arith::MulFOp::create(
        builder, operands[0],
        arith::ConstantOp::create(builder, builder.getF32FloatAttr(0x1p-112F)));

  Operation *wide = builder.clone(*op);
  wide->setOperands(operands);
  return llvm::map_to_vector(wide->getResults(), [&](Value result) {
    Type type = result.getType();
    if (isNarrow(type))
      result.setType(builder.getF32Type());
    return convertFloat(builder, result, type);
  });
}

/// An inverse function often lands exactly on what it is compared with, as
/// `log10(1000)` does. Rounded once from f64, it lands there here too.
static SmallVector<Value> expandPinnedInverse(ImplicitLocOpBuilder &builder,
                                              Operation *op) {
  auto map = op->getParentOfType<MapOp>();
  if (!isa<math::LogOp, math::Log2Op, math::Log10Op, math::CbrtOp, math::AsinOp,
           math::AcosOp, math::AtanOp, math::Atan2Op>(op) ||
      !op->getResult(0).getType().isF32() || !map || map.getPin() == Pin::Free)
    return {};
  Type f64 = builder.getF64Type();
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return convertFloat(builder, operand, f64);
  });
  Operation *wide = builder.clone(*op);
  wide->setOperands(operands);
  wide->getResult(0).setType(f64);
  return {convertFloat(builder, wide->getResult(0), builder.getF32Type())};
}

static SmallVector<Value> expandSincos(ImplicitLocOpBuilder &builder,
                                       Operation *op) {
  if (!isa<math::SincosOp>(op))
    return {};
  return {math::SinOp::create(builder, op->getOperand(0)),
          math::CosOp::create(builder, op->getOperand(0))};
}

static LogicalResult checkStage(Operation *op) {
  if (op->hasTrait<Surface>() ||
      (op->hasTrait<OpTrait::Elementwise>() &&
       llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>)))
    return op->emitOpError("is not a core op; run --unmat-normalize before "
                           "--unmat-legalize-types");
  auto contract = dyn_cast<ContractOp>(op);
  if (contract && isOnlyStored(contract.getElementType()) &&
      isa<StreamOp>(op->getParentOp()))
    return op->emitOpError("is already in a stream; run --unmat-legalize-types "
                           "before --unmat-stream");
  return success();
}

namespace {

struct LegalizeTypesPass
    : unmat::impl::LegalizeTypesPassBase<LegalizeTypesPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.walk([](Operation *op) { return WalkResult(checkStage(op)); })
            .wasInterrupted())
      return signalPassFailure();
    function.walk([](ContractOp op) {
      if (isOnlyStored(op.getElementType()))
        legalizeContraction(op);
    });
    expandOps(function, expandBranch);
    if (failed(legalizeComplexOps(function)))
      return signalPassFailure();
    expandOps(function, expandNarrow);
    expandOps(function, expandPinnedInverse);
    expandOps(function, expandSincos);
    expandOps(function, expandExtended);
  }
};

} // namespace
