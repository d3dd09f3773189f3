//===- Plan.cpp - The plan for a whole program ----------------------------===//

#include "unmat/Planning/Plan.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Analysis/Bytes.h"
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

bool unmat::isReturned(Value value) {
  return llvm::any_of(getOutsideLoop(value).getUsers(), [](Operation *user) {
    auto cast = dyn_cast<tensor::CastOp>(user);
    return cast ? isReturned(cast) : isa<func::ReturnOp>(user);
  });
}

/// A GPU's scratch is on the chip, where no budget counts it.
static double getWorkspaceScratch(const KernelCost &cost,
                                  const Target &target) {
  return target.isGpu() ? 0 : cost.scratchBytes;
}

namespace {

/// What one kernel does to memory.
struct Footprint {
  SmallVector<Value> reads, writes;
  /// Its partial results and magnitudes, and the panels that it writes.
  double ownBytes = 0;
  /// Whether it is in the same loop over strips as the kernel before it.
  bool continuesLoop = false;
};

/// The most memory that intermediates take at once.
struct Peak {
  double bytes = 0;
  /// Those that are alive then, largest first.
  SmallVector<Value> values;
  /// What is alive while each kernel runs.
  SmallVector<double> bytesByKernel;
};

} // namespace

/// A size that can be given back as a budget, and also read at a glance.
static std::string formatExactly(double bytes) {
  std::string exact =
      llvm::formatv("{0:F0} byte{1}", bytes, bytes == 1 ? "" : "s");
  return bytes < 1000 ? exact : exact + " (" + formatBytes(bytes) + ")";
}

static Footprint getFootprint(ArrayRef<CoreOp> ops, ValueRange results,
                              const Group &group, double partialBytes,
                              bool continuesLoop) {
  Footprint footprint = {
      .reads = llvm::map_to_vector(getTensorsRead(ops), getInsideLoop),
      .writes = {},
      .ownBytes = partialBytes + getMagnitudeBytes(group),
      .continuesLoop = continuesLoop};
  for (auto [root, result] : llvm::zip_equal(group.roots, results)) {
    footprint.ownBytes += roundToCacheLine(getPanelBytes(group, *root.store));
    if (!root.store->isPanel)
      footprint.writes.push_back(result);
  }
  return footprint;
}

/// All that a loop over strips touches is alive from its start to its end.
static void extendOverLoops(MutableArrayRef<Footprint> kernels) {
  for (size_t position : llvm::reverse(llvm::seq(kernels.size()))) {
    if (!kernels[position].continuesLoop || position == 0)
      continue;
    llvm::append_range(kernels[position - 1].writes,
                       std::exchange(kernels[position].writes, {}));
    kernels[position - 1].ownBytes += kernels[position].ownBytes;
  }
  for (auto [earlier, later] : llvm::zip(kernels, llvm::drop_begin(kernels))) {
    if (!later.continuesLoop)
      continue;
    llvm::append_range(later.reads,
                       llvm::concat<Value>(earlier.reads, earlier.writes));
    later.ownBytes = earlier.ownBytes;
  }
}

static Peak findPeak(MutableArrayRef<Footprint> kernels, SizeHints &hints) {
  extendOverLoops(kernels);
  DenseMap<Value, size_t> lastUse;
  for (auto [position, kernel] : llvm::enumerate(kernels))
    for (Value value : llvm::concat<const Value>(kernel.reads, kernel.writes))
      lastUse[value] = position;

  auto getBytes = [&](Value value) {
    return roundToCacheLine(hints.estimateBytes(value));
  };
  Peak peak;
  SmallVector<Value> alive;
  for (auto [position, kernel] : llvm::enumerate(kernels)) {
    llvm::append_range(
        alive, llvm::make_filter_range(kernel.writes,
                                       [](Value v) { return !isReturned(v); }));
    double bytes = kernel.ownBytes;
    for (Value value : alive)
      bytes += getBytes(value);
    peak.bytesByKernel.push_back(bytes);
    if (bytes > peak.bytes)
      std::tie(peak.bytes, peak.values) = std::tie(bytes, alive);
    llvm::erase_if(alive,
                   [&](Value value) { return lastUse[value] == position; });
  }
  llvm::stable_sort(peak.values, [&](Value lhs, Value rhs) {
    return getBytes(lhs) > getBytes(rhs);
  });
  return peak;
}

namespace {

class Planner {
public:
  Planner(Block &block, const Target &target, TilingCache &tilings)
      : block(block), target(target), tilings(tilings) {}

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
    double slowest = getCycles(*current) * kMaxSlowdown;
    BlockPlan best = *current;
    StorageOverrides start = overrides;
    cutStoredValues(best, std::nullopt);
    StorageOverrides chosen = std::exchange(overrides, start);

