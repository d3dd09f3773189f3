//===- Schedule.cpp - Regions, and their order ----------------------------===//

#include "unmat/Partition/Schedule.h"

#include "llvm/ADT/SetVector.h"

#include <deque>
#include <queue>

using namespace mlir;
using namespace mlir::unmat;

static Step makeHostStep(Operation *op) {
  return {{op},
          SmallVector<Value>(op->getOperands()),
          SmallVector<Value>(op->getResults())};
}

static void sortInOrder(MutableArrayRef<Value> values) {
  llvm::sort(values, [](Value lhs, Value rhs) {
    auto left = cast<OpResult>(lhs), right = cast<OpResult>(rhs);
    return left.getOwner() == right.getOwner()
               ? left.getResultNumber() < right.getResultNumber()
               : left.getOwner()->isBeforeInBlock(right.getOwner());
  });
}

namespace {

/// A region that may still grow.
struct OpenRegion {
  /// The ops whose results become outputs, if a later step reads them.
  SetVector<Operation *> roots;
  SetVector<Operation *> ops;
};

class Scheduler {
public:
  Scheduler(const HostGraph &graph, const Selection &selection);

  Steps finish(function_ref<bool(const Step &)> isWorthCompiling) const;

private:
  void assign();
  void addHostOp(Operation *op);
  void addRoot(Operation *op);
  void runIfReady(Operation *op);
  void close(OpenRegion &region);
  void force(SmallVector<Operation *> needed);
  void forceAll();

  const HostGraph &graph;
  /// The ops that a region must give, and those that the host must run.
  DenseSet<Operation *> roots, hostOps;
  SmallVector<llvm::PointerUnion<Operation *, OpenRegion *>> order;
  DenseSet<Operation *> done, waiting;
  /// What has been added since all was last forced, and the checks among that.
  SmallVector<Operation *> added, checks;
  std::deque<OpenRegion> regions;
  /// The open region of each root and each large op.
  DenseMap<Operation *, OpenRegion *> open;
};

} // namespace

Scheduler::Scheduler(const HostGraph &graph, const Selection &selection)
    : graph(graph), roots(selection.taken) {
  assign();
  for (Operation *op : graph.getOps()) {
    if (op == graph.getTerminator() || is(op, HostTrait::Write))
      forceAll();
    if (roots.contains(op))
      addRoot(op);
    else if (hostOps.contains(op))
      addHostOp(op);
    else
      continue;
    added.push_back(op);
    if (is(op, HostTrait::Check))
      checks.push_back(op);
  }
}

void Scheduler::assign() {
  SmallVector<Operation *> ops = graph.getOps();
  for (Operation *op : llvm::reverse(ops)) {
    bool mustCompile = isMarked(op, HostMark::Compiled);
    if (!isRecomputed(op)) {
      (mustCompile || roots.contains(op) ? roots : hostOps).insert(op);
    } else if (llvm::any_of(op->getUsers(), [&](Operation *user) {
                 return hostOps.contains(user);
               })) {
      bool readsLarge = isLarge(op) || llvm::any_of(getProducers(op), isLarge);
      bool isCompiled = (readsLarge || graph.takesEverything) && !isView(op);
      (isCompiled || mustCompile ? roots : hostOps).insert(op);
    }
  }
}

void Scheduler::addHostOp(Operation *op) {
  if (is(op, HostTrait::Ordered | HostTrait::Write) ||
      op == graph.getTerminator()) {
    SmallVector<Operation *> needed = std::exchange(checks, {});
    llvm::append_range(needed, getProducers(op));
    force(std::move(needed));
  }
  waiting.insert(op);
  runIfReady(op);
}

/// Also runs the waiting ops that then become ready, in the graph's order.
void Scheduler::runIfReady(Operation *op) {
  auto isLater = [](Operation *lhs, Operation *rhs) {
    return rhs->isBeforeInBlock(lhs);
  };
  std::priority_queue<Operation *, SmallVector<Operation *>, decltype(isLater)>
      next;
  next.push(op);
  while (!next.empty()) {
    Operation *first = next.top();
    next.pop();
    if (waiting.contains(first) &&
        llvm::all_of(getProducers(first), [&](Operation *producer) {
          return done.contains(producer);
        })) {
      waiting.erase(first);
      order.push_back(first);
      done.insert(first);
    } else if (first != op || !done.contains(op)) {
      continue;
    }
    for (Operation *user : first->getUsers())
      if (waiting.contains(user))
        next.push(user);
  }
}

