//===- Plan.cpp - The plan for a whole program ----------------------------===//

#include "unmat/Planning/Plan.h"

#include "Footprint.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Analysis/Bytes.h"
#include "unmat/Analysis/ControlFlow.h"
#include "unmat/Analysis/Policy.h"
#include "unmat/Planning/IndexClasses.h"
#include "unmat/Planning/Strips.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::unmat;

static constexpr StringRef kOverBudget = "over budget";

bool unmat::isOverBudget(Diagnostic &error) {
  return llvm::any_of(error.getMetadata(), [](const DiagnosticArgument &tag) {
    return tag.getKind() ==
               DiagnosticArgument::DiagnosticArgumentKind::String &&
           tag.getAsString() == kOverBudget;
  });
}

LogicalResult unmat::checkIsPlanned(ModuleOp module) {
  WalkResult walk =
      module.walk<WalkOrder::PreOrder>([](Operation *op) -> WalkResult {
        if (isa<StreamOp, StripsOp, RequireOp>(op))
          return WalkResult::skip();
        if (!isa_and_present<UnmatDialect>(op->getDialect()))
          return WalkResult::advance();
        return op->emitOpError("is not in a stream: run --unmat-stream first");
      });
  return failure(walk.wasInterrupted());
}

/// The result of the loop that works in the memory of `value`, or null.
static Value getLoopResult(Value value) {
  if (!value.hasOneUse())
    return nullptr;
  Operation *user = *value.user_begin();
  if (auto cast = dyn_cast<tensor::CastOp>(user))
    return getLoopResult(cast);
  for (Value result : user->getResults())
    if (getInitialValue(result) == value)
      return result;
  return nullptr;
}

static bool isReturnedAsItIs(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    auto cast = dyn_cast<tensor::CastOp>(user);
    return cast ? isReturnedAsItIs(cast) : isa<func::ReturnOp>(user);
  });
}

bool unmat::isReturned(Value value) {
  for (value = getOutsideLoop(value); value; value = getLoopResult(value))
    if (isReturnedAsItIs(value))
      return true;
  return false;
}

/// A size that can be given back as a budget, and also read at a glance.
static std::string formatExactly(double bytes) {
  std::string exact =
      llvm::formatv("{0:F0} byte{1}", bytes, bytes == 1 ? "" : "s");
  return bytes < 1000 ? exact : exact + " (" + formatBytes(bytes) + ")";
}

LogicalResult unmat::reportShortfall(const Shortfall &shortfall,
                                     int64_t budget) {
  InFlightDiagnostic error = emitError(shortfall.loc);
  error.getUnderlyingDiagnostic()->getMetadata().emplace_back(kOverBudget);
  return error << "the budget of " << formatExactly(static_cast<double>(budget))
               << " cannot be met: " << shortfall.cause
               << "; the smallest budget that would do is "
               << formatExactly(shortfall.leastBytes);
}

namespace {

class Planner {
public:
  Planner(Block &block, const Target &target, TilingCache &tilings)
      : block(block), target(target), tilings(tilings) {
    for (Operation &op : block)
      if (isControlFlow(&op))
        controls.emplace_back(&op, getControlFootprint(&op, target, hints));
    for (const Footprint &control : llvm::make_second_range(controls))
      innerScratchBytes = std::max(innerScratchBytes, control.scratchBytes);
  }

  /// The fastest plan under the current overrides.
  FailureOr<BlockPlan> plan() {
    while (true) {
      BlockPlan plan = {{}, chooseStorage(block, target, hints, overrides)};
      SmallVector<CoreOp> tooComplex;
      FailureOr<std::vector<Kernel>> kernels = formKernels(
          block, plan.storage, overrides, target, hints, tilings, tooComplex);
      if (succeeded(kernels)) {
        plan.kernels = std::move(*kernels);
        return plan;
      }
      if (!overrides.panels.empty())
        return failure();
      if (tooComplex.size() == 1)
        return tooComplex.front().emitError()
               << "this op has more than " << AxisSet::kCapacity
               << " indices longer than 1, which is the limit";
      overrides.stored.insert(chooseCut(tooComplex));
    }
  }