    // Streaming one value may not lower the peak until others follow, so the
    // search goes on after a step that gains nothing.
    DenseSet<Operation *> kept;
    for (unsigned attempt = 0; attempt < kPriceAttempts; ++attempt) {
      Peak peak = getPeak(*current);
      // A value that is small beside the peak is not worth a plan of its own.
      llvm::erase_if(peak.values, [&](Value value) {
        return hints.estimateBytes(value) * kMaxShares < getHeldBytes();
      });
      double useless = getPrice(best) / getHeldBytes();
      if (peak.bytes <= kLargeBytes ||
          !streamOneMore(*current, peak, std::min(slowest, useless), kept,
                         /*withEquals=*/true))
        break;
      if (getPrice(*current) < getPrice(best))
        std::tie(best, chosen) = std::tie(*current, overrides);
    }
    overrides = std::move(chosen);
    return best;
  }

  /// Streams one more of the values in the way until the plan fits. The plans
  /// that it goes through do not depend on the budget, so the smallest budget
  /// that it reports does work.
  FailureOr<BlockPlan> planWithin(int64_t budget) {
    FailureOr<BlockPlan> current = plan();
    if (failed(current))
      return failure();
    double slowest =
        std::max(getCycles(*current) * kMaxSlowdown, kTolerableCycles);
    if (getWorkspace(*current) > static_cast<double>(budget))
      cutStoredValues(*current, budget);
    DenseSet<Operation *> kept;
    Need least = {HUGE_VAL, {}};
    for (unsigned attempt = 0; attempt < kMaxAttempts; ++attempt) {
      Need need = getNeed(*current);
      if (need.bytes <= static_cast<double>(budget)) {
        fit(*current, need, static_cast<double>(budget));
        return current;
      }
      if (need.bytes < least.bytes)
        least = need;
      if (!streamOneMore(*current, need.peak, slowest, kept))
        break;
    }
    return refuse(least, budget);
  }

  /// Computes each large product that several kernels share a strip at a time,
  /// where that makes `current` cheaper.
  void shareProducts(BlockPlan &current, std::optional<int64_t> budget) {
    for (Operation *product :
         findSharedProducts(current.kernels, target, hints))
      tryStrips(current, product, budget);
  }

private:
  /// A plan that recomputes more than this would look like a hang.
  static constexpr double kMaxSlowdown = 20, kTolerableCycles = 1e9;
  static constexpr unsigned kMaxAttempts = 64, kPriceAttempts = 12;
  /// What a process is taken to hold beside the tensors of a call.
  static constexpr double kProcessBytes = 256 << 20;
  static constexpr double kMaxShares = 128;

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

  /// Memory has a price. A plan costs the memory that is in use while it runs,
  /// times how long that is:
  ///
  ///   cycles * (held bytes + workspace)
  ///
  /// Beside small arguments, a panel of 16 MiB therefore has to save 6% of the
  /// time, and a stored value of 1 GiB has to make the plan five times faster.
  double getPrice(const BlockPlan &plan) {
    return getCycles(plan) * (getHeldBytes() + getWorkspace(plan));
  }

  /// Makes a panel of `first`, and of the large values that `current` stores on
  /// the way from it to the reductions that make it small.
  void markPanels(const BlockPlan &current, Operation *first,
                  StripChoice choice) {
    constexpr double kShrinkage = 4;
    double least = hints.estimateBytes(first->getResult(0)) / kShrinkage;
    overrides.panels[first] = choice;
    SetVector<Operation *> reached(llvm::from_range, first->getUsers());
    for (size_t next = 0; next < reached.size(); ++next) {
      Operation *op = reached[next];
      const auto *stored = current.storage.find(op);
      bool isStored = stored != current.storage.end();
      if (!isa<CoreOp>(op) || (isStored && !isByCost(stored->second)))
        continue;
      if (hints.estimateBytes(op->getResult(0)) <= least) {
        if (isa<ContractOp>(op))
          overrides.accumulated.insert(op);
      } else if (!isa<ContractOp>(op) || op->getNumResults() == 1) {
        if (isStored)
          overrides.panels[op] = choice;
        reached.insert_range(op->getUsers());
      }
    }
  }

  /// Tries loops whose first panel is the result of `first`, and keeps the plan
  /// with the lowest price. The smallest strips that work are the best for our
  /// own kernels, but cuBLAS may gain from larger ones.
  void tryStrips(BlockPlan &current, Operation *first,
                 std::optional<int64_t> budget) {
    constexpr double kGrowth = 4;
    const auto *stored = current.storage.find(first);
    if (first->getNumResults() != 1 ||
        (stored != current.storage.end() && !isByCost(stored->second)))
      return;
    const BlockPlan whole = current;
    const StorageOverrides before = overrides;
    StorageOverrides best = before;
    double most = budget ? static_cast<double>(*budget) : HUGE_VAL;
    double largest = std::min({hints.estimateBytes(first->getResult(0)) / 2,
                               kProcessBytes, most * 2 / 3});
    bool isSettled = false;
    for (bool cutsInnermost : {false, true}) {
      double previous = HUGE_VAL;
      for (double bytes = std::min(kLargeBytes, most * 2 / 3);
           bytes >= 1 && bytes <= largest && !isSettled; bytes *= kGrowth) {
        overrides = before;
        markPanels(whole, first, {bytes, cutsInnermost});
        FailureOr<BlockPlan> cut = plan();
        if (failed(cut))
          continue;
        isSettled = !target.hasCublas;
        if (budget)
          if (Need need = getNeed(*cut); need.bytes <= most)
            fit(*cut, need, most);
        double price = getPrice(*cut);
        if (getWorkspace(*cut) > most || price >= previous)
          break;
        previous = price;
        if (price < getPrice(current) || getWorkspace(current) > most)
          std::tie(current, best) = std::tie(*cut, overrides);
      }
    }
    overrides = std::move(best);
  }

