//===- EarlyGradients.cpp - Gradients that forward could take -------------===//

#include "EarlyGradients.h"

#include "Linearity.h"
#include "mlir/IR/TypeUtilities.h"
#include "unmat/Analysis/Policy.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::unmat;

/// Users scale a loss to keep narrower gradients from underflowing, and `g(1)`
/// would be computed without that scale.
static bool isWide(Value value) {
  return isa<Float32Type, Float64Type>(getElementTypeOrSelf(value));
}

/// The cotangent of the one scalar result, or null.
static Value findLossCotangent(ArrayRef<Operation *> ops) {
  SmallVector<Value> scalars;
  for (Operation *op : ops)
    if (is(op, HostTrait::Input) && is(op, HostTrait::Backward))
      for (Value result : op->getResults())
        if (auto type = dyn_cast<RankedTensorType>(result.getType());
            type && type.getRank() == 0)
          scalars.push_back(result);
  return scalars.size() == 1 && isWide(scalars.front()) ? scalars.front()
                                                        : nullptr;
}

/// The ops that are linear in `cotangent` and read no other cotangent. Those
/// that autograd makes all are, but a user's backward may clip or round. The
/// search includes a product that is stored, but does not go past it.
static DenseSet<Operation *> findLinearOps(const HostGraph &graph,
                                           Value cotangent) {
  DenseSet<Operation *> linear;
  DenseMap<Value, Degree> degrees = {{cotangent, Degree::Linear}};
  auto get = [&](Value value) { return degrees.lookup(value); };
  for (Operation *op : graph.getOps()) {
    if (!is(op, HostTrait::Backward) || op == cotangent.getDefiningOp())
      continue;
    bool isConstant = llvm::all_of(op->getOperands(), [&](Value operand) {
      return get(operand) < Degree::Linear;
    });
    SmallVector<Degree> results(op->getNumResults(), isConstant && isMovable(op)
                                                         ? Degree::Constant
                                                         : Degree::Other);
    if (graph.canTake(op) && llvm::all_of(op->getResults(), isWide) &&
        llvm::none_of(op->getOperands(), [&](Value operand) {
          return get(operand) == Degree::Other;
        }))
      results = findDegrees(graph.getFacts(op).function,
                            llvm::map_to_vector(getTensorOperands(op), get));
    if (!results.empty() && llvm::all_of(results, [](Degree degree) {
          return degree == Degree::Linear;
        }))
      linear.insert(op);
    bool endsSearch = !isConstant && graph.isProduct(op) && !isLarge(op);
    for (auto [result, degree] : llvm::zip_equal(op->getResults(), results))
      degrees[result] = endsSearch ? Degree::Other : degree;
  }
  return linear;
}

/// The large values of forward that `op` makes backward compute again.
static SmallVector<Operation *> findLargeSources(Operation *op) {
  SetVector<Operation *> cone;
  cone.insert(op);
  for (size_t next = 0; next < cone.size(); ++next)
    cone.insert_range(
        llvm::filter_to_vector(getProducers(cone[next]), isRecomputed));
  return llvm::filter_to_vector(cone, [](Operation *source) {
    return isLarge(source) && !isView(source) &&
           !is(source, HostTrait::Backward);
  });
}

void unmat::markEarlyGradients(const HostGraph &graph, double maxBytes) {
  SmallVector<Operation *> ops = graph.getOps();
  Value cotangent = findLossCotangent(ops);
  if (!cotangent || llvm::none_of(ops, isLarge) ||
      !graph.findOverwritten().empty())
    return;
  DenseSet<Operation *> linear = findLinearOps(graph, cotangent);
  SmallVector<Operation *> moved;
  DenseSet<Operation *> freed, stillNeeded;
  double keptBytes = 0, largest = 0;
  for (Operation *op : ops) {
    if ((!is(op, HostTrait::Backward) && op != ops.back()) || isRecomputed(op))
      continue;
    SmallVector<Operation *> sources = findLargeSources(op);
    bool moves =
        !sources.empty() && linear.contains(op) && op->getNumResults() == 1;
    (moves ? freed : stillNeeded).insert_range(sources);
    if (moves) {
      moved.push_back(op);
      keptBytes += countBytes(op);
    }
  }
  // Nothing is saved unless every op that reads a value moves.
  for (Operation *op : freed) {
    if (stillNeeded.contains(op))
      return;
    largest = std::max(largest, countElements(op) < policy::kUncachedElements
                                    ? 0
                                    : countBytes(op));
  }
  // Early gradients stay in memory until backward.
  if (largest >= policy::kGrowth * keptBytes && keptBytes <= maxBytes)
    for (Operation *op : moved)
      setMarks(op, HostMark::Early);
}
