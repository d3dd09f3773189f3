//===- WithinBudget.h - Falls back on passes that need less memory --------===//

#ifndef UNMAT_LIB_PIPELINES_WITHINBUDGET_H
#define UNMAT_LIB_PIPELINES_WITHINBUDGET_H

#include "mlir/Pass/PassManager.h"

namespace mlir::unmat {

/// Runs `fast` on a module, or `lean` in its place if it exceeds the budget.
/// The two differ only for a module with serial ops.
std::unique_ptr<Pass> createWithinBudgetPass(OpPassManager fast,
                                             OpPassManager lean);

} // namespace mlir::unmat

#endif // UNMAT_LIB_PIPELINES_WITHINBUDGET_H
