//===- Profitability.cpp - Whether unmat improves a region ----------------===//

#include "Profitability.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"
#include "mlir/IR/IRMapping.h"
#include "unmat/Analysis/Policy.h"
#include "unmat/Analysis/Work.h"
#include "unmat/Planning/Plan.h"
#include "unmat/Planning/Strips.h"

using namespace mlir;
using namespace mlir::unmat;

/// Whether the host would give the results of `op` no memory of their own.
static bool isView(Operation *op) {
  return isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::EmptyOp,
             tensor::ExpandShapeOp, tensor::ExtractSliceOp, tensor::ReshapeOp>(
             op) ||
         llvm::is_contained({"tosa.identity", "tosa.reshape", "tosa.slice"},
                            op->getName().getStringRef());
}

/// Whether `value` repeats a smaller tensor, and is not then updated in place.
static bool isRepetition(Value value) {
  if (llvm::any_of(value.getUses(), [](OpOperand &use) {
        auto user = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
        return user && user.isDpsInit(&use);
      }))
    return false;
  auto op = value.getDefiningOp<linalg::LinalgOp>();
  if (!op)
    return value.getDefiningOp()->getName().getStringRef() == "tosa.tile";
  return op.getNumDpsInputs() == 1 && op.getNumReductionLoops() == 0 &&
         op.getRank(op.getDpsInputOperand(0)) > 0 &&
         !op.getIndexingMapsArray().front().isPermutation();
}

static void setResults(func::FuncOp function, ValueRange results) {
  function.front().getTerminator()->setOperands(results);
  function.setFunctionType(FunctionType::get(
      function.getContext(), function.getArgumentTypes(), results.getTypes()));
}

Profitability::Profitability(const HostRegion &region, func::FuncOp function,
                             const IRMapping &mapping,
                             std::optional<int64_t> budget)
    : function(function), budget(budget), numResults(function.getNumResults()) {
  Operation *terminator = function.front().getTerminator();
  OpBuilder builder(terminator);
  auto results = llvm::to_vector(terminator->getOperands());
  DenseSet<Value> outputs(llvm::from_range, region.outputs);
  for (Operation *op : region.ops) {
    for (Value result : op->getResults()) {
      auto type = dyn_cast<RankedTensorType>(result.getType());
      if (!type || isView(op) || isFreeToCopy(op) || result.use_empty() ||
          outputs.contains(result))
        continue;
      intermediates.push_back({type, isRepetition(result)});
      llvm::append_range(
          results, tensor::createDynamicDimValues(builder, op->getLoc(),
                                                  mapping.lookup(result)));
    }
  }
  setResults(function, results);
}

static double estimateWork(func::FuncOp function) {
  SizeHints hints;
  double work = 0;
  for (CoreOp op : function.getOps<CoreOp>())
    work += getWorkPerPoint(op, kCpuOpCosts) * estimatePoints(op, hints);
  return work;
}

void Profitability::noteNormalized() {
  auto results =
      llvm::to_vector(function.front().getTerminator()->getOperands());
  SizeHints hints;
  unsigned next = numResults;
  double largestResult = 0;
  for (Value result : ArrayRef(results).take_front(numResults))
    if (isa<TensorType>(result.getType()))
      largestResult = std::max(largestResult, hints.estimateBytes(result));
  for (auto [type, repeats] : intermediates) {
    auto bytes = static_cast<double>(getElementBytes(type.getElementType()));
    for (int64_t size : type.getShape())
      bytes *= static_cast<double>(
          ShapedType::isStatic(size) ? size : hints.estimate(results[next++]));
    largestIntermediate = std::max(largestIntermediate, bytes);
    // One that is no larger than a result could lie in its memory.
    if (bytes > largestResult || (repeats && bytes == largestResult))
      largestExtra = std::max(largestExtra, bytes);
  }
  setResults(function, ArrayRef(results).take_front(numResults));
  writtenWork = estimateWork(function);
}

bool Profitability::savesMemory(double storedBytes) const {
  if (budget && largestIntermediate > static_cast<double>(*budget))
    return true;
  return largestExtra >= std::max(policy::kHostLeastSaving,
                                  policy::kHostMemoryRatio * storedBytes);
}

bool Profitability::isPossibleOnceNormalized() {
  auto repeats = [](const Intermediate &of) { return of.isRepetition; };
  return savesMemory(0) || !function.getOps<ContractOp>().empty() ||
         llvm::any_of(intermediates, repeats);
}

bool Profitability::isPossibleOnceSimplified() {
  double work = estimateWork(function);
  savesWork = writtenWork >= policy::kClearGain * work &&
              writtenWork - work >= policy::kHostLeastSaving;
  return savesWork || savesMemory(0);
}

bool Profitability::isRealOncePlanned() {
  SizeHints hints;
  double largestStored = 0;
  function.walk([&](StreamOp stream) {
    for (Value root : stream.getResults())
      if (!isReturned(root) && !isPanel(root))
        largestStored = std::max(largestStored, hints.estimateBytes(root));
  });
  return savesWork || savesMemory(largestStored);
}