  /// The plan with the lowest price. It starts from the fastest, and computes
  /// the values at its peak in strips, or recomputes them, one after another.
  FailureOr<BlockPlan> planByPrice() {
    FailureOr<BlockPlan> current = plan();
    if (failed(current))
      return failure();
    double slowest = getCycles(*current) * policy::kMaxSlowdown;
    BlockPlan best = *current;
    StorageOverrides start = overrides;
    cutStoredValues(best, policy::kLargeBytes,
                    [&](BlockPlan &cut) { return getPrice(cut); });
    StorageOverrides chosen = std::exchange(overrides, start);

    // Streaming one value may not lower the peak until others follow, so the
    // search goes on after a step that gains nothing.
    DenseSet<Operation *> kept;
    for (unsigned attempt = 0; attempt < kPriceAttempts; ++attempt) {
      Peak peak = getPeak(*current);
      // A value that is small beside the peak is not worth a plan of its own.
      llvm::erase_if(peak.values, [&](Value value) {
        return hints.estimateBytes(value) * policy::kMinorValue <
               getHeldBytes();
      });
      double useless = getPrice(best) / getHeldBytes();
      if (peak.bytes <= policy::kLargeBytes ||
          !streamOneMore(*current, peak, std::min(slowest, useless), kept,
                         /*withEquals=*/true))
        break;
      if (getPrice(*current) < getPrice(best))
        std::tie(best, chosen) = std::tie(*current, overrides);
    }
    overrides = std::move(chosen);
    return best;
  }

  /// The cheapest plan with strips that fits, or else the first that fits as
  /// the values in the way are streamed one by one. That second search does not
  /// depend on the budget, so the smallest budget that it reports does work.
  FailureOr<BlockPlan> planWithin(int64_t budget) {
    FailureOr<BlockPlan> fastest = plan();
    if (failed(fastest))
      return failure();
    auto most = static_cast<double>(budget);
    const StorageOverrides start = overrides;
    if (getNeed(*fastest).bytes > most) {
      BlockPlan cut = *fastest;
      cutStoredValues(cut, getFirstPanelBytes(most), [&](BlockPlan &own) {
        return getPriceWithin(own, most);
      });
      if (getWorkspace(cut) <= most)
        return cut;
    }

    double slowest = std::max(getCycles(*fastest) * policy::kMaxSlowdown,
                              policy::kTolerableCycles);
    // Streamed products run in our own kernels.
    if (target.hasCublas)
      slowest *= target.cublasRates.narrow / target.ownRates.narrow;
    Need least = {HUGE_VAL, {}};
    for (bool hasStrips : {false, true}) {
      BlockPlan current = *fastest;
      overrides = start;
      if (hasStrips) {
        cutStoredValues(current, policy::kLargeBytes,
                        [&](BlockPlan &own) { return getNeed(own).bytes; });
        if (overrides.panels.empty())
          break;
      }
      DenseSet<Operation *> kept;
      for (unsigned attempt = 0; attempt < kMaxAttempts; ++attempt) {
        Need need = getNeed(current);
        if (need.bytes <= most) {
          fit(current, need, most);
          return current;
        }
        if (need.bytes < least.bytes)
          least = need;
        if (!streamOneMore(current, need.peak, slowest, kept))
          break;
      }
    }
    return refuse(least);
  }

  /// Computes each large product that several kernels share a strip at a time,
  /// where that makes `current` cheaper.
  void shareProducts(BlockPlan &current, std::optional<int64_t> budget) {
    double most = budget ? static_cast<double>(*budget) : HUGE_VAL;
    for (Operation *product :
         findSharedProducts(current.kernels, target, hints))
      tryStrips(current, product, getFirstPanelBytes(most),
                [&](BlockPlan &cut) {
                  return budget ? getPriceWithin(cut, most) : getPrice(cut);
                });
  }

