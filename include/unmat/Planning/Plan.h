//===- Plan.h - The plan for a whole program ------------------------------===//

#ifndef UNMAT_PLANNING_PLAN_H
#define UNMAT_PLANNING_PLAN_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "unmat/Planning/Kernels.h"

namespace mlir::unmat {

struct BlockPlan {
  /// In the order that they run.
  std::vector<Kernel> kernels;
  Storage storage;
};

/// Why a budget cannot be met.
struct Shortfall {
  /// Of the value in the way.
  Location loc;
  std::string cause;
  /// The smallest budget that would do.
  double leastBytes;
};

/// Plans the core ops of `block`, and changes nothing. With a `budget`, the
/// workspace of one thread stays within it under the size hints, or else it
/// fails silently and sets `shortfall`. The blocks within `block` must already
/// be in streams.
FailureOr<BlockPlan> planBlock(Block &block, const Target &target,
                               std::optional<int64_t> budget,
                               ShortcutOptions shortcuts, TilingCache &tilings,
                               std::optional<Shortfall> &shortfall);

LogicalResult reportShortfall(const Shortfall &shortfall, int64_t budget);

struct PlanCost {
  double cycles = 0;
  /// The same, if each kernel that may leave out terms by its data leaves out
  /// most of them.
  double hopedCycles = 0;
  double arithmetic = 0;
  /// The workspace is `sharedBytes` plus `scratchBytes` for each thread.
  double sharedBytes = 0;
  double scratchBytes = 0;
};

/// Prices the streams of `function` under its current size hints.
PlanCost estimateCost(func::FuncOp function, const Target &target);

/// Reports the first op of the dialect that is in no stream, if there is one.
LogicalResult checkIsPlanned(ModuleOp module);

/// Whether the caller provides the memory of `value`.
bool isReturned(Value value);

/// Whether `error` is the planner's report of a budget that it cannot meet.
bool isOverBudget(Diagnostic &error);

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_PLAN_H
