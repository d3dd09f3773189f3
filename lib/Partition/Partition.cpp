//===- Partition.cpp - What to compile of a host's graph ------------------===//

#include "unmat/Partition/Partition.h"

#include "Benefit.h"
#include "EarlyGradients.h"
#include "HostFusion.h"
#include "Pinning.h"
#include "Pressure.h"
#include "Selection.h"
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
    return savesIntermediate(region, selection) &&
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

/// Steps 1 to 5, on one graph.
class Marking {
public:
  Marking(const HostGraph &graph, const PartitionOptions &options);

  /// Calls `visit` for each candidate region, with the bytes that are held
  /// while it runs.
  void forEachRegion(
      function_ref<void(const HostGraph &, const Step &, double)> visit) const;

  bool isWorthFusing() const;

private:
  bool mark();
  double getPeakBytes() const;

  const HostGraph &graph;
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

double Marking::getPeakBytes() const {
  double peak = 0;
  for (const ScheduledHalf &each : halves)
    peak = std::max(peak, sumBytes(each.half.saved) + each.held.getPeakBytes());
  return peak;
}

Marking::Marking(const HostGraph &graph, const PartitionOptions &options)
    : graph(graph) {
  limits.allowsEarlyGradients = !options.strict;
  if (options.budget) {
    auto budget = static_cast<double>(*options.budget);
    for (double share : policy::kStoredShares) {
      limits.maxBytes = budget / share;
      if (!mark() || 2 * getPeakBytes() <= budget)
        break;
    }
  } else if (mark()) {
    Pressure pressure(graph);
    for (const ScheduledHalf &each : halves)
      pressure.add(each.half, each.held);
    limits.large = pressure.findOpsToRecompute();
    if (!limits.large.empty())
      mark();
  }
  if (halves.size() == 2 && !options.strict)
    markEarlyGradients(graph, limits.maxBytes);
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

/// Step 6. A region that loses may win once the host has its products back.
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
    auto own = std::make_unique<Marking>(graph, options);
    if (hasOpsToOpen(graph))
      return {graph.op, position, graph.hostFuses};
    if (!best || getPriceBeyond(*own, *best, benefit, options.budget) <
                     getPriceBeyond(*best, *own, benefit, options.budget)) {
      best = std::move(own);
      choice = position;
    }
  }
  const HostGraph &graph = graphs[choice];
  if (options.hostMayFuse && !graph.hostFuses && best &&
      best->isWorthFusing()) {
    SmallVector<HostGraph> fusing(graphs);
    for (HostGraph &each : fusing)
      each.hostFuses = true;
    return unmat::partition(fusing, options);
  }
  Partition result = {graph.op, choice, graph.hostFuses};
  if (result.graph.getJoint())
    return result;
  result.steps = findFinalSteps(graph, benefit);
  result.held = HeldValues::of(graph, result.steps);
  return result;
}