  /// The cheapest plan in which some kernel has a shortcut, unless there is
  /// none within `budget`. The memory of one grows with a dynamic extent, which
  /// a budget could not bound.
  FailureOr<BlockPlan> planShortcuts(ShortcutOptions options,
                                     std::optional<int64_t> budget) {
    overrides.shortcuts = options;
    for (ContractOp op : block.getOps<ContractOp>()) {
      if (budget && !ShapedType::isStaticShape(op.getStaticExtents()))
        continue;
      if (auto operands = findShortcutOperands(op, options, target, hints)) {
        overrides.searched.insert(op);
        overrides.sorted.insert_range(*operands);
      }
    }
    if (overrides.searched.empty())
      return failure();
    FailureOr<BlockPlan> found = planByPrice();
    if (succeeded(found) &&
        llvm::any_of(found->kernels, std::mem_fn(&Kernel::hasShortcut)) &&
        (!budget || getWorkspace(*found) <= static_cast<double>(*budget)))
      return found;
    overrides = StorageOverrides();
    return failure();
  }

  /// Set once `planWithin` has found its budget too small.
  std::optional<Shortfall> shortfall;

private:
  static constexpr unsigned kMaxAttempts = 64, kPriceAttempts = 12;

  /// The least workspace that a plan can run in.
  struct Need {
    double bytes;
    Peak peak;
    double scratchBytes = 0;
    /// The kernel with the most scratch.
    Operation *hungriest = nullptr;
    std::optional<StorageReason> reason = std::nullopt;
  };

  /// The memory that is in use whatever the plan.
  double getHeldBytes() { return kProcessBytes + getCallerBytes(); }

  double getPrice(const BlockPlan &plan) {
    return unmat::getPrice(getCycles(plan),
                           getCallerBytes() + getWorkspace(plan));
  }

  /// Fits `plan` into `budget`. Its price is infinite if that cannot be done.
  double getPriceWithin(BlockPlan &plan, double budget) {
    if (Need need = getNeed(plan); need.bytes <= budget)
      fit(plan, need, budget);
    return getWorkspace(plan) <= budget ? getPrice(plan) : HUGE_VAL;
  }

  static double getFirstPanelBytes(double budget) {
    return std::clamp(budget * 2 / 3, 1.0, policy::kLargeBytes);
  }

  /// Makes a panel of `first`, and of the large values that `storage` has on
  /// the way from it to the reductions that make it small. `choice` bounds the
  /// largest of those panels.
  void markPanels(const Storage &storage, Operation *first,
                  StripChoice choice) {
    auto getBytes = [&](Operation *op) {
      return hints.estimateBytes(op->getResult(0));
    };
    double largest = getBytes(first);
    SetVector<Operation *> reached(llvm::from_range, first->getUsers());
    for (size_t next = 0; next < reached.size(); ++next) {
      Operation *op = reached[next];
      const auto *stored = storage.find(op);
      bool isStored = stored != storage.end();
      if (!isa<CoreOp>(op) || (isStored && !isByCost(stored->second)))
        continue;
      if (getBytes(op) * policy::kGrowth <= getBytes(first)) {
        if (isa<ContractOp>(op))
          overrides.accumulated.insert(op);
      } else if (op->getNumResults() == 1) {
        if (isStored) {
          overrides.panels[op] = choice;
          largest = std::max(largest, getBytes(op));
        }
        reached.insert_range(op->getUsers());
      }
    }
    choice.panelBytes *= getBytes(first) / largest;
    overrides.panels[first] = choice;
  }