void Scheduler::addRoot(Operation *op) {
  // The op with the recomputed ops that it needs, and the stored ones that they
  // read.
  OpenRegion own;
  own.roots.insert(op);
  own.ops.insert(op);
  SetVector<Operation *> stored;
  for (size_t next = 0; next < own.ops.size(); ++next)
    for (Operation *producer : getProducers(own.ops[next]))
      (isRecomputed(producer) ? own.ops : stored).insert(producer);
  force(llvm::filter_to_vector(
      stored, [&](Operation *read) { return waiting.contains(read); }));

  SetVector<OpenRegion *> parts;
  stored.insert_range(llvm::make_filter_range(own.ops, isLarge));
  for (Operation *shared : stored)
    if (OpenRegion *other = open.lookup(shared))
      parts.insert(other);
  OpenRegion *whole =
      parts.empty()
          ? &regions.emplace_back()
          : *llvm::max_element(parts, [](OpenRegion *lhs, OpenRegion *rhs) {
              return lhs->ops.size() < rhs->ops.size();
            });
  parts.insert(&own);
  for (OpenRegion *part : parts) {
    if (part == whole)
      continue;
    whole->roots.insert_range(part->roots);
    whole->ops.insert_range(part->ops);
    for (Operation *member : part->ops)
      if (isLarge(member) || part->roots.contains(member))
        open[member] = whole;
  }
}

void Scheduler::close(OpenRegion &region) {
  order.push_back(&region);
  done.insert_range(region.roots);
  for (Operation *member : region.ops)
    if (open.lookup(member) == &region)
      open.erase(member);
  for (Operation *root : region.roots)
    runIfReady(root);
}

/// Closes the regions that `needed` wait for, and runs whatever can then run.
void Scheduler::force(SmallVector<Operation *> needed) {
  DenseSet<Operation *> seen;
  while (!needed.empty()) {
    Operation *op = needed.pop_back_val();
    if (done.contains(op) || !seen.insert(op).second)
      continue;
    if (waiting.contains(op))
      llvm::append_range(needed, getProducers(op));
    else
      close(*open.at(op));
  }
}

/// Each region runs just before the first op that needs it, so that its outputs
/// are in memory no longer than they must be.
void Scheduler::forceAll() {
  for (Operation *op : added)
    if (waiting.contains(op))
      force({op});
  for (Operation *op : std::exchange(added, {}))
    force({op});
}

/// The part of `region` that gives the values in `needed`.
static Step makeRegionStep(const OpenRegion &region,
                           const DenseSet<Value> &needed) {
  Step step = {{}, {}, {}, /*isRegion=*/true};
  SetVector<Operation *> live;
  for (Operation *root : region.roots) {
    for (Value result : root->getResults())
      if (needed.contains(result))
        step.writes.push_back(result);
    if (!isMovable(root) ||
        (!step.writes.empty() && step.writes.back().getDefiningOp() == root))
      live.insert(root);
  }
  SetVector<Value> inputs;
  for (size_t next = 0; next < live.size(); ++next) {
    for (Value operand : live[next]->getOperands()) {
      if (region.ops.contains(operand.getDefiningOp()))
        live.insert(operand.getDefiningOp());
      else
        inputs.insert(operand);
    }
  }
  step.ops.assign(live.begin(), live.end());
  step.reads.assign(inputs.begin(), inputs.end());
  unmat::sortInOrder(step.ops);
  ::sortInOrder(step.reads);
  ::sortInOrder(step.writes);
  return step;
}

/// Fixes the outputs of each region, from the last step back, and drops the
/// steps that nothing needs.
Steps Scheduler::finish(
    function_ref<bool(const Step &)> isWorthCompiling) const {
  Steps steps;
  DenseSet<Value> needed;
  auto add = [&](Step step) {
    needed.insert_range(step.reads);
    steps.push_back(std::move(step));
  };
  for (auto entry : llvm::reverse(order)) {
    if (auto *op = dyn_cast<Operation *>(entry)) {
      if (!isMovable(op) || llvm::any_of(op->getResults(), [&](Value result) {
            return needed.contains(result);
          }))
        add(makeHostStep(op));
      continue;
    }
    Step region = makeRegionStep(*cast<OpenRegion *>(entry), needed);
    if (!region.ops.empty() && isWorthCompiling(region))
      add(std::move(region));
    else
      for (Operation *op : llvm::reverse(region.ops))
        add(makeHostStep(op));
  }
  std::ranges::reverse(steps);
  // A recomputed op may have gone to the host more than once.
  DenseSet<Operation *> seen;
  llvm::erase_if(steps, [&](const Step &step) {
    return !step.isRegion && !seen.insert(step.ops.front()).second;
  });
  return steps;
}

Steps unmat::schedule(const HostGraph &graph, const Selection &selection,
                      function_ref<bool(const Step &)> isWorthCompiling) {
  return Scheduler(graph, selection).finish(isWorthCompiling);
}
