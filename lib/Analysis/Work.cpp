//===- Work.cpp - The arithmetic in core ops ------------------------------===//

#include "unmat/Analysis/Work.h"

using namespace mlir;
using namespace mlir::unmat;

double unmat::getWorkPerPoint(CoreOp op, const OpCosts &costs) {
  auto contract = dyn_cast<ContractOp>(*op);
  if (!contract) {
    double work = 0;
    op->getRegion(0).walk([&](Operation *inner) { work += costs.of(inner); });
    return work;
  }
  double factors = contract.getNumFactors();
  // A scan shows a total at each step, and a shifted one rescales it first.
  if (contract.getScan())
    return factors + (isPlain(contract.getCombiner()) ? 1 : 24);
  if (contract.getCombiner() == Combiner::Sum)
    return std::max(factors - 1, 1.0);
  return isPlain(contract.getCombiner()) ? factors : factors + 3;
}

double unmat::estimatePoints(CoreOp op, SizeHints &hints) {
  double points = 1;
  auto contract = dyn_cast<ContractOp>(*op);
  Reduction reduction = contract ? contract.getReduction() : Reduction();
  for (auto [index, extent] : llvm::enumerate(op.getExtents()))
    if (reduction.slot != index &&
        !llvm::is_contained(reduction.scatter, index))
      points *= static_cast<double>(hints.estimate(extent));
  return points;
}