  /// Adds a loop whose first panel is the result of `first`, with the strips of
  /// `wanted` or the nearest that its kernels allow. Returns whether any do.
  bool addLoop(const Storage &storage, Operation *first, StripChoice wanted) {
    const auto *stored = storage.find(first);
    if (first->getNumResults() != 1 || overrides.panels.contains(first) ||
        (stored != storage.end() && !isByCost(stored->second)))
      return false;
    const StorageOverrides before = overrides;
    double most =
        std::min(hints.estimateBytes(first->getResult(0)) / 2, kProcessBytes);
    for (StripChoice choice = wanted; choice.panelBytes <= most;
         choice.panelBytes *= policy::kGrowth) {
      for (bool cutsInnermost : {wanted.cutsInnermost, !wanted.cutsInnermost}) {
        markPanels(storage, first, {choice.panelBytes, cutsInnermost});
        if (canFormLoops(block, chooseStorage(block, target, hints, overrides),
                         overrides, target, hints))
          return true;
        overrides = before;
      }
    }
    return false;
  }

  /// Tries loops for all of `firsts` together, since one alone may leave the
  /// peak as it is, and keeps the plan with the lowest `score`. Panels of
  /// `panelBytes` are the best for our own kernels, unless the arguments are
  /// far larger, since each strip reads them again. cuBLAS may gain from larger
  /// ones in any case, or from the other cut.
  void tryStrips(BlockPlan &current, ArrayRef<Operation *> firsts,
                 double panelBytes, function_ref<double(BlockPlan &)> score) {
    const Storage storage = current.storage;
    const StorageOverrides before = overrides;
    StorageOverrides best = before;
    double least = score(current);
    double most =
        target.hasCublas ? HUGE_VAL : getCallerBytes() / policy::kShrinkage;
    for (bool cutsInnermost : {false, true}) {
      double previous = HUGE_VAL;
      for (StripChoice choice = {panelBytes, cutsInnermost};;
           choice.panelBytes *= policy::kGrowth) {
        overrides = before;
        if (llvm::count_if(firsts, [&](Operation *first) {
              return addLoop(storage, first, choice);
            }) == 0)
          break;
        FailureOr<BlockPlan> cut = plan();
        double own = succeeded(cut) ? score(*cut) : HUGE_VAL;
        if (own < least)
          std::tie(current, best, least) = std::tie(*cut, overrides, own);
        if (own >= previous || choice.panelBytes * policy::kGrowth > most)
          break;
        previous = own;
      }
      if (!target.hasCublas)
        break;
    }
    overrides = std::move(best);
  }

  /// Calls `tryStrips` for the largest values that `current` stores only for
  /// speed, and then again with smaller ones as well.
  void cutStoredValues(BlockPlan &current, double panelBytes,
                       function_ref<double(BlockPlan &)> score) {
    SmallVector<std::pair<Operation *, double>> stored;
    double largest = 0;
    for (auto [op, reason] : current.storage) {
      double bytes = hints.estimateBytes(op->getResult(0));
      if (isByCost(reason) && bytes > 2 * policy::kLargeBytes &&
          stored.size() < kMaxAttempts) {
        stored.emplace_back(op, bytes);
        largest = std::max(largest, bytes);
      }
    }
    const BlockPlan whole = current;
    const StorageOverrides start = overrides;
    StorageOverrides best = start;
    size_t tried = 0;
    for (double share : {0.5, 0.0}) {
      SmallVector<Operation *> firsts;
      for (auto [op, bytes] : stored)
        if (bytes > share * largest)
          firsts.push_back(op);
      if (std::exchange(tried, firsts.size()) == firsts.size())
        continue;
      BlockPlan cut = whole;
      overrides = start;
      tryStrips(cut, firsts, panelBytes, score);
      if (score(cut) < score(current))
        std::tie(current, best) = std::tie(cut, overrides);
    }
    overrides = std::move(best);
  }

  /// The op to store in order to split a kernel that is too complex: its
  /// smallest scan, or else the smallest value in the middle half of `ops`.
  Operation *chooseCut(ArrayRef<CoreOp> ops) {
    ArrayRef<CoreOp> inner = ops.drop_back();
    auto scans = llvm::filter_to_vector(
        inner, [](CoreOp op) { return getScanIndex(op).has_value(); });
    inner = inner.drop_front(inner.size() / 4).drop_back(inner.size() / 4);
    if (!scans.empty())
      inner = scans;
    return *llvm::min_element(inner, [&](CoreOp lhs, CoreOp rhs) {
      return hints.estimateBytes(lhs->getResult(0)) <
             hints.estimateBytes(rhs->getResult(0));
    });
  }

