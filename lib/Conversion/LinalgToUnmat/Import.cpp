//===- Import.cpp - The --unmat-import pass -------------------------------===//

#include "unmat/Conversion/Import.h"

#include "Ops.h"
#include "Support.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "unmat/Conversion/Passes.h"
#include "unmat/Dialect/CoreOps.h"
#include "llvm/ADT/DepthFirstIterator.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_UNMATIMPORT
#include "unmat/Conversion/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::importer;

bool unmat::isSupportedArithmetic(Operation *op) {
  return isa_and_present<arith::ArithDialect, math::MathDialect,
                         complex::ComplexDialect>(op->getDialect()) &&
         !findArithmeticFault(op) && hasSupportedTypes(op);
}

bool unmat::isImportable(Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return canImportStructured(structured);
  if (isa<tensor::EmptyOp>(op))
    return hasSupportedTypes(op);
  return canImportTensorOp(op) || canImportTosa(op) || isAffineArithmetic(op);
}

void unmat::walkSequentialBlocks(Operation *root,
                                 function_ref<void(Block &)> visit) {
  bool isSequential =
      isa<FunctionOpInterface, affine::AffineForOp, affine::AffineIfOp,
          scf::ExecuteRegionOp, scf::ForOp, scf::ForallOp, scf::IfOp,
          scf::IndexSwitchOp, scf::ParallelOp, scf::WhileOp>(root);
  if (!isSequential && !isa<ModuleOp>(root))
    return;
  for (Region &region : root->getRegions()) {
    if (region.empty())
      continue;
    for (Block *block : llvm::depth_first(&region.front())) {
      if (isSequential)
        visit(*block);
      for (Operation &op : *block)
        if (op.getNumRegions() != 0)
          walkSequentialBlocks(&op, visit);
    }
  }
}

/// In program order, and without tiles.
static SmallVector<Operation *> collectOps(Operation *root) {
  SmallVector<Operation *> ops;
  walkSequentialBlocks(root, [&](Block &block) {
    if (!block.empty() && !block.front().getParentOfType<scf::ForallOp>())
      llvm::append_range(ops, llvm::make_pointer_range(block));
  });
  return ops;
}

static bool needsChecks(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return structured && needsPreparing(structured);
}

/// Tiles, which are what an `scf.forall` holds, need no import. Nor do the
/// views around them.
static bool hasOpsToImport(Operation *root) {
  SmallVector<Operation *> ops = collectOps(root);
  bool hasTiles = llvm::any_of(ops, llvm::IsaPred<scf::ForallOp>);
  return llvm::any_of(ops, [&](Operation *op) {
    bool servesTiles = isa_and_present<tensor::TensorDialect>(op->getDialect());
    return !(hasTiles && servesTiles) && (isImportable(op) || needsChecks(op));
  });
}

/// Zeros stand for the undefined elements. Ops that stay keep the original.
static void importEmpty(tensor::EmptyOp op) {
  importer::Builder builder(op.getLoc(), op);
  Value zero = createNumber(builder, 0, op.getType().getElementType());
  Value zeros = createSplat(builder, zero, op.getMixedSizes());
  op.getResult().replaceUsesWithIf(zeros, [](OpOperand &use) {
    Operation *user = use.getOwner();
    return !isa<DestinationStyleOpInterface>(user) ||
           (!isa<scf::ForallOp>(user) && isImportable(user));
  });
}

/// Whether `op` computes scalars from shapes and arguments alone.
static bool followsFromShapes(Operation *op, const DenseSet<Value> &known) {
  auto isKnown = [&](Value operand) {
    auto argument = dyn_cast<BlockArgument>(operand);
    return known.contains(operand) ||
           (argument && argument.getType().isIntOrIndex() &&
            isa<FunctionOpInterface>(argument.getOwner()->getParentOp()));
  };
  return isa<tensor::DimOp>(op) ||
         ((isSupportedArithmetic(op) || isa<cf::AssertOp>(op)) &&
          llvm::all_of(op->getOperands(), isKnown));
}

/// An assertion on shapes tells the solver which extents agree.
static void importAssertions(ArrayRef<Operation *> ops) {
  DenseSet<Value> known;
  for (Operation *op : ops) {
    if (!followsFromShapes(op, known))
      continue;
    known.insert_range(op->getResults());
    auto assertion = dyn_cast<cf::AssertOp>(op);
    if (!assertion)
      continue;
    importer::Builder builder(op->getLoc(), op);
    require(builder, assertion.getArg(), assertion.getMsg(), {});
    op->erase();
  }
}

static void eraseLeftovers(ArrayRef<Operation *> ops) {
  for (Operation *op : llvm::reverse(ops))
    if (op->use_empty() &&
        (isSupportedArithmetic(op) || op->hasTrait<OpTrait::ConstantLike>() ||
         isa<tensor::CastOp, tensor::DimOp, tensor::EmptyOp,
             tensor::FromElementsOp, tensor::SplatOp>(op)))
      op->erase();
}

static void importOps(Operation *root) {
  if (!hasOpsToImport(root))
    return;
  lowerTosa(llvm::filter_to_vector(collectOps(root), canImportTosa));
  for (Operation *op : collectOps(root)) {
    if (canImportTosa(op) || !isImportable(op)) {
      if (needsChecks(op))
        prepareToStay(cast<linalg::LinalgOp>(op));
      continue;
    }
    if (auto empty = dyn_cast<tensor::EmptyOp>(op)) {
      importEmpty(empty);
    } else if (isAffineArithmetic(op)) {
      expandAffineOp(op);
    } else {
      if (auto structured = dyn_cast<linalg::LinalgOp>(op))
        importStructured(structured);
      else
        importTensorOp(op);
      op->erase();
    }
  }
  // The sizes of a splat are then all that may be left of it.
  for (Operation *op : collectOps(root))
    if (auto dim = dyn_cast<tensor::DimOp>(op);
        dim && dim.getSource().getDefiningOp<tensor::SplatOp>() &&
        hasConstantAxis(dim)) {
      importer::Builder builder(op->getLoc(), op);
      dim.replaceAllUsesWith(toValue(
          builder, getSize(builder, dim.getSource(), *dim.getConstantIndex())));
    }
  importAssertions(collectOps(root));
  eraseLeftovers(collectOps(root));
}

namespace {

struct ImportPass : unmat::impl::UnmatImportBase<ImportPass> {
  void runOnOperation() override { importOps(getOperation()); }
};

} // namespace
