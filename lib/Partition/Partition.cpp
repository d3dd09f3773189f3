//===- Partition.cpp - What to compile of a host's graph ------------------===//

#include "unmat/Partition/Partition.h"

#include "Benefit.h"
#include "EarlyGradients.h"
#include "HostCopies.h"
#include "HostFusion.h"
#include "Pinning.h"
#include "Pressure.h"
#include "Selection.h"
#include "SlabChoice.h"
#include "unmat/Analysis/Policy.h"
#include "unmat/Partition/Rematerialize.h"

using namespace mlir;
using namespace mlir::unmat;

/// Whether `region` must be compiled, whatever the host would take: for the
/// sake of memory, or because its bits have to match those of another.
static bool isSettled(const Step &region, const Selection &selection) {
  return llvm::any_of(region.ops, [&](Operation *op) {
    return isMarked(op, HostMark::Repeated) ||
           (isLarge(op) && selection.intermediates.contains(op));
  });
}

/// `judge` has the last word on the candidates that are not settled.
static Steps findSteps(const HostGraph &graph,
                       const DenseSet<Operation *> &declined = {},
                       function_ref<bool(const Step &)> judge = nullptr) {
  Selection selection = select(graph, declined);
  return schedule(graph, selection, [&](const Step &region) {
    if (graph.takesEverything || llvm::any_of(region.ops, [](Operation *op) {
          return isMarked(op, HostMark::Compiled);
        }))
      return true;
    if (graph.hostFuses && isMatchedByFusion(graph, region))
      return false;
    bool savesCopy = llvm::any_of(region.ops, [&](Operation *op) {
      return findOperandCopies(graph, op).areSizeable();
    });
    return (savesCopy || savesIntermediate(region, selection)) &&
           (!judge || isSettled(region, selection) || judge(region));
  });
}

static bool hasOpsToOpen(const HostGraph &graph) {
  return llvm::any_of(graph.getOps(), [](Operation *op) {
    return isMarked(op, HostMark::Open);
  });
}

namespace {

struct ScheduledHalf {
  Half half;
  HostGraph graph;
  Steps steps = {};
  HeldValues held = {};
};

/// Steps 1 to 6, on one graph.
class Marking {
public:
  Marking(const HostGraph &graph, const PartitionOptions &options,
          Benefit &benefit);

  /// Calls `visit` for each candidate region, with the bytes that are held
  /// while it runs.
  void forEachRegion(
      function_ref<void(const HostGraph &, const Step &, double)> visit) const;

  bool isWorthFusing() const;

  SmallVector<SlabLoops, 0> axes;

private:
  bool mark();
  double getPeakBytes(function_ref<bool(Value)> counts) const;
  bool findLoops(const SlabLimits &slabs);
  void meetBudget(double budget);

  const HostGraph &graph;
  Benefit &benefit;
  StorageLimits limits;
  std::vector<ScheduledHalf> halves;
};

} // namespace

/// Steps 1 to 4. Returns false if ops have to be opened first.
bool Marking::mark() {
  halves.clear();
  markRecomputed(graph, limits);
  if (hasOpsToOpen(graph))
    return false;
  markPinned(graph);
  for (Half &half : cut(graph)) {
    HostGraph own = graph.withOp(*half.graph);
    halves.push_back({std::move(half), own});
  }
  for (bool mustChange = true; mustChange;) {
    Repetitions repetitions;
    for (ScheduledHalf &each : halves) {
      each.half.copyMarks();
      each.steps = findSteps(each.graph);
      repetitions.add(each.steps, [&](Operation *op) {
        return each.half.originals.at(op);
      });
    }
    mustChange = repetitions.mark(graph);
  }
  for (ScheduledHalf &each : halves)
    each.held = HeldValues::of(each.graph, each.steps);
  return true;
}

static Value getOriginal(const Half &half, Value value) {
  return half.originals.at(value.getDefiningOp())
      ->getResult(cast<OpResult>(value).getResultNumber());
}