  static double getCycles(const BlockPlan &plan) {
    double cycles = 0;
    for (const Kernel &kernel : plan.kernels)
      cycles += kernel.tiling.cost.cycles;
    return cycles;
  }

  /// Streams the largest value at the peak that is stored only for speed, or
  /// adds it to `kept` if that is too slow. Returns whether there was such a
  /// value. With `withEquals`, all values of that size go at once, since an
  /// unrolled loop leaves many of them.
  bool streamOneMore(BlockPlan &current, const Peak &peak, double slowest,
                     DenseSet<Operation *> &kept, bool withEquals = false) {
    SmallVector<Operation *> next;
    double bytes = 0;
    for (Value value : peak.values) {
      Operation *op = value.getDefiningOp();
      if (!isByCost(current.storage.lookup(op)) || kept.contains(op))
        continue;
      if (!next.empty() && (!withEquals || hints.estimateBytes(value) < bytes))
        break;
      next.push_back(op);
      bytes = hints.estimateBytes(value);
    }
    if (next.empty())
      return false;
    StorageOverrides before = overrides;
    overrides.streamed.insert_range(next);
    FailureOr<BlockPlan> leaner = plan();
    if (succeeded(leaner) && getCycles(*leaner) <= slowest) {
      current = std::move(*leaner);
    } else {
      overrides = std::move(before);
      kept.insert_range(next);
    }
    return true;
  }

  double getCallerBytes() {
    SmallVector<Value> values(block.getArguments());
    if (block.mightHaveTerminator())
      llvm::append_range(values, block.getTerminator()->getOperands());
    double bytes = 0;
    for (Value value : values)
      if (isa<RankedTensorType>(value.getType()))
        bytes += hints.estimateBytes(value);
    return bytes;
  }

  Peak getPeak(const BlockPlan &plan, bool withPartials = false) {
    SmallVector<Footprint> footprints;
    SmallVector<size_t> places;
    auto pending = ArrayRef(controls);
    auto addControlsBefore = [&](Operation *end) {
      for (; !pending.empty() &&
             (!end || pending.front().first->isBeforeInBlock(end));
           pending = pending.drop_front())
        footprints.push_back(pending.front().second);
    };
    const StripLoop *loop = nullptr;
    for (const Kernel &kernel : plan.kernels) {
      addControlsBefore(kernel.before);
      places.push_back(footprints.size());
      footprints.push_back(
          getFootprint(kernel.ops, kernel.roots, *kernel.group,
                       withPartials ? kernel.tiling.cost.partialBytes : 0,
                       loop && loop == kernel.loop.get()));
      loop = kernel.loop.get();
    }
    addControlsBefore(nullptr);
    if (isControlFlow(block.getParentOp()) && !footprints.empty()) {
      for (Footprint &footprint : llvm::drop_begin(footprints))
        footprint.continuesLoop = true;
      footprints.front().ownBytes += bytesAround;
    }
    Peak peak = findPeak(footprints, hints);
    peak.bytesByKernel = llvm::map_to_vector(
        places, [&](size_t place) { return peak.bytesByKernel[place]; });
    return peak;
  }

  /// What the plan needs for one thread, with the tiles that it has.
  double getWorkspace(const BlockPlan &plan) {
    double scratch = innerScratchBytes;
    for (const Kernel &kernel : plan.kernels)
      scratch =
          std::max(scratch, getWorkspaceScratch(kernel.tiling.cost, target));
    return getPeak(plan, /*withPartials=*/true).bytes + scratch;
  }

