//===- Shortcuts.h - The ways around a visit to every pair ----------------===//

#ifndef UNMAT_PLANNING_SHORTCUTS_H
#define UNMAT_PLANNING_SHORTCUTS_H

#include "unmat/Planning/Search.h"
#include "unmat/Planning/Series.h"

namespace mlir::unmat {

/// Those that a kernel may try.
struct ShortcutOptions {
  bool searches = false, expands = false;
  /// For tests: at any size, and whatever they cost.
  bool isForced = false;
};

/// A kernel tries its series first, then its search, and last its own tiles.
struct Shortcuts {
  /// Those of `options` that suit `group`.
  static Shortcuts plan(const Group &group, const Target &target,
                        ShortcutOptions options);
  static Shortcuts of(StreamOp stream, const Group &group,
                      const Target &target);

  /// Drops those that would take more than a few percent of the `cycles` of a
  /// visit to every pair, if they came to nothing.
  void keepWorthTrying(double cycles, const Target &target);
  explicit operator bool() const { return search || series; }
  /// The `cost` of the kernel's own tiles, with the memory of these.
  KernelCost addMemory(KernelCost cost) const;

  std::unique_ptr<Search> search;
  std::unique_ptr<Series> series;
};

/// If a kernel for `op` alone would try a shortcut: the ops that make its
/// operands along one of the two axes. Those have to be stored, so that they
/// can be sorted and bounded.
std::optional<SmallVector<Operation *>>
findShortcutOperands(ContractOp op, ShortcutOptions options,
                     const Target &target, SizeHints &hints);

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_SHORTCUTS_H
