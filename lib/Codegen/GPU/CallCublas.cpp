//===- CallCublas.cpp - Leaves large plain products to cuBLAS -------------===//

#include "../Common/View.h"
#include "Launches.h"
#include "PlainProduct.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"
#include "unmat/Analysis/Extents.h"
#include "unmat/Codegen/GPU/Passes.h"
#include "unmat/Runtime/DeviceAbi.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_UNMATCALLCUBLAS
#include "unmat/Codegen/GPU/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

/// Below these, a product is bound by memory or by its launch.
static constexpr double kMinSide = 32;
static constexpr double kMinMultiplications = 1 << 24;

static bool isLarge(const PlainProduct &product, SizeHints &hints) {
  auto estimate = [&](ArrayRef<OpFoldResult> factors) {
    double size = 1;
    for (OpFoldResult factor : factors)
      size *= static_cast<double>(hints.estimate(factor));
    return size;
  };
  double rows = estimate(product.rows), columns = estimate(product.columns);
  double inner = estimate(product.inner);
  return std::min({rows, columns, inner}) >= kMinSide &&
         estimate(product.batch) * rows * columns * inner >=
             kMinMultiplications;
}

/// Whether another stream may hold a copy of the product, whose bits must then
/// be the same as here.
static bool isRecomputed(const PlainProduct &product, StreamOp own) {
  if (ContractOp(product.contract).getPin() == Pin::Repeated)
    return true;
  auto reads = [](StreamOp stream, Value tensor) {
    return llvm::any_of(tensor.getUsers(), [&](Operation *user) {
      return stream->isAncestor(user);
    });
  };
  return llvm::any_of(own->getBlock()->getOps<StreamOp>(), [&](StreamOp other) {
    return other != own && reads(other, product.left.tensor) &&
           reads(other, product.right.tensor) &&
           llvm::any_of(other.getOps<ContractOp>(), [&](ContractOp contract) {
             return contract.getLoc() == product.contract->getLoc();
           });
  });
}

static abi::ProductType getProductType(Type element, const Target &target) {
  if (element.isF32())
    return target.allowsTf32 ? abi::ProductType::TF32 : abi::ProductType::F32;
  if (element.isF64())
    return abi::ProductType::F64;
  return element.isF16() ? abi::ProductType::F16 : abi::ProductType::BF16;
}

static MemRefType getBufferType(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return MemRefType::get(type.getShape(), type.getElementType());
}

static Value multiplyAll(Emitter &b, ArrayRef<OpFoldResult> factors) {
  Value size = makeI64(b, 1);
  for (OpFoldResult factor : factors)
    size = multiply(b, size, toI64(b, factor));
  return size;
}

static Value allocateResult(Emitter &b, StreamOp stream) {
  Value yielded = stream.getRegion().front().getTerminator()->getOperand(0);
  auto root = yielded.getDefiningOp<CoreOp>();
  SmallVector<OpFoldResult> extents = root.getExtents();
  MemRefType type = getBufferType(stream.getResult(0));
  SmallVector<Value> sizes;
  for (auto [dimension, factors] :
       llvm::enumerate(root.getResultMap().getDims())) {
    if (!type.isDynamicDim(dimension))
      continue;
    Extent size;
    for (unsigned index : factors)
      size = size * Extent::of(extents[index]);
    sizes.push_back(getValueOrCreateConstantIndexOp(
        b, b.getLoc(), size.materialize(b, b.getLoc())));
  }
  return memref::AllocOp::create(b, type, sizes);
}

static void replace(StreamOp stream, const PlainProduct &product,
                    const Target &target) {
  Emitter b(stream.getLoc(), stream);
  Value result = stream.getResult(0);
  Value rows = multiplyAll(b, product.rows);
  Value columns = multiplyAll(b, product.columns);
  Value inner = multiplyAll(b, product.inner);
  // In the order of abi::Product.
  SmallVector<Value> words{
      makeI64(b, llvm::to_underlying(
                     getProductType(getElementTypeOrSelf(result), target))),
      multiplyAll(b, product.batch), rows, columns, inner};
  for (auto [operand, side] :
       {std::pair(product.left, rows), std::pair(product.right, columns)}) {
    Value buffer = bufferization::ToBufferOp::create(
        b, getBufferType(operand.tensor), operand.tensor, /*read_only=*/true);
    words.append(
        {getAddress(b, buffer), makeI64(b, operand.isTransposed),
         operand.isBatched ? multiply(b, side, inner) : makeI64(b, 0)});
  }
  Value buffer = allocateResult(b, stream);
  words.push_back(getAddress(b, buffer));

  auto module = stream->getParentOfType<ModuleOp>();
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>(kMultiplyName);
  if (!callee) {
    auto top = Emitter::atBlockBegin(module.getLoc(), module.getBody());
    callee = LLVM::LLVMFuncOp::create(
        top, kMultiplyName,
        LLVM::LLVMFunctionType::get(
            LLVM::LLVMVoidType::get(b.getContext()),
            llvm::to_vector(ValueRange(words).getTypes())));
  }
  LLVM::CallOp::create(b, callee, words);
  result.replaceAllUsesWith(bufferization::ToTensorOp::create(
      b, result.getType(), buffer, /*restrict=*/true, /*writable=*/true));
  stream.erase();
}

static LogicalResult checkIsPlanned(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>())
    for (Operation &op : function.getOps())
      if (isa_and_present<UnmatDialect>(op.getDialect()) &&
          !isa<StreamOp, RequireOp>(op))
        return op.emitOpError("has no plan; expected the output of "
                              "--unmat-stream");
  return success();
}

namespace {

struct CallCublasPass : unmat::impl::UnmatCallCublasBase<CallCublasPass> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<Target> target = lookUpTarget(arch, getOperation());
    if (!target || failed(checkIsPlanned(getOperation())))
      return signalPassFailure();
    // The sizes of a product's result can be estimated only while it is one.
    SmallVector<std::pair<StreamOp, PlainProduct>, 0> found;
    SizeHints hints;
    for (auto function : getOperation().getOps<func::FuncOp>())
      for (auto stream : function.getOps<StreamOp>())
        if (auto product = PlainProduct::match(stream);
            product && isLarge(*product, hints) &&
            !isRecomputed(*product, stream))
          found.emplace_back(stream, *product);
    // Last first, since a product may refer to the result of an earlier one.
    for (auto &[stream, product] : llvm::reverse(found))
      replace(stream, product, *target);
  }
};

} // namespace