  Need getNeed(const BlockPlan &plan) {
    Need need = {};
    for (const Kernel &kernel : plan.kernels) {
      std::optional<Tiling> smallest =
          makeTiler(kernel, plan.storage, target).findSmallest();
      double bytes =
          getWorkspaceScratch(smallest.value_or(kernel.tiling).cost, target);
      if (bytes >= need.scratchBytes) {
        need.scratchBytes = bytes;
        need.hungriest = kernel.ops.back();
      }
    }
    need.peak = getPeak(plan);
    need.bytes =
        need.peak.bytes + std::max(need.scratchBytes, innerScratchBytes);
    if (!need.peak.values.empty())
      need.reason =
          plan.storage.lookup(need.peak.values.front().getDefiningOp());
    return need;
  }

  /// Shrinks tiles until the plan fits, leaving room for several threads.
  void fit(BlockPlan &plan, const Need &need, double budget) {
    constexpr double kThreads = 4;
    // Scratch and partial results may peak in different kernels.
    double spare = budget - need.peak.bytes;
    double share = spare / (kThreads + 1);
    double scratch = std::max(share, need.scratchBytes);
    // Partial results get a share too. Where each thread needs only half of its
    // own, they can have two.
    if (llvm::all_of(plan.kernels, [&](const Kernel &kernel) {
          return 2 * kernel.tiling.cost.scratchBytes <= share;
        }))
      share *= 2;
    for (auto [kernel, alive] :
         llvm::zip_equal(plan.kernels, need.peak.bytesByKernel)) {
      double partial =
          std::min(spare - scratch, share) + need.peak.bytes - alive;
      Tiler tiler = makeTiler(kernel, plan.storage, target);
      Tiler::Limit limit = tiler.getLimit();
      if (!target.isGpu())
        limit.scratchBytes = std::min(limit.scratchBytes, scratch);
      limit.partialBytes = std::min(limit.partialBytes, partial);
      if (limit.admits(kernel.tiling.cost))
        continue;
      kernel.tiling = tiler.findFastest(limit).value_or(kernel.tiling);
      kernel.shortcuts = {};
    }
  }

  LogicalResult refuse(const Need &least) {
    bool blamesValue =
        least.peak.bytes > least.scratchBytes && !least.peak.values.empty();
    if (!blamesValue && !least.hungriest) {
      shortfall = {controls.front().first->getLoc(),
                   "the loops and branches take more", least.bytes};
      return failure();
    }
    Value value =
        blamesValue ? least.peak.values.front() : least.hungriest->getResult(0);
    std::string cause;
    llvm::raw_string_ostream text(cause);
    if (blamesValue && least.reason)
      text << "this '" << value.getType() << "' ("
           << formatBytes(hints.estimateBytes(value))
           << ") has to be stored, because "
           << describe(isByCost(*least.reason)
                           ? StorageReason::CostlyToRecompute
                           : *least.reason);
    else
      text << "the tiles of this '" << value.getType() << "' take "
           << formatBytes(least.scratchBytes);
    shortfall = {value.getLoc(), cause, least.bytes};
    return failure();
  }

  Block &block;
  const Target &target;
  TilingCache &tilings;
  SizeHints hints;
  double bytesAround = getBytesAround(block, hints);
  /// The loops and branches of the block, in order.
  SmallVector<std::pair<Operation *, Footprint>, 0> controls;
  double innerScratchBytes = 0;
  StorageOverrides overrides;
};

} // namespace

FailureOr<BlockPlan> unmat::planBlock(Block &block, const Target &target,
                                      std::optional<int64_t> budget,
                                      ShortcutOptions shortcuts,
                                      TilingCache &tilings,
                                      std::optional<Shortfall> &shortfall) {
  Planner planner(block, target, tilings);
  FailureOr<BlockPlan> plan = planner.planShortcuts(shortcuts, budget);
  // A search alone takes less memory.
  if (failed(plan) && budget && std::exchange(shortcuts.expands, false))
    plan = planner.planShortcuts(shortcuts, budget);
  if (failed(plan))
    plan = budget ? planner.planWithin(*budget) : planner.planByPrice();
  if (succeeded(plan))
    planner.shareProducts(*plan, budget);
  shortfall = planner.shortfall;
  return plan;
}