/// Of those values of the whole graph for which `counts` holds.
double Marking::getPeakBytes(function_ref<bool(Value)> counts) const {
  double peak = 0;
  for (const ScheduledHalf &each : halves)
    peak = std::max(peak,
                    sumBytes(llvm::filter_to_vector(each.half.saved, counts)) +
                        each.held.getPeakBytes([&](Value value) {
                          return counts(getOriginal(each.half, value));
                        }));
  return peak;
}

/// Step 6. Returns whether it found any.
bool Marking::findLoops(const SlabLimits &slabs) {
  auto getHeldBytes = [&](function_ref<bool(Value)> counts) {
    return getPeakBytes(counts);
  };
  Holdings holdings(getHeldBytes);
  for (const ScheduledHalf &each : halves) {
    auto getOwn = [&](Value value) { return getOriginal(each.half, value); };
    for (const HeldValue &held : each.held.values)
      holdings.values.insert(getOwn(held.value));
    for (const Step &step : each.steps)
      if (step.isRegion)
        holdings.addRegion(each.graph, step, benefit, getOwn);
  }
  axes = chooseSlabLoops(graph, holdings, slabs);
  for (const SlabLoops &axis : axes) {
    for (const auto &[op, rule] : axis.rules) {
      if (rule.isGuess) {
        setMarks(op, HostMark::Inspect, false);
        setMarks(op, HostMark::Open);
      }
    }
  }
  return !axes.empty();
}

void Marking::meetBudget(double budget) {
  for (double share : policy::kStoredShares) {
    limits.maxBytes = budget / share;
    if (!mark() || 2 * getPeakBytes([](Value) { return true; }) <= budget)
      return;
  }
  // The least share has made nearly every value large, even a loop's results.
  limits.maxBytes = budget / policy::kStoredShares.front();
  if (mark() && !findLoops({budget})) {
    limits.maxBytes = budget / policy::kStoredShares.back();
    mark();
  }
}

Marking::Marking(const HostGraph &graph, const PartitionOptions &options,
                 Benefit &benefit)
    : graph(graph), benefit(benefit) {
  limits.allowsEarlyGradients = !options.strict;
  if (options.largeBytes > 0 && !options.budget)
    limits.maxBytes = static_cast<double>(options.largeBytes);
  if (!mark())
    return;
  SlabLimits slabs = {.forcedParts = options.slabParts};
  if (options.budget) {
    // Loops that pay anyway are far faster than recomputing each value by
    // itself.
    auto budget = static_cast<double>(*options.budget);
    if (!findLoops(slabs) || !(options.slabParts || findLoops({budget})))
      meetBudget(budget);
  } else {
    Pressure pressure(graph);
    for (const ScheduledHalf &each : halves)
      pressure.add(each.half, each.held);
    limits.large = pressure.findOpsToRecompute();
    if ((limits.large.empty() || mark()) && !findLoops(slabs) &&
        graph.target.hasMatrixTiles) {
      limits.expectsLoops = false;
      mark();
    }
  }
  if (halves.size() == 2 && !options.strict)
    markEarlyGradients(graph, limits.maxBytes);
  for (SlabLoops &axis : axes)
    axis.isEarly &= !options.strict;
}

void Marking::forEachRegion(
    function_ref<void(const HostGraph &, const Step &, double)> visit) const {
  for (const ScheduledHalf &each : halves) {
    SmallVector<double> bytes = each.held.liveness.getBytesByStep(
        [](Value value) { return countBytes(value); });
    for (auto [step, held] : llvm::zip_equal(each.steps, bytes))
      if (step.isRegion)
        visit(each.graph, step, sumBytes(each.half.saved) + held);
  }
}

bool Marking::isWorthFusing() const {
  HostLeftovers leftovers;
  for (const ScheduledHalf &each : halves)
    leftovers.add(each.graph, each.steps, each.half.saved);
  return leftovers.areWorthFusing();
}

