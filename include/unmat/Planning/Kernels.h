//===- Kernels.h - Stored values gathered into kernels --------------------===//

#ifndef UNMAT_PLANNING_KERNELS_H
#define UNMAT_PLANNING_KERNELS_H

#include "unmat/Planning/Storage.h"
#include "unmat/Planning/Tiler.h"

namespace mlir::unmat {

/// A group with its schedule: one future `unmat.stream`.
struct Kernel {
  /// In program order. An op that is recomputed is in several kernels.
  SmallVector<CoreOp> ops;
  SmallVector<Value> roots;
  std::shared_ptr<Group> group;
  Tiling tiling;
  /// The op that needs the roots, before which the kernel runs.
  Operation *before = nullptr;
  /// Kernels run in this order, and join only with their equals.
  unsigned section = 0;
  /// The loop over strips that makes up the section, if one does.
  std::shared_ptr<StripLoop> loop = nullptr;
  /// Those that it tries first. Its cost then has their memory.
  ShortcutOptions shortcuts = {};

  bool hasShortcut() const { return shortcuts.searches || shortcuts.expands; }
};

/// The fastest tilings on one target, by `Tiler::getSignature`. Programs repeat
/// their layers, so each kind of kernel is searched once.
using TilingCache = std::map<std::vector<uint64_t>, std::optional<Tiling>>;

/// Makes a kernel for each stored op, then joins those that share work or feed
/// one another wherever that costs less. Returns them in an order that can run.
/// Fails, and sets `tooComplex` to a kernel's ops, if they cannot be scheduled.
/// Fails too if a panel's readers cannot share the strips of `overrides`.
FailureOr<std::vector<Kernel>> formKernels(Block &block, const Storage &storage,
                                           const StorageOverrides &overrides,
                                           const Target &target,
                                           SizeHints &hints,
                                           TilingCache &tilings,
                                           SmallVector<CoreOp> &tooComplex);

/// Whether the kernels of `storage` can run in the loops that its panels ask
/// for. This is far quicker than `formKernels`, which may still fail.
bool canFormLoops(Block &block, const Storage &storage,
                  const StorageOverrides &overrides, const Target &target,
                  SizeHints &hints);

/// The large products that several of `kernels` read, and that would cost much
/// to recompute for each. The costliest come first.
SmallVector<Operation *> findSharedProducts(ArrayRef<Kernel> kernels,
                                            const Target &target,
                                            SizeHints &hints);

/// The tiler for a kernel under `storage`.
Tiler makeTiler(const Kernel &kernel, const Storage &storage,
                const Target &target);

/// The tensors that `ops` read and do not compute.
SmallVector<Value> getTensorsRead(ArrayRef<CoreOp> ops);

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_KERNELS_H