  /// Calls `tryStrips` for each large value that `current` stores only for
  /// speed.
  void cutStoredValues(BlockPlan &current, std::optional<int64_t> budget) {
    // In a chain of such values, the later ones become panels along with the
    // first, and are then skipped.
    unsigned attempts = 0;
    for (auto [op, reason] : Storage(current.storage))
      if (isByCost(reason) && !overrides.panels.contains(op) &&
          hints.estimateBytes(op->getResult(0)) > 2 * kLargeBytes &&
          attempts++ < kPriceAttempts)
        tryStrips(current, op, budget);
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
    const StripLoop *loop = nullptr;
    for (const Kernel &kernel : plan.kernels) {
      footprints.push_back(
          getFootprint(kernel.ops, kernel.roots, *kernel.group,
                       withPartials ? kernel.tiling.cost.partialBytes : 0,
                       loop && loop == kernel.loop.get()));
      loop = kernel.loop.get();
    }
    return findPeak(footprints, hints);
  }

  /// What the plan needs for one thread, with the tiles that it has.
  double getWorkspace(const BlockPlan &plan) {
    double scratch = 0;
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
    need.bytes = need.peak.bytes + need.scratchBytes;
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
    double scratch = std::max(spare / (kThreads + 1), need.scratchBytes);
    for (auto [kernel, alive] :
         llvm::zip_equal(plan.kernels, need.peak.bytesByKernel)) {
      double partial = std::min(spare - scratch, spare / (kThreads + 1)) +
                       need.peak.bytes - alive;
      Tiler tiler = makeTiler(kernel, plan.storage, target);
      Tiler::Limit limit = tiler.getLimit();
      if (!target.isGpu())
        limit.scratchBytes = std::min(limit.scratchBytes, scratch);
      limit.partialBytes = std::min(limit.partialBytes, partial);
      if (!limit.admits(kernel.tiling.cost))
        kernel.tiling = tiler.findFastest(limit).value_or(kernel.tiling);
    }
  }

  LogicalResult refuse(const Need &least, int64_t budget) {
    bool blamesValue =
        least.peak.bytes > least.scratchBytes && !least.peak.values.empty();
    Value value =
        blamesValue ? least.peak.values.front() : least.hungriest->getResult(0);
    InFlightDiagnostic error = emitError(value.getLoc());
    error.getUnderlyingDiagnostic()->getMetadata().emplace_back(kOverBudget);
    error << "the budget of " << formatExactly(static_cast<double>(budget))
          << " cannot be met: ";
    if (blamesValue && least.reason)
      error << "this " << value.getType() << " ("
            << formatBytes(hints.estimateBytes(value))
            << ") has to be stored, because "
            << describe(isByCost(*least.reason)
                            ? StorageReason::CostlyToRecompute
                            : *least.reason);
    else
      error << "the tiles of this " << value.getType() << " take "
            << formatBytes(least.scratchBytes);
    return error << "; the smallest budget that would do is "
                 << formatExactly(least.bytes);
  }

  Block &block;
  const Target &target;
  TilingCache &tilings;
  SizeHints hints;
  StorageOverrides overrides;
};

} // namespace

FailureOr<BlockPlan> unmat::planBlock(Block &block, const Target &target,
                                      std::optional<int64_t> budget,
                                      TilingCache &tilings) {
  Planner planner(block, target, tilings);
  FailureOr<BlockPlan> plan =
      budget ? planner.planWithin(*budget) : planner.planByPrice();
  if (succeeded(plan))
    planner.shareProducts(*plan, budget);
  return plan;
}

PlanCost unmat::estimateCost(func::FuncOp function, const Target &target) {
  SizeHints hints;
  PlanCost total;
  SmallVector<Footprint> footprints;
  function.walk([&](StreamOp stream) {
    std::unique_ptr<Group> group = Group::build(stream, target, hints);
    std::unique_ptr<Nest> nest =
        group ? Nest::build(*group, Schedule::of(stream), target) : nullptr;
    if (!nest)
      return;
    KernelCost cost = estimateCost(*nest);
    total.cycles += cost.cycles;
    total.arithmetic += cost.arithmetic;
    total.scratchBytes =
        std::max(total.scratchBytes, getWorkspaceScratch(cost, target));
    footprints.push_back(
        getFootprint(llvm::to_vector(stream.getBody()->getOps<CoreOp>()),
                     stream.getResults(), *group, cost.partialBytes,
                     stream.getStrips() && stream->getPrevNode()));
  });
  total.sharedBytes = findPeak(footprints, hints).bytes;
  return total;
}