/// The price of the regions of `marking` that `other` lacks. Those in both cost
/// the same, and need no plan.
static double getPriceBeyond(const Marking &marking, const Marking &other,
                             Benefit &benefit, std::optional<int64_t> budget) {
  llvm::StringMap<int> shared;
  other.forEachRegion([&](const HostGraph &, const Step &region, double) {
    ++shared[Benefit::getKey(region)];
  });
  double cycles = 0, workspace = 0;
  marking.forEachRegion(
      [&](const HostGraph &graph, const Step &region, double held) {
        if (shared[Benefit::getKey(region)]-- > 0)
          return;
        std::optional<int64_t> left;
        if (budget)
          left = static_cast<int64_t>(
              std::max(static_cast<double>(*budget) - held, 0.0));
        PlanCost cost = benefit.getCost(graph, region, left)
                            .value_or(PlanCost{.cycles = HUGE_VAL});
        cycles += cost.cycles;
        workspace = std::max(workspace, cost.sharedBytes);
      });
  return getPrice(cycles, workspace);
}

/// The regions of a graph with loops are not final, so its loops decide.
static bool isCheaper(const Marking &marking, const Marking &other,
                      Benefit &benefit, std::optional<int64_t> budget) {
  auto getLoopCycles = [](const Marking &each) {
    double cycles = each.axes.empty() ? HUGE_VAL : 0;
    for (const SlabLoops &axis : each.axes)
      cycles += axis.cycles;
    return cycles;
  };
  if (!marking.axes.empty() || !other.axes.empty())
    return getLoopCycles(marking) < getLoopCycles(other);
  return getPriceBeyond(marking, other, benefit, budget) <
         getPriceBeyond(other, marking, benefit, budget);
}

/// Step 7. A region that loses may win once the host has its products back.
static Steps findFinalSteps(const HostGraph &graph, Benefit &benefit) {
  DenseSet<Operation *> declined;
  while (true) {
    SmallVector<Operation *> losers;
    Steps steps = findSteps(graph, declined, [&](const Step &region) {
      if (benefit.beatsHost(graph, region))
        return true;
      llvm::append_range(losers, region.ops);
      return false;
    });
    size_t before = declined.size();
    declined.insert_range(llvm::make_filter_range(
        losers, [&](Operation *op) { return graph.isProduct(op); }));
    Repetitions repetitions;
    repetitions.add(steps, llvm::identity());
    if (declined.size() == before && !repetitions.mark(graph))
      return steps;
  }
}

Partition unmat::partition(ArrayRef<HostGraph> graphs,
                           const PartitionOptions &options) {
  Benefit benefit(options.plan);
  size_t choice = 0;
  std::unique_ptr<Marking> best;
  for (auto [position, graph] : llvm::enumerate(graphs)) {
    if (GraphOp(graph.op).getHalf())
      continue;
    if (!GraphOp(graph.op).getJoint())
      exposeResultCopies(graph);
    auto own = std::make_unique<Marking>(graph, options, benefit);
    if (hasOpsToOpen(graph))
      return {graph.op, position, graph.hostFuses};
    if (!best || isCheaper(*own, *best, benefit, options.budget)) {
      best = std::move(own);
      choice = position;
    }
  }
  const HostGraph &graph = graphs[choice];
  if (options.hostMayFuse && !graph.hostFuses && best && best->axes.empty() &&
      best->isWorthFusing()) {
    SmallVector<HostGraph> fusing(graphs);
    for (HostGraph &each : fusing)
      each.hostFuses = true;
    return unmat::partition(fusing, options);
  }
  Partition result = {graph.op, choice, graph.hostFuses};
  if (best)
    result.axes = std::move(best->axes);
  if (result.graph.getJoint())
    return result;
  result.steps = findFinalSteps(graph, benefit);
  result.held = HeldValues::of(graph, result.steps);
  return result;
}
