//===- Support.cpp - Sizes, checks and constants for imported ops ---------===//

#include "Support.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "unmat/Dialect/CoreOps.h"

namespace mlir::unmat::importer {

bool hasSupportedTypes(Operation *op) {
  return llvm::all_of(op->getOperandTypes(), isSupportedType) &&
         llvm::all_of(op->getResultTypes(), isSupportedType);
}

bool hasConstantAxis(tensor::DimOp op) {
  std::optional<int64_t> axis = op.getConstantIndex();
  TensorType type = op.getSource().getType();
  return axis && type.hasRank() && *axis >= 0 && *axis < type.getRank();
}

OpFoldResult getSize(Builder &builder, Value tensor, int64_t dim) {
  auto type = cast<RankedTensorType>(tensor.getType());
  if (!type.isDynamicDim(dim))
    return builder.getIndexAttr(type.getDimSize(dim));
  if (auto splat = tensor.getDefiningOp<tensor::SplatOp>())
    return splat.getDynamicSizes()[type.getDynamicDimIndex(dim)];
  return tensor::DimOp::create(builder, tensor, dim).getResult();
}

SmallVector<OpFoldResult> getSizes(Builder &builder, Value tensor) {
  int64_t rank = cast<RankedTensorType>(tensor.getType()).getRank();
  return llvm::map_to_vector(llvm::seq(rank), [&](int64_t dim) {
    return getSize(builder, tensor, dim);
  });
}

Value toValue(Builder &builder, OpFoldResult size) {
  return getValueOrCreateConstantIndexOp(builder, builder.getLoc(), size);
}

Value compare(Builder &builder, arith::CmpIPredicate predicate,
              OpFoldResult lhs, OpFoldResult rhs) {
  Value left = toValue(builder, lhs);
  return builder.createOrFold<arith::CmpIOp>(predicate, left,
                                             toValue(builder, rhs));
}

void require(Builder &builder, Value condition, StringRef message,
             ArrayRef<OpFoldResult> values) {
  if (!matchPattern(condition, m_One()))
    RequireOp::create(
        builder, condition, message,
        getValueOrCreateConstantIndexOp(builder, builder.getLoc(), values));
}

bool mayDependOnData(OpFoldResult scalar) {
  constexpr size_t kMaxSearchedOps = 256;
  llvm::SetVector<Operation *> reached;
  auto reach = [&](Value value) {
    if (value && value.getDefiningOp() && !isa<TensorType>(value.getType()))
      reached.insert(value.getDefiningOp());
  };
  reach(dyn_cast<Value>(scalar));
  for (size_t next = 0; next < reached.size(); ++next) {
    if (isa<tensor::ExtractOp>(reached[next]) || next == kMaxSearchedOps)
      return true;
    llvm::for_each(reached[next]->getOperands(), reach);
  }
  return false;
}

Value expand(Builder &builder, AffineExpr expr, ValueRange dims) {
  bool isUnsigned = true;
  expr.walk([&](AffineExpr part) {
    auto constant = dyn_cast<AffineConstantExpr>(part);
    isUnsigned &= !constant || constant.getValue() >= 0;
  });
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary || !isUnsigned)
    return affine::expandAffineExpr(builder, builder.getLoc(), expr, dims, {});
  // Upstream's divisions correct for a sign that these cannot have.
  Value lhs = expand(builder, binary.getLHS(), dims);
  Value rhs = expand(builder, binary.getRHS(), dims);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return arith::AddIOp::create(builder, lhs, rhs);
  case AffineExprKind::Mul:
    return arith::MulIOp::create(builder, lhs, rhs);
  case AffineExprKind::Mod:
    return arith::RemUIOp::create(builder, lhs, rhs);
  case AffineExprKind::FloorDiv:
    return arith::DivUIOp::create(builder, lhs, rhs);
  default:
    return arith::CeilDivUIOp::create(builder, lhs, rhs);
  }
}

static AffineMap getMap(Operation *op) {
  return op->getAttrOfType<AffineMapAttr>("map").getValue();
}

/// Upstream's expansion fails on a constant divisor that is not positive.
bool isExpandable(AffineMap map) {
  bool isValid = true;
  map.walkExprs([&](AffineExpr part) {
    auto binary = dyn_cast<AffineBinaryOpExpr>(part);
    if (!binary || part.getKind() == AffineExprKind::Add ||
        part.getKind() == AffineExprKind::Mul)
      return;
    auto divisor = dyn_cast<AffineConstantExpr>(binary.getRHS());
    isValid &= !divisor || divisor.getValue() > 0;
  });
  return isValid;
}

bool isAffineArithmetic(Operation *op) {
  return isa<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(
             op) &&
         isExpandable(getMap(op));
}

void expandAffineOp(Operation *op) {
  Builder builder(op->getLoc(), op);
  SmallVector<Value, 8> parts =
      affine::expandAffineMap(builder, op->getLoc(), getMap(op),
                              op->getOperands())
          .value();
  Value result = parts.front();
  for (Value part : llvm::drop_begin(parts))
    result = isa<affine::AffineMinOp>(op)
                 ? compute<arith::MinSIOp>(builder, result, part)
                 : compute<arith::MaxSIOp>(builder, result, part);
  op->getResult(0).replaceAllUsesWith(result);
  op->erase();
}

Value createSplat(Builder &builder, Value scalar,
                  ArrayRef<OpFoldResult> sizes) {
  return tensor::SplatOp::create(builder, scalar, sizes);
}

Value getSplatScalar(Builder &builder, Value tensor) {
  while (auto cast = tensor.getDefiningOp<tensor::CastOp>())
    tensor = cast.getSource();
  if (auto splat = tensor.getDefiningOp<tensor::SplatOp>())
    return splat.getInput();
  SplatElementsAttr elements;
  if (!matchPattern(tensor, m_Constant(&elements)) ||
      !elements.getElementType().isIntOrFloat())
    return nullptr;
  return arith::ConstantOp::create(builder,
                                   elements.getSplatValue<TypedAttr>());
}

void replaceTensor(Builder &builder, Value original, Value replacement) {
  if (replacement.getType() != original.getType())
    replacement =
        tensor::CastOp::create(builder, original.getType(), replacement);
  original.replaceAllUsesWith(replacement);
}

} // namespace mlir::unmat::importer
