//===- Storage.h - Which values are stored, and which stream --------------===//

#ifndef UNMAT_PLANNING_STORAGE_H
#define UNMAT_PLANNING_STORAGE_H

#include "unmat/Analysis/Extents.h"
#include "unmat/Analysis/Target.h"
#include "unmat/Dialect/CoreOps.h"
#include "unmat/Planning/Shortcuts.h"
#include "unmat/Planning/Strips.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::unmat {

/// Why the results of an op are whole in memory.
enum class StorageReason : uint8_t {
  // No choice.
  Escapes,
  Gathered,
  Unfactored,
  InPlace,
  OutOfOrder,
  TooComplex,
  Searched,
  Sorted,
  /// Only one strip is, at a time.
  Panel,
  // By cost, which a budget overrules.
  SmallReduction,
  CostlyToRecompute,
  Library,
};

inline bool isByCost(StorageReason reason) {
  return reason >= StorageReason::SmallReduction;
}

/// The reason, to follow "because".
StringRef describe(StorageReason reason);

/// Choices that the planner imposes on `chooseStorage`.
struct StorageOverrides {
  /// To meet a budget.
  DenseSet<Operation *> streamed;
  /// To keep a group within what can be compiled.
  DenseSet<Operation *> stored;
  /// To let a search or a series write its rows in an order of its own, and to
  /// let it sort its operands.
  DenseSet<Operation *> searched, sorted;
  ShortcutOptions shortcuts;
  /// To compute a product once, for kernels that then run strip by strip.
  DenseMap<Operation *, StripChoice> panels;
  /// The reductions of panels, which the strips may accumulate into.
  DenseSet<Operation *> accumulated;
};

using Storage = llvm::MapVector<Operation *, StorageReason>;

/// Chooses the core ops of `block` whose results go to memory, and lists them
/// in program order. Every other op is recomputed by whatever needs it.
Storage chooseStorage(Block &block, const Target &target, SizeHints &hints,
                      const StorageOverrides &overrides);

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_STORAGE_H
