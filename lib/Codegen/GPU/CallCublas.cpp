//===- CallCublas.cpp - Matrix products become calls of cuBLAS ------------===//

#include "../Common/Stage.h"
#include "../Common/View.h"
#include "Launches.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "unmat/Analysis/TileMarks.h"
#include "unmat/Codegen/GPU/Passes.h"
#include "unmat/Planning/MatrixProduct.h"
#include "unmat/Runtime/DeviceAbi.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_UNMATCALLCUBLAS
#include "unmat/Codegen/GPU/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;
using Axes = MatrixSides::Axes;

namespace {

/// An operand or the result of a product.
struct Matrix {
  /// The elements from one index of `side` to the next, or 0 if it lacks those.
  Value getStride(Emitter &b, const Axes &side) const {
    const unsigned *last =
        side.empty() ? loops.end() : llvm::find(loops, side.back());
    return last == loops.end()
               ? makeI64(b, 0)
               : toI64(b, view.dimensions[last - loops.begin()].stride);
  }

  Value getSize(Emitter &b, const Axes &side) const {
    Value size = makeI64(b, 1);
    for (auto [loop, dimension] : llvm::zip_equal(loops, view.dimensions))
      if (llvm::is_contained(side, loop))
        size = multiply(b, size, toI64(b, dimension.size));
    return size;
  }

  /// The words of an abi::Product::Matrix.
  SmallVector<Value> describe(Emitter &b, const Axes &batch, const Axes &rows,
                              const Axes &columns) const {
    bool isTransposed = loops.back() == rows.back();
    return {getAddress(b, memref), makeI64(b, isTransposed),
            getStride(b, isTransposed ? columns : rows), getStride(b, batch)};
  }

  Value memref;
  View view;
  /// The loop that indexes each dimension.
  Axes loops;
};

} // namespace

static abi::ProductType getProductType(Value memref, const Target &target) {
  Type element = getElementTypeOrSelf(memref);
  if (element.isF32())
    return target.allowsTf32 ? abi::ProductType::TF32 : abi::ProductType::F32;
  if (element.isF64())
    return abi::ProductType::F64;
  return element.isF16() ? abi::ProductType::F16 : abi::ProductType::BF16;
}

/// cuBLAS can overwrite its result, so a fill just before it is needed only if
/// the sum has no terms. Returns whether there was such a fill.
static bool takeOverFill(Emitter &b, linalg::FillOp fill, Value result,
                         Value terms) {
  if (!fill || fill.getOutputs().front() != result ||
      !matchPattern(fill.value(), m_PosZeroFloat()))
    return false;
  if (matchPattern(terms, m_NonZero())) {
    fill.erase();
    return true;
  }
  Value isEmpty =
      arith::CmpIOp::create(b, arith::CmpIPredicate::eq, terms, makeI64(b, 0));
  fill->moveBefore(
      scf::IfOp::create(b, isEmpty, /*withElseRegion=*/false).thenYield());
  return true;
}

static void callMultiply(Emitter &b, ModuleOp module, ValueRange words) {
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>(kMultiplyName);
  if (!callee) {
    auto top = Emitter::atBlockBegin(module.getLoc(), module.getBody());
    callee = LLVM::LLVMFuncOp::create(
        top, kMultiplyName,
        LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b.getContext()),
                                    llvm::to_vector(words.getTypes())));
  }
  LLVM::CallOp::create(b, callee, words);
}

static LogicalResult replace(linalg::GenericOp op, const Target &target) {
  auto refuse = [&] {
    return op.emitOpError(
        "names cuBLAS, but is not a matrix product of buffers; "
        "expected the output of --unmat-bufferize");
  };
  if (!op.hasPureBufferSemantics() || op.getNumDpsInputs() != 2 ||
      op.getNumDpsInits() != 1 ||
      !llvm::all_of(op.getIndexingMapsArray(),
                    [](AffineMap map) { return map.isProjectedPermutation(); }))
    return refuse();
  auto fill = dyn_cast_if_present<linalg::FillOp>(op->getPrevNode());
  Emitter b(op.getLoc(), op);
  SmallVector<Matrix, 3> matrices;
  for (auto [memref, map] :
       llvm::zip_equal(op->getOperands(), op.getIndexingMapsArray()))
    matrices.push_back(
        {memref, resolveView(b, memref),
         llvm::map_to_vector<4>(map.getResults(), [](AffineExpr loop) {
           return cast<AffineDimExpr>(loop).getPosition();
         })});
  std::optional<MatrixSides> sides = MatrixSides::match(
      matrices[0].loops, matrices[1].loops, matrices[2].loops);
  if (!sides)
    return refuse();
  const auto &[batch, rows, columns, inner, isSwapped] = *sides;
  const Matrix &left = matrices[isSwapped ? 1 : 0];
  const Matrix &right = matrices[isSwapped ? 0 : 1], &result = matrices[2];

  Value terms = left.getSize(b, inner);
  bool accumulates = !takeOverFill(b, fill, result.memref, terms);
  // In the order of abi::Product.
  SmallVector<Value> words{
      makeI64(b, llvm::to_underlying(getProductType(left.memref, target))),
      makeI64(b, llvm::to_underlying(getProductType(result.memref, target))),
      makeI64(b, accumulates),
      result.getSize(b, batch),
      result.getSize(b, rows),
      result.getSize(b, columns),
      terms};
  words.append(left.describe(b, batch, rows, inner));
  words.append(right.describe(b, batch, inner, columns));
  words.append(result.describe(b, batch, rows, columns));
  callMultiply(b, op->getParentOfType<ModuleOp>(), words);
  op.erase();
  return success();
}

namespace {

struct CallCublasPass : unmat::impl::UnmatCallCublasBase<CallCublasPass> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<Target> target = lookUpTarget(arch, getOperation());
    if (!target || failed(checkOnlyUpstreamOps(getOperation())))
      return signalPassFailure();
    SmallVector<linalg::GenericOp> products;
    getOperation().walk([&](linalg::GenericOp op) {
      if (op.getLibraryCall() == kCublasCall)
        products.push_back(op);
    });
    for (linalg::GenericOp op : products)
      if (failed(replace(op, *target)))
        return signalPassFailure();
  }
};

} // namespace
