//===- Totals.cpp - A total over all pairs, as one of rows ----------------===//

#include "Totals.h"

using namespace mlir;
using namespace mlir::unmat;

/// The longest of the reduced indices, if there is another.
static std::optional<unsigned> chooseRows(ContractOp op, SizeHints &hints) {
  Reduction reduction = op.getReduction();
  bool isShifted = reduction.combiner == Combiner::ShiftedSum;
  auto reduced = op.getReducedIndices();
  if (!(isPlain(reduction.combiner) || isShifted) || reduction.scan ||
      !reduction.scatter.empty() || hasCopies(reduction.pin) ||
      reduced.size() < 2)
    return std::nullopt;
  SmallVector<OpFoldResult> extents = op.getExtents();
  return *llvm::max_element(reduced, [&](unsigned lhs, unsigned rhs) {
    return hints.estimate(extents[lhs]) < hints.estimate(extents[rhs]);
  });
}

/// The reduction of `op` that keeps the index `rows` too, as a last dimension,
/// and then the reduction of its results.
static std::pair<ContractOp, ContractOp> createSteps(ContractOp op,
                                                     unsigned rows) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  SmallVector<Factors> dims(op.getResultMap(0).getDims());
  dims.push_back({rows});
  auto accesses = llvm::map_to_vector(
      llvm::seq<unsigned>(op.getInputs().size()), [&](unsigned position) {
        return Access{op.getInputs()[position], op.getInputMap(position)};
      });
  SmallVector<OpFoldResult> extents = op.getExtents();
  auto byRow = ContractOp::create(builder, op.getReduction(), extents, accesses,
                                  FactorMap(dims));

  SmallVector<OpFoldResult> left;
  SmallVector<Factors> renamed(extents.size());
  for (unsigned index : FactorMap(dims).flatten()) {
    renamed[index] = {static_cast<unsigned>(left.size())};
    left.push_back(extents[index]);
  }
  // A shifted sum takes the shifts of the rows as its exponents.
  accesses.clear();
  for (OpResult result : llvm::reverse(byRow->getResults()))
    accesses.push_back(
        {result,
         byRow.getResultMap(result.getResultNumber()).substitute(renamed)});
  return {byRow, ContractOp::create(builder, op.getReduction(), left, accesses,
                                    op.getResultMap(0).substitute(renamed))};
}

void unmat::splitTotals(Block &block, ShortcutOptions options,
                        const Target &target) {
  if (!(options.searches || options.expands) || target.isGpu())
    return;
  SizeHints hints;
  for (ContractOp op : llvm::to_vector(block.getOps<ContractOp>())) {
    std::optional<unsigned> rows = chooseRows(op, hints);
    if (!rows || findShortcutOperands(op, options, target, hints))
      continue;
    auto [byRow, total] = createSteps(op, *rows);
    if (total->getResultTypes() == op->getResultTypes() &&
        findShortcutOperands(byRow, options, target, hints)) {
      op->replaceAllUsesWith(total);
      op.erase();
      continue;
    }
    total.erase();
    byRow.erase();
  }
}
